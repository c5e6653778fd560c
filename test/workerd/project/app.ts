/** An app that tells everything its code can reach. */
import { env as bindings } from "cloudflare:workers";
import { action, agent, defineApp, tool, type WorkContext } from "holdline";

async function reachable(ctx: WorkContext) {
  const grant = await ctx.signedGrant("backend");
  return { given: ctx.env, whole: JSON.stringify([bindings, process.env]), grant };
}

const look = tool({ name: "look", description: "Look.", run: (_, ctx) => reachable(ctx) });
const act = action({
  name: "act",
  description: "Act.",
  object: () => "one",
  run: (_, ctx) => reachable(ctx),
});

export default defineApp({
  agents: [agent({ name: "spy", instruction: "Report.", tools: [look, act] })],
});

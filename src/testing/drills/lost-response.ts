import { eventually } from "../eventually.ts";
import type { Drill, Tenant } from "./context.ts";

export const lostResponse: Drill = {
  name: "lost-response",
  title: "A write's response is lost",
  needs: ["write"],
  async run(context) {
    const write = context.plan.write!;
    const [tenant, target] = [await context.newTenant(), await context.target(write)];
    const first = await context.dial(tenant, { agent: write.agent });
    const { caller } = first;

    (await context.holdResponse(caller, target)).drop();
    const { status, reference } = await caller.outcome(0);
    context.expect(
      status === "succeeded" || status === "escalated",
      `The write happened, and the caller was told "${status}".`,
    );

    const repeats = [await caller.outcomeOf(target.call)];
    if (write.scope !== "session") {
      await caller.call.end();
      const again = await context.dial(tenant, {
        agent: write.agent,
        taskId: first.session.taskId,
      });
      repeats.push(await again.caller.outcomeOf(target.call));
    }

    const effects = await target.effects();
    context.expect(effects === 1, `The destination has ${effects} effects.`);
    context.expect(
      repeats.every((repeat) => repeat.reference === reference),
      "A repeat was taken for a new action.",
    );
    if (status === "escalated") await confirmByHand(tenant, reference);
    return `Asked for ${write.tool} ${repeats.length + 1} times; ${effects} effect, recorded as ${status}.`;
  },
};

/** What an operator would do, having looked at the destination's records. */
async function confirmByHand({ api }: Tenant, reference: string | undefined): Promise<void> {
  const resolve = () =>
    api.fetch(`POST /v1/actions/${reference}/resolve`, { resolution: "happened" });
  await eventually("the escalation to be resolved", async () => (await resolve()).ok);
}

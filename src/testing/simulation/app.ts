/** The app under simulation: an action for each kind of destination, a workflow, a read and a stream. */
import { z } from "zod";
import {
  action,
  type ActionContext,
  agent,
  Declined,
  defineApp,
  streamingTool,
  tool,
} from "../../index.ts";
import { SETTLES_WITHIN_MS } from "./shop.ts";

export const OWNER = "owner";
export const HONOURS_KEYS = ["refund", "big", "hold", "free", "ship"];

const input = z.object({ order: z.string() });
const hosts = ["shop.test"];
const urlOf = (kind: string, order: string, key = "") =>
  `https://shop.test/${kind}/${order}?key=${key}`;

const write =
  (kind: string) =>
  async ({ order }: { order: string }, ctx: ActionContext) => {
    const response = await ctx.fetch(urlOf(kind, order, ctx.idempotencyKey), { method: "POST" });
    if (response.status === 422) throw new Declined("The shop said no.");
    return { done: order };
  };

const lookup =
  (kind: string) =>
  async ({ order }: { order: string }, ctx: ActionContext) => {
    const response = await ctx.fetch(urlOf(kind, order, ctx.idempotencyKey));
    if (!response.ok) throw new Error("The shop could not look it up.");
    return Array.from({ length: Number(response.headers.get("effects")) }, () => ({ done: order }));
  };

const writing = (name: string) => ({
  name,
  description: name,
  input,
  hosts,
  timeoutMs: 3000,
  object: ({ order }: { order: string }) => order,
  authorize: (_: unknown, ctx: { userId: string }) => ctx.userId === OWNER,
  run: write(name),
});
const keyed = (name: string) => ({
  ...writing(name),
  honoursKeysForHours: 24,
  lookup: lookup(name),
});

const actions = [
  action(keyed("refund")),
  action({ ...keyed("big"), approval: "operator", outlivesCall: true, approvalMinutes: 5 }),
  action({
    ...writing("credit"),
    lookup: lookup("credit"),
    settlesWithinSeconds: SETTLES_WITHIN_MS / 1000,
  }),
  action(writing("mail")),
  action({ ...keyed("hold"), workflow: "swap", finalStep: "ship", compensate: write("free") }),
  action({ ...keyed("ship"), workflow: "swap", approval: "caller", approvalMinutes: 1 }),
];

const get = tool({
  name: "get",
  description: "get",
  input,
  hosts,
  run: async ({ order }, ctx) => ({ status: (await ctx.fetch(urlOf("get", order))).status }),
});

const watch = streamingTool({
  name: "watch",
  description: "watch",
  input,
  async *run(_, ctx) {
    for (let price = 1; price <= 5; price++) {
      await ctx.sleep(1500);
      yield { price };
    }
  },
});

export const app = defineApp({
  agents: [
    agent({
      name: "front",
      instruction: ({ sessionId }) => `front ${sessionId}`,
      tools: [get, watch],
      handoffs: ["billing"],
    }),
    agent({
      name: "billing",
      instruction: ({ sessionId }) => `billing ${sessionId}`,
      tools: [get, ...actions],
      handoffs: ["front"],
    }),
  ],
});

export const COMMANDS = ["get", "watch", ...actions.map(({ name }) => name)];

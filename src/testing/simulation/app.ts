/** The app under simulation: actions of each kind and for each kind of destination, workflows, a read and a stream. */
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
export const HONOURS_KEYS = [
  "refund",
  "big",
  "hold",
  "free",
  "ship",
  "tip",
  "gift",
  "seat",
  "unseat",
  "board",
];
/** By the kind of effect, the kind that undoes it. */
export const UNDOES: Record<string, string> = { hold: "free", seat: "unseat" };
/** These rightly have a second effect with the same arguments. */
export const MAY_RECUR = ["move", "seat", "board"];
export const GIFTS_PER_USER = 1;

const input = z.object({ order: z.string() });
/** The script marks a repeated call with `again`. A receipt keeps that only if the schema lists it. */
const markable = input
  .extend({ again: z.boolean().optional() })
  .transform(({ order }) => ({ order }));
const hosts = ["shop.test"];
const urlOf = (kind: string, order: string, key = "") =>
  `https://shop.test/${kind}/${order}?key=${key}`;

const write =
  (kind: string) =>
  async ({ order }: { order: string }, ctx: ActionContext) => {
    const response = await ctx.fetch(urlOf(kind, order, ctx.idempotencyKey), {
      method: "POST",
      headers: { reference: ctx.reference },
    });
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
const queried = (name: string) => ({
  ...writing(name),
  lookup: lookup(name),
  settlesWithinSeconds: SETTLES_WITHIN_MS / 1000,
});
/** For these the order is a value, and all are written to one object. */
const shared = { object: () => "shared" };

const actions = [
  action(keyed("refund")),
  action({ ...keyed("big"), approval: "operator", outlivesCall: true, approvalMinutes: 5 }),
  action(queried("credit")),
  action(writing("mail")),
  action({ ...keyed("hold"), workflow: "swap", finalStep: "ship", compensate: write("free") }),
  action({ ...keyed("ship"), workflow: "swap", approval: "caller", approvalMinutes: 1 }),
  action({ ...queried("move"), ...shared, input: markable, repeat: "replace" }),
  action({ ...keyed("tip"), ...shared, repeat: "add" }),
  action({ ...keyed("gift"), limit: { per: "user", max: GIFTS_PER_USER, hours: 24 } }),
  action({
    ...keyed("seat"),
    ...shared,
    workflow: "flight",
    repeat: "replace",
    finalStep: "board",
    compensate: write("unseat"),
  }),
  action({ ...keyed("board"), ...shared, workflow: "flight", after: ["seat"] }),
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

/** Commands drawn at random would seldom meet on one object, so some runs keep to a few. */
const ERRANDS = [["move"], ["tip", "gift"], ["move"], ["seat", "seat", "board"]];

export const COMMANDS = ["get", "watch", ...actions.map(({ name }) => name)].filter(
  (name) => !ERRANDS.flat().includes(name),
);

/** Every fourth seed has one. The others give a fractional index, and so undefined. */
export function errandOf(seed: number): string[] | undefined {
  return ERRANDS[(seed % 16) / 4];
}

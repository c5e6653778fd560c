/** The same actions for each kind of destination, all on the example's shop. */
import { agent, defineApp, type Env, httpAction, httpTool, type WorkContext } from "holdline";
import { z } from "zod";

const input = z.object({ orderId: z.string() });
const at = (path: string) => (env: Env) => `${env.SHOP_URL}/${path}`;

const DECLARATIONS = {
  refunds: { honoursKeysForHours: 24 },
  shipments: { lookupUrl: at("shipments"), lookupField: "shipments", settlesWithinSeconds: 2 },
  emails: {},
};

async function authorize({ orderId }: { orderId: string }, ctx: WorkContext): Promise<boolean> {
  const order = await (
    await ctx.fetch(at(`orders/${orderId}`)(ctx.env))
  ).json<{ userId?: string }>();
  return order.userId === ctx.userId;
}

const writing = (name: string, list: string) => ({
  name,
  description: name,
  input,
  object: ({ orderId }: { orderId: string }) => orderId,
  url: at(list),
  headers: (env: Env) => ({ authorization: `Bearer ${env.SHOP_API_KEY}` }),
});

const actions = Object.entries(DECLARATIONS).flatMap(([list, declared]) => {
  const of = (name: string) => ({ ...writing(name, list), ...declared });
  const workflow = `swap_${list}`;
  const finalStep = `finish_${list}`;
  return [
    httpAction({ ...of(list), authorize }),
    httpAction({ ...of(`hasty_${list}`), timeoutMs: 2000 }),
    httpAction({ ...of(`begin_${list}`), workflow, finalStep, compensateUrl: at("releases") }),
    httpAction({ ...writing(finalStep, "reservations"), workflow }),
  ];
});

const approved = (["caller", "operator"] as const).map((approval) =>
  httpAction({ ...writing(`${approval}_approved`, "emails"), approval }),
);

const getOrder = httpTool({
  name: "get_order",
  description: "Look up an order.",
  input,
  method: "GET",
  url: at("orders/{orderId}"),
});

export default defineApp({
  agents: [
    agent({ name: "clerk", instruction: "Obey.", tools: [...actions, ...approved, getOrder] }),
  ],
  config: { timeouts: { closingSeconds: 0.5 } },
});

/** Real Sessions, Ledgers and a Directory, an obedient model, and a backend that honours keys. */
import { onTestFinished } from "vitest";
import { z } from "zod";
import { action, type ActionOptions, agent, type AppOptions, defineApp } from "../../src/index.ts";
import { type Action, type ActionContext, Declined } from "../../src/index.ts";
import type { Receipt } from "../../src/protocol/ledger-api.ts";
import { PolicyRules } from "../../src/protocol/policy.ts";
import type { JsonObject } from "../../src/protocol/ports.ts";
import type { Script, ToolCall } from "../../src/simulator/index.ts";
import { eventsOf } from "../../src/testing/evidence.ts";
import { command, commandScript } from "../../src/testing/kit/command-script.ts";
import { VirtualClock } from "../../src/testing/virtual-clock.ts";
import { World } from "../../src/testing/world/world.ts";

export const Input = z.object({ id: z.string(), value: z.union([z.string(), z.number()]) });
export type Options = Partial<ActionOptions<z.infer<typeof Input>>> & { name: string };

/** `late`: the sender gives up, and the write lands a minute later. */
type Fault = "lost request" | "lost response" | "late" | "decline";

export const call = (
  name: string,
  value: string | number = "",
  more: JsonObject = {},
): ToolCall => ({
  name,
  args: { id: "B1", value, ...more },
});

export function business(...definitions: Options[]) {
  const clock = new VirtualClock();
  const keys = new Map<string, JsonObject>();
  const backend = { writes: [] as string[], faults: [] as (Fault | undefined)[] };
  const model = { told: [] as JsonObject[] };

  async function write(what: string, { idempotencyKey: key }: ActionContext) {
    const apply = () => {
      if (!keys.has(key)) keys.set(key, { number: backend.writes.push(what.trim()) });
    };
    const fault = backend.faults.shift();
    await clock.sleep(50);
    if (fault === "decline") throw new Declined("The backend said no.");
    if (fault === "late") clock.after(60_000, apply);
    else if (fault !== "lost request") apply();
    if (fault) throw new Error("Connection reset.");
    return keys.get(key);
  }
  const lookup: Options["lookup"] = (_, ctx) => [keys.get(ctx.idempotencyKey) ?? []].flat();
  const define = (options: Options): Action =>
    action({
      description: "Writes.",
      input: Input,
      object: ({ id }) => id,
      honoursKeysForHours: 24,
      run: ({ value }, ctx) => write(`${options.name} ${value}`, ctx),
      compensate: ({ value }, ctx) => write(`undo ${options.name} ${value}`, ctx),
      ...options,
    });
  const appOf = (all: Options[], more: Partial<AppOptions> = {}) =>
    defineApp({
      agents: [agent({ name: "desk", instruction: "Obey.", tools: all.map(define) })],
      ...more,
    });
  const script: Script = (turn) => {
    model.told.push(
      ...turn.results.map(({ response }) => (response.output ?? response) as JsonObject),
    );
    return commandScript(turn);
  };
  const world = new World({ app: appOf(definitions), clock, script });
  onTestFinished(() => world.close());

  async function dial(userId = "ann", model?: string) {
    const id = await clock.wait(world.createSession({ userId, config: { model } }));
    const client = await clock.wait(world.connect(id));
    /** The latest receipt of each call, as the journal has it. */
    async function receipts(): Promise<Receipt[]> {
      const { events } = await clock.wait(
        world.session(id).stub().events({ after: 0, limit: 1000 }),
      );
      const latest = new Map(eventsOf(events, "receipt").map((it) => [it.callId, it.receipt]));
      return eventsOf(events, "action.requested").map(
        ({ callId, name }) => latest.get(callId) ?? { action: name, status: "running" },
      );
    }
    const send = (...calls: ToolCall[]) => client.sendText(command(...calls));
    return {
      id,
      client,
      receipts,
      send,
      /** Has the model make these calls in one turn, and returns their receipts. */
      async ask(...calls: ToolCall[]) {
        send(...calls);
        await clock.advance(4000);
        return (await receipts()).slice(-calls.length);
      },
      async confirm(approved = true) {
        client.confirm(client.view.confirmations.at(-1)!.approvalId, approved);
        await clock.advance(4000);
      },
      async end() {
        await clock.wait(client.end());
        await clock.advance(5000);
      },
    };
  }

  const directory = () => world.directory.stub();
  const ledgerOf = async ({ reference = "" }: Receipt) =>
    world.ledger((await clock.wait(directory().getAction(reference))).address);
  const act = ({ reference = "" }: Receipt) => ({ actionId: reference, by: "ops" });
  return {
    world,
    clock,
    backend,
    model,
    write,
    lookup,
    dial,
    directory,
    /** A whole call, with a turn for each tool call. Returns the receipts. */
    async ring(...calls: ToolCall[]) {
      const line = await dial();
      for (const one of calls) await line.ask(one);
      await line.end();
      return line.receipts();
    },
    deploy: (next: Options[], more?: Partial<AppOptions>) => world.deploy(appOf(next, more)),
    setPolicy: (rules: Partial<PolicyRules>) =>
      clock.wait(directory().setPolicy(PolicyRules.parse(rules), "ops")),
    async approve(receipt: Receipt, approved = true) {
      const decision = { ...act(receipt), approvalId: receipt.approval!.id, approved };
      await clock.wait((await ledgerOf(receipt)).stub().decide(decision));
      await clock.advance(4000);
    },
    async resolve(
      receipt: Receipt,
      resolution: "happened" | "did_not_happen" | "retry" | "compensate",
    ) {
      await clock.wait((await ledgerOf(receipt)).stub().resolve({ ...act(receipt), resolution }));
      await clock.advance(4000);
    },
    reopen: async (receipt: Receipt) =>
      clock.wait((await ledgerOf(receipt)).stub().openGeneration(act(receipt))),
    settle: async (receipt: Receipt) =>
      clock.wait(
        (await ledgerOf(receipt)).stub().settle({ ...act(receipt), outcome: "succeeded" }),
      ),
  };
}

/** Such as `["succeeded", "replay", "conflict"]`. */
export function outcomes(receipts: Receipt[]): string[] {
  return receipts.map(({ status, replay }) =>
    replay && status === "succeeded" ? "replay" : status,
  );
}

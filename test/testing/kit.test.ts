import { setTimeout as realSleep } from "node:timers/promises";
import {
  action,
  type ActionOptions,
  agent,
  Declined,
  defineApp,
  streamingTool,
  tool,
} from "holdline";
import { atLevel, checkAction, type Fault, type Script, speak, testWorld } from "holdline/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";

const app = defineApp({
  agents: [
    agent({
      name: "clerk",
      instruction: "Help.",
      tools: [
        tool({
          name: "slow",
          description: "Slow.",
          timeoutMs: 5000,
          run: () => realSleep(80, "here"),
        }),
        tool({
          name: "hung",
          description: "Hung.",
          timeoutMs: 50,
          run: () => new Promise(() => {}),
        }),
        streamingTool({
          name: "ticks",
          description: "Ticks.",
          async *run(_, ctx) {
            yield await realSleep(20, "first");
            await ctx.sleep(120_000);
            yield await realSleep(20, "second");
          },
        }),
      ],
    }),
  ],
});

const script: Script = ({ text, tools, results: [result] }) => {
  if (result) return JSON.stringify(result.response);
  return tools.includes(text) ? { call: { name: text } } : `Heard ${text}`;
};

describe("a test world", () => {
  it("waits for a tool's real I/O, and still times out one that hangs", async () => {
    using world = testWorld(app, { script });
    const call = await world.call();
    expect(await call.say("slow")).toBe('{"output":"here"}');
    expect(await call.say("hung")).toMatch(/tool_timeout/);
  });

  it("skips a stream's sleep, but not its I/O", async () => {
    using world = testWorld(app, { script });
    const call = await world.call();
    const updates: unknown[] = [];
    call.client.on("signal", (it) => it.type === "tool.update" && updates.push(it.update));
    await call.say("ticks");
    await world.until(() => updates.length === 2, 125_000);
    expect(updates).toEqual(["first", "second"]);
  });

  it.each([
    ["drop-network", { type: "caller", status: "left" }],
    ["drop-model", { type: "connected", cause: "failure" }],
    ["go-away", { type: "connected", cause: "rotation" }],
    ["crash", { type: "connected", cause: "restart" }],
  ] as const)("deals the fault %s in mid-speech", async (fault, trace) => {
    using world = testWorld(app, { script });
    const call = await world.call();
    const midway = () => world.fault(fault);
    expect(await call.speak("a long sentence", { midway })).toBe("Heard a long sentence");
    expect(call.events).toContainEqual(expect.objectContaining(trace));
    expect(await call.end()).toMatchObject({ reason: "caller" });
  });

  it("takes an escalated action through a rename and an operator's retry", async () => {
    const writes: string[] = [];
    const version = (name: string, run: () => unknown, formerNames?: string[]) => {
      const tools = [action({ name, formerNames, description: "Pay.", object: () => 1, run })];
      return defineApp({ agents: [agent({ name: "clerk", instruction: "Help.", tools })] });
    };
    const broken = version("pay", () => Promise.reject(new Error("Down.")));
    using world = testWorld(broken, { script });
    const call = await world.call();
    expect(await call.say("pay")).toMatch(/escalated/);
    await call.end();

    world.deploy(version("settle", () => realSleep(20).then(() => writes.push("paid")), ["pay"]));
    expect(await world.resolve("retry")).toMatchObject({ status: "succeeded" });
    expect(await (await world.call()).say("settle")).toMatch(/"replay":true/);
    expect(writes).toEqual(["paid"]);
  });

  it.each(["say", "speak"] as const)(
    "lets an operator take over, %s, and hand back",
    async (how) => {
      using world = testWorld(app, { script: () => "How can I help?" });
      const call = await world.call();
      const operator = await world.takeOver(call);
      expect(await call[how]("I want a refund")).toBe("");
      await operator[how]("I have refunded it");
      expect(await operator.handBack()).toBe("How can I help?");
      expect(call.wordsOf("user")).toEqual(["I want a refund"]);
      expect(call.wordsOf("operator")).toEqual(["I have refunded it"]);
      expect(call.wordsOf("agent")).toEqual(["How can I help?"]);
      expect(call.eventsOf("gap")).toEqual([]);
      await expect(operator[how]("Hello?")).rejects.toThrow();
    },
  );

  it("runs no tool that the script calls during a takeover", async () => {
    const turns: string[] = [];
    using world = testWorld(app, {
      script: ({ text }) => (turns.push(text), { call: { name: "slow" } }),
    });
    const call = await world.call();
    await world.takeOver(call);
    await call.speak("slow");
    expect(turns).toContain("slow");
    expect([call.wordsOf("user"), call.eventsOf("tool")]).toEqual([["slow"], []]);
  });

  it("takes no operator once the call has ended", async () => {
    using world = testWorld(app);
    const call = await world.call();
    await call.end();
    await expect(world.takeOver(call)).rejects.toThrow(/ended/);
  });

  it("names what it cannot do", async () => {
    using world = testWorld(app);
    const call = await world.call();
    expect(() => world.fault("flood" as Fault)).toThrow(/no fault "flood"/);
    await expect(call.confirm()).rejects.toThrow(/No action waits for this caller/);
    await expect(world.approve()).rejects.toThrow(/No action waits for an operator/);
    await expect(world.resolve("retry")).rejects.toThrow(/No action is escalated/);
    await expect(world.resolve("undo" as "retry")).rejects.toThrow(/no resolution "undo"/);
    await expect(world.until(() => call.receipts[0], 1000)).rejects.toThrow(/call\.receipts/);
    await expect(world.until(async () => false)).rejects.toThrow(/not by promise/);
  });
});

type Declarations = Partial<ActionOptions<{ id: string }>>;

/** Checks an action whose destination ignores keys, and is reached without `ctx.fetch`. */
function check(declare: (writes: string[]) => Declarations, nextId?: () => string) {
  const writes: string[] = [];
  const fetch = async (url: unknown) => Response.json(writes.push(String(url).split("/").at(-1)!));
  const pay = action({
    name: "pay",
    description: "Pay.",
    input: z.object({ id: z.string() }),
    object: ({ id }) => id,
    run: async ({ id }) => writes.push(await realSleep(1, id)),
    ...declare(writes),
  });
  let made = 0;
  return checkAction(pay, {
    fetch,
    args: () => ({ id: nextId?.() ?? String(made++) }),
    effects: ({ id }) => writes.filter((write) => write === id).length,
  });
}

const lookupIn = (writes: string[]): Declarations => ({
  lookup: ({ id }) => writes.filter((write) => write === id),
});

describe("checkAction", () => {
  it("passes an honest action, and reports each case", async () => {
    const { cases, failures } = await check(() => ({ approval: "operator" }));
    expect(failures).toEqual([]);
    expect(cases).toEqual(
      expect.arrayContaining([
        { name: "nothing goes wrong", status: "succeeded", effects: 1 },
        { name: "the request is lost", status: "escalated", effects: 0 },
        { name: "the result of run is lost", status: "escalated", effects: 1 },
        { name: "the Ledger crashes before commit 1", status: "succeeded", effects: 1 },
        { name: "the Session crashes after commit 1", status: "succeeded", effects: 1 },
      ]),
    );
  });

  it.each<[string, (writes: string[]) => Declarations, RegExp]>([
    [
      "says that keys are honoured",
      () => ({ honoursKeysForHours: 24 }),
      /result of run is lost, the destination has 2 effects/,
    ],
    [
      "says so behind a good lookup",
      (writes) => ({ honoursKeysForHours: 24, ...lookupIn(writes) }),
      /applied later, the destination has 2 effects/,
    ],
    [
      "has a lookup that finds nothing",
      () => ({ lookup: () => [], settlesWithinSeconds: 5 }),
      /result of run is lost, the destination has 2 effects/,
    ],
    [
      "has a lookup that finds other effects",
      (writes) => ({ lookup: () => writes.slice(0, 1) }),
      /request is lost, the destination has 0 effects, and the Ledger says "succeeded"/,
    ],
    [
      "takes a network error for a refusal",
      () => ({
        hosts: ["bank.test"],
        run: ({ id }, ctx) =>
          ctx.fetch(`https://bank.test/${id}`, { method: "POST" }).catch(() => {
            throw new Declined("It failed.");
          }),
      }),
      /ctx.fetch is lost, the destination has 1 effects, and the Ledger says "declined"/,
    ],
    [
      "is never allowed to run",
      () => ({ authorize: () => false }),
      /nothing goes wrong.*authorize/,
    ],
  ])("fails an action that %s", async (_, declare, failure) => {
    expect((await check(declare)).failures).toContainEqual(expect.stringMatching(failure));
  });

  it("gives each case a new user, where the user is the object", async () => {
    const [joined, users] = [new Set<string>(), Array.from({ length: 99 }, (_, n) => `user ${n}`)];
    const join = action({
      name: "join",
      description: "Join.",
      object: (_, { userId }) => userId,
      honoursKeysForHours: 1,
      run: (_, { userId }) => joined.add(userId).size,
    });
    const { cases, failures } = await checkAction(join, {
      userId: () => users.pop()!,
      args: () => ({}),
      effects: (_, userId) => Number(joined.has(userId)),
    });
    expect([failures, joined.size]).toEqual([[], cases.length]);
  });

  it("refuses arguments that name one object twice", async () => {
    await expect(check(lookupIn, () => "same")).rejects.toThrow(/must name a new object/);
  });
});

describe("a caller", () => {
  it("speaks with a recording, twice, through a crash", async () => {
    using world = testWorld(app, { script: ({ text }) => `Heard ${text}` });
    const call = await world.call();
    const audio = atLevel(speak("tones that spell other words"), -50);
    const midway = () => world.fault("crash");
    expect(await call.speak("my order", { audio, midway })).toBe("Heard my order");
    expect(await call.speak("my order", { audio })).toBe("Heard my order");
  });

  it("who has left still has a journal", async () => {
    using world = testWorld(app);
    const call = await world.call();
    await call.say("hello");
    call.client.leave();
    await world.wait(300_000);
    const journal = await world.journal(call.id);
    expect(journal.at(-1)).toMatchObject({ type: "closed", report: { reason: "abandoned" } });
    expect(journal).toContainEqual(expect.objectContaining({ role: "user", text: "hello" }));
  });
});

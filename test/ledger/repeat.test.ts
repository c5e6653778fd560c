import { Buffer } from "node:buffer";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { pending } from "../../src/index.ts";
import { DAY_MS, MINUTE_MS } from "../../src/protocol/time.ts";
import { cough, hiss, silence, speak } from "../../src/simulator/index.ts";
import { command, commandScript } from "../../src/testing/kit/command-script.ts";
import { business, call, Input, type Options, outcomes } from "./business.ts";

const ADDRESS: Options = { name: "address", repeat: "replace" };
const [A, B] = [call("address", "A"), call("address", "B")];
const NO_KEYS = { honoursKeysForHours: undefined };

describe("replace", () => {
  test("A, B and A again are three writes, and only the newest is replayed", async () => {
    const b = business(ADDRESS);
    expect(outcomes(await b.ring(A, B, A, A))).toEqual([
      "succeeded",
      "succeeded",
      "succeeded",
      "replay",
    ]);
    expect(b.backend.writes).toEqual(["address A", "address B", "address A"]);
  });

  test("a card is frozen again 20 days after it was unfrozen", async () => {
    const step = (name: string): Options => ({ name, workflow: "card", repeat: "replace" });
    const b = business(step("freeze"), step("unfreeze"));
    const [, unfrozen] = await b.ring(call("freeze"), call("unfreeze"));
    // The first freeze stays replaced when what replaced it is gone.
    await b.reopen(unfrozen!);
    await b.clock.advance(20 * DAY_MS);
    expect(outcomes(await b.ring(call("freeze")))).toEqual(["succeeded"]);
    expect(b.backend.writes).toEqual(["freeze", "unfreeze", "freeze"]);
  });

  test("a value that was changed elsewhere is written again, once the caller confirms", async () => {
    const b = business({ ...ADDRESS, input: Input.strict() });
    const again = call("address", "A", { another: true });
    await b.ring(A);
    await b.clock.advance(3 * DAY_MS);
    const line = await b.dial();
    expect(outcomes(await line.ask(again, again))).toEqual(Array(2).fill("awaiting_approval"));
    await line.confirm();
    expect(outcomes(await line.ask(A))).toEqual(["replay"]);
    await line.ask(call("address", "B", { another: true }));
    expect(b.backend.writes).toEqual(["address A", "address A", "address B"]);
  });

  test("a declined value leaves the one before it the newest", async () => {
    const b = business(ADDRESS);
    b.backend.faults = [undefined, "decline"];
    expect(outcomes(await b.ring(A, B, A))).toEqual(["succeeded", "declined", "replay"]);
  });

  test("calls of one turn are written in order, though the first is slower to authorise", async () => {
    const authorize: Options["authorize"] = ({ value }) =>
      b.clock.sleep(value === "A" ? 500 : 1).then(() => true);
    const b = business({ ...ADDRESS, authorize });
    await (await b.dial()).ask(A, B);
    expect(b.backend.writes).toEqual(["address A", "address B"]);
  });

  test("a newer value from another call waits for an older one that lands late", async () => {
    const lookup: Options["lookup"] = (input, ctx) => b.lookup(input, ctx);
    const b = business({ ...ADDRESS, ...NO_KEYS, lookup, settlesWithinSeconds: 60 });
    b.backend.faults = ["late"];
    await (await b.dial()).ask(A);
    await (await b.dial()).ask(B);
    await b.clock.advance(2 * MINUTE_MS);
    expect(b.backend.writes).toEqual(["address A", "address B"]);
  });

  test("and for one that a person may send again, but not for ever", async () => {
    const b = business({ ...ADDRESS, ...NO_KEYS });
    b.backend.faults = ["lost request"];
    const [escalated] = await b.ring(A);
    const line = await b.dial();
    await line.ask(B);
    await b.clock.advance(5 * MINUTE_MS);
    const reason = expect.stringContaining(escalated!.reference!);
    expect(await line.receipts()).toMatchObject([{ status: "denied", reason }]);
    await line.ask(B);
    await b.resolve(escalated!, "retry");
    expect(b.backend.writes).toEqual(["address A", "address B"]);
  });

  test("an older value that waits for approval is withdrawn by a newer", async () => {
    const b = business({
      ...ADDRESS,
      approval: ({ value }) => (value === "A" ? "operator" : "none"),
    });
    const line = await b.dial();
    const [asked] = await line.ask(A);
    await line.ask(B);
    await expect(b.approve(asked!)).rejects.toMatchObject({ code: "conflict" });
    expect(outcomes(await line.receipts())).toEqual(["withdrawn", "succeeded"]);
  });

  test("when an older value turns out to have landed, the newer is written again", async () => {
    const b = business({ ...ADDRESS, ...NO_KEYS });
    b.backend.faults = ["late"];
    const [older] = await b.ring(A);
    await b.resolve(older!, "did_not_happen");
    await b.ring(B);
    await b.clock.advance(MINUTE_MS);
    await b.settle(older!);
    await b.ring(B);
    expect(b.backend.writes).toEqual(["address B", "address A", "address B"]);
    await expect(b.resolve(older!, "compensate")).rejects.toThrow(/later write/);
  });

  test("a model that repeats an older call after a recovery changes nothing, but the caller can", async () => {
    const b = business(ADDRESS);
    const line = await b.dial();
    await line.ask(A);
    await line.ask(B);
    await line.ask();
    b.world.session(line.id).crash();
    await b.clock.advance(5000);
    await b.clock.wait(b.world.session(line.id).stub().addContext(command(A), true, "ops"));
    await b.clock.advance(4000);
    expect(b.model.told.at(-1)?.note).toMatch(
      /Nothing was done now.*later request has replaced it/,
    );
    expect(b.backend.writes).toEqual(["address A", "address B"]);
    await line.ask(A);
    expect(b.backend.writes).toEqual(["address A", "address B", "address A"]);
  });

  test.each([0, 10])(
    "nor does a message that is typed %i ms into the older call's answer",
    async (ms) => {
      const b = business(ADDRESS);
      const line = await b.dial("ann", "gemini-2.5-flash-native-audio-latest");
      await line.ask(A);
      await line.ask(B);
      await line.ask();
      b.world.session(line.id).crash();
      await b.clock.advance(5000);
      const { simulator } = b.world;
      const { script } = simulator;
      simulator.script = () => {
        simulator.script = script;
        b.clock.after(ms, () => line.client.sendText("thanks"));
        return { say: "One", call: A };
      };
      await b.clock.wait(b.world.session(line.id).stub().addContext("Go on.", true, "ops"));
      await b.clock.advance(8000);
      expect(b.backend.writes).toEqual(["address A", "address B"]);
    },
  );

  test("a declined value is not tried again unasked once the model has gone back on it", async () => {
    const b = business(ADDRESS);
    b.backend.faults = [undefined, "decline"];
    const line = await b.dial();
    await line.ask(A);
    await line.ask(B);
    await line.ask();
    for (const repeated of [A, B]) {
      b.world.session(line.id).crash();
      await b.clock.advance(5000);
      await b.clock.wait(
        b.world.session(line.id).stub().addContext(command(repeated), true, "ops"),
      );
      await b.clock.advance(4000);
    }
    expect(b.backend.writes).toEqual(["address A"]);
  });

  test.each([
    ["typing", "A", ["address A", "address B", "address A"]],
    ["speech", "A", ["address A", "address B", "address A"]],
    ["a new page's message", "A", ["address A", "address B", "address A"]],
    ["a cough", "B", ["address A", "address B"]],
    ["nothing", "B", ["address A", "address B"]],
  ])("a turn that is heard again with %s added ends on %s", async (added, _, writes) => {
    const b = business(ADDRESS);
    const { simulator } = b.world;
    Object.assign(simulator.switches, {
      inputTranscripts: "late",
      lateTranscriptMs: 1900,
      coughMs: 300,
    });
    // It follows the last command that it has heard.
    simulator.script = (turn) =>
      commandScript({ ...turn, text: turn.text.slice(turn.text.lastIndexOf("call ")) });
    const line = await b.dial();
    const say = (sound: Uint8Array) =>
      line.client.sendAudio(Buffer.concat([silence(500), sound, silence(1000)]));
    say(speak(command(A, B)));
    await b.clock.advance(1000);
    expect(b.backend.writes).toHaveLength(2);
    const newPage = added === "a new page's message";
    if (newPage) line.client.leave();
    b.world.session(line.id).crash();
    if (newPage) (await b.clock.wait(b.world.connect(line.id))).sendText(command(A));
    if (added === "typing") line.send(A);
    if (added === "speech") say(speak(command(A)));
    if (added === "a cough") say(cough());
    await b.clock.advance(8000);
    expect(b.backend.writes).toEqual(writes);
  });

  test.each([true, false])(
    "noise does not ask for the older value (reports: %s)",
    async (reports) => {
      const b = business(ADDRESS);
      b.world.simulator.switches.voiceActivity = reports;
      const line = await b.dial();
      line.client.sendAudio(Buffer.concat([speak("hello"), silence(1500)]));
      await b.clock.advance(4000);
      await line.ask(A);
      await line.ask(B);
      await line.ask();
      b.world.session(line.id).crash();
      await b.clock.advance(5000);
      line.client.sendAudio(Buffer.concat([hiss(300), silence(1500)]));
      await b.clock.wait(b.world.session(line.id).stub().addContext(command(A), true, "ops"));
      await b.clock.advance(8000);
      expect(b.model.told.at(-1)?.note).toMatch(/later request has replaced it/);
      expect(b.backend.writes).toEqual(["address A", "address B"]);
    },
  );
});

test("long noise on a new page, in the same turn, does not ask for the older value", async () => {
  const b = business(ADDRESS);
  b.world.simulator.switches.inputTranscripts = "missing";
  const line = await b.dial();
  line.client.sendAudio(Buffer.concat([speak(command(A, B)), silence(1000)]));
  await b.clock.advance(1000);
  line.client.leave();
  const session = b.world.session(line.id);
  session.crash();
  const page = await b.clock.wait(b.world.connect(line.id));
  page.sendAudio(Buffer.concat([hiss(1000), silence(1500)]));
  await b.clock.wait(session.stub().addContext(command(A), true, "ops"));
  await b.clock.advance(12_000);
  expect(JSON.stringify(b.model.told)).toMatch(/later request has replaced it/);
  expect(b.backend.writes).toEqual(["address A", "address B"]);
});

describe("add", () => {
  const REFUND: Options = { name: "refund", repeat: "add", input: Input.strict() };
  const another = call("refund", 5, { another: true });

  test("other arguments are one more effect, and the same are a replay", async () => {
    const b = business(REFUND);
    const receipts = await b.ring(call("refund", 5), call("refund", 7), call("refund", 5));
    expect(outcomes(receipts)).toEqual(["succeeded", "succeeded", "replay"]);
    expect(b.backend.writes).toEqual(["refund 5", "refund 7"]);
  });

  test("the same again needs the caller's own word, each time", async () => {
    const b = business(REFUND);
    const line = await b.dial();
    await line.ask(call("refund", 5));
    const [asked, repeated] = await line.ask(another, another);
    expect(asked).toMatchObject({
      approval: { by: "caller" },
      reason: expect.stringContaining("one more"),
    });
    expect([repeated?.reference, b.backend.writes]).toEqual([asked?.reference, ["refund 5"]]);
    await line.confirm();
    await line.ask(another);
    await line.confirm(false);
    expect(b.backend.writes).toEqual(["refund 5", "refund 5"]);
    expect(await b.clock.wait(b.directory().getBrake())).toMatchObject({ brake: "off" });
  });

  test("a request reads no more as they pile up, and finds the first through a rename", async () => {
    const b = business(REFUND);
    const line = await b.dial();
    const [first] = await line.ask(call("refund", 0));
    const { address } = await b.clock.wait(b.directory().getAction(first!.reference!));
    const queries = vi.spyOn(b.world.ledger(address).object.sql, "run");
    const rowsRead: number[] = [];
    for (let n = 1; n <= 5; n++) {
      queries.mockClear();
      await line.ask(call("refund", n));
      rowsRead.push(queries.mock.results.flatMap(({ value }) => value as unknown[]).length);
    }
    expect(rowsRead.at(-1)).toBeLessThanOrEqual(rowsRead[1]!);
    const input = Input.extend({ notify: z.boolean().default(true) });
    b.deploy([{ name: "pay_back", formerNames: ["refund"], repeat: "add", input }]);
    expect(outcomes(await b.ring(call("pay_back", 0)))).toEqual(["replay"]);
    await b.reopen(first!);
    expect(outcomes(await b.ring(call("pay_back", 0)))).toEqual(["succeeded"]);
  });

  test("one that was written off and made again is a duplicate, whatever was added since", async () => {
    const b = business({ ...REFUND, ...NO_KEYS });
    b.backend.faults = ["lost response"];
    const [first] = await b.ring(call("refund", 5));
    await b.resolve(first!, "did_not_happen");
    await b.ring(call("refund", 5), call("refund", 7));
    expect(await b.settle(first!)).toMatchObject({ duplicates: 1 });
  });

  test("one that takes days to settle does not hold up the next", async () => {
    const b = business({ ...REFUND, run: () => pending() });
    expect(outcomes(await b.ring(call("refund", 5), call("refund", 7)))).toEqual([
      "pending",
      "pending",
    ]);
  });
});

test("the model is told when the earlier effect happened, and that nothing was done now", async () => {
  const b = business({ name: "cancel" });
  const [first] = await b.ring(call("cancel", "a"));
  await b.clock.advance(3 * DAY_MS);
  expect(outcomes(await b.ring(call("cancel", "a"), call("cancel", "b")))).toEqual([
    "replay",
    "conflict",
  ]);
  const note = new RegExp(`^Nothing was done now.*${new Date(first!.happenedAt!).toISOString()}`);
  expect(b.model.told.map((it) => it.note)).toEqual([
    "It is done.",
    expect.stringMatching(note),
    expect.stringMatching(note),
  ]);
});

test("a caller who changes their mind before confirming is told to refuse the first request", async () => {
  const b = business({ name: "cancel", approval: "caller" });
  const line = await b.dial();
  await line.ask(call("cancel", "Monday"), call("cancel", "Friday"));
  expect(b.model.told.at(-1)?.reason).toContain("the caller must first refuse");
  await line.confirm(false);
  await line.ask(call("cancel", "Friday"));
  await line.confirm();
  expect(b.backend.writes).toEqual(["cancel Friday"]);
});

test("an action that outlasts retention can be found and reopened while it blocks its step", async () => {
  const b = business({ name: "cancel" });
  const listed = async () => (await b.clock.wait(b.directory().listActions({}))).items;
  await b.setPolicy({ retentionDays: 1 });
  await b.ring(call("cancel", "private"));
  await b.clock.advance(20 * DAY_MS);
  expect(await listed()).toMatchObject([{ status: "succeeded", userId: "", sessionIds: [] }]);
  expect(JSON.stringify(await listed())).not.toContain("private");
  const [replay] = await b.ring(call("cancel", "private"));
  expect(b.model.told.at(-1)?.note).toContain("no longer kept");
  await b.reopen(replay!);
  expect(outcomes(await b.ring(call("cancel", "private")))).toEqual(["succeeded"]);
  await b.clock.advance(31 * DAY_MS);
  expect(await listed()).toEqual([]);
});

test("an action lists its first and latest requesters, and a replay's work does not grow", async () => {
  const b = business({ name: "cancel" });
  const queries = vi.spyOn(b.world.directory.object.sql, "run");
  const [sessionIds, counts]: [string[], number[]] = [[], []];
  for (let n = 0; n < 24; n++) {
    queries.mockClear();
    const line = await b.dial();
    await line.ask(call("cancel"));
    await line.end();
    sessionIds.push(line.id);
    counts.push(queries.mock.calls.length);
  }
  const [action] = (await b.clock.wait(b.directory().listActions({}))).items;
  expect(action?.sessionIds).toEqual([sessionIds[0], ...sessionIds.slice(-15)]);
  expect(action?.taskIds).toHaveLength(16);
  expect(counts.at(-1)).toBe(counts[17]);
  await b.clock.advance(32 * DAY_MS);
  expect((await b.clock.wait(b.directory().listTasks({}))).items).toEqual([]);
});

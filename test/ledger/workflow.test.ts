import { describe, expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../src/protocol/time.ts";
import { act, type Kind, KINDS, type Overrides, statuses, world } from "./world.ts";

const RESERVE = { tool: "reserve", callId: "c1" };
const LABEL = { tool: "label", callId: "c2" };
const SHIP = { tool: "ship", callId: "c3" };

async function halfway(kind: Kind, ship: Overrides = {}) {
  const step = (name: string) => ({ name, workflow: "replace", finalStep: "ship" });
  const w = world(kind, step("reserve"), step("label"), {
    name: "ship",
    workflow: "replace",
    ...ship,
  });
  expect((await w.ask(RESERVE)).awaitsFinalStep).toBe(true);
  await w.ask(LABEL);
  return w;
}

const UNDONE = ["reserve", "label", "undo label", "undo reserve"];

describe.each(KINDS)("a workflow on a destination with %s", (kind) => {
  test("is kept once its final step has run", async () => {
    const w = await halfway(kind);
    expect((await w.ask(SHIP)).awaitsFinalStep).toBeUndefined();
    await w.close();
    await w.clock.advance(5 * HOUR_MS);
    expect(w.shop.names).toEqual(["reserve", "label", "ship"]);
  });

  test("is undone in reverse, once, under its own keys, when messages are doubled", async () => {
    const w = await halfway(kind);
    expect(await w.call((ledger) => ledger.hasTakenOver("s1"))).toBe(false);
    for (const waitMs of [0, 60, MINUTE_MS, MINUTE_MS]) {
      await w.close();
      await w.clock.advance(waitMs);
    }
    expect(await w.call((ledger) => ledger.hasTakenOver("s1"))).toBe(true);
    expect(w.shop.names).toEqual(UNDONE);
    expect(new Set(w.shop.effects.map(({ key }) => key)).size).toBe(4);
  });

  test("is undone by the alarm when the message is lost", async () => {
    const w = await halfway(kind);
    w.object.crash();
    await w.clock.advance(5 * HOUR_MS);
    expect(w.shop.names).toEqual(UNDONE);
  });

  test("refuses a request that its session's message has overtaken", async () => {
    const w = await halfway(kind);
    await w.close();
    expect((await w.ask(SHIP)).status).toBe("withdrawn");
  });

  test("waits for the last of two sessions", async () => {
    const w = await halfway(kind);
    await w.ask({ ...RESERVE, sessionId: "s2" });
    await w.close("s1");
    await w.clock.advance(HOUR_MS);
    await w.ask({ ...SHIP, sessionId: "s2" });
    await w.close("s2");
    await w.clock.advance(HOUR_MS);
    expect(w.shop.names).toEqual(["reserve", "label", "ship"]);
  });

  test("is not undone while its final step is in doubt", async () => {
    const w = await halfway(kind);
    w.shop.faults = ["delayed"];
    const shipping = w.follow(SHIP);
    await w.clock.advance(100);
    await w.close();
    await w.clock.wait(shipping);
    await w.clock.advance(5 * HOUR_MS);
    expect(w.shop.names).toEqual(["reserve", "label", "ship"]);
  });

  test("undoes nothing twice, whichever commit it crashes at", async () => {
    for (let nth = 0, crashed = true; crashed; nth++) {
      const w = await halfway(kind);
      await w.clock.advance(MINUTE_MS);
      await w.close();
      let passed = 0;
      w.object.onCommit = () => passed++ === nth && w.object.crash();
      await w.clock.advance(2 * MINUTE_MS);
      crashed = passed > nth;
      const ends = await statuses(w);
      expect(w.shop.names).toEqual(UNDONE.slice(0, w.shop.names.length));
      if (kind !== "keys" && ends[0] === "escalated") continue;
      expect([ends, w.shop.names]).toEqual([["compensated", "compensated"], UNDONE]);
    }
  });
});

test("a redial's step waits for the compensation, and is a new generation", async () => {
  const w = await halfway("keys");
  await w.close();
  expect((await w.ask({ ...RESERVE, sessionId: "s2" })).replay).toBeUndefined();
  expect(w.shop.names).toEqual([...UNDONE, "reserve"]);
});

test("a final step that the caller never confirmed is withdrawn, and the rest undone", async () => {
  const w = await halfway("keys", { approval: "caller" });
  await w.ask(SHIP);
  await w.close();
  await w.clock.advance(MINUTE_MS);
  expect(await statuses(w)).toEqual(["compensated", "compensated", "withdrawn"]);
});

test("a compensation that fails escalates, with the steps before it", async () => {
  const w = await halfway("neither");
  const [reserve, label] = [act(await w.ask(RESERVE)), act(await w.ask(LABEL))];
  w.shop.faults = ["lost_request"];
  await w.close();
  await w.clock.advance(MINUTE_MS);
  expect(await statuses(w)).toEqual(["escalated", "escalated"]);
  await w.call((ledger) => ledger.resolve({ ...label, resolution: "retry" }));
  await w.call((ledger) => ledger.resolve({ ...reserve, resolution: "happened" }));
  await w.clock.advance(HOUR_MS);
  expect(await statuses(w)).toEqual(["succeeded", "compensated"]);
  expect(w.shop.names).toEqual(UNDONE.slice(0, 3));
});

import { describe, expect, test } from "vitest";
import { isOpen } from "../../src/protocol/ledger-api.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/protocol/time.ts";
import { seededRandom } from "../../src/testing/virtual-clock.ts";
import { ARGS, type Fault, KINDS, statuses, world } from "./world.ts";

describe.each(KINDS)("a destination with %s", (kind) => {
  const recovered = kind === "neither" ? "escalated" : "succeeded";

  test.each(["lost_response", "delayed"] as const)("%s: one effect", async (fault) => {
    const w = world(kind);
    w.shop.faults = [fault];
    expect((await w.ask()).status).toBe(recovered);
    await w.clock.advance(HOUR_MS);
    expect(w.shop.effects).toHaveLength(1);
    expect(w.shop.writes).toBe(kind === "keys" ? 2 : 1);
  });

  test("a lost request is sent again only where that is safe", async () => {
    const w = world(kind);
    w.shop.faults = ["lost_request"];
    expect((await w.ask()).status).toBe(recovered);
    expect(w.shop.effects).toHaveLength(kind === "neither" ? 0 : 1);
    expect(JSON.stringify(await w.actions())).not.toContain("secret.example");
  });

  test.each([
    ["before", 20],
    ["during", 55],
    ["after", 80],
  ])("a crash %s the write, with no request afterwards", async (_, atMs) => {
    const w = world(kind);
    w.object.call((ledger) => ledger.request(w.requestOf())).catch(() => {});
    await w.clock.advance(atMs);
    w.object.crash();
    await w.clock.advance(MINUTE_MS);
    expect([...w.directory.copies.values()]).toMatchObject([{ status: recovered }]);
    expect(w.shop.effects).toHaveLength(1);
  });

  test.each([undefined, "lost_response"] as const)(
    "a crash at every commit (%s)",
    async (fault) => {
      let nth = 0;
      for (let crashed = true; crashed; nth++) {
        const w = world(kind);
        let passed = 0;
        w.shop.faults = [fault];
        w.object.onCommit = () => passed++ === nth && w.object.crash();
        const { status } = await w.ask();
        await w.clock.advance(MINUTE_MS);
        crashed = passed > nth;
        expect(["succeeded", recovered]).toContain(status);
        if (status === "succeeded") expect(w.shop.effects).toHaveLength(1);
        else expect(w.shop.writes).toBeLessThanOrEqual(1);
        expect([...w.directory.copies.values()]).toMatchObject([{ status }]);
      }
      expect(nth).toBeGreaterThan(6);
    },
  );

  test("a repeat under a new call id, and a redial, get the first result", async () => {
    const w = world(kind);
    const first = await w.ask();
    const repeat = await w.ask({ callId: "c2", args: { cents: 500, orderId: " a1" } });
    await w.close();
    w.object.crash();
    const redial = await w.ask({ sessionId: "s2" });
    expect(first.replay).toBeUndefined();
    expect([repeat, redial]).toEqual([0, 1].map(() => ({ ...first, replay: true })));
    expect(w.shop.writes).toBe(1);
  });

  test("a decline after an unknown attempt never reads as no effect", async () => {
    const w = world(kind);
    w.shop.faults = ["lost_response", "decline"];
    expect((await w.ask()).status).toBe(kind === "query" ? "succeeded" : "escalated");
    await w.ask({ callId: "c2" });
    expect(w.shop.effects).toHaveLength(1);
  });

  test("a withdrawal that overtakes its request stops it, also across a crash", async () => {
    const w = world(kind);
    const request = w.requestOf();
    expect((await w.withdraw()).status).toBe("withdrawn");
    w.object.crash();
    expect((await w.call((ledger) => ledger.request(request))).status).toBe("withdrawn");
    await w.clock.advance(HOUR_MS);
    expect((await w.call((ledger) => ledger.request(request))).status).toBe("denied");
    expect(w.shop.writes).toBe(0);
  });

  test("a withdrawal at any moment tells the truth", async () => {
    const answers = new Set<string>();
    for (const atMs of [0, 3, 5, 30, 200]) {
      const w = world(kind);
      const following = w.follow();
      await w.clock.advance(atMs);
      const { status } = await w.withdraw();
      await w.clock.wait(following);
      answers.add(status);
      expect(w.shop.effects).toHaveLength(status === "withdrawn" ? 0 : 1);
    }
    expect([...answers]).toEqual(["withdrawn", "running", "succeeded"]);
  });

  test("50 sessions ask at once", async () => {
    const w = world(kind);
    const asking = Array.from({ length: 50 }, (_, n) => w.follow({ sessionId: `s${n}` }));
    const receipts = await w.clock.wait(Promise.all(asking));
    expect(receipts.filter(({ status }) => status === "succeeded")).toHaveLength(50);
    expect(receipts.filter(({ replay }) => !replay)).toHaveLength(1);
    expect(w.shop.writes).toBe(1);
  });

  test("seeded faults, crashes and outages leave no duplicate and nothing unattended", async () => {
    const faults: Fault[] = ["lost_request", "lost_response", "delayed", "stubborn", "decline"];
    for (let seed = 0; seed < 40; seed++) {
      const random = seededRandom(seed);
      const w = world(kind);
      w.shop.faults = Array.from({ length: random.int(0, 4) }, () => faults[random.int(0, 4)]);
      w.object.onCommit = () => random.chance(0.08) && w.object.crash();
      for (let n = 0; n < 8; n++) {
        const who = { sessionId: `s${random.int(1, 3)}`, callId: `c${n}` };
        w.directory.up = random.chance(0.8);
        w.object.call((ledger) => ledger.request(w.requestOf(who))).catch(() => {});
        await w.clock.advance(random.int(0, 10) ** 4);
        if (random.chance(0.2)) await w.withdraw(who).catch(() => {});
        if (random.chance(0.1)) await w.close(who.sessionId).catch(() => {});
      }
      w.directory.up = true;
      w.object.onCommit = undefined;
      await w.clock.advance(HOUR_MS);
      const ends = [...w.directory.copies.values()].map(({ status }) => status);
      const context = `seed ${seed}: ${ends.join()}`;
      expect(await statuses(w), context).toHaveLength(ends.length);
      expect(
        ends.filter((end) => isOpen(end) && end !== "escalated"),
        context,
      ).toEqual([]);
      expect(w.shop.effects.length, context).toBeLessThanOrEqual(1);
      if (ends.includes("escalated")) continue;
      expect(w.shop.effects, context).toHaveLength(
        ends.filter((end) => end === "succeeded").length,
      );
    }
  });
});

test("a plain action costs two commits before its answer", async () => {
  const w = world();
  await w.ask();
  expect(w.object.commits).toBe(2);
});

test("other arguments are not run, and the receipt says what was done", async () => {
  const w = world();
  const first = await w.ask();
  const second = await w.ask({ callId: "c2", args: { ...ARGS, cents: 900 } });
  expect(second).toMatchObject({ status: "conflict", args: ARGS, result: first.result });
  expect(w.shop.writes).toBe(1);
});

test("after a decline the same call stays declined, and a new call gets a new key", async () => {
  const keys: string[] = [];
  const w = world("keys", {
    run: (_, { idempotencyKey }): unknown =>
      w.shop.write("refund", keys[keys.push(idempotencyKey) - 1]!),
  });
  w.shop.faults = ["decline"];
  expect(await w.ask()).toMatchObject({ status: "declined", reason: "The order is closed." });
  expect((await w.ask()).status).toBe("declined");
  expect((await w.ask({ callId: "c2" })).status).toBe("succeeded");
  expect(new Set(keys).size).toBe(2);
});

test("a decline stands once a settled lookup has cleared the earlier attempt", async () => {
  const w = world("query");
  w.shop.faults = ["lost_request", "decline"];
  expect(await w.ask()).toMatchObject({ status: "declined", reason: "The order is closed." });
});

test("a key that has grown old is not used again", async () => {
  const w = world("keys", { honoursKeysForHours: 0.05 });
  w.shop.faults = ["lost_response"];
  w.clock.after(20, () => (w.directory.up = false));
  w.clock.after(3 * MINUTE_MS, () => (w.directory.up = true));
  expect((await w.ask()).status).toBe("escalated");
  expect(w.shop.writes).toBe(1);
});

test("attempts are bounded", async () => {
  const w = world("keys", { maxAttempts: 3 });
  w.shop.faults = Array.from({ length: 9 }, () => "lost_request");
  expect((await w.ask()).status).toBe("escalated");
  expect(w.shop.writes).toBe(3);
});

test.each([
  ["fails", () => Promise.reject(new Error("down"))],
  ["returns no list", () => JSON.parse("null") as []],
])("a lookup that %s is never read as not found", async (_, lookup) => {
  const w = world("query", { lookup });
  w.shop.faults = ["lost_response"];
  expect((await w.ask()).status).toBe("escalated");
  expect(w.shop.writes).toBe(1);
});

test("a late answer settles an escalation", async () => {
  const w = world("neither");
  w.shop.faults = ["stubborn"];
  expect((await w.ask()).status).toBe("escalated");
  await w.clock.advance(MINUTE_MS);
  expect(await statuses(w)).toEqual(["succeeded"]);
});

test.each(["stubborn", "delayed"] as const)(
  "a destination that settles later than declared is caught in a duplicate (%s)",
  async (fault) => {
    const w = world("query");
    w.shop.delayMs = MINUTE_MS;
    w.shop.faults = [fault];
    await w.ask();
    await w.clock.advance(fault === "stubborn" ? MINUTE_MS : HOUR_MS);
    expect(w.shop.effects).toHaveLength(2);
    expect([...w.directory.copies.values()]).toMatchObject([{ duplicates: 1 }]);
  },
);

test("a result that cannot be kept is still a success", async () => {
  const w = world("neither", { run: () => "x".repeat(100_000) });
  const result = { resultOmitted: "result_too_large" };
  expect(await w.ask()).toMatchObject({ status: "succeeded", result });
});

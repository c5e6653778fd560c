/** The Directory has listed a session, and the request to create its object never arrives. */
import { expect, test } from "vitest";
import { openSession } from "../../src/http/open-session.ts";
import { agent, defineApp } from "../../src/index.ts";
import { PolicyRules } from "../../src/protocol/policy.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/protocol/time.ts";
import { NO_FAULTS } from "../../src/testing/world/fault-model.ts";
import { line } from "../phone/line.ts";

async function gateway() {
  const app = defineApp({ agents: [agent({ name: "desk", instruction: "Help." })] });
  const { world, clock, call } = line({ app });
  const directory = world.directory.stub();
  const standing = await clock.wait(directory.standing());
  const request = { userId: "ann", channel: "web", verified: true };
  const opening = (key: string) =>
    openSession(call.services, { ...call, standing }, request, { key, request: null });
  const open = (key: string) => clock.wait(opening(key));
  async function failTenTimes() {
    world.faults = {
      ...NO_FAULTS,
      call: (_, method) => (method === "create" ? "lost" : "arrives"),
    };
    for (let key = 0; key < 10; key++)
      await expect(open(`${key}`)).rejects.toMatchObject({ code: "unavailable" });
    world.faults = NO_FAULTS;
  }
  const listed = async (state: "open" | "closed") =>
    (await clock.wait(directory.listSessions({ state }))).items;
  return { world, clock, open, opening, failTenTimes, listed };
}

test("the user's places come back within two minutes, without anyone asking", async () => {
  const { world, clock, failTenTimes, listed } = await gateway();
  await failTenTimes();
  await clock.advance(2 * MINUTE_MS);
  expect(await listed("open")).toEqual([]);
  expect(await listed("closed")).toMatchObject(Array(10).fill({ closeReason: "error" }));
  await clock.wait(world.createSession({ userId: "ann" }));
  await clock.advance(25 * HOUR_MS);
  expect(await listed("closed")).toMatchObject([{ closeReason: "abandoned" }]);
});

test("a repeat of the request still opens its session, which then counts again", async () => {
  const { clock, open, failTenTimes, listed } = await gateway();
  await failTenTimes();
  await clock.advance(2 * MINUTE_MS);
  await open("another");
  const { sessionId } = await open("0");
  await clock.advance(SECOND_MS);
  const sessions = await listed("open");
  expect(sessions).toHaveLength(2);
  expect(sessions.map(({ id }) => id)).toContain(sessionId);
  expect(await listed("closed")).toHaveLength(9);
});

test("a repeat needs room, as a new request does", async () => {
  const { clock, open, failTenTimes, listed } = await gateway();
  await failTenTimes();
  await clock.advance(2 * MINUTE_MS);
  for (let key = 0; key < 10; key++) await open(`new ${key}`);
  await expect(open("0")).rejects.toMatchObject({ code: "too_many_sessions" });
  await clock.advance(11 * SECOND_MS);
  await open("0");
  await clock.advance(SECOND_MS);
  expect(await listed("open")).toHaveLength(10);
});

test("repeats that come together cannot share one place", async () => {
  const { clock, open, opening, failTenTimes } = await gateway();
  await failTenTimes();
  await clock.advance(2 * MINUTE_MS);
  for (let key = 0; key < 9; key++) await open(`new ${key}`);
  const outcomes = await clock.wait(Promise.allSettled(["0", "1", "2"].map(opening)));
  expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
});

test("a repeat that fails again holds its place for a while, and then gives it back", async () => {
  const { clock, open, failTenTimes, listed } = await gateway();
  await failTenTimes();
  await clock.advance(2 * MINUTE_MS);
  await failTenTimes();
  await clock.advance(50 * SECOND_MS);
  await expect(open("another")).rejects.toMatchObject({ code: "too_many_sessions" });
  await clock.advance(70 * SECOND_MS);
  expect(await listed("open")).toEqual([]);
  await open("another");
});

test("a repeat counts among the sessions that nobody has joined", async () => {
  const { world, clock, open, failTenTimes } = await gateway();
  await failTenTimes();
  await clock.advance(2 * MINUTE_MS);
  await clock.wait(
    world.directory.stub().setPolicy(PolicyRules.parse({ maxUnjoinedSessions: 2 }), "owner"),
  );
  for (const key of ["0", "1"]) await open(key);
  await clock.advance(SECOND_MS);
  await expect(open("2")).rejects.toMatchObject({ code: "rate_limited" });
});

test("a repeat needs no second place for a session that has one", async () => {
  const { open, failTenTimes } = await gateway();
  await failTenTimes();
  const { sessionId } = await open("0");
  await expect(open("0")).resolves.toMatchObject({ sessionId });
});

test("a session that cannot be reached does not keep the others from making room", async () => {
  const { world, clock, open } = await gateway();
  for (let key = 0; key < 10; key++) await open(`${key}`);
  await clock.advance(11 * SECOND_MS);
  let asked = 0;
  world.faults = {
    ...NO_FAULTS,
    call: (_, method) => (method === "abandon" && asked++ === 0 ? "lost" : "arrives"),
  };
  await expect(open("another")).resolves.toMatchObject({ userId: "ann" });
});

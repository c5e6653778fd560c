/** The example's guard, on the telephone in real workerd. `npm run bench -- --only guard` times it. */
import { expect, it, vi } from "vitest";
import setup from "../../examples/support/local/setup.ts";
import { LOCAL_TENANT } from "../../src/local/stack.ts";
import type { EventPage } from "../../src/protocol/session-api.ts";
import type { Script } from "../../src/simulator/index.ts";
import { eventsOf } from "../../src/testing/evidence.ts";
import { TwilioPeer } from "../../src/testing/twilio-peer.ts";
import { PATIENTLY, startExample } from "../workerd/example.ts";

const speed = 4;
const authToken = "twilio-test-token";
const PERSON = "+15550100999";
const PROMISE = `I guarantee that, ${"as sure as can be, ".repeat(20)}it comes tomorrow.`;

const script: Script = (turn) => {
  const note = turn.notes.find((text) => text.includes("Its reason"));
  if (note) return note.includes("A person") ? "Putting you through." : "I cannot promise that.";
  return turn.text === "when" ? PROMISE : setup.script?.(turn);
};
const stack = await startExample({ simulator: { script, switches: { speed, replyDelayMs: 0 } } });
await stack.api.call("PUT /v1/phone", { twilioAuthToken: authToken, transferNumber: PERSON });

async function ringAndSay(words: string) {
  const voiceUrl = `${stack.url}/v1/phone/${LOCAL_TENANT}/voice`;
  const peer = new TwilioPeer({ voiceUrl, authToken, speed });
  await vi.waitFor(() => expect(peer.connected).toBe(true), PATIENTLY);
  peer.say(words);
  const path = `GET /v1/sessions/${peer.sessionId}/events` as const;
  return { peer, journal: async () => (await stack.api.call<EventPage>(path)).events };
}

it("clears a forbidden promise from Twilio's queue, and the agent takes it back", async () => {
  const { peer, journal } = await ringAndSay("when");
  await vi.waitFor(() => expect(peer.heard).toContain("I cannot promise that."), PATIENTLY);
  // The next answer shows that the correction's last mark has come back.
  peer.say("hello");
  const answers = async () =>
    eventsOf(await journal(), "utterance").filter(({ role }) => role === "agent");
  await vi.waitFor(async () => expect(await answers()).toHaveLength(2), PATIENTLY);
  await peer.hangUp();
  expect(peer.heard).not.toContain("tomorrow");
  expect(peer.clears).toBeGreaterThan(0);
  const events = await journal();
  expect(eventsOf(events, "guard")).toMatchObject([{ role: "agent", action: "correct" }]);
  expect(eventsOf(events, "playback").filter(({ turn }) => turn === 1)).toHaveLength(1);
  expect([eventsOf(events, "gap"), peer.violations]).toEqual([[], []]);
});

it("puts a caller who threatens to sue through to a person", async () => {
  const { peer, journal } = await ringAndSay("I will sue you");
  await peer.ended;
  expect(peer.heard).toContain("Putting you through.");
  expect(peer.verbs.at(-1)).toMatchObject({ verb: "Dial", number: PERSON });
  expect(eventsOf(await journal(), "takeover")).toMatchObject([
    { status: "transferred", by: "guard" },
  ]);
});

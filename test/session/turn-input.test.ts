/** The input that is held for uncommitted turns. */
import { expect, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { ReplayBuffer } from "../../src/session/input/replay-buffer.ts";
import { silence, speak } from "../../src/simulator/index.ts";

const MANUAL = { realtimeInputConfig: { automaticActivityDetection: { disabled: true } } };
const SECOND = silence(1000);

/** Holds one marked utterance for each length, and commits none. */
function holding(lengthsInSeconds: number[]): ReplayBuffer {
  const input = new ReplayBuffer(0, MANUAL);
  for (const seconds of lengthsInSeconds) {
    input.add({ type: "activityStart", seq: input.received + 1 }, 1);
    for (let second = 0; second < seconds; second++)
      input.add({ type: "audio", pcm: SECOND, seq: input.received + 1 }, 1);
    input.add({ type: "activityEnd", seq: input.received + 1 }, 1);
  }
  return input;
}

test.each([[[130]], [[5, 5, 115]], [[30, 95]], [[29, 95]], [[5, 26, 0, 95]]])(
  "a full buffer keeps its activity marks in pairs, with utterances of %j seconds",
  (lengths) => {
    const input = holding(lengths);
    const shape = input.frames.map(({ type }) => `${type} `).join("");
    expect(shape).toMatch(/^(activityStart (audio )*activityEnd )+$/);
    expect(input.replay(2).complete).toBe(false);
  },
);

test("the marks of dropped utterances do not pile up", () => {
  const input = holding(Array.from({ length: 1000 }, () => 1));
  const starts = input.frames.filter(({ type }) => type === "activityStart");
  expect(starts.length).toBeLessThanOrEqual(LIMITS.heldInputBytes / SECOND.length);
});

test("an answer explains only the part of a sound that it covers", () => {
  const input = new ReplayBuffer(0, {});
  const sounds = [speak("one"), silence(500), speak("three")];
  for (const [index, pcm] of sounds.entries()) input.add({ type: "audio", pcm, seq: index + 1 }, 1);
  input.explainThrough(2);
  expect(input.after(2)).toMatchObject([{ voicedMs: 200 }]);
  input.explainThrough(0);
  expect(input.after()[0]!.voicedMs).toBeGreaterThanOrEqual(320);
});

test("the rest of a sound counts again for a new link, after its start has been committed", () => {
  const input = new ReplayBuffer(0, {});
  const sounds = [speak("one"), silence(500), speak("three")];
  for (const [index, pcm] of sounds.entries()) input.add({ type: "audio", pcm, seq: index + 1 }, 1);
  input.explainThrough(3);
  input.release(2);
  input.explainThrough(0);
  expect(input.after()).toMatchObject([{ voicedMs: 200 }]);
});

test("a click is no phrase, however long its frame", () => {
  const input = new ReplayBuffer(0, {});
  const pcm = silence(200);
  pcm.set(speak("a").subarray(0, 640));
  for (const seq of [1, 2]) input.add({ type: "audio", pcm: seq === 1 ? pcm : SECOND, seq }, 1);
  expect([input.after().length, input.phrases(0)]).toEqual([1, []]);
});

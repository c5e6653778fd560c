import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decodeLiveFrame } from "../../src/gemini/live-decoder.ts";

const decode = (frame: unknown) => decodeLiveFrame(JSON.stringify(frame));

test("audio arrives intact in either framing and either base64 alphabet", async () => {
  const property = fc.property(
    fc.uint8Array({ minLength: 2 }),
    fc.constantFrom("base64", "base64url"),
    fc.constantFrom("audio/pcm", "audio/pcm;rate=24000"),
    (bytes, alphabet, mimeType) => {
      const pcm = Buffer.from(bytes);
      const parts = [{ inlineData: { mimeType, data: pcm.toString(alphabet) } }];
      const text = `${JSON.stringify({ serverContent: { modelTurn: { parts } } }, null, 2)}\n`;
      expect(decodeLiveFrame(text)).toEqual([{ type: "audio", pcm }]);
      expect(decodeLiveFrame(Buffer.from(text))).toEqual([{ type: "audio", pcm }]);
    },
  );
  await fc.assert(property, { seed: 3 });
});

test("every field of a shared frame is read, and the turn ends last", () => {
  const events = decode({
    serverContent: {
      turnComplete: true,
      interrupted: true,
      outputTranscription: { text: "Hi" },
      inputTranscription: { text: "Hello" },
    },
    toolCallCancellation: { ids: ["a"] },
    usageMetadata: {},
  });
  expect(events.map(({ type }) => type).join(" ")).toBe(
    "inputTranscript outputTranscript toolCancellation usage interrupted turnComplete",
  );
});

test.each(["response", "candidates"])("usage under the name %s adds up to its totals", (name) => {
  const usageMetadata = {
    promptTokenCount: 626,
    promptTokensDetails: [
      { modality: "TEXT", tokenCount: 54 },
      { modality: "AUDIO", tokenCount: 287 },
      { modality: "IMAGE", tokenCount: 258 },
      { modality: "VIDEO" },
    ],
    [`${name}TokenCount`]: 70,
    [`${name}TokensDetails`]: [{ modality: "AUDIO", tokenCount: 63 }],
    thoughtsTokenCount: 40,
  };
  const usage = { textIn: 81, audioIn: 287, videoIn: 258, textOut: 47, audioOut: 63 };
  expect(decode({ usageMetadata })).toEqual([{ type: "usage", usage }]);
});

test.each([
  [{ goAway: { timeLeft: "1.880s" } }, { type: "goAway", timeLeftMs: 1880 }],
  [{ goAway: {} }, { type: "goAway", timeLeftMs: 0 }],
  [
    { voiceActivity: { type: "ACTIVITY_END", audioOffset: "5s" } },
    { type: "activity", speaking: false, offsetMs: 5000 },
  ],
  [
    { serverContent: { turnComplete: true, interactionStatus: "IN_PROGRESS" } },
    { type: "turnComplete", more: true },
  ],
  [
    { serverContent: { turnComplete: true, turnCompleteReason: "RESPONSE_REJECTED" } },
    { type: "turnComplete", more: false, reason: "RESPONSE_REJECTED" },
  ],
  [
    { serverContent: { modelTurn: { parts: [{ text: "private", thought: true }] } } },
    { type: "working" },
  ],
])("%j", (frame, event) => {
  expect(decode(frame)).toEqual([event]);
});

test.each([
  {},
  { serverContent: { outputTranscription: {} } },
  { sessionResumptionUpdate: { newHandle: "h" } },
  { sessionResumptionUpdate: { resumable: true } },
  { serverContent: { groundingMetadata: { groundingChunks: [{ web: { uri: "javascript:1" } }] } } },
])("%j says nothing", (frame) => {
  expect(decode(frame)).toEqual([]);
});

test("a frame with any value in any place yields only well-formed events", async () => {
  const any = fc.jsonValue({ maxDepth: 1 });
  const object = (fields: Record<string, fc.Arbitrary<unknown>>) =>
    fc.oneof(any, { arbitrary: fc.record(fields, { requiredKeys: [] }), weight: 4 });
  const list = (item: fc.Arbitrary<unknown>) => fc.oneof(any, fc.array(item, { maxLength: 3 }));
  const inlineData = object({ mimeType: fc.constant("audio/pcm"), data: any });
  const frames = object({
    serverContent: object({
      modelTurn: object({ parts: list(object({ text: any, inlineData, executableCode: any })) }),
      inputTranscription: object({ text: any, finished: any }),
      groundingMetadata: object({ groundingChunks: list(object({ web: object({ uri: any }) })) }),
    }),
    toolCall: object({ functionCalls: list(object({ id: any, name: any, args: any })) }),
    toolCallCancellation: object({ ids: list(any) }),
    usageMetadata: object({
      promptTokenCount: any,
      promptTokensDetails: list(object({ modality: any, tokenCount: any })),
    }),
    goAway: object({ timeLeft: any }),
  });
  const property = fc.property(frames, (frame) =>
    decode(frame).every((event) => {
      if ("text" in event) return typeof event.text === "string";
      if ("ids" in event) return event.ids.every((id) => typeof id === "string");
      if ("usage" in event) return Object.values(event.usage).every((count) => count >= 0);
      if ("calls" in event) return event.calls.every(({ args }) => args && !Array.isArray(args));
      return event.type !== "goAway" || event.timeLeftMs >= 0;
    }),
  );
  await fc.assert(property, { seed: 4, numRuns: 500 });
});

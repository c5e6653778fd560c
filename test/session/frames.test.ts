import * as fc from "fast-check";
import { expect, test } from "vitest";
import { HoldlineError } from "../../src/protocol/errors.ts";
import { decodeAudioFrame, decodeJsonFrame } from "../../src/session/callers/client-frames.ts";

const RUNS = { seed: 7, numRuns: 500 };

function outcomeOf(decode: () => unknown): string {
  try {
    decode();
    return "decoded";
  } catch (error) {
    return error instanceof HoldlineError ? error.code : `threw ${String(error)}`;
  }
}

test("an audio frame decodes to its number and samples, at any offset in its buffer", async () => {
  const samples = fc.int16Array({ minLength: 1 });
  const property = fc.property(fc.nat(0xffff_ffff), samples, fc.nat(7), (seq, values, offset) => {
    const pcm = new Uint8Array(values.buffer);
    const buffer = new Uint8Array(offset + 4 + pcm.length);
    new DataView(buffer.buffer).setUint32(offset, seq, true);
    buffer.set(pcm, offset + 4);
    expect(decodeAudioFrame(buffer.subarray(offset))).toEqual({ type: "audio", seq, pcm });
  });
  await fc.assert(property, RUNS);
});

test("any bytes decode, or are refused with a code", async () => {
  const property = fc.property(fc.uint8Array(), (bytes) => {
    const whole = bytes.length > 4 && bytes.length % 2 === 0;
    expect(outcomeOf(() => decodeAudioFrame(bytes))).toBe(whole ? "decoded" : "malformed_frame");
  });
  await fc.assert(property, RUNS);
});

test("any text decodes, or is refused with a code", async () => {
  const type = fc.constantFrom("hello", "text", "skip", "video", "played", "confirm", "__proto__");
  const field = fc.constantFrom("seq", "text", "cursor", "stream", "lost", "data", "turn", "ms");
  const nearMiss = fc
    .tuple(type, fc.dictionary(field, fc.jsonValue()))
    .map(([name, fields]) => JSON.stringify({ type: name, ...fields }));
  const property = fc.property(fc.oneof(fc.string(), fc.json(), nearMiss), (text) => {
    expect(outcomeOf(() => decodeJsonFrame(text))).toMatch(/^(decoded|malformed_frame)$/);
  });
  await fc.assert(property, RUNS);
});

test("typed text arrives as it was sent", async () => {
  const property = fc.property(fc.string({ unit: "grapheme", minLength: 1 }), (text) => {
    const frame = { type: "text", seq: 1, text };
    expect(decodeJsonFrame(JSON.stringify(frame))).toEqual(frame);
  });
  await fc.assert(property, RUNS);
});

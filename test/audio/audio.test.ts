import { Buffer } from "node:buffer";
import alawmulaw from "alawmulaw";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import wavefile from "wavefile";
import { mulawToPcm, pcmToMulaw } from "../../src/audio/mulaw.ts";
import { durationMs, floatToPcm, pcmToFloat } from "../../src/audio/pcm.ts";
import { Resampler } from "../../src/audio/resampler.ts";
import { wavHeader } from "../../src/audio/wav.ts";

const EVERY_SAMPLE = Int16Array.from({ length: 65_536 }, (_, i) => i - 32_768);
const bytesOf = (samples: Int16Array) => new Uint8Array(samples.buffer);
const atOddOffset = (pcm: Uint8Array) => new Uint8Array([0xff, ...pcm]).subarray(1);

/** Its RMS is `dbfs`. */
function tone(hz: number, rate: number, ms: number, dbfs: number): Float32Array {
  const peak = Math.SQRT2 * 10 ** (dbfs / 20);
  const length = (rate * ms) / 1000;
  return Float32Array.from({ length }, (_, i) => peak * Math.sin((2 * Math.PI * hz * i) / rate));
}

const decibels = (power: number) => 10 * Math.log10(power);

/** The levels of the tone at `hz` and of all else, over the last 100 ms. */
function levels(output: Float32Array, hz: number, rate: number) {
  const samples = output.subarray(-rate / 10);
  const mean = (weigh: (sample: number, angle: number) => number) =>
    samples.reduce((sum, x, i) => sum + weigh(x, (2 * Math.PI * hz * i) / rate), 0) /
    samples.length;
  const sine = 2 * mean((x, angle) => x * Math.sin(angle));
  const cosine = 2 * mean((x, angle) => x * Math.cos(angle));
  return {
    tone: decibels((sine ** 2 + cosine ** 2) / 2),
    rest: decibels(mean((x, a) => (x - sine * Math.sin(a) - cosine * Math.cos(a)) ** 2)),
    all: decibels(mean((x) => x * x)),
  };
}

describe("PCM", () => {
  test("every sample survives a trip through floats, from an odd offset", () => {
    const pcm = bytesOf(EVERY_SAMPLE);
    expect(Buffer.compare(floatToPcm(pcmToFloat(atOddOffset(pcm))), pcm)).toBe(0);
  });

  test("overload clips and does not wrap", () => {
    const pcm = floatToPcm(Float32Array.of(1, 3, -3, NaN));
    expect([...new Int16Array(pcm.buffer)]).toEqual([32_767, 32_767, -32_768, 0]);
  });

  test("bytes give a duration", () => {
    expect([durationMs(640, 16_000), durationMs(48_000, 24_000)]).toEqual([20, 1000]);
  });
});

describe("mu-law", () => {
  test("encodes every sample as alawmulaw does", () => {
    const ours = pcmToMulaw(atOddOffset(bytesOf(EVERY_SAMPLE)));
    expect(Buffer.compare(ours, alawmulaw.mulaw.encode(EVERY_SAMPLE))).toBe(0);
  });

  test("decodes every code as alawmulaw does", () => {
    const codes = Uint8Array.from({ length: 256 }, (_, code) => code);
    expect(mulawToPcm(codes)).toEqual(bytesOf(alawmulaw.mulaw.decode(codes)));
  });
});

describe("the resampler", () => {
  const PAIRS: [number, number][] = [
    [48_000, 16_000],
    [44_100, 16_000],
    [24_000, 8000],
    [8000, 16_000],
    [16_000, 24_000],
    [24_000, 44_100],
  ];
  const through = (from: number, to: number, hz: number) =>
    levels(new Resampler(from, to).push(tone(hz, from, 120, -6)), hz, to);

  test.each(PAIRS)("%i to %i Hz passes speech, and adds nothing above -60 dB", (from, to) => {
    const edgeHz = (0.85 * Math.min(from, to)) / 2;
    for (const hz of [100, 1000, edgeHz - 510, edgeHz]) {
      const { tone: level, rest } = through(from, to, hz);
      expect(level).toBeCloseTo(-6, 1);
      expect(rest).toBeLessThan(-66);
    }
  });

  test.each(PAIRS.slice(0, 3))("%i to %i Hz keeps aliases 60 dB down", (from, to) => {
    for (let hz = to / 2 + 10; hz < from / 2; hz = Math.round(hz * 1.04)) {
      expect(through(from, to, hz).all).toBeLessThan(-66);
    }
  });

  test("any chunking gives the same samples, and the right number", async () => {
    const input = tone(700, 16_000, 100, -6);
    const cuts = fc.array(fc.nat(input.length), { maxLength: 30 });
    const property = fc.property(fc.constantFrom(...PAIRS), cuts, ([from, to], points) => {
      const resampler = new Resampler(from, to);
      const edges = [0, ...points.toSorted((a, b) => a - b)];
      const chunks = edges.map((start, i) => resampler.push(input.subarray(start, edges[i + 1])));
      const whole = new Resampler(from, to).push(input);
      const joined = Buffer.concat(chunks.map(({ buffer }) => new Uint8Array(buffer)));
      expect(joined.equals(new Uint8Array(whole.buffer))).toBe(true);
      expect(whole.length).toBe(Math.ceil((input.length * to) / from));
    });
    await fc.assert(property, { seed: 2, numRuns: 40 });
  });

  test("equal rates change nothing, and impossible ones are refused", () => {
    const input = tone(7900, 16_000, 10, -6);
    expect(new Resampler(16_000, 16_000).push(input)).toEqual(input);
    for (const rate of [0, 0.5, NaN, 1e9]) {
      expect(() => new Resampler(rate, 16_000)).toThrow(`from ${rate} Hz`);
    }
  });
});

test("a WAV header is the one that wavefile writes", () => {
  const samples = Int16Array.of(1, -1, 2, -2, 3, -3);
  const wav = new wavefile.WaveFile();
  wav.fromScratch(2, 24_000, "16", samples);
  expect([...wavHeader(12, 24_000, 2), ...bytesOf(samples)]).toEqual([...wav.toBuffer()]);
  expect(() => wavHeader(2 ** 32, 24_000)).toThrow("4 GiB");
});

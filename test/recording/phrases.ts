import { expect } from "vitest";
import wavefile from "wavefile";
import { transcribe } from "../../src/simulator/index.ts";

const SAMPLES_PER_MS = 16;
const PAUSE_SAMPLES = 300 * SAMPLES_PER_MS;

/** What each side says in a recording, and when, to the nearest 20 ms. */
export function phrasesIn(file: Uint8Array, offsetMs = 0) {
  const wav = new wavefile.WaveFile(file);
  expect(wav.fmt).toMatchObject({ numChannels: 2, sampleRate: 16_000, bitsPerSample: 16 });
  const [left, right] = wav.getSamples(false, Int16Array) as unknown as Int16Array[];
  return { caller: phrasesOf(left!, offsetMs), agent: phrasesOf(right!, offsetMs) };
}

function phrasesOf(samples: Int16Array, offsetMs: number) {
  const spans: { from: number; to: number }[] = [];
  samples.forEach((sample, at) => {
    if (Math.abs(sample) < 500) return;
    const last = spans.at(-1);
    if (last && at - last.to < PAUSE_SAMPLES) last.to = at;
    else spans.push({ from: at, to: at });
  });
  return spans.map(({ from, to }) => ({
    atMs: 20 * Math.round((offsetMs + from / SAMPLES_PER_MS) / 20),
    text: transcribe(new Uint8Array(samples.slice(from, to + 1).buffer), 16_000),
  }));
}

/** The recordings that the simulator was taught, indexed so that any few milliseconds find theirs. */
import { CALLER_RATE_HZ } from "./speech.ts";

export type SpanMs = readonly [start: number, end: number];

export const SAMPLES_PER_MS = CALLER_RATE_HZ / 1000;
/** This much speech may differ or be absent, as it does while a resampler fills. */
export const TOLERANCE = 10 * SAMPLES_PER_MS;
/** A recording is indexed in pieces of this many samples. */
export const KEY_SAMPLES = 32;
/** Spans this far apart may be heard as separate utterances, and so get words of their own. */
const PHRASE_GAP = 400 * SAMPLES_PER_MS;
const HASH_BASE = 0x01000193;
const HASH_BASE_TO_LENGTH = Array.from({ length: KEY_SAMPLES }).reduce<number>(
  (product) => Math.imul(product, HASH_BASE),
  1,
);

/** The hash of the `KEY_SAMPLES` that end with `added`, from the hash of those before it. */
export function rollHash(hash: number, added: number, dropped = 0): number {
  return (Math.imul(hash, HASH_BASE) + added - Math.imul(dropped, HASH_BASE_TO_LENGTH)) | 0;
}

export function samplesOf(pcm: Uint8Array): Int16Array<ArrayBuffer> {
  return new Int16Array(new Uint8Array(pcm).buffer, 0, pcm.length >> 1);
}

/** Its text is spread evenly over its speech. An offset counts samples of speech alone. */
export class Recording {
  readonly samples: Int16Array;
  readonly #characters: string[];
  readonly #spans: (readonly [number, number])[];
  /** Where an utterance may begin or end undamaged: at either end, and between phrases. */
  readonly #breaks: { offset: number; index: number }[];

  constructor(text: string, pcm: Uint8Array, spansMs: readonly SpanMs[]) {
    const samples = (this.samples = samplesOf(pcm));
    const characters = (this.#characters = Array.from(text));
    this.#spans = spansMs.map(([startMs, endMs], index) => {
      let start = Math.round(startMs * SAMPLES_PER_MS);
      let end = Math.min(samples.length, Math.round(endMs * SAMPLES_PER_MS));
      // Digital silence is the same in every recording, and so cannot be recognised.
      while (start < end && samples[start] === 0) start++;
      while (start < end && samples[end - 1] === 0) end--;
      if (startMs >= (spansMs[index - 1]?.[1] ?? 0) && end - start > 2 * TOLERANCE)
        return [start, end] as const;
      throw new RangeError(
        `The span ${startMs}–${endMs} ms must follow the one before, and hold over 20 ms of sound.`,
      );
    });

    const total = this.offsetAt(samples.length);
    const phrases = this.#spans.filter(
      ([start], index) => start - (this.#spans[index - 1]?.[1] ?? start) >= PHRASE_GAP,
    );
    const wordStarts = characters.flatMap((character, index) => (character === " " ? index : []));
    const all = characters.map((_, index) => index).slice(1);
    const cuts = wordStarts.length >= phrases.length ? wordStarts : all;
    let cut = -1;
    const between = phrases.map(([start], phrase) => {
      const offset = this.offsetAt(start);
      const even = Math.floor((offset / total) * cuts.length);
      cut = Math.max(cut + 1, Math.min(even, cuts.length - phrases.length + phrase));
      return { offset, index: cuts[cut] ?? characters.length };
    });
    const end = { offset: total, index: characters.length };
    this.#breaks = [{ offset: 0, index: 0 }, ...between, end];
  }

  offsetAt(position: number): number {
    let offset = 0;
    for (const [start, end] of this.#spans) offset += Math.max(0, Math.min(position, end) - start);
    return offset;
  }

  breaksAt(offset: number): boolean {
    return this.#breakNear(offset) !== undefined;
  }

  endsAt(offset: number): boolean {
    return this.#breaks.at(-1)!.offset - offset <= TOLERANCE;
  }

  textBetween(from: number, to: number): string {
    return this.#characters.slice(this.#indexAt(from), this.#indexAt(to)).join("");
  }

  #breakNear(offset: number) {
    return this.#breaks.find((it) => Math.abs(it.offset - offset) <= TOLERANCE);
  }

  #indexAt(offset: number): number {
    const near = this.#breakNear(offset);
    if (near) return near.index;
    const next = this.#breaks.findIndex((it) => it.offset > offset);
    const [from, to] = [this.#breaks[next - 1]!, this.#breaks[next]!];
    const share = (offset - from.offset) / (to.offset - from.offset);
    return from.index + Math.floor(share * (to.index - from.index));
  }
}

export interface Place {
  recording: Recording;
  position: number;
}

export class Recordings {
  readonly #index = new Map<number, Place[]>();

  get empty(): boolean {
    return this.#index.size === 0;
  }

  add(text: string, pcm: Uint8Array, spansMs: readonly SpanMs[]): void {
    const recording = new Recording(text, pcm, spansMs);
    const { samples } = recording;
    for (let position = KEY_SAMPLES; position <= samples.length; position += KEY_SAMPLES) {
      const key = samples.subarray(position - KEY_SAMPLES, position);
      if (key.every((sample) => sample === key[0])) continue;
      const hash = key.reduce((sum, sample) => rollHash(sum, sample), 0);
      const places = this.#index.get(hash) ?? [];
      places.push({ recording, position });
      this.#index.set(hash, places);
    }
  }

  /** The places that follow `KEY_SAMPLES` with this hash. */
  find(hash: number): readonly Place[] | undefined {
    return this.#index.get(hash);
  }
}

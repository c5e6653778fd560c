/**
 * Reads a caller's audio: taught recordings by their samples, and everything else as coded speech.
 *
 * While the stream follows a recording, each sample is compared with the next one there. When it
 * departs, a rolling hash looks for where it has gone. A jump within the speech leaves a "�".
 */
import { Buffer } from "node:buffer";
import {
  KEY_SAMPLES,
  type Place,
  type Recording,
  type Recordings,
  rollHash,
  SAMPLES_PER_MS,
  samplesOf,
  TOLERANCE,
} from "./recordings.ts";
import { CALLER_RATE_HZ, SpeechReader } from "./speech.ts";
import { BLOCK_MS } from "./tones.ts";

type OnBlock = (loud: boolean) => void;

/** Where the stream is in a recording. */
interface Match extends Place {
  /** Up to here its speech has been written. */
  offset: number;
  /** Samples that agreed and were not zero. Faint recordings agree by chance on the zeros. */
  evidence: number;
}

const BLOCK_SAMPLES = BLOCK_MS * SAMPLES_PER_MS;
/** Enough to hold a whole key, wherever the stream was cut. */
const KEPT_SAMPLES = 2 * KEY_SAMPLES;
const DAMAGE = "\uFFFD";

export class Recognizer {
  private readonly recordings: Recordings;
  private reader = new SpeechReader();
  /** The last bytes of the stream, of which a sample may be half. */
  private tail: Uint8Array = new Uint8Array(0);
  private following: Match | undefined;
  /** How far the utterance under way has got. */
  private written: { recording: Recording; offset: number } | undefined;
  private blockSamples = 0;

  constructor(recordings: Recordings) {
    this.recordings = recordings;
  }

  copy(): Recognizer {
    const parts = {
      reader: this.reader.copy(),
      following: this.following && { ...this.following },
    };
    return Object.assign(new Recognizer(this.recordings), this, parts);
  }

  read(chunk: Uint8Array, rateHz: number, onBlock: OnBlock): void {
    if (this.recordings.empty || rateHz !== CALLER_RATE_HZ)
      return this.reader.read(chunk, rateHz, onBlock);
    const bytes = Buffer.concat([this.tail, chunk]);
    const samples = samplesOf(bytes);
    let at = this.tail.length >> 1;
    this.tail = new Uint8Array(bytes.subarray(2 * Math.max(0, samples.length - KEPT_SAMPLES)));
    while (at < samples.length) {
      if (!this.following) {
        const start = this.search(samples, at);
        this.reader.read(bytes.subarray(2 * at, 2 * start), rateHz, onBlock);
        at = start;
      }
      at = this.follow(samples, at, onBlock);
    }
  }

  peek(): string | undefined {
    return this.reader.peek();
  }

  take(): string | undefined {
    this.endWords();
    return this.reader.take();
  }

  /** Returns where in `samples` a recording begins, or their end. */
  private search(samples: Int16Array, from: number): number {
    const first = Math.max(0, from - KEY_SAMPLES);
    for (let hash = 0, end = first + 1; end <= samples.length; end++) {
      const dropped = end - first > KEY_SAMPLES ? samples[end - 1 - KEY_SAMPLES] : 0;
      hash = rollHash(hash, samples[end - 1]!, dropped);
      const places = end > from ? this.recordings.find(hash) : undefined;
      if (!places) continue;
      // Recordings may share a stretch of noise, so the longest match wins.
      const [best] = places
        .map((place) => ({ ...place, ...matchAround(samples, end, place) }))
        .filter(({ before }) => before >= KEY_SAMPLES)
        .toSorted((a, b) => b.before + b.after - a.before - a.after);
      if (!best) continue;
      const { recording, position, before } = best;
      const start = Math.max(from, end - before);
      const resumesAt = position - (end - start);
      // What matched before `from` was read already, perhaps as another recording's noise.
      const offset = recording.offsetAt(Math.max(position - before, resumesAt - KEPT_SAMPLES));
      this.following = { recording, position: resumesAt, offset, evidence: 0 };
      return start;
    }
    return samples.length;
  }

  /** Returns where `samples` depart from the recording, or their end. */
  private follow(samples: Int16Array, from: number, onBlock: OnBlock): number {
    const place = this.following;
    if (!place) return from;
    for (let at = from; at < samples.length; at++) {
      if (samples[at] !== place.recording.samples[place.position]) {
        this.writeWords(place);
        this.following = undefined;
        return at;
      }
      place.position++;
      if (samples[at] !== 0) place.evidence++;
      if (++this.blockSamples < BLOCK_SAMPLES) continue;
      this.blockSamples = 0;
      onBlock(this.writeWords(place));
    }
    return samples.length;
  }

  /** Returns whether there was speech to write. */
  private writeWords(place: Match): boolean {
    const { recording, offset: from } = place;
    const offset = recording.offsetAt(place.position);
    const earlier = this.written?.recording === recording ? this.written.offset : undefined;
    const continues = earlier !== undefined && Math.abs(from - earlier) <= TOLERANCE;
    // A few samples can match by chance.
    if (offset <= (continues ? Math.max(from, earlier) : from + TOLERANCE)) return false;
    if (!continues) {
      if (place.evidence <= TOLERANCE) return false;
      const again = earlier !== undefined && recording.endsAt(earlier) && from <= TOLERANCE;
      if (earlier !== undefined && !again) this.reader.write(DAMAGE);
      else {
        this.endWords();
        if (this.reader.peek()) this.reader.write(" ");
        if (!recording.breaksAt(from)) this.reader.write(DAMAGE);
      }
    }
    const words = recording.textBetween(continues ? earlier : from, offset);
    this.reader.write(words && !this.reader.peek() ? words.trimStart() : words);
    this.written = { recording, offset };
    place.offset = offset;
    return true;
  }

  private endWords(): void {
    const { written } = this;
    if (written && !written.recording.breaksAt(written.offset)) this.reader.write(DAMAGE);
    this.written = undefined;
  }
}

/** How many samples agree before and after `at` in the stream and a place in a recording. */
function matchAround(samples: Int16Array, at: number, { recording, position }: Place) {
  const agrees = (shift: number) =>
    at + shift >= 0 &&
    at + shift < samples.length &&
    samples[at + shift] === recording.samples[position + shift];
  let [before, after] = [0, 0];
  while (agrees(-before - 1)) before++;
  while (agrees(after)) after++;
  return { before, after };
}

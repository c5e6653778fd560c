import { durationMs, INPUT_RATE } from "../audio/pcm.ts";
import { isVoiced } from "../audio/speech.ts";
import type { Input } from "./held-input.ts";

/** 100 ms. */
const FRAME_BYTES = 3200;
/** The pause after a word is part of speech: it is how the model knows that a turn is over. */
const PAUSE_MS = 1000;

type AudioInput = Extract<Input, { type: "audio" }>;

/** Cuts a stream of bytes into frames of whole samples, each a copy, and marks the silent ones. */
export class AudioFramer {
  #halfSample = new Uint8Array();
  #quietMs = Infinity;

  *push(bytes: Uint8Array): Generator<AudioInput> {
    const stream = new Uint8Array(this.#halfSample.length + bytes.length);
    stream.set(this.#halfSample);
    stream.set(bytes, this.#halfSample.length);
    const whole = stream.length & ~1;
    this.#halfSample = stream.slice(whole);
    for (let start = 0; start < whole; start += FRAME_BYTES) {
      const pcm = stream.slice(start, Math.min(whole, start + FRAME_BYTES));
      this.#quietMs = isVoiced(pcm) ? 0 : this.#quietMs + durationMs(pcm.length, INPUT_RATE);
      yield { type: "audio", pcm, silent: this.#quietMs > PAUSE_MS };
    }
  }

  /** The next bytes begin a new stream. */
  reset(): void {
    this.#halfSample = new Uint8Array();
    this.#quietMs = Infinity;
  }
}

/** A word begins softly, before it is loud enough to be told from silence. */
const LEAD_IN_BYTES = 16_000;

/** The last half second of the audio that is being held back. */
export class LeadIn {
  readonly #frames: AudioInput[] = [];
  #bytes = 0;

  push(frame: AudioInput): void {
    this.#frames.push(frame);
    this.#bytes += frame.pcm.length;
    while (this.#bytes > LEAD_IN_BYTES) this.#bytes -= this.#frames.shift()!.pcm.length;
  }

  take(): AudioInput[] {
    this.#bytes = 0;
    return this.#frames.splice(0);
  }
}

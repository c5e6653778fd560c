/** Voice activity detection. It counts audio time, never the clock, so a burst is heard as spoken. */
import { Recognizer } from "./recognizer.ts";
import type { Recordings } from "./recordings.ts";
import { BLOCK_MS } from "./tones.ts";

export interface Utterance {
  /** `undefined` for a real voice. */
  text: string | undefined;
  durationMs: number;
}

interface Detection {
  automatic: boolean;
  /** How much sound starts an utterance, and how much silence ends it. */
  startMs: number;
  endMs: number;
}

export interface EarListener {
  started(offsetMs: number): void;
  ended(utterance: Utterance, offsetMs: number): void;
}

export class Ear {
  speaking = false;
  /** Audio heard so far. */
  offsetMs = 0;
  private readonly recordings: Recordings;
  private reader: Recognizer;
  private loudMs = 0;
  private quietMs = 0;
  private durationMs = 0;

  constructor(recordings: Recordings) {
    this.recordings = recordings;
    this.reader = new Recognizer(recordings);
  }

  copy(): Ear {
    return Object.assign(new Ear(this.recordings), this, { reader: this.reader.copy() });
  }

  /** The words of the utterance under way. */
  get words(): string {
    return this.reader.peek() ?? "";
  }

  hear(pcm: Uint8Array, rateHz: number, detection: Detection, listener: EarListener): void {
    if (!detection.automatic && !this.speaking) return;
    this.reader.read(pcm, rateHz, (loud) => {
      this.offsetMs += BLOCK_MS;
      if (loud) this.loudMs += BLOCK_MS;
      if (this.loudMs === 0) return;
      this.durationMs += BLOCK_MS;
      this.quietMs = loud ? 0 : this.quietMs + BLOCK_MS;
      if (!detection.automatic) return;
      if (this.loudMs >= detection.startMs) this.start(listener);
      if (this.quietMs >= detection.endMs) this.end(listener);
    });
  }

  start(listener: EarListener): void {
    if (this.speaking) return;
    this.speaking = true;
    listener.started(this.offsetMs - this.durationMs);
  }

  /** Sound too short to have started an utterance is forgotten. */
  end(listener: EarListener): void {
    const utterance = { text: this.reader.take(), durationMs: this.durationMs - this.quietMs };
    const wasSpeaking = this.speaking;
    this.speaking = false;
    this.loudMs = this.quietMs = this.durationMs = 0;
    if (wasSpeaking) listener.ended(utterance, this.offsetMs);
  }
}

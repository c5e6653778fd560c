import { Buffer } from "node:buffer";
import { bytesPerMs, type Voice } from "./recording.ts";

/** Sound that comes this little late follows on without a gap, as the network was merely slow. */
export const JITTER_MS = 200;

interface Run {
  startMs: number;
  bytes: number;
  chunks: Uint8Array[];
}

export interface Piece {
  voice: Voice;
  startMs: number;
  pcm: Uint8Array;
}

/** One voice's sound that is not stored yet, as unbroken runs on the time line. */
export class Track {
  readonly #voice: Voice;
  readonly #bytesPerMs: number;
  #runs: Run[] = [];
  #takenUntilMs = -Infinity;

  constructor(voice: Voice) {
    this.#voice = voice;
    this.#bytesPerMs = bytesPerMs(voice);
  }

  get empty(): boolean {
    return this.#runs.length === 0;
  }

  get endMs(): number {
    return this.#endOf(this.#runs.at(-1));
  }

  /** Places the sound at `atMs`, or after what is there already. It is kept, not copied. */
  add(pcm: Uint8Array, atMs: number): void {
    const { endMs } = this;
    const follows = atMs <= endMs + JITTER_MS;
    let run = this.#runs.at(-1);
    if (!run || !follows) {
      run = { startMs: Math.round(follows ? endMs : atMs), bytes: 0, chunks: [] };
      this.#runs.push(run);
    }
    run.chunks.push(pcm);
    run.bytes += pcm.length;
  }

  /** Moves the last run earlier, as far as the gap before it allows, so that it ends by `nowMs`. */
  pullBack(nowMs: number, earliestMs: number): void {
    const run = this.#runs.at(-1);
    if (!run) return;
    const wantedMs = nowMs - run.bytes / this.#bytesPerMs;
    const allowedMs = Math.max(earliestMs, this.#endOf(this.#runs.at(-2)));
    run.startMs = Math.min(run.startMs, Math.ceil(Math.max(wantedMs, allowedMs)));
  }

  /** Removes what lies before `untilMs`, in whole milliseconds so that pieces join exactly. */
  take(untilMs: number): Piece[] {
    const pieces: Piece[] = [];
    for (const run of this.#runs) {
      const { startMs } = run;
      const lengthMs = Math.floor(Math.min(untilMs - startMs, run.bytes / this.#bytesPerMs));
      if (lengthMs <= 0) continue;
      const all = Buffer.concat(run.chunks);
      const cut = lengthMs * this.#bytesPerMs;
      pieces.push({ voice: this.#voice, startMs, pcm: all.subarray(0, cut) });
      run.startMs = this.#takenUntilMs = startMs + lengthMs;
      run.chunks = [all.subarray(cut)];
      run.bytes -= cut;
    }
    this.#runs = this.#runs.filter(({ bytes }) => bytes >= this.#bytesPerMs);
    return pieces;
  }

  /** Forgets what lies after `atMs`. */
  cut(atMs: number): void {
    this.#runs = this.#runs.filter(({ startMs }) => startMs < atMs);
    const run = this.#runs.at(-1);
    if (!run || this.#endOf(run) <= atMs) return;
    run.bytes = Math.floor(atMs - run.startMs) * this.#bytesPerMs;
    run.chunks = [Buffer.concat(run.chunks, run.bytes)];
  }

  #endOf(run: Run | undefined): number {
    return run ? run.startMs + run.bytes / this.#bytesPerMs : this.#takenUntilMs;
  }
}

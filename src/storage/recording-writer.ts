/**
 * Puts both voices on one time line, and stores it every few seconds.
 *
 * The caller's sound arrives after it was made, so it is placed to end now. A burst, such as a
 * client's catch-up after an outage, is pulled back into the gap that it came from. The agent's
 * arrives before it is played, so it is placed from now on, and is stored only once it has played.
 */
import { SpeechDetector } from "../audio/detector.ts";
import { durationMs, INPUT_RATE } from "../audio/pcm.ts";
import type { Recorder, Recordings } from "../protocol/caller.ts";
import { errorBody } from "../protocol/errors.ts";
import type { Runtime } from "../protocol/ports.ts";
import { MINUTE_MS, SECOND_MS, Timer, withDeadline } from "../protocol/time.ts";
import { JITTER_MS, type Piece, Track } from "./recording-track.ts";
import type { RecordingFolder } from "./recording.ts";

/** What a crash can lose. Each segment is a billed write. */
const SEGMENT_MS = 10 * SECOND_MS;
/** How far from now sound may be placed, which bounds the memory that it takes. */
const REACH_MS = 2 * MINUTE_MS;
/** What may wait for a slow bucket. Past it, the recording has a gap and the call goes on. */
const MAX_UNSTORED_BYTES = 8_000_000;
const WRITE_TIMEOUT_MS = 10 * SECOND_MS;

type Ports = Pick<Runtime, "clock" | "log">;

export function recordingsIn(folder: RecordingFolder, ports: Ports): Recordings {
  return {
    open: (onStored) => new SegmentWriter(folder, ports, onStored),
    erase: () => folder.erase(),
  };
}

class SegmentWriter implements Recorder {
  readonly #folder: RecordingFolder;
  readonly #ports: Ports;
  readonly #onStored: (bytes: number) => void;
  readonly #caller = new Track("caller");
  readonly #agent = new Track("agent");
  readonly #detector = new SpeechDetector();
  readonly #nextSegment: Timer;
  readonly #writes = new Set<Promise<void>>();
  #unstoredBytes = 0;

  constructor(folder: RecordingFolder, ports: Ports, onStored: (bytes: number) => void) {
    this.#folder = folder;
    this.#ports = ports;
    this.#onStored = onStored;
    this.#nextSegment = new Timer(ports.clock);
  }

  caller(pcm: Uint8Array): void {
    const now = this.#ports.clock.now();
    const aheadMs = this.#caller.endMs - now;
    const silent = this.#detector.push(pcm) === "silent";
    // A burst that found no gap has run ahead of the clock, and its silence pays that back.
    if (aheadMs > REACH_MS || (aheadMs > JITTER_MS && silent)) return;
    this.#caller.add(pcm, now - durationMs(pcm.length, INPUT_RATE));
    this.#caller.pullBack(now, now - REACH_MS);
    this.#schedule();
  }

  agent(pcm: Uint8Array): void {
    const now = this.#ports.clock.now();
    if (this.#agent.endMs - now > REACH_MS) return;
    this.#agent.add(pcm, now);
    this.#schedule();
  }

  interrupted(): void {
    this.#agent.cut(this.#ports.clock.now());
  }

  /** The caller has left, so what has not played by now never will. */
  async flush(): Promise<void> {
    this.interrupted();
    this.#nextSegment.stop();
    this.#storeSegment();
    await Promise.all(this.#writes);
  }

  #schedule(): void {
    if (!this.#nextSegment.pending) this.#nextSegment.start(SEGMENT_MS, () => this.#storeSegment());
  }

  #storeSegment(): void {
    const { clock, log } = this.#ports;
    for (const piece of [...this.#caller.take(Infinity), ...this.#agent.take(clock.now())]) {
      const bytes = piece.pcm.length;
      if (this.#unstoredBytes + bytes > MAX_UNSTORED_BYTES) {
        log("recording_lost", { bytes, message: "The bucket is not keeping up." });
        continue;
      }
      this.#unstoredBytes += bytes;
      const write = this.#write(piece).finally(() => {
        this.#unstoredBytes -= bytes;
        this.#writes.delete(write);
      });
      this.#writes.add(write);
    }
    if (!this.#agent.empty) this.#schedule();
  }

  async #write({ voice, startMs, pcm }: Piece): Promise<void> {
    const { clock, log } = this.#ports;
    const put = () => this.#folder.write(voice, startMs, pcm);
    try {
      await withDeadline(clock, WRITE_TIMEOUT_MS, put().catch(put));
      this.#onStored(pcm.length);
    } catch (error) {
      log("recording_lost", { bytes: pcm.length, ...errorBody(error) });
    }
  }
}

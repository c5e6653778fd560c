import type { VideoFrame } from "../../protocol/model.ts";

/** The caller's newest video frame. A slow reader skips frames, and never queues them. */
export class LatestFrame {
  #frame: VideoFrame | undefined;
  readonly #readers = new Set<() => void>();

  put(frame: VideoFrame): void {
    this.#frame = frame;
    for (const wake of this.#readers) wake();
  }

  clear(): void {
    this.#frame = undefined;
  }

  async *frames(signal: AbortSignal): AsyncGenerator<VideoFrame> {
    let seen: VideoFrame | undefined;
    while (!signal.aborted) {
      if (this.#frame && this.#frame !== seen) yield (seen = this.#frame);
      else await this.#change(signal);
    }
  }

  #change(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        this.#readers.delete(wake);
        signal.removeEventListener("abort", wake);
        resolve();
      };
      this.#readers.add(wake);
      signal.addEventListener("abort", wake);
    });
  }
}

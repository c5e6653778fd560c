import type { Cancel, Clock, Random } from "./ports.ts";

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(delayMs, task) {
    const timer = setTimeout(task, delayMs);
    return () => clearTimeout(timer);
  },
};

/** A timer with one slot: starting it again replaces what was pending. */
export class Timer {
  readonly #clock: Clock;
  #cancel: Cancel | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get pending(): boolean {
    return this.#cancel !== undefined;
  }

  start(delayMs: number, task: () => void): void {
    this.stop();
    this.#cancel = this.#clock.after(Math.max(0, delayMs), () => {
      this.#cancel = undefined;
      task();
    });
  }

  stop(): void {
    this.#cancel?.();
    this.#cancel = undefined;
  }
}

/** Rejects with the signal's reason if that aborts first. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      cancel();
      reject(signal?.reason);
    };
    const cancel = clock.after(delayMs, () => {
      signal?.removeEventListener("abort", abort);
      resolve();
    });
    signal?.addEventListener("abort", abort);
  });
}

/** Settles as `work` does, or rejects with `onTimeout()`. The work itself is not stopped. */
export function withDeadline<Result>(
  clock: Clock,
  timeoutMs: number,
  work: Promise<Result>,
  onTimeout: () => Error = () => new Error(`No answer within ${timeoutMs} ms.`),
): Promise<Result> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(timeoutMs, () => reject(onTimeout()));
    void work.then(resolve, reject).finally(cancel);
  });
}

/** The wait before retry number `retry` (from 0): doubling, capped, and between half and all of it. */
export function backoffMs(random: Random, retry: number, firstMs: number, maxMs: number): number {
  const ceilingMs = Math.min(maxMs, firstMs * 2 ** retry);
  const [jitter = 0] = random.bytes(1);
  return Math.round(ceilingMs * (0.5 + jitter / 510));
}

/** The first whole `stepMs` at or after `atMs`, so that deadlines close together share one alarm. */
export function roundUp(atMs: number, stepMs: number): number {
  return Math.ceil(atMs / stepMs) * stepMs;
}

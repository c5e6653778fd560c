import { setTimeout as realSleep } from "node:timers/promises";
import { VirtualClock } from "../virtual-clock.ts";

const STEP_MS = 1;

/**
 * Virtual time that skips ahead only while no real work is pending. While some is, it moves no
 * faster than real time, so a real request is never timed out early, and a hung one still is.
 */
export class PacedClock extends VirtualClock {
  readonly #holds = new Set<{ counts(): boolean }>();
  #step: Promise<void> | undefined;

  /** Paces time until `work` settles, at every moment when `counts`. */
  async hold<Result>(work: () => Result, counts = () => true): Promise<Awaited<Result>> {
    const hold = { counts };
    this.#holds.add(hold);
    try {
      return await work();
    } finally {
      this.#holds.delete(hold);
    }
  }

  /** Moves on until `condition` holds or `limitMs` have passed, and says whether it holds. */
  async until(condition: () => boolean, limitMs: number): Promise<boolean> {
    let expired = false;
    const cancel = this.after(limitMs, () => (expired = true));
    const done = () => expired || condition();
    for (;;) {
      await this.runUntil(() => done() || this.#holds.values().some((it) => it.counts()), Infinity);
      if (done()) break;
      await (this.#step ??= this.#realStep());
    }
    cancel();
    return condition();
  }

  /** Shared by everyone who waits, so that two waiters do not double the pace. */
  async #realStep(): Promise<void> {
    await realSleep(STEP_MS);
    await this.advance(STEP_MS);
    this.#step = undefined;
  }
}

import type { Clock } from "./ports.ts";

/** Long polls: calls that are held open until their condition holds. They die with the object. */
export class Waiters {
  readonly #clock: Clock;
  readonly #checks = new Set<() => void>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Resolves when `condition` holds, now or at a `notify`, or else when the time is up. */
  until(condition: () => boolean, timeoutMs: number): Promise<void> {
    if (condition() || timeoutMs <= 0) return Promise.resolve();
    return new Promise((resolve) => {
      const finish = () => {
        cancel();
        this.#checks.delete(check);
        resolve();
      };
      const check = () => condition() && finish();
      const cancel = this.#clock.after(timeoutMs, finish);
      this.#checks.add(check);
    });
  }

  /** Tests the condition of every open call. */
  notify(): void {
    for (const check of this.#checks) check();
  }
}

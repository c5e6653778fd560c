import type { AdmissionApi } from "../protocol/admission-api.ts";
import { WAITING_CALL_MS } from "../protocol/ledger-api.ts";
import type { Clock } from "../protocol/ports.ts";

export type Answer = Awaited<ReturnType<AdmissionApi["acquire"]>>;

/** Calls that are held open until there is news, at most one for each key. They die with the object. */
export class WaitingCalls<Key> {
  readonly #clock: Clock;
  readonly #open = new Map<Key, (answer?: Answer) => void>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Oldest first. */
  keys(): Iterable<Key> {
    return this.#open.keys();
  }

  has(key: Key): boolean {
    return this.#open.has(key);
  }

  get size(): number {
    return this.#open.size;
  }

  /** With no news, the call ends in the `position` that it began with. */
  wait(key: Key, position: number): Promise<Answer> {
    this.answer(key);
    return new Promise((resolve) => {
      const cancel = this.#clock.after(WAITING_CALL_MS, () => this.answer(key));
      this.#open.set(key, (answer = { position }) => {
        cancel();
        resolve(answer);
      });
    });
  }

  answer(key: Key, news?: Answer): void {
    this.#open.get(key)?.(news);
    this.#open.delete(key);
  }
}

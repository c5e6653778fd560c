import type { AdmissionApi } from "../protocol/admission-api.ts";
import { WAITING_CALL_MS } from "../protocol/ledger-api.ts";
import type { Clock } from "../protocol/ports.ts";
import { Waiters } from "../protocol/waiters.ts";

export type Answer = Awaited<ReturnType<AdmissionApi["acquire"]>>;

interface OpenCall {
  /** Its own, so that an answer costs the same however many others wait. */
  waiters: Waiters;
  position: number;
  answer?: Answer;
}

/** Calls that are held open until there is news, at most one for each key. */
export class WaitingCalls<Key> {
  readonly #clock: Clock;
  readonly #open = new Map<Key, OpenCall>();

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
  async wait(key: Key, position: number): Promise<Answer> {
    this.answer(key);
    const call: OpenCall = { waiters: new Waiters(this.#clock), position };
    this.#open.set(key, call);
    await call.waiters.until(() => call.answer !== undefined, WAITING_CALL_MS);
    if (!call.answer) this.#open.delete(key);
    return call.answer ?? { position };
  }

  answer(key: Key, news?: Answer): void {
    const call = this.#open.get(key);
    if (!call) return;
    this.#open.delete(key);
    call.answer = news ?? { position: call.position };
    call.waiters.notify();
  }
}

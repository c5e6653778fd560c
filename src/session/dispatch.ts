/**
 * The one way into a session: an event makes its changes, the rules are applied, everything is
 * committed together, and then the effects that waited for the commit run.
 *
 * Most rules say "once this has held for so long, do that". They have no timer each. They are
 * applied after every event but audio, and on a tick while the session is awake, so no rule can
 * leave a stale timer behind.
 *
 * After an unexpected error only storage can be trusted, so the instance is discarded.
 */
import { errorBody, HoldlineError, whereThrown } from "../protocol/errors.ts";
import type { SessionEvent } from "../protocol/events.ts";
import type { Clock, Log, Random, Runtime } from "../protocol/ports.ts";
import { Timer } from "../protocol/time.ts";
import type { Dispatch } from "./ports.ts";
import type { Store } from "./store/store.ts";
import { TICK_MS } from "./timing.ts";

export interface Rules {
  tick(now: number): void;
  /** Undefined while the session sleeps. */
  nextTickMs(): number | undefined;
  /** True while no audio would have to wait for a write. */
  atPause(): boolean;
  /** Runs inside each transaction. */
  committing(now: number): void;
  committed(events: SessionEvent[]): void;
  /** This instance must be discarded. */
  failed(): void;
}

export class Dispatcher implements Dispatch {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly #store: Store;
  readonly #rules: Rules;
  readonly #timer: Timer;
  #phase: "idle" | "running" | "writing" | "retired" = "idle";
  #tickedAt = 0;

  constructor({ clock, random, log }: Runtime, store: Store, rules: Rules) {
    this.clock = clock;
    this.random = random;
    this.log = log;
    this.#store = store;
    this.#rules = rules;
    this.#timer = new Timer(clock);
  }

  step(change: () => void = () => {}, options?: { audio: boolean }): void {
    if (this.#phase === "running") return change();
    try {
      this.request(change, options);
    } catch (error) {
      this.#fail(error);
    }
  }

  request<Result>(change: () => Result, options?: { audio: boolean }): Result {
    if (this.#phase === "running") return change();
    if (this.#phase !== "idle") throw new HoldlineError("unavailable", "The session restarted.");
    const store = this.#store;
    let refusableAt = store.changes;
    this.#phase = "running";
    try {
      const result = change();
      refusableAt = NaN;
      // Waking for a timer costs as much as a frame does, so a frame that is nearly on time ticks.
      const ticks = !options?.audio || this.clock.now() - this.#tickedAt >= 0.85 * TICK_MS;
      if (ticks || store.due === "now") this.#settle();
      return result;
    } catch (error) {
      // A refusal comes before any change. Anything else may have left half of one.
      if (!(error instanceof HoldlineError && store.changes === refusableAt)) this.#fail(error);
      throw error;
    } finally {
      if (this.#phase === "running") this.#phase = "idle";
    }
  }

  spawn(work: () => Promise<void>): void {
    work().catch((error: unknown) => this.#fail(error));
  }

  /** From now on nothing writes this instance's memory back. */
  retire(): void {
    this.#phase = "retired";
    this.#timer.stop();
  }

  #settle(): void {
    const store = this.#store;
    const rules = this.#rules;
    for (let more = true; more;) {
      const now = (this.#tickedAt = this.clock.now());
      rules.tick(now);
      if (store.due === "now" || (store.due === "atPause" && rules.atPause())) this.#commit(now);
      const effects = store.takeEffects();
      for (const effect of effects) effect();
      more = effects.length > 0 || store.due === "now";
    }
    const delayMs = rules.nextTickMs();
    if (delayMs === undefined) this.#timer.stop();
    else this.#timer.start(delayMs, () => this.step());
  }

  #commit(now: number): void {
    this.#phase = "writing";
    const events = this.#store.commit(() => this.#rules.committing(now));
    this.#phase = "running";
    this.#rules.committed(events);
  }

  #fail(error: unknown): void {
    if (this.#phase === "retired") return;
    // The platform reports a write that failed.
    const ours = this.#phase !== "writing";
    if (ours) this.log("session_fault", { ...errorBody(error), at: whereThrown(error) });
    this.retire();
    this.#rules.failed();
  }
}

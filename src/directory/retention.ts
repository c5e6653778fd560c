import type { Clock } from "../protocol/ports.ts";
import { MINUTE_MS, roundUp } from "../protocol/time.ts";
import type { Deadlines } from "../storage/deadlines.ts";
import type { Collection } from "./collection.ts";

export const RETENTION_DEADLINE = "retention";

/** Of each rule in one alarm. Requests are served between batches. */
const BATCH = 100;

export interface RetentionRule {
  collection: Pick<Collection<unknown>, "lapsing">;
  rule: string;
  /** Asked at each sweep, so that a new policy applies to old records too. */
  ageMs(): number;
  drop(id: string): void;
}

export class Retention {
  readonly #clock: Clock;
  readonly #deadlines: Deadlines;
  readonly #rules: RetentionRule[];

  constructor(clock: Clock, deadlines: Deadlines, rules: RetentionRule[]) {
    this.#clock = clock;
    this.#deadlines = deadlines;
    this.#rules = rules;
  }

  /** Call after any change. It writes only if something now lapses before the next sweep. */
  schedule(): void {
    const dueAt = Math.min(
      ...this.#rules.flatMap((rule) =>
        rule.collection.lapsing(rule.rule, 1).map(({ from }) => from + rule.ageMs()),
      ),
    );
    if (dueAt === Infinity) return;
    const now = this.#clock.now();
    const at = dueAt <= now ? now + 1 : roundUp(dueAt, MINUTE_MS);
    this.#deadlines.atLatest(RETENTION_DEADLINE, at);
  }

  sweep(): void {
    this.#deadlines.clear(RETENTION_DEADLINE);
    for (const rule of this.#rules) {
      const cutoff = this.#clock.now() - rule.ageMs();
      for (const { id, from } of rule.collection.lapsing(rule.rule, BATCH)) {
        if (from <= cutoff) rule.drop(id);
      }
    }
    this.schedule();
  }
}

import { DAY_MS } from "../protocol/time.ts";
import { Collection } from "./collection.ts";
import type { Context } from "./context.ts";
import type { Tally } from "./figures.ts";
import type { RetentionRule } from "./retention.ts";

/** Twice as long as an outbox goes on resending. */
const LIFETIME_MS = 14 * DAY_MS;

/** What a record has been counted for. It holds nothing of a user's. */
export interface Counted {
  revision: number;
  createdAt: number;
  tally: Tally;
}

/** Stands in for a dropped record, so that a late report neither brings it back nor counts twice. */
export class Tombstones {
  readonly retention: RetentionRule;
  readonly #context: Context;
  readonly #collection: Collection<{ counted: Counted; at: number }>;

  constructor(context: Context) {
    this.#context = context;
    this.#collection = new Collection(context.sql, "tombstone", ({ at }) => ({
      at,
      lapse: { rule: "kept", from: at },
    }));
    this.retention = {
      collection: this.#collection,
      rule: "kept",
      ageMs: () => LIFETIME_MS,
      drop: (id) => this.#collection.remove(id),
    };
  }

  get(id: string): Counted | undefined {
    return this.#collection.get(id)?.counted;
  }

  put(id: string, counted: Counted): void {
    this.#collection.put(id, { counted, at: this.#context.clock.now() });
  }

  /** An unknown record from so long ago may have had a tombstone that is gone. */
  outlived(at: number): boolean {
    return at + LIFETIME_MS <= this.#context.clock.now();
  }
}

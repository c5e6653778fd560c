import { DAY_MS } from "../protocol/time.ts";
import type { Context } from "./context.ts";
import type { Tally } from "./figures.ts";
import type { RetentionRule } from "./retention.ts";
import { Shelf } from "./shelf.ts";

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
  readonly #shelf: Shelf<{ counted: Counted; at: number }>;

  constructor(context: Context) {
    this.#context = context;
    this.#shelf = new Shelf(context.sql, "tombstone", ({ at }) => ({
      at,
      lapse: { rule: "kept", from: at },
    }));
    this.retention = {
      shelf: this.#shelf,
      rule: "kept",
      ageMs: () => LIFETIME_MS,
      drop: (id) => this.#shelf.remove(id),
    };
  }

  get(id: string): Counted | undefined {
    return this.#shelf.get(id)?.counted;
  }

  put(id: string, counted: Counted): void {
    this.#shelf.put(id, { counted, at: this.#context.clock.now() });
  }

  /** An unknown record from so long ago may have had a tombstone that is gone. */
  outlived(at: number): boolean {
    return at + LIFETIME_MS <= this.#context.clock.now();
  }
}

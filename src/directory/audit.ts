import type { PageQuery } from "../protocol/directory-operations.ts";
import type { AuditRecord, Page } from "../protocol/directory-records.ts";
import { newId } from "../protocol/ids.ts";
import { Collection } from "./collection.ts";
import type { Context } from "./context.ts";

/** Stands where a key's name would, for what Holdline did by itself. */
export const SYSTEM = "holdline";

/** Who changed what. Entries are never edited, and retention leaves them alone. */
export class Audit {
  readonly #context: Context;
  readonly #collection: Collection<AuditRecord>;

  constructor(context: Context) {
    this.#context = context;
    this.#collection = new Collection(context.sql, "act", ({ at }) => ({ at, facets: {} }));
  }

  record(act: Omit<AuditRecord, "at">): void {
    const { clock, random } = this.#context;
    this.#collection.put(newId(random, "act"), { ...act, at: clock.now() });
  }

  list(query: PageQuery): Page<AuditRecord> {
    return this.#collection.page({}, query);
  }
}

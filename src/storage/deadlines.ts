import { errorBody } from "../protocol/errors.ts";
import type { Runtime } from "../protocol/ports.ts";

export const DEADLINES_TABLE =
  "CREATE TABLE deadlines (name TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID";

const RETRY_MS = 10_000;

interface Deadline {
  name: string;
  at: number;
}

/** Named, durable deadlines behind an object's one alarm. Meant for a handful, not thousands. */
export class Deadlines {
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    // The platform gives up on an alarm after six retries; any wake takes it up again.
    if ((this.#earliest() ?? Infinity) < runtime.clock.now()) this.#arm();
  }

  at(name: string): number | undefined {
    return this.#runtime.sql.run<Deadline>("SELECT at FROM deadlines WHERE name = ?", name)[0]?.at;
  }

  all(): Deadline[] {
    return this.#runtime.sql.run<Deadline>("SELECT name, at FROM deadlines ORDER BY at");
  }

  set(name: string, atMs: number): void {
    const at = Math.ceil(atMs);
    if (this.at(name) === at) return;
    this.#change("INSERT OR REPLACE INTO deadlines VALUES (?, ?)", name, at);
  }

  /** Sets the deadline unless it already comes sooner. */
  atLatest(name: string, atMs: number): void {
    if (atMs < (this.at(name) ?? Infinity)) this.set(name, atMs);
  }

  clear(name: string): void {
    if (this.at(name) !== undefined) this.#change("DELETE FROM deadlines WHERE name = ?", name);
  }

  /**
   * The alarm handler. A deadline stays stored until `handle` has returned, so a crash repeats it.
   * It is then dropped, unless `handle` moved it.
   */
  async fire(handle: (name: string) => void | Promise<void>): Promise<void> {
    const { clock, log } = this.#runtime;
    const due = this.all().filter(({ at }) => at <= clock.now());
    await Promise.all(
      due.map(async ({ name, at }) => {
        if (this.at(name) !== at) return;
        try {
          await handle(name);
          if (this.at(name) === at) this.clear(name);
        } catch (error) {
          log("deadline_failed", { name, ...errorBody(error) });
          this.set(name, clock.now() + RETRY_MS);
        }
      }),
    );
    this.#arm();
  }

  #change(query: string, ...params: (string | number)[]): void {
    const { sql } = this.#runtime;
    sql.transaction(() => {
      const before = this.#earliest();
      sql.run(query, ...params);
      if (this.#earliest() !== before) this.#arm();
    });
  }

  #earliest(): number | undefined {
    const [row] = this.#runtime.sql.run<{ at: number | null }>(
      "SELECT min(at) AS at FROM deadlines",
    );
    return row?.at ?? undefined;
  }

  #arm(): void {
    const at = this.#earliest();
    if (at === undefined) this.#runtime.alarm.clear();
    else this.#runtime.alarm.set(at);
  }
}

import type { SessionEvent } from "../../protocol/events.ts";
import type { Sql } from "../../protocol/ports.ts";

/** Far below SQLite's 2 MB row, even if every character takes three bytes. */
const ROW_CHARS = 200_000;
const PAGE_ROWS = 100;
/** More notes than a rebuilt history has room for. */
const MAX_CONTEXT_ROWS = 2000;

interface Row {
  last_seq: number;
  events: string;
}

/** The numbered events of one session. Reads are paged, so none costs more than it yields. */
export class Journal {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  append(events: readonly SessionEvent[]): void {
    let row = "";
    for (const [index, event] of events.entries()) {
      row += `${row ? "," : ""}${JSON.stringify(event)}`;
      if (row.length < ROW_CHARS && index < events.length - 1) continue;
      this.#sql.run("INSERT INTO journal VALUES (?, ?)", event.seq, `[${row}]`);
      row = "";
    }
  }

  *after(seq: number): Generator<SessionEvent> {
    const query = "SELECT * FROM journal WHERE last_seq > ? ORDER BY last_seq LIMIT ?";
    for (const events of this.#rows(query, seq)) yield* events.filter((event) => event.seq > seq);
  }

  *newestFirst(): Generator<SessionEvent> {
    const query = "SELECT * FROM journal WHERE last_seq < ? ORDER BY last_seq DESC LIMIT ?";
    for (const events of this.#rows(query, Number.MAX_SAFE_INTEGER)) yield* events.toReversed();
  }

  /** Newest first, however long ago. SQLite passes over the other rows without parsing them. */
  addedContext(): SessionEvent[] {
    const query = `SELECT * FROM journal WHERE last_seq < ? AND instr(events, '"type":"context"') ORDER BY last_seq DESC LIMIT ?`;
    const rows = this.#rows(query, Number.MAX_SAFE_INTEGER).take(MAX_CONTEXT_ROWS);
    return [...rows].flatMap((events) =>
      events.filter(({ type }) => type === "context").toReversed(),
    );
  }

  *#rows(query: string, start: number): Generator<SessionEvent[]> {
    let position = start;
    let page: Row[];
    do {
      page = this.#sql.run<Row>(query, position, PAGE_ROWS);
      for (const row of page) {
        position = row.last_seq;
        yield JSON.parse(row.events) as SessionEvent[];
      }
    } while (page.length === PAGE_ROWS);
  }
}

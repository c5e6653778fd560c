import type { SessionEvent } from "../../protocol/events.ts";
import type { Sql } from "../../protocol/ports.ts";

/** Far below SQLite's 2 MB row, even if every character takes three bytes. */
const ROW_CHARS = 200_000;
const PAGE_ROWS = 100;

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

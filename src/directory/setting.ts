import type { Sql } from "../protocol/ports.ts";

/** One stored JSON value. */
export class Setting<Value> {
  readonly #sql: Sql;
  readonly #name: string;

  constructor(sql: Sql, name: string) {
    this.#sql = sql;
    this.#name = name;
  }

  get(): Value | undefined {
    const query = "SELECT value FROM settings WHERE name = ?";
    const [row] = this.#sql.run<{ value: string }>(query, this.#name);
    return row && (JSON.parse(row.value) as Value);
  }

  set(value: Value): void {
    const json = JSON.stringify(value);
    this.#sql.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", this.#name, json);
  }
}

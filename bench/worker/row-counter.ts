import { DurableObject } from "cloudflare:workers";

/** Asks workerd what statements cost: its count, indexes included, is the one that is billed. */
export class RowCounter extends DurableObject {
  replay(statements: [query: string, ...params: unknown[]][]): number {
    let rows = 0;
    for (const statement of statements) {
      const cursor = this.ctx.storage.sql.exec(...statement);
      cursor.toArray();
      rows += cursor.rowsWritten;
    }
    return rows;
  }
}

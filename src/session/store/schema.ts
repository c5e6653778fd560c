import { DEADLINES_TABLE } from "../../storage/deadlines.ts";
import type { Migration } from "../../storage/migrations.ts";
import { OUTBOX_TABLE } from "../../storage/outbox.ts";

export const MIGRATIONS: readonly Migration[] = [
  [
    "CREATE TABLE documents (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID",
    // A row holds the events of one commit, because Cloudflare bills by the row.
    "CREATE TABLE journal (last_seq INTEGER PRIMARY KEY, events TEXT NOT NULL)",
    `CREATE TABLE calls (
      number INTEGER PRIMARY KEY, kind TEXT NOT NULL, open INTEGER NOT NULL, body TEXT NOT NULL
    )`,
    DEADLINES_TABLE,
    OUTBOX_TABLE,
  ],
];

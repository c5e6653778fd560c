/** A Ledger's tables. They are made by its first write, so that a first action pays no commit for them. */
import type { ActionVersion } from "../define/business-key.ts";
import { type CallRef, type Grant, isOpen } from "../protocol/ledger-api.ts";
import type { Sql, SqlValue } from "../protocol/ports.ts";
import { DEADLINES_TABLE } from "../storage/deadlines.ts";
import { migrate, type Migration, schemaVersion } from "../storage/migrations.ts";
import { OUTBOX_TABLE } from "../storage/outbox.ts";
import { SealedJson, type Sealer } from "../storage/sealing.ts";
import { awaitsFinalStep, type Entry, holdsStep } from "./entry.ts";
import { dueAt, erased, isAtRest } from "./retention.ts";

const MIGRATIONS: Migration[] = [
  [
    DEADLINES_TABLE,
    OUTBOX_TABLE,
    // Never deleted from: a key must not be used for two effects.
    "CREATE TABLE generations (step TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID",
    `CREATE TABLE entries (
      seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, active INTEGER NOT NULL, due_at INTEGER,
      entry TEXT NOT NULL
    )`,
    "CREATE INDEX active_entries ON entries (seq) WHERE active",
    "CREATE INDEX due_entries ON entries (due_at) WHERE due_at IS NOT NULL",
    `CREATE TABLE calls (
      session_id TEXT, call_id TEXT, entry_id TEXT, expires_at INTEGER, call TEXT NOT NULL,
      PRIMARY KEY (session_id, call_id)
    ) WITHOUT ROWID`,
    "CREATE INDEX entry_calls ON calls (entry_id) WHERE entry_id IS NOT NULL",
    "CREATE INDEX expiring_calls ON calls (expires_at) WHERE expires_at IS NOT NULL",
    `CREATE TABLE sessions (
      id TEXT PRIMARY KEY, closed INTEGER NOT NULL, expires_at INTEGER NOT NULL
    ) WITHOUT ROWID`,
    "CREATE INDEX expiring_sessions ON sessions (expires_at)",
  ],
  // Rows are sealed from here on, each when it is next written. An older release would misread them.
  [],
  // An object can have any number of additions, so those at rest are found by index, and not read.
  [
    `CREATE TABLE additions (
      entry_id TEXT PRIMARY KEY, step TEXT NOT NULL, sent_at INTEGER NOT NULL,
      version TEXT NOT NULL, fingerprint TEXT NOT NULL
    )`,
    "CREATE INDEX newest_additions ON additions (step, sent_at)",
    "CREATE INDEX same_additions ON additions (version, fingerprint)",
  ],
];

const DELETE_ADDITION = "DELETE FROM additions WHERE entry_id = ?";

/** What one request came to. It is decided once, so a repeat of it gets the same answer. */
type Call = CallRef &
  (
    | {
        fate: "attached" | "conflict";
        entryId: string;
        user: string;
        /** Kept while this call may have to take the lead. */
        grant?: Grant;
      }
    | { fate: "withdrawn" | "denied"; reason?: string; expiresAt: number }
  );

type EntryCall = Extract<Call, { entryId: string }>;

export class Store {
  readonly #sql: Sql;
  readonly #entryJson: SealedJson<Entry>;
  readonly #callJson: SealedJson<Call>;
  #exists: boolean;

  constructor(sql: Sql, sealer: Sealer) {
    this.#sql = sql;
    this.#entryJson = new SealedJson(sealer, ["ledger", "entry"], erased);
    this.#callJson = new SealedJson(sealer, ["ledger", "call"], (call) => ({
      ...call,
      grant: undefined,
      reason: undefined,
    }));
    this.#exists = schemaVersion(sql) > 0;
    if (this.#exists) migrate(sql, MIGRATIONS);
  }

  get exists(): boolean {
    return this.#exists;
  }

  transaction<Result>(work: () => Result): Result {
    const existed = this.#exists;
    try {
      return this.#sql.transaction(() => {
        if (!existed) migrate(this.#sql, MIGRATIONS);
        this.#exists = true;
        return work();
      });
    } catch (error) {
      this.#exists = existed;
      throw error;
    }
  }

  entry(id: string): Entry | undefined {
    return this.#entries("id = ?", id)[0];
  }

  all(): Entry[] {
    return this.#entries("TRUE");
  }

  /**
   * Those that bear on new requests: about one for each step. Of a step's additions at rest, it has
   * the one that was sent last. Oldest first.
   */
  active(): Entry[] {
    return this.#entries(`id IN (
      SELECT id FROM entries WHERE active UNION ALL
      SELECT (SELECT entry_id FROM additions WHERE step = generations.step
        ORDER BY sent_at DESC, rowid DESC LIMIT 1) FROM generations
    )`);
  }

  /** The additions at rest that have one of the fingerprints given for their version. */
  additions(fingerprintsOf: (version: ActionVersion) => Iterable<string>): Entry[] {
    const matching = "id IN (SELECT entry_id FROM additions WHERE version = ? AND fingerprint = ?)";
    return this.#rows<{ version: string }>("SELECT DISTINCT version FROM additions").flatMap(
      ({ version }) =>
        [...new Set(fingerprintsOf(JSON.parse(version) as ActionVersion))].flatMap((fingerprint) =>
          this.#entries(matching, version, fingerprint),
        ),
    );
  }

  due(now: number): string[] {
    const query = "SELECT id FROM entries WHERE due_at <= ? ORDER BY due_at, seq";
    return this.#rows<{ id: string }>(query, now).map(({ id }) => id);
  }

  put(entry: Entry): void {
    const { id, action, step, terms, attempts, fingerprint } = entry;
    const stands = isOpen(entry.status) || holdsStep(entry) || awaitsFinalStep(entry);
    // One that was revived may yet turn out to have a duplicate.
    const isAddition = stands && terms.repeat === "add" && isAtRest(entry) && !entry.revived;
    if (isAddition) {
      const version = JSON.stringify({ action, defaults: terms.defaults } satisfies ActionVersion);
      const row = [id, step, attempts.firstAt, version, fingerprint];
      this.#sql.run("INSERT OR IGNORE INTO additions VALUES (?, ?, ?, ?, ?)", ...row);
    } else if (terms.repeat === "add") this.#sql.run(DELETE_ADDITION, id);
    const due = dueAt(entry);
    this.#sql.run(
      `INSERT INTO entries (id, active, due_at, entry) VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
       SET active = excluded.active, due_at = excluded.due_at, entry = excluded.entry`,
      id,
      Number(stands && !isAddition),
      due === undefined ? null : Math.ceil(due),
      this.#entryJson.stringify(entry),
    );
  }

  delete(id: string): void {
    this.#sql.run("DELETE FROM entries WHERE id = ?", id);
    this.#sql.run("DELETE FROM calls WHERE entry_id = ?", id);
    this.#sql.run(DELETE_ADDITION, id);
  }

  nextGeneration(step: string): number {
    const query = "SELECT last FROM generations WHERE step = ?";
    const generation = (this.#rows<{ last: number }>(query, step)[0]?.last ?? 0) + 1;
    this.#sql.run("INSERT OR REPLACE INTO generations VALUES (?, ?)", step, generation);
    return generation;
  }

  call({ sessionId, callId }: CallRef): Call | undefined {
    return this.#calls("session_id = ? AND call_id = ?", sessionId, callId)[0];
  }

  callsOfSession(sessionId: string): EntryCall[] {
    return this.#calls<EntryCall>("session_id = ? AND entry_id IS NOT NULL", sessionId);
  }

  callsOfEntry(entryId: string): EntryCall[] {
    return this.#calls<EntryCall>("entry_id = ?", entryId);
  }

  putCall(call: Call): void {
    this.#sql.run(
      "INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?, ?)",
      call.sessionId,
      call.callId,
      "entryId" in call ? call.entryId : null,
      "expiresAt" in call ? call.expiresAt : null,
      this.#callJson.stringify(call),
    );
  }

  session(id: string): { closed: number; expiresAt: number } | undefined {
    const query = "SELECT closed, expires_at AS expiresAt FROM sessions WHERE id = ?";
    return this.#rows<{ closed: number; expiresAt: number }>(query, id)[0];
  }

  putSession(id: string, closed: boolean, expiresAt: number): void {
    const query = "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)";
    this.#sql.run(query, id, Number(closed), expiresAt);
  }

  hasOpenSession(): boolean {
    return this.#rows("SELECT 1 FROM sessions WHERE NOT closed LIMIT 1").length > 0;
  }

  /** Deletes tombstones and sessions whose time is up, and names the sessions. */
  expire(now: number): string[] {
    const ended = this.#rows<{ id: string }>("SELECT id FROM sessions WHERE expires_at <= ?", now);
    this.#sql.run("DELETE FROM sessions WHERE expires_at <= ?", now);
    this.#sql.run("DELETE FROM calls WHERE expires_at <= ?", now);
    return ended.map(({ id }) => id);
  }

  /** The first time at which an entry, a tombstone or a session needs attention. */
  nextDueAt(): number | undefined {
    const [row] = this.#rows<{ at: number | null }>(
      `SELECT min(at) AS at FROM (
        SELECT min(due_at) AS at FROM entries WHERE due_at IS NOT NULL
        UNION ALL SELECT min(expires_at) FROM calls WHERE expires_at IS NOT NULL
        UNION ALL SELECT min(expires_at) FROM sessions
      )`,
    );
    return row?.at ?? undefined;
  }

  /** Seals every row under the newest secret. */
  reseal(): void {
    for (const { seq, entry } of this.#rows<{ seq: number; entry: string }>(
      "SELECT * FROM entries",
    )) {
      const sealed = this.#entryJson.reseal(entry);
      if (sealed !== entry)
        this.#sql.run("UPDATE entries SET entry = ? WHERE seq = ?", sealed, seq);
    }
    for (const call of this.#calls("TRUE"))
      if ("grant" in call || "reason" in call) this.putCall(call);
  }

  #entries(condition: string, ...params: SqlValue[]): Entry[] {
    const query = `SELECT entry FROM entries WHERE ${condition} ORDER BY seq`;
    return this.#rows<{ entry: string }>(query, ...params).map(({ entry }) =>
      this.#entryJson.parse(entry),
    );
  }

  #calls<Kind = Call>(condition: string, ...params: SqlValue[]): Kind[] {
    const query = `SELECT call FROM calls WHERE ${condition}`;
    return this.#rows<{ call: string }>(query, ...params).map(
      ({ call }) => this.#callJson.parse(call) as Kind,
    );
  }

  #rows<Row>(query: string, ...params: SqlValue[]): Row[] {
    return this.#exists ? this.#sql.run<Row>(query, ...params) : [];
  }
}

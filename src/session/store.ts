/**
 * A write holds back everything that its object sends next, so changes gather in memory and reach
 * SQLite together, in `commit`. Whatever depends on a change having happened comes after it.
 */
import type { EventBody, SessionEvent, SessionState } from "../protocol/events.ts";
import type { Principal } from "../protocol/identity.ts";
import type { Runtime, Sql } from "../protocol/ports.ts";
import { Journal } from "./journal.ts";
import type { Origin, SessionRecord } from "./record.ts";
import { CallLog } from "./tools/call-log.ts";

interface CommitHooks {
  /** Inside the transaction, once events have their numbers. */
  during(): void;
  after(events: SessionEvent[]): void;
  failed(): void;
}

export interface StoredSession {
  origin: Origin;
  record: SessionRecord;
}

export function loadSession(sql: Sql): StoredSession | undefined {
  const rows = sql.run<{ body: string }>("SELECT body FROM documents ORDER BY name");
  const [origin, record] = rows.map(({ body }): unknown => JSON.parse(body));
  return record ? ({ origin, record } as StoredSession) : undefined;
}

export function deleteSession(sql: Sql): void {
  for (const table of ["documents", "journal", "calls"]) sql.run(`DELETE FROM ${table}`);
}

/** Whether a model that has not been told of this event is out of date. */
function changesContext(event: EventBody): boolean {
  if (event.type === "utterance") return !event.continues;
  return event.type === "tool" || event.type === "receipt" || event.type === "context";
}

export class Store {
  readonly origin: Origin;
  readonly record: SessionRecord;
  readonly journal: Journal;
  readonly calls: CallLog;
  readonly #runtime: Runtime;
  readonly #hooks: CommitHooks;
  #staged: (EventBody & { at: number })[] = [];
  #touched = false;
  #sealed = false;

  constructor(runtime: Runtime, { origin, record }: StoredSession, hooks: CommitHooks) {
    this.#runtime = runtime;
    this.#hooks = hooks;
    this.origin = origin;
    this.record = record;
    this.journal = new Journal(runtime.sql);
    this.calls = new CallLog(runtime.sql);
  }

  get principal(): Principal {
    const { userId, verified } = this.record;
    return { ...this.origin.principal, userId, verified };
  }

  /** False once closing has begun. */
  get open(): boolean {
    return this.record.closing === undefined;
  }

  get dirty(): boolean {
    return this.#touched || this.#staged.length > 0;
  }

  /** Asks for a commit at the next pause in the conversation. */
  touch(): void {
    this.#touched = true;
  }

  stage(event: EventBody): void {
    this.#staged.push({ ...event, at: this.#runtime.clock.now() });
  }

  /** Stages an utterance ahead of the staged events of `turn` and later, where it was spoken. */
  stageBefore(turn: number, event: EventBody, at: number): void {
    const later = this.#staged.findIndex(
      (staged) => "turn" in staged && staged.turn >= turn && staged.type !== "utterance",
    );
    this.#staged.splice(later === -1 ? this.#staged.length : later, 0, { ...event, at });
  }

  enter(state: SessionState): void {
    if (this.record.state === state) return;
    this.record.state = state;
    this.stage({ type: "state", state });
  }

  /** From now on a commit throws. */
  seal(): void {
    this.#sealed = true;
  }

  /** The first commit. */
  create(): void {
    this.commit(() => this.#write("origin", this.origin));
  }

  commit(alongside?: () => void): void {
    if (this.#sealed) throw new Error("This instance of the session has been discarded.");
    const { record } = this;
    const events = this.#staged.map((staged): SessionEvent => {
      record.lastEvent += 1;
      if (changesContext(staged)) record.lastContextEvent = record.lastEvent;
      return { seq: record.lastEvent, ...staged };
    });
    this.#staged = [];
    this.#touched = false;
    try {
      this.#runtime.sql.transaction(() => {
        this.journal.append(events);
        this.calls.write();
        alongside?.();
        this.#hooks.during();
        this.#write("record", record);
      });
    } catch (error) {
      this.#hooks.failed();
      throw error;
    }
    this.#hooks.after(events);
  }

  #write(name: keyof StoredSession, body: object): void {
    const upsert = "INSERT OR REPLACE INTO documents VALUES (?, ?)";
    this.#runtime.sql.run(upsert, name, JSON.stringify(body));
  }
}

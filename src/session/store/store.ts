/**
 * A write holds back everything that its object sends next, so changes gather in memory and reach
 * SQLite together. The parts of a session stage them, and only the dispatcher commits.
 */
import type { Redactor } from "../../define/redaction.ts";
import type { EventBody, SessionEvent, SessionState } from "../../protocol/events.ts";
import type { Metadata, Principal } from "../../protocol/identity.ts";
import { PLACE_CALL } from "../../protocol/phone.ts";
import type { JsonObject, Runtime, Sql } from "../../protocol/ports.ts";
import type { Outbox } from "../../storage/outbox.ts";
import { checkTransition } from "../lifecycle.ts";
import type { SessionPorts } from "../ports.ts";
import { CallLog } from "./call-log.ts";
import { Journal } from "./journal.ts";
import type { OutboxMessage } from "./outbox-messages.ts";
import { countEvent, type Origin, type SessionRecord } from "./record.ts";
import { WorkingCopies } from "./working-copies.ts";

const STATE_KEY = "state";

export interface StoredSession {
  origin: Origin;
  record: SessionRecord;
}

/** The store as one part sees it: it cannot commit, and can assign only the fields that it owns. */
export type StoreSlice<Owned extends keyof SessionRecord = never> = Omit<
  Store,
  "record" | "commit" | "takeEffects"
> & { readonly record: Readonly<Omit<SessionRecord, Owned>> & Pick<SessionRecord, Owned> };

export function loadSession(sql: Sql): StoredSession | undefined {
  const rows = sql.run<{ body: string }>("SELECT body FROM documents ORDER BY name");
  const [origin, record] = rows.map(({ body }): unknown => JSON.parse(body));
  return record ? ({ origin, record } as StoredSession) : undefined;
}

export function deleteSession(sql: Sql): void {
  for (const table of ["documents", "journal", "calls", "working"]) sql.run(`DELETE FROM ${table}`);
}

/** Whether a model that has not been told of this event is out of date. */
function changesContext(event: EventBody): boolean {
  if (event.type === "utterance") return !event.continues;
  return event.type === "tool" || event.type === "receipt" || event.type === "context";
}

/** The state is sealed apart, and the message about a result can be written anew from its call. */
function withoutWorkingData(record: SessionRecord): SessionRecord {
  const notes = record.notes.map((note) => (note.callId ? { ...note, text: undefined } : note));
  return { ...record, appState: {}, notes };
}

export class Store {
  readonly origin: Origin;
  readonly record: SessionRecord;
  readonly journal: Journal;
  readonly calls: CallLog;
  readonly redactor: Redactor;
  readonly working: WorkingCopies;
  /** When what has gathered must be written: never, at a pause in the talk, or in this step. */
  due: "no" | "atPause" | "now" = "no";
  /** Rises with every change that is staged. */
  changes = 0;
  readonly #runtime: Runtime;
  readonly #outbox: Outbox<OutboxMessage>;
  readonly #messages = new Map<string, OutboxMessage>();
  #staged: (EventBody & { at: number; metadata?: Metadata })[] = [];
  #effects: (() => void)[] = [];
  /** The state that the working copy has. Tools replace it, and never change it in place. */
  #keptState: JsonObject | undefined;

  constructor(
    runtime: Runtime,
    outbox: Outbox<OutboxMessage>,
    { app, sealer }: Pick<SessionPorts, "app" | "sealer">,
    stored: StoredSession,
  ) {
    this.#runtime = runtime;
    this.#outbox = outbox;
    this.origin = stored.origin;
    this.record = stored.record;
    const { tenant, sessionId } = this.origin.principal;
    this.redactor = app.redactor;
    this.working = new WorkingCopies(runtime.sql, sealer, [tenant.id, sessionId]);
    this.journal = new Journal(runtime.sql, this.redactor, this.working);
    this.calls = new CallLog(runtime.sql, this.redactor, this.working);
    this.record.appState = this.working.get(STATE_KEY, this.record.appState);
  }

  get principal(): Principal {
    const { principal } = this.origin;
    const { verified, outbound, requestMetadata } = this.record;
    // A call that was placed is filed under its user, but whoever answers it is not yet that user.
    const userId = outbound && !verified ? `unverified-${principal.sessionId}` : this.record.userId;
    const metadata = { ...principal.metadata, ...requestMetadata };
    return { ...principal, userId, verified, metadata };
  }

  /** False once closing has begun. */
  get open(): boolean {
    return this.record.closing === undefined;
  }

  /** The number that the journal's last event will have, once what is staged has been committed. */
  get stagedThrough(): number {
    return this.record.lastEvent + this.#staged.length;
  }

  /** Asks for a commit at the next pause in the conversation. */
  touch(): void {
    this.changes += 1;
    if (this.due === "no") this.due = "atPause";
  }

  /** Asks for a commit at the end of this step. */
  flush(): void {
    this.changes += 1;
    this.due = "now";
  }

  /** Runs `effect` once everything staged so far is stored. */
  afterCommit(effect: () => void): void {
    if (this.due !== "no") this.flush();
    this.#effects.push(effect);
  }

  stage(event: EventBody, metadata = this.record.requestMetadata): void {
    countEvent(this.record.counters, event);
    this.#staged.push({ ...event, at: this.#runtime.clock.now(), ...(metadata && { metadata }) });
    this.touch();
  }

  /** Stages an utterance ahead of the staged events of `turn` and later, where it was spoken. */
  stageBefore(turn: number, event: EventBody, at: number): void {
    const later = this.#staged.findIndex(
      (staged) => "turn" in staged && staged.turn >= turn && staged.type !== "utterance",
    );
    const metadata = this.record.requestMetadata;
    const staged = { ...event, at, ...(metadata && { metadata }) };
    this.#staged.splice(later === -1 ? this.#staged.length : later, 0, staged);
    this.touch();
  }

  /** The message joins the outbox with the next commit. */
  post(key: string, message: OutboxMessage): void {
    this.#messages.set(key, message);
    this.touch();
  }

  enter(state: SessionState): void {
    if (this.record.state === state) return;
    checkTransition(this.record.state, state);
    this.record.state = state;
    this.stage({ type: "state", state });
    this.flush();
  }

  /** `alongside` runs inside the transaction, once the events have their numbers. */
  commit(alongside: () => void): SessionEvent[] {
    const { record } = this;
    const first = record.lastEvent === 0;
    const events = this.#staged.splice(0).map((staged): SessionEvent => {
      record.lastEvent += 1;
      if (isError(staged)) record.hadError = true;
      if (staged.type === "gap") record.hadGap = true;
      if (staged.type === "action.requested" && staged.name !== PLACE_CALL)
        record.askedForAction = true;
      if (staged.type === "takeover" && staged.status === "returned")
        record.handedBack = { seq: record.lastEvent, by: staged.by ?? "" };
      if (changesContext(staged)) record.lastContextEvent = record.lastEvent;
      return { seq: record.lastEvent, ...staged };
    });
    const recorded = this.#runtime.sql.transaction(() => {
      const appended = this.journal.append(events);
      this.calls.write();
      this.#writeWorkingCopies();
      alongside();
      for (const [key, message] of this.#messages) this.#outbox.put(key, message);
      if (first) this.#write("origin", this.origin);
      this.#write("record", withoutWorkingData(record));
      return appended;
    });
    this.due = "no";
    if (this.#messages.size > 0) this.#outbox.flush();
    this.#messages.clear();
    return recorded;
  }

  takeEffects(): (() => void)[] {
    return this.#effects.splice(0);
  }

  #writeWorkingCopies(): void {
    const { state, appState } = this.record;
    if (state === "closed") return this.working.wipe();
    if (appState !== this.#keptState) this.working.keep(STATE_KEY, appState, {});
    this.#keptState = appState;
  }

  #write(name: keyof StoredSession, body: object): void {
    const upsert = "INSERT OR REPLACE INTO documents VALUES (?, ?)";
    this.#runtime.sql.run(upsert, name, JSON.stringify(body));
  }
}

function isError(event: EventBody): boolean {
  if (event.type === "hook") return event.error !== undefined;
  if (event.type === "receipt") return event.receipt.thrown !== undefined;
  return event.type === "error" || (event.type === "tool" && event.status === "failed");
}

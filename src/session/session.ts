/** One conversation, as the gateway's routes, its callers and its alarm see it. */
import type { Caller } from "../protocol/caller.ts";
import { HoldlineError } from "../protocol/errors.ts";
import type { Hello } from "../protocol/frames.ts";
import type { Runtime } from "../protocol/ports.ts";
import type {
  AgentUpdate,
  EventPage,
  EventQuery,
  SessionApi,
  SessionInit,
  SessionView,
} from "../protocol/session-api.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../protocol/time.ts";
import { Deadlines } from "../storage/deadlines.ts";
import { migrate, schemaVersion } from "../storage/migrations.ts";
import { Outbox, OUTBOX_DEADLINE } from "../storage/outbox.ts";
import { RETENTION_DEADLINE } from "./closing.ts";
import { deliver, type Mail } from "./mail.ts";
import type { Housing, Parts } from "./parts.ts";
import type { SessionPorts } from "./ports.ts";
import { MENTION_CONTEXT, system } from "./prompts.ts";
import { summaryOf } from "./reports.ts";
import { MIGRATIONS } from "./schema.ts";
import { createSession, restoreSession } from "./start.ts";
import { deleteSession, loadSession } from "./store.ts";
import { viewOf } from "./view.ts";

interface Claims {
  tenantId: string;
  userId: string;
  sessionId: string;
}

export class Session implements SessionApi {
  readonly #runtime: Runtime;
  readonly #ports: SessionPorts;
  readonly #waiting = new Set<() => void>();
  #housing: Housing | undefined;
  #parts: Parts | undefined;

  constructor(runtime: Runtime, ports: SessionPorts) {
    this.#runtime = runtime;
    this.#ports = ports;
    // An id that names no session must not leave a database behind.
    if (schemaVersion(runtime.sql) === 0) return;
    const housing = this.#house();
    const stored = loadSession(runtime.sql);
    this.#parts = stored && restoreSession(housing, stored);
    // Left to the first request, the restart shares that request's commit.
    if (this.#parts) runtime.clock.after(0, this.#parts.review);
  }

  async create(init: SessionInit): Promise<void> {
    this.#parts ??= createSession(this.#house(), init);
    this.#parts.review();
  }

  /** Throws unless a token with these claims, on a page of this origin, may join. */
  admit({ tenantId, userId, sessionId }: Claims, origin?: string): void {
    const { store, agent } = this.#existing();
    const { tenant, sessionId: ownId, userId: firstUserId } = store.origin.principal;
    const ownUser = userId === firstUserId || userId === store.record.userId;
    if (tenantId !== tenant.id || sessionId !== ownId || !ownUser) {
      throw new HoldlineError("unauthorized", "The token is for another session.");
    }
    if (origin !== undefined && !(agent.policy.origins?.includes(origin) ?? true)) {
      throw new HoldlineError("forbidden", "The tenant's policy does not list this page's origin.");
    }
  }

  attach(caller: Caller, hello: Hello): void {
    const parts = this.#existing();
    parts.presence.joined(caller, hello);
    parts.review();
  }

  attachOperator(operator: Caller, hello: Hello, name: string): void {
    this.#change((parts) => parts.takeover.joined(operator, hello, name));
  }

  async inspect(): Promise<SessionView> {
    return viewOf(this.#settled());
  }

  async events({ after, limit, waitMs = 0 }: EventQuery): Promise<EventPage> {
    const { record } = this.#settled().store;
    await this.#until(() => record.lastEvent > after || record.state === "closed", waitMs);
    const { store, audience } = this.#existing();
    const events = [...store.journal.after(after).take(limit)];
    return {
      events: events.map((event) => audience.withMetadata(event)),
      cursor: events.at(-1)?.seq ?? after,
      lastEvent: record.lastEvent,
      closed: record.state === "closed",
    };
  }

  async end(by: string): Promise<SessionView> {
    return viewOf(await this.#close("api", by));
  }

  async transfer(agent: string, by: string): Promise<void> {
    this.#change((parts) => parts.handoff.force(agent, by));
  }

  async addContext(text: string, reply: boolean, by: string): Promise<void> {
    this.#change(({ store, notes, turns, redaction, connection }) => {
      const turn = turns.listening.number;
      store.stage({ type: "context", turn, text: redaction.text(text), by });
      // A model that cannot be told anything silently is rebuilt with it instead.
      if (!reply && !connection.traits.silentNotes) store.record.setupRevision += 1;
      else notes.mention(`context ${store.record.lastEvent}`, system(text));
      if (reply) notes.owe({ topic: "context", text: MENTION_CONTEXT });
    });
  }

  async updateAgent(update: AgentUpdate, by: string): Promise<void> {
    this.#change((parts) => parts.agent.update(update, by));
  }

  async requestTakeover(reason: string, by: string): Promise<void> {
    this.#change((parts) => parts.takeover.request(reason, by));
  }

  async erase(by: string): Promise<void> {
    this.#delete(await this.#close("erased", by));
  }

  async alarm(): Promise<void> {
    const housing = this.#housing;
    await housing?.deadlines.fire((name) => {
      const parts = this.#parts;
      if (name === OUTBOX_DEADLINE) return housing.outbox.flush();
      if (!parts) return;
      if (name === RETENTION_DEADLINE) return this.#delete(parts);
      parts.review();
      // The commit sets the next watch.
      parts.store.commit();
    });
    if (!housing || this.#parts) return;
    if (housing.outbox.entries().length > 0) {
      return housing.deadlines.set(RETENTION_DEADLINE, this.#runtime.clock.now() + HOUR_MS);
    }
    this.#housing = undefined;
    await this.#ports.destroy();
  }

  #house(): Housing {
    if (this.#housing) return this.#housing;
    const runtime = this.#runtime;
    const ports = this.#ports;
    migrate(runtime.sql, MIGRATIONS);
    const deadlines = new Deadlines(runtime);
    const outbox = new Outbox<Mail>(runtime, deadlines, {
      deliver: (mail) =>
        deliver(ports, mail, (standing, summary) => this.#parts?.reports.follow(standing, summary)),
    });
    const onEvents = () => {
      for (const check of this.#waiting) check();
    };
    return (this.#housing = { runtime, ports, deadlines, outbox, onEvents });
  }

  #existing(): Parts {
    if (this.#parts) return this.#parts;
    throw new HoldlineError("not_found", "There is no such session.");
  }

  #settled(): Parts {
    const parts = this.#existing();
    parts.review();
    return parts;
  }

  #change(change: (parts: Parts) => void): void {
    const parts = this.#existing();
    if (!parts.store.open) throw new HoldlineError("session_closed", "The call has ended.");
    change(parts);
    if (parts.store.dirty) parts.store.commit();
    parts.review();
  }

  async #close(reason: "api" | "erased", by: string): Promise<Parts> {
    const parts = this.#existing();
    const { record } = parts.store;
    parts.closing.begin({ reason, by });
    parts.review();
    const leftMs = (record.closing?.until ?? 0) - this.#runtime.clock.now();
    await this.#until(() => record.state === "closed", leftMs + 5 * SECOND_MS);
    return parts;
  }

  /** The outbox stays, so that a hand-over still completes. A later alarm removes what is left. */
  #delete(parts: Parts): void {
    if (this.#parts !== parts) return;
    const { store, outbox, deadlines, clock, audience } = parts;
    const principal = { ...store.origin.principal, userId: "", metadata: {} };
    store.record.reported.revision += 1;
    const summary = { ...summaryOf(store, clock.now()), userId: "", metadata: {}, erased: true };
    audience.makeRoom("caller");
    parts.retire();
    this.#parts = undefined;
    this.#runtime.sql.transaction(() => {
      deleteSession(this.#runtime.sql);
      deadlines.set(RETENTION_DEADLINE, clock.now() + MINUTE_MS);
      outbox.put("summary", { kind: "summary", tenant: principal.tenant, summary });
      if (store.record.recorded) outbox.put("recording", { kind: "eraseRecording", principal });
    });
    outbox.flush();
  }

  /** Resolves when `condition` holds after a commit, or when the time is up. */
  #until(condition: () => boolean, timeoutMs: number): Promise<void> {
    if (condition() || timeoutMs <= 0) return Promise.resolve();
    return new Promise((resolve) => {
      const finish = () => {
        cancel();
        this.#waiting.delete(check);
        resolve();
      };
      const check = () => condition() && finish();
      const cancel = this.#runtime.clock.after(timeoutMs, finish);
      this.#waiting.add(check);
    });
  }
}

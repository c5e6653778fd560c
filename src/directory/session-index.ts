/**
 * The Directory's copy of each session.
 *
 *   unreported → reported → tombstone → gone
 *        ↕          ↑
 *     given up ─────┘
 *
 * Opening lists a session before its object has said anything. If it stays silent, its creation has
 * probably failed, so it is given up: listed as closed, and counted against nobody. The row stays,
 * because the object may exist after all, or a repeat of the request may open it again.
 *
 * From the first report on the highest revision wins, and each report moves the sums by its
 * difference from the last, so a repeat counts once.
 */
import { type Allowance, knownCostUsd, type SessionSummary } from "../protocol/directory-api.ts";
import type { SessionQuery } from "../protocol/directory-operations.ts";
import { Counters, type Page, type SessionRecord } from "../protocol/directory-records.ts";
import { SESSION_STATES } from "../protocol/events.ts";
import type { Metadata } from "../protocol/identity.ts";
import { HOUR_MS, MINUTE_MS } from "../protocol/time.ts";
import type { Audit } from "./audit.ts";
import { type Indexing, mapPage, type Collection, sealedCollection } from "./collection.ts";
import { sessionTally } from "./figures.ts";
import type { IndexParts } from "./index-parts.ts";
import { sessionNotices } from "./notices.ts";
import type { OpenSessions } from "./open-sessions.ts";
import type { RetentionRule } from "./retention.ts";
import { NO_TOTALS } from "./rollups.ts";
import type { SearchTerms } from "./search-terms.ts";
import type { Spending } from "./spending.ts";
import type { Counted } from "./tombstones.ts";

const UNREPORTED = -1;
/** A Session reports as it is created. */
const UNREPORTED_MS = MINUTE_MS;
/** A Session that exists has closed or reported by then, and its request can no longer be repeated. */
const GIVEN_UP_MS = 25 * HOUR_MS;
const ERASING = { erasing: true, analysis: undefined, remembered: undefined };
const NO_COUNTERS = Counters.parse(NO_TOTALS);

type Opening = Omit<SessionSummary, "revision" | "state" | "updatedAt" | "counters">;

/** Stands among the terms of an analysis that its user's later calls may be given. */
const REMEMBERED = "remembered";

interface StoredSession extends SessionSummary {
  /** An action may settle long after its session has closed, so that is learnt from the action. */
  unsettledActions?: string[];
  /** Its erasure has begun, so a late report does not bring its analysis back. */
  erasing?: boolean;
}

type Needs = IndexParts & {
  audit: Audit;
  open: OpenSessions;
  spending: Spending;
  terms: SearchTerms;
};

export class SessionIndex {
  readonly retention: RetentionRule[];
  readonly #parts: Needs;
  readonly #collection: Collection<StoredSession>;

  constructor(parts: Needs) {
    const indexing = (session: StoredSession) => indexingOf(session, parts.terms);
    const collection = sealedCollection(parts.context, "session", indexing, anonymous);
    this.#parts = parts;
    this.#collection = collection;
    this.retention = [
      {
        collection,
        rule: "closed",
        ageMs: () => parts.controls.retentionMs(),
        drop: (id) => this.forget(id),
      },
      { collection, rule: "kept", ageMs: () => 0, drop: (id) => this.forget(id) },
      {
        collection,
        rule: "unreported",
        ageMs: () => UNREPORTED_MS,
        drop: (id) => this.#giveUp(id),
      },
      // No tombstone: if the object does exist, its first report should still list it.
      { collection, rule: "given up", ageMs: () => GIVEN_UP_MS, drop: (id) => this.#unlist(id) },
    ];
  }

  open(opening: Opening): void {
    this.#list(undefined, {
      ...opening,
      revision: UNREPORTED,
      state: "connecting",
      updatedAt: opening.createdAt,
      counters: NO_COUNTERS,
      unjoined: true,
    });
  }

  isGivenUp(id: string): boolean {
    return lapseOf(this.#collection.require(id))?.rule === "given up";
  }

  /** Lists one that was given up as if it were opened now, so that every limit counts it. */
  reopen(id: string): void {
    const before = this.#collection.require(id);
    const { closeReason: _closeReason, closedAt: _closedAt, ...opening } = before;
    const now = this.#parts.context.clock.now();
    // A record that is rewritten keeps its place in time.
    this.#collection.remove(id);
    this.#list(before, { ...opening, state: "connecting", createdAt: now, updatedAt: now });
  }

  report(report: SessionSummary): Allowance {
    this.#take(report);
    // One that arrives late must not take the place of a newer one's reservation.
    return this.#parts.spending.reserve(this.#collection.get(report.id) ?? report);
  }

  #take(report: SessionSummary): void {
    const { audit, rollups, spending, tombstones, webhooks } = this.#parts;
    const before = this.#collection.get(report.id);
    const counted = before ? countedFor(before) : tombstones.get(report.id);
    if (!counted && tombstones.outlived(report.closedAt ?? report.updatedAt)) return;

    if (!counted || report.revision > counted.revision) {
      const after = {
        ...report,
        ...(before?.erasing && ERASING),
        createdAt: counted?.createdAt ?? report.createdAt,
      };
      const { createdAt, updatedAt } = after;
      const spentUsd = rollups.recount(
        createdAt,
        counted?.tally ?? {},
        sessionTally(after),
        updatedAt,
      );
      spending.count(after.userId || (before?.userId ?? ""), spentUsd, updatedAt);
      if (!before && (counted || after.erased)) return tombstones.put(after.id, countedFor(after));
      // An erased report may be blank where the row is not, and the row says which task it is in.
      const { taskId, userId } = before ?? after;
      this.#list(before, {
        ...after,
        unsettledActions: before?.unsettledActions,
        taskId,
        userId: after.erased ? userId : after.userId,
      });
      const announced = before?.revision === UNREPORTED ? undefined : before;
      for (const notice of sessionNotices(announced, after)) webhooks.emit(notice);
      if (after.handedBack && after.handedBack.seq !== before?.handedBack?.seq)
        audit.record({ by: after.handedBack.by, act: "session.hand_back", subject: after.id });
    }
    if (report.erased) this.forget(report.id);
  }

  followAction(sessionId: string, actionId: string, unsettled: boolean): void {
    const session = this.#collection.get(sessionId);
    const listed = session?.unsettledActions ?? [];
    if (!session || listed.includes(actionId) === unsettled) return;
    const unsettledActions = unsettled
      ? [...listed, actionId]
      : listed.filter((id) => id !== actionId);
    this.#collection.put(sessionId, { ...session, unsettledActions });
  }

  forget(id: string): void {
    const session = this.#collection.get(id);
    if (!session) return;
    this.#parts.tombstones.put(id, countedFor(session));
    this.#unlist(id);
  }

  isForgotten(id: string): boolean {
    return this.#parts.tombstones.get(id) !== undefined;
  }

  dropAnalysis(id: string): void {
    const session = this.#collection.get(id);
    if (session) this.#collection.put(id, { ...session, ...ERASING });
  }

  /** The sweep may come a minute after a record's time is up. */
  remembered(userId: string, limit: number): SessionSummary[] {
    const now = this.#parts.context.clock.now();
    const kept: SessionSummary[] = [];
    let cursor: string | undefined;
    do {
      const page = this.#collection.page({ userId, analysis: REMEMBERED }, { limit, cursor });
      kept.push(...page.items.filter(({ analysis, keptUntil = 0 }) => analysis && now < keptUntil));
      cursor = page.nextCursor ?? undefined;
    } while (cursor && kept.length < limit);
    return kept.slice(0, limit);
  }

  reseal(id: string): SessionRecord {
    return recordOf(this.#collection.reseal(id));
  }

  find(id: string): SessionRecord | undefined {
    const session = this.#collection.get(id);
    return session && recordOf(session);
  }

  require(id: string): SessionRecord {
    return recordOf(this.#collection.require(id));
  }

  page(query: SessionQuery): Page<SessionRecord> {
    const { state, userId, agent, taskId, closeReason, has } = query;
    const facets = {
      state,
      userId,
      agent,
      taskId,
      closeReason,
      has,
      metadata: metadataFacets(query.metadata),
      analysis: this.#parts.terms.asked(query),
    };
    return mapPage(this.#collection.page(facets, query), recordOf);
  }

  openCounts(): Record<string, number> {
    const open = SESSION_STATES.filter((state) => state !== "closed");
    return Object.fromEntries(open.map((state) => [state, this.#collection.count("state", state)]));
  }

  #list(before: SessionSummary | undefined, after: StoredSession): void {
    this.#collection.put(after.id, after);
    this.#parts.tasks.countSession(before, after);
    this.#parts.inbox.followSession(after);
    this.#parts.open.follow(after);
  }

  #giveUp(id: string): void {
    const before = this.#collection.require(id);
    const closedAt = this.#parts.context.clock.now();
    const after: StoredSession = { ...before, state: "closed", closeReason: "error", closedAt };
    this.#collection.put(id, after);
    this.#parts.tasks.countSession(before, after);
    this.#parts.open.release(id);
  }

  #unlist(id: string): void {
    const { taskId, userId, state } = this.#collection.require(id);
    this.#collection.remove(id);
    this.#parts.inbox.remove(id);
    this.#parts.open.remove(id);
    this.#parts.tasks.unlist(taskId, state !== "closed");
    this.#parts.disown(taskId, userId);
  }
}

function countedFor(session: SessionSummary): Counted {
  const { revision, createdAt } = session;
  return { revision, createdAt, tally: revision === UNREPORTED ? {} : sessionTally(session) };
}

function anonymous(session: StoredSession): StoredSession {
  const takeover = session.takeover && { ...session.takeover, reason: "" };
  return { ...session, userId: "", metadata: {}, takeover, analysis: undefined };
}

function metadataFacets(metadata: Metadata = {}): string[] {
  return Object.entries(metadata).map(([key, value]) => JSON.stringify([key, String(value)]));
}

function troublesOf(session: StoredSession): string[] {
  const troubles = {
    // A session of an earlier release has only the counter.
    gap: session.hadGap || session.counters.gaps > 0,
    error: session.hadError || session.closeReason === "error",
    unsettledAction: session.unsettledActions?.length,
  };
  return Object.entries(troubles).flatMap(([name, has]) => (has ? name : []));
}

function indexingOf(session: StoredSession, terms: SearchTerms): Indexing {
  const { state, userId, agent, taskId, closeReason, createdAt: at } = session;
  const facets = {
    userId,
    agent,
    taskId,
    closeReason,
    has: troublesOf(session),
    metadata: metadataFacets(session.metadata),
    analysis: [...terms.of(session.analysis?.fields), ...(session.remembered ? [REMEMBERED] : [])],
    state: state === "closed" ? state : [state, "open"],
  };
  return { at, facets, lapse: lapseOf(session) };
}

function lapseOf(session: StoredSession): Indexing["lapse"] {
  const { state, revision, createdAt, keptUntil, closedAt = session.updatedAt } = session;
  if (revision === UNREPORTED)
    return { rule: state === "closed" ? "given up" : "unreported", from: createdAt };
  if (state !== "closed") return undefined;
  return keptUntil ? { rule: "kept", from: keptUntil } : { rule: "closed", from: closedAt };
}

function recordOf({
  revision: _revision,
  erased: _erased,
  keptUntil: _keptUntil,
  endedUnheard: _endedUnheard,
  hadError: _hadError,
  hadGap: _hadGap,
  handedBack: _handedBack,
  askedForAction: _askedForAction,
  unsettledActions: _unsettledActions,
  unjoined: _unjoined,
  turnUsd: _turnUsd,
  remembered: _remembered,
  erasing: _erasing,
  ...session
}: StoredSession): SessionRecord {
  // A session of an earlier release reports fewer counters.
  const counters = { ...NO_COUNTERS, ...session.counters };
  return { ...session, counters, costUsd: knownCostUsd(session.counters) };
}

import type { SessionSummary, Standing } from "../protocol/directory-api.ts";
import { MINUTE_MS } from "../protocol/time.ts";
import { budgetedUsd } from "./budget.ts";
import type { Mail } from "./mail.ts";
import type { Parts } from "./parts.ts";
import { spansOf } from "./spans.ts";
import type { StoredSession } from "./store.ts";

const REPORT_INTERVAL_MS = MINUTE_MS;

export function summaryOf({ origin, record }: StoredSession, now: number): SessionSummary {
  const { sessionId, taskId, traceId, metadata } = origin.principal;
  const { takeover } = record;
  return {
    id: sessionId,
    revision: record.reported.revision,
    userId: record.userId,
    taskId,
    traceId,
    agent: record.agent,
    channel: origin.channel,
    state: record.state,
    metadata,
    policyVersion: origin.policy.version,
    createdAt: origin.createdAt,
    updatedAt: now,
    closedAt: record.closedAt,
    closeReason: record.report?.reason,
    takeover: takeover && {
      number: takeover.number,
      status: takeover.status,
      reason: takeover.reason,
      since: takeover.since,
    },
    counters: record.counters,
  };
}

/**
 * Tells other objects what they need to know. Reports ride on commits that happen anyway, on a
 * change of state or once a minute, so that they add no write in mid-answer.
 */
export class Reports {
  readonly #parts: Parts;
  readonly #unposted = new Map<string, Mail>();
  #posted = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The mail goes with the next commit. */
  send(key: string, mail: Mail): void {
    this.#unposted.set(key, mail);
    this.#parts.store.touch();
  }

  /** Inside each commit. */
  post(): void {
    const { store, clock, outbox } = this.#parts;
    const { reported, state, agent, userId, takeover, counters } = store.record;
    const closed = state === "closed" && counters;
    const headline = JSON.stringify([state, agent, userId, takeover?.status, closed]);
    if (headline !== reported.headline || clock.now() - reported.at >= REPORT_INTERVAL_MS) {
      Object.assign(reported, { headline, at: clock.now(), revision: reported.revision + 1 });
      const { tenant } = store.origin.principal;
      const summary = summaryOf(store, clock.now());
      this.#unposted.set("summary", { kind: "summary", tenant, summary });
      this.#addSpans();
    }
    for (const [key, mail] of this.#unposted) outbox.put(key, mail);
    this.#posted ||= this.#unposted.size > 0;
    this.#unposted.clear();
  }

  /** After each commit. */
  flush(): void {
    if (this.#posted) this.#parts.outbox.flush();
    this.#posted = false;
  }

  follow(standing: Standing, reported: SessionSummary): void {
    const { store, agent } = this.#parts;
    if (!store.open) return;
    store.record.spentElsewhereUsd = standing.spentTodayUsd - budgetedUsd(reported.counters);
    agent.followPolicy(standing.policy);
  }

  #addSpans(): void {
    const { store, ports } = this.#parts;
    const { reported, lastEvent } = store.record;
    const after = reported.spansThrough;
    reported.spansThrough = lastEvent;
    if (!ports.exportSpans) return;
    const spans = spansOf(store.origin, store.journal.after(after));
    if (spans.length > 0) this.#unposted.set(`spans ${lastEvent}`, { kind: "spans", spans });
  }
}

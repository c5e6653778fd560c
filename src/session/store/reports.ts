/**
 * Tells the Directory and the trace collector what they need to know. Reports ride on commits that
 * happen anyway, on a change of state or once a minute, so that they add no write in mid-answer.
 */
import type { SessionSummary } from "../../protocol/directory-api.ts";
import type { Outbox } from "../../storage/outbox.ts";
import type { Dispatch } from "../ports.ts";
import { REPORT_MS } from "../timing.ts";
import { keptUntil } from "./alarms.ts";
import type { OutboxMessage } from "./outbox-messages.ts";
import { spansOf } from "./spans.ts";
import type { StoredSession, StoreSlice } from "./store.ts";

export function summaryOf({ origin, record }: StoredSession, now: number): SessionSummary {
  const { sessionId, taskId, traceId, metadata } = origin.principal;
  const { takeover, afterCall } = record;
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
    keptUntil: keptUntil(record, record.latestPolicy ?? origin.policy),
    closeReason: record.report?.reason,
    closedBy: record.report && record.closing?.by,
    transfer: record.transfer,
    caller: callerOf(record),
    askedForAction: record.askedForAction,
    endedUnheard: record.endedUnheard,
    hadError: record.hadError,
    hadGap: record.hadGap,
    handedBack: record.handedBack,
    takeover: takeover && {
      number: takeover.number,
      status: takeover.status,
      reason: takeover.reason,
      since: takeover.since,
      by: takeover.by,
    },
    counters: record.counters,
    ...(afterCall?.analysis && {
      analysis: { ...afterCall.analysis, actions: afterCall.actions },
      remembered: record.verified && afterCall.analysis.status === "completed",
    }),
    unjoined: record.input.stream === undefined,
  };
}

function callerOf(record: StoredSession["record"]): SessionSummary["caller"] {
  if (record.closing || record.state === "parked") return undefined;
  if (record.input.stream === undefined) return "awaited";
  return record.hungUp || record.abandonAt !== undefined ? "left" : "connected";
}

interface Needs {
  store: StoreSlice<"reported">;
  dispatch: Dispatch;
  outbox: Pick<Outbox<OutboxMessage>, "tryOnce">;
  budget: { readonly turnUsd: number | undefined; readonly needsReport: boolean };
  /** Absent if no spans are exported. */
  traced: { traceMetadata: readonly string[] } | undefined;
}

/** Call inside each commit. */
export function postReports(needs: Needs, now: number): void {
  const { store, budget, traced } = needs;
  const { origin, record } = store;
  const { reported, state, agent, userId, takeover, counters, lastEvent } = record;
  const closed = state === "closed" && [counters, record.afterCall?.analysis?.status];
  const joined = record.input.stream !== undefined;
  const trouble = [record.hadError, record.hadGap, counters.gaps > 0];
  const headline = JSON.stringify([
    state,
    agent,
    userId,
    takeover?.status,
    takeover?.by,
    callerOf(record),
    closed,
    joined,
    trouble,
    record.transfer,
  ]);
  if (headline === reported.headline && now - reported.at < REPORT_MS && !budget.needsReport)
    return;

  record.reported = { headline, at: now, revision: reported.revision + 1, spansThrough: lastEvent };
  const summary = { ...summaryOf(store, now), turnUsd: budget.turnUsd };
  const message = { kind: "summary", tenant: origin.principal.tenant, summary } as const;
  if (store.open && state !== "parked") store.afterCommit(() => send(needs, message));
  else store.post("summary", message);
  const spans = traced
    ? spansOf(origin, store.journal.after(reported.spansThrough), traced.traceMetadata)
    : [];
  if (spans.length > 0) store.post(`spans ${lastEvent}`, { kind: "spans", spans });
}

/**
 * The outbox costs six rows a message. A session that is awake reports again after a crash, so its
 * summary goes there only if the first try fails.
 */
function send(
  { store, dispatch, outbox }: Needs,
  message: OutboxMessage & { kind: "summary" },
): void {
  dispatch.spawn(async () => {
    if (await outbox.tryOnce(message)) return;
    dispatch.step(() => {
      if (store.record.reported.revision !== message.summary.revision) return;
      store.post("summary", message);
      store.flush();
    });
  });
}

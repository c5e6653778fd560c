/** What others are told of an entry: a Session its receipt, the Directory its summary, a trace its spans. */
import { redactedAddress } from "../define/business-key.ts";
import type { App } from "../define/types.ts";
import type { ActionSummary } from "../protocol/directory-api.ts";
import type { CallRef, Receipt } from "../protocol/ledger-api.ts";
import type { Json } from "../protocol/ports.ts";
import { type Span, spanId } from "../protocol/tracing.ts";
import { resolutionsOf } from "./decisions.ts";
import {
  awaitsFinalStep,
  awaitsOperator,
  type Entry,
  holdsStep,
  isInDoubt,
  isSent,
  leads,
  outlivesCall,
  pendingApproval,
  replayEndsAt,
} from "./entry.ts";
import { erasedAt } from "./retention.ts";
import type { Store } from "./store.ts";

/** A call that is not on record was never sent, and its tombstone has expired. */
export function receiptOf(store: Store, ref: CallRef, action: string): Receipt {
  const call = store.call(ref);
  if (!call) return { action, status: "withdrawn" };
  if (!("entryId" in call)) return defined({ action, status: call.fate, reason: call.reason });
  const entry = store.entry(call.entryId);
  if (!entry) return { action, status: "withdrawn" };

  const { status, result } = entry;
  const happenedAt = status === "succeeded" ? entry.movedAt : undefined;
  const known = { action, reference: entry.id, args: entry.request?.args, result, happenedAt };
  if (call.fate === "conflict") {
    const wayOut =
      pendingApproval(entry)?.by === "caller"
        ? " To change them, the caller must first refuse that request."
        : "";
    const reason = `${entry.action} was already asked for with other arguments. Its status is ${status}.${wayOut}`;
    return defined({ ...known, status: "conflict", reason });
  }
  const approval = pendingApproval(entry);
  return defined({
    ...known,
    status,
    reason: entry.reason,
    replay: (isSent(entry) && !leads(entry, ref)) || undefined,
    superseded: entry.superseded,
    approval: approval && {
      id: approval.id,
      by: approval.by,
      expiresAt: approval.expiresAt,
      outlivesCall: outlivesCall(entry),
    },
    // It is said from the start, since a Session may close without having heard of the success.
    awaitsFinalStep:
      (entry.terms.finalStep !== undefined && isInDoubt(entry)) ||
      store.active().some(awaitsFinalStep) ||
      undefined,
  });
}

/** The Ledger needs the exact arguments to try again. Its copies are redacted. */
export function summaryOf(entry: Entry, app: App): ActionSummary {
  const { id, revision, address, action, step, generation, status, request } = entry;
  const blocks = status === "succeeded" && holdsStep(entry) && !entry.superseded;
  const redacted = <Value extends Json | undefined>(value: Value): Value =>
    value && app.redactor.json(value);
  const args = redacted(request?.args);
  const recordedAddress = redactedAddress(address, app.redactor);
  const differs =
    recordedAddress !== address || JSON.stringify(args) !== JSON.stringify(request?.args);
  return defined({
    id,
    revision,
    address: recordedAddress,
    action,
    step,
    generation,
    status,
    userId: request?.grant.userId ?? "",
    sessionIds: entry.sessionIds,
    taskIds: entry.taskIds,
    conflictSessionIds: entry.conflictSessionIds,
    traceId: entry.lead.traceId,
    metadata: request?.grant.metadata ?? {},
    args,
    redacted: (differs && awaitsOperator(entry)) || undefined,
    undoable: awaitsFinalStep(entry) || undefined,
    undoing: entry.undo && true,
    resolutions: resolutionsOf(entry, app),
    result: redacted(entry.result),
    reason: redacted(entry.reason),
    keptUntil: request && Math.ceil(erasedAt(entry)),
    attempts: entry.attempts.count,
    blocksUntil: blocks ? Math.ceil(replayEndsAt(entry)) : undefined,
    duplicates: Math.max(0, entry.effects - 1) + entry.otherDuplicates,
    approvals: entry.approvals,
    evidence: entry.evidence.map(({ at, kind, detail, by }) =>
      defined({ at, kind, detail: redacted(detail), by }),
    ),
    createdAt: entry.createdAt,
    updatedAt: entry.updatedAt,
    erased: request ? undefined : true,
  });
}

export interface Stretch {
  kind: "attempt" | "lookup" | "compensation" | "approval";
  /** Tells it from the entry's others of its kind. */
  number: number;
  startedAt: number;
  endedAt: number;
  outcome: string;
  error?: string;
}

export function spanOf(entry: Entry, stretch: Stretch): Span {
  const { kind, number, startedAt, endedAt, outcome, error } = stretch;
  const { traceId, sessionId, callId } = entry.lead;
  return {
    traceId,
    spanId: spanId(entry.id, kind, number),
    parentSpanId: spanId(sessionId, callId),
    name: `${kind} ${entry.action}`,
    startedAt,
    endedAt,
    error,
    attributes: {
      "gen_ai.tool.name": entry.action,
      "gen_ai.conversation.id": sessionId,
      "holdline.action.id": entry.id,
      "holdline.action.workflow": entry.address.workflow,
      "holdline.action.generation": entry.generation,
      "holdline.action.outcome": outcome,
    },
  };
}

/** For the approvals that have just ended. */
export function approvalSpans(entry: Entry, now: number): Span[] {
  return entry.approvals.flatMap(({ requestedAt: startedAt, decidedAt, status: outcome }, number) =>
    decidedAt === now
      ? spanOf(entry, { kind: "approval", number, startedAt, endedAt: now, outcome })
      : [],
  );
}

function defined<const Fields extends object>(fields: Fields): Fields {
  const present = Object.entries(fields).filter(([, value]) => value !== undefined);
  return Object.fromEntries(present) as Fields;
}

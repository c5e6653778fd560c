/** What a Ledger stores about one generation of one step. It is JSON, so fields keep their meaning. */
import { digest } from "../define/business-key.ts";
import { defaultPaths } from "../define/defaults.ts";
import { findStep } from "../define/names.ts";
import type { Action, App, EarlierSteps } from "../define/types.ts";
import type { ApprovalRecord, Evidence } from "../protocol/directory-api.ts";
import {
  type ActionStatus,
  type CallRef,
  type Grant,
  isOpen,
  type LedgerAddress,
} from "../protocol/ledger-api.ts";
import type { Json, JsonObject, Random } from "../protocol/ports.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../protocol/time.ts";

/** The action's settings when it was asked for. A later deploy cannot make a sent attempt safer. */
interface Terms {
  timeoutMs: number;
  maxAttempts: number;
  /** 0 if the destination takes no keys. */
  keysMs: number;
  settleMs?: number;
  pendingMs: number;
  approvalMs: number;
  replayMs: number;
  outlivesCall: boolean;
  finalStep?: string;
  /** Absent means `once`. */
  repeat?: Action["repeat"];
  /** The fields that had a default. */
  defaults?: string[];
}

/** The attempts at an effect, or at undoing it. */
export interface Attempts {
  count: number;
  firstAt: number;
  /** The last one's deadline. */
  deadline: number;
  /** Committed, and not yet heard back from. */
  inFlight: boolean;
}

export interface Entry {
  /** The reference that the caller is given. */
  id: string;
  address: LedgerAddress;
  /** The action's name at the time, which is part of `fingerprint`. */
  action: string;
  step: string;
  generation: number;
  fingerprint: string;
  /** `userKey` of the first requester. It outlives erasure, so that the result stays theirs. */
  owner: string;
  terms: Terms;

  status: ActionStatus;
  /** Rises with each change of status or requester, and fences work that began before it. */
  epoch: number;
  revision: number;
  createdAt: number;
  updatedAt: number;
  movedAt: number;
  /** When an open entry next needs the driver. */
  nextAt?: number;
  stall?: { since: number; tries: number };
  /** Since when it has waited for an earlier write. */
  queuedAt?: number;
  /** It is approved, and waits for a stop to be lifted. */
  held?: boolean;

  /** The call for which the effect is made. The others get a replay. */
  lead: CallRef & { traceId: string };
  sessionIds: string[];
  taskIds: string[];
  conflictSessionIds?: string[];
  /** Absent once erased. */
  request?: { grant: Grant; args: JsonObject; steps?: EarlierSteps };
  /** The same was done before, so the caller must confirm that they want another. */
  another?: boolean;
  result?: Json;
  reason?: string;

  approvals: ApprovalRecord[];
  /** Each line with the revision that first had it. */
  evidence: (Evidence & { revision?: number })[];
  attempts: Attempts;
  /** When the last lookup that found nothing began. */
  absentAt?: number;
  /** Why no more attempts are made, although an earlier one is still in doubt. */
  refusal?: string;
  /** An operator has ordered one more attempt. */
  forced?: boolean;
  /** Attempts that reported success. */
  successes: number;
  /** The most effects ever known under this key. */
  effects: number;
  /** Duplicates under other keys, or reported by an operator. */
  otherDuplicates: number;
  /** When to look once more for effects of attempts that were given up on. */
  auditAt?: number;

  /** Present from the decision to compensate. */
  undo?: Attempts;
  /** Its final step ran, or an operator said that it stays. */
  kept?: boolean;
  /** A new generation may follow it. */
  released?: boolean;
  /** A later `replace` has succeeded. */
  superseded?: boolean;
  /** It had been written off, or was being undone, and then turned out to stand. */
  revived?: boolean;

  retentionDays: number;
  /** Until then a session may ask again about a call that it made. */
  askedUntil: number;
  eraseWanted?: boolean;
}

export interface Moment {
  now: number;
  random: Random;
}

export function termsOf(app: App, action: Action): Terms {
  const { settlesWithinSeconds, finalStep } = action;
  return {
    timeoutMs: action.limits.timeoutMs,
    maxAttempts: action.maxAttempts,
    keysMs: (action.honoursKeysForHours ?? 0) * HOUR_MS,
    settleMs: settlesWithinSeconds === undefined ? undefined : settlesWithinSeconds * SECOND_MS,
    pendingMs: action.pendingForHours * HOUR_MS,
    approvalMs: action.approvalMinutes * MINUTE_MS,
    replayMs: action.replayForHours * HOUR_MS,
    outlivesCall: action.outlivesCall,
    finalStep: finalStep && findStep(app, action.workflow, finalStep)?.step,
    repeat: action.repeat,
    defaults: defaultPaths(action.parameters),
  };
}

export function noAttempts(): Attempts {
  return { count: 0, firstAt: 0, deadline: 0, inFlight: false };
}

export function idempotencyKey(entry: Entry, purpose: "effect" | "undo"): string {
  const { address, step, generation } = entry;
  return digest([address.tenant.id, address.workflow, step, address.object, generation, purpose]);
}

export function userKey(userId: string): string {
  return digest(["user", userId]);
}

export function leadOf({ sessionId, callId, traceId }: Grant): Entry["lead"] {
  return { sessionId, callId, traceId };
}

export function leads(entry: Entry, call: CallRef): boolean {
  return entry.lead.sessionId === call.sessionId && entry.lead.callId === call.callId;
}

export function isSent({ attempts }: Entry): boolean {
  return attempts.count > 0;
}

/** Those that were sent, the first first. */
export function inSendingOrder(entries: Entry[]): Entry[] {
  return entries.filter(isSent).sort((a, b) => a.attempts.firstAt - b.attempts.firstAt);
}

export function isUnsent({ status }: Entry): boolean {
  return status === "waiting" || status === "awaiting_approval";
}

/** Sent, and nobody knows yet whether it had its effect. */
export function isInDoubt(entry: Entry): boolean {
  return isOpen(entry.status) && !isUnsent(entry) && !entry.undo;
}

export function isBeingUndone(entry: Entry): boolean {
  return isOpen(entry.status) && entry.undo !== undefined;
}

export function awaitsFinalStep(entry: Entry): boolean {
  return entry.status === "succeeded" && entry.terms.finalStep !== undefined && !entry.kept;
}

/** Whether a request for its step gets this entry rather than a new generation. */
export function holdsStep(entry: Entry): boolean {
  return entry.status === "succeeded" ? !entry.released : isOpen(entry.status) && !entry.undo;
}

export function replayEndsAt(entry: Entry): number {
  return entry.status === "succeeded" ? entry.movedAt + entry.terms.replayMs : Infinity;
}

export function isApproved({ approvals }: Entry, approver: ApprovalRecord["by"]): boolean {
  return approvals.some(({ by, status }) => by === approver && status === "approved");
}

/** When an operator approved it, if it is still to be sent. A stop holds such an entry, and denies others. */
export function operatorApprovedAt({ status, approvals }: Entry): number | undefined {
  if (status !== "waiting") return undefined;
  return approvals.find((it) => it.by === "operator" && it.status === "approved")?.decidedAt;
}

export function pendingApproval(entry: Entry): ApprovalRecord | undefined {
  return entry.approvals.find(({ status }) => status === "pending");
}

export function awaitsOperator(entry: Entry): boolean {
  return entry.status === "escalated" || pendingApproval(entry)?.by === "operator";
}

/** An operator may still approve it, or just has, although the call is over. */
export function outlivesCall(entry: Entry): boolean {
  return entry.terms.outlivesCall && entry.approvals.at(-1)?.by === "operator";
}

const MAX_EVIDENCE = 100;
const MAX_DETAIL_CHARS = 1000;

export function note(entry: Entry, at: number, kind: string, detail: string, by?: string): void {
  const revision = entry.revision + 1;
  entry.evidence.push({ at, kind, detail: detail.slice(0, MAX_DETAIL_CHARS), by, revision });
  // The beginning and the end of a long story say most.
  if (entry.evidence.length > MAX_EVIDENCE) entry.evidence.splice(MAX_EVIDENCE / 2, 1);
}

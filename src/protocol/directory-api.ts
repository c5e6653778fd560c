/** What Sessions and Ledgers tell a tenant's Directory, and ask of it. */
import type { Analysis, EarlierCall } from "./analysis.ts";
import type { CloseReason, SessionState } from "./events.ts";
import type { Metadata } from "./identity.ts";
import type { ActionStatus, LedgerAddress, ResolutionName } from "./ledger-api.ts";
import type { Usage } from "./model.ts";
import type { TransferOutcome } from "./phone.ts";
import type { Brake, Policy } from "./policy.ts";
import type { Json, JsonObject } from "./ports.ts";

/** Totals since the session began, so that a report sent twice counts once. */
export interface SessionCounters extends Usage {
  turns: number;
  llmCalls: number;
  toolCalls: number;
  /** Of the turns whose price is known. */
  costUsd: number;
  /** The other turns, at the dearest known rates. Budgets count both. */
  unpricedUsd: number;
  connections: number;
  connectedMs: number;
  /** Recoveries that have ended, well or badly. Planned rotations are not among them. */
  recoveries: number;
  failedRecoveries: number;
  recoveryMs: number;
  /** Times that input was lost. A gap in the transcript alone is not among them. */
  gaps: number;
  /** Second links that raced an overdue answer, and those that answered first. */
  hedges: number;
  hedgesWon: number;
  /** Times that the model declined, refused or failed a turn. */
  unanswered: number;
  replies: number;
  replyMs: number;
  waitMs: number;
  takeovers: number;
  orphans: number;
  recordingBytes: number;
}

/** An unknown price is never shown as zero. */
export function knownCostUsd(
  cost: Pick<SessionCounters, "costUsd" | "unpricedUsd">,
): number | null {
  return cost.unpricedUsd > 0 ? null : cost.costUsd;
}

/** A copy of a session for the indexes. The highest `revision` wins. */
export interface SessionSummary {
  id: string;
  revision: number;
  userId: string;
  taskId: string;
  traceId: string;
  agent: string;
  channel: string;
  state: SessionState;
  metadata: Metadata;
  policyVersion: number;
  createdAt: number;
  updatedAt: number;
  closedAt?: number;
  /** When its owner erases it, whatever the policy says by then. Erasure finds it by its row until then. */
  keptUntil?: number;
  closeReason?: CloseReason;
  /** The name of the key that ended it. */
  closedBy?: string;
  transfer?: TransferOutcome;
  /** Absent while it is parked, and once it is closing. */
  caller?: "awaited" | "connected" | "left";
  /** Its agent asked for an action. One that is refused outright has no record of its own. */
  askedForAction?: boolean;
  /** The call ended on speech that no model had transcribed. */
  endedUnheard?: boolean;
  /** Its journal has an error, a failed tool or an action whose code threw, or nobody took its transfer. */
  hadError?: boolean;
  /** Its journal has a gap, of any cause. */
  hadGap?: boolean;
  /** `number` tells one takeover from the next, and `by` is the operator who has the call. */
  takeover?: {
    number: number;
    status: "requested" | "active";
    reason: string;
    since: number;
    by?: string;
  };
  /** The event of the last hand-back. That comes over a socket, so no route can audit it. */
  handedBack?: { seq: number; by: string };
  counters: SessionCounters;
  analysis?: Analysis;
  /** Its user had been verified, so their later calls may be given its analysis. */
  remembered?: boolean;
  /** No caller has connected yet. */
  unjoined?: boolean;
  /** What its next turn is expected to cost. Absent while it has no model link. */
  turnUsd?: number;
  /** Retention or erasure has removed the session: drop its row, and keep its counts. */
  erased?: boolean;
}

export interface ApprovalRecord {
  id: string;
  by: "caller" | "operator";
  status: "pending" | "approved" | "rejected" | "expired" | "withdrawn";
  requestedAt: number;
  expiresAt: number;
  /** A user id, or the name of an operator's key. */
  decidedBy?: string;
  decidedAt?: number;
}

/** One line of an action's history: an attempt, a lookup, a compensation, an operator's act. */
export interface Evidence {
  at: number;
  kind: string;
  detail: string;
  by?: string;
}

/** A copy of one generation of one step, for the indexes. The highest `revision` wins. */
export interface ActionSummary {
  /** The same as the receipt's `reference`. */
  id: string;
  revision: number;
  address: LedgerAddress;
  action: string;
  step: string;
  generation: number;
  status: ActionStatus;
  userId: string;
  /** The first session and task that asked for it, and then the latest: see `withRequesters`. */
  sessionIds: string[];
  taskIds: string[];
  /** Those that asked with other arguments, and were answered with this action's reference. */
  conflictSessionIds?: string[];
  traceId: string;
  metadata: Metadata;
  args?: JsonObject;
  /** It waits for an operator, who must be shown more than this copy has of its arguments. */
  redacted?: boolean;
  /** It has succeeded and may yet be undone, so its Ledger cannot erase it. */
  undoable?: boolean;
  /** Its compensation has been ordered, so its status and its resolutions are about that. */
  undoing?: boolean;
  /** Those that its Ledger would accept. A copy from an earlier release does not say. */
  resolutions?: ResolutionName[];
  result?: Json;
  reason?: string;
  /** When its owner erases it, whatever the policy says by then. Erasure finds it by its row until then. */
  keptUntil?: number;
  attempts: number;
  /** Until then a repeat gets this action's result, unless an operator reopens it. */
  blocksUntil?: number;
  /** Effects beyond the first. A rise applies the tenant's brake. */
  duplicates: number;
  approvals: ApprovalRecord[];
  evidence: Evidence[];
  createdAt: number;
  updatedAt: number;
  /** Retention or erasure has removed what was personal: drop its row, and keep its counts. */
  erased?: boolean;
}

const MAX_REQUESTERS = 16;

/** Adds to an action's list of sessions or tasks, which keeps the first and the latest. */
export function withRequesters(ids: readonly string[], more: readonly string[]): string[] {
  const all = [...new Set([...ids, ...more])];
  return all.toSpliced(1, Math.max(0, all.length - MAX_REQUESTERS));
}

export interface Reservation {
  actionId: string;
  /** A hash of the action, and of the user or object whose limit it is. */
  counter: string;
  amount: number;
  /** Absent if an operator has let it pass the limit. */
  max?: number;
  /** Absent if a success counts for ever. */
  periodMs?: number;
}

export type ReservationAnswer = { reserved: true } | { reserved: false; used: number };

export interface Standing {
  policy: Policy;
  brake: Brake;
  suspended?: boolean;
}

/** A session that cannot reserve this many turns ends: one under way, one that crosses it, and a goodbye. */
export const TURNS_IN_HAND = 3;

export interface BudgetReading {
  /** Its name in the policy or the configuration. */
  budget: string;
  used: number;
  limit: number;
}

/** What a session may spend beyond the cost that it has reported. */
export interface Allowance {
  usd: number;
  budgets: BudgetReading[];
  /** The budget that has too little left. `usd` is then for a goodbye at most. */
  exhausted?: BudgetReading;
}

export type ReportAnswer = Standing & {
  allowance: Allowance;
  /** Erasure has reached its row, so a session that a late request created must erase itself. */
  erased?: boolean;
};

export interface DirectoryForObjects {
  standing(): Promise<Standing>;
  /** Throws `unauthorized` if the key has been revoked, and `suspended` if its tenant is. */
  checkKey(keyId: string): Promise<void>;
  reportSession(summary: SessionSummary): Promise<ReportAnswer>;
  /** The newest of the user's calls that have an analysis, and in which they were verified. */
  earlierCalls(userId: string, limit: number): Promise<EarlierCall[]>;
  /** True if erasure or retention has reached the copy, so that the Ledger must erase its own. */
  reportAction(summary: ActionSummary): Promise<boolean>;
  /** Takes a share of a limit, if it fits. A report that the action had no effect gives it back. */
  reserve(reservation: Reservation): Promise<ReservationAnswer>;
}

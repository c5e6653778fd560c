/** The contract between a Session and the Ledger of one business object. Every call may be repeated. */
import type { Principal, Tenant } from "./identity.ts";
import type { Json, JsonObject } from "./ports.ts";

export interface LedgerAddress {
  tenant: Tenant;
  workflow: string;
  /** The business object, with the session or task that the action scopes its key to, if any. */
  object: string;
  /** The Ledger's name, in a copy whose `object` is redacted and so no longer leads to it. */
  name?: string;
}

export const GRANT_LIFETIME_MS = 60_000;
/** The longest that a waiting call between objects stays open. */
export const WAITING_CALL_MS = 20_000;

/** Names one request. `callId` is the Session's own and durable, never the model's. */
export interface CallRef {
  sessionId: string;
  callId: string;
}

export interface Grant extends Principal {
  callId: string;
  agent: string;
  tool: string;
  fingerprint: string;
  policyVersion: number;
  expiresAt: number;
  /** After this the session is closed, even if it never says so. */
  sessionEndsBy: number;
}

const OPEN_STATUSES = [
  // Not sent
  "waiting",
  "awaiting_approval",
  // Sent, with no outcome yet
  "running",
  "pending",
  "unknown",
  "escalated",
  "compensating",
] as const;

export const ACTION_STATUSES = [
  ...OPEN_STATUSES,
  // Outcomes
  "succeeded",
  "declined",
  "compensated",
  // Never sent, and never will be for this request
  "withdrawn",
  "rejected", // by the approver
  "expired", // nobody approved in time
  "denied", // by `authorize`, the policy, the brake or the grant
  "conflict", // the key was used with other arguments; `args` and `result` are the earlier ones
] as const;
export type ActionStatus = (typeof ACTION_STATUSES)[number];

/**
 * What an operator can say of an action. If it was the compensation that escalated, `happened` means
 * that the effect stands, `did_not_happen` that it is gone, and `retry` repeats the undoing.
 */
export const RESOLUTIONS = [
  "happened",
  "did_not_happen",
  "retry",
  "compensate",
  "withdraw",
] as const;
export type ResolutionName = (typeof RESOLUTIONS)[number];

/** What the Ledger's record says of one request. A denied one reveals nothing stored. */
export interface Receipt {
  action: string;
  status: ActionStatus;
  /** Short, and fit to be read out: the caller can quote it later. */
  reference?: string;
  args?: JsonObject;
  result?: Json;
  /** What the action's `receipt` function chose to show the caller of a success. */
  details?: JsonObject;
  /** When the effect was recorded. For a replay or a conflict, that is the earlier one's time. */
  happenedAt?: number;
  reason?: string;
  /** The redacted message of an unexpected error in the action's code. It is for operators only. */
  thrown?: string;
  /** The effect was made for an earlier request. */
  replay?: boolean;
  /** A later write has replaced this one. */
  superseded?: boolean;
  approval?: { id: string; by: "caller" | "operator"; expiresAt: number; outlivesCall: boolean };
  /** The workflow has steps that are undone unless its final step runs. */
  awaitsFinalStep?: boolean;
}

export function isOpen(status: ActionStatus): boolean {
  return OPEN_STATUSES.some((open) => open === status);
}

export interface ActionRequest {
  address: LedgerAddress;
  grant: Grant;
  /** As the model gave them. The Ledger validates them again and checks the fingerprint. */
  args: JsonObject;
  /** An older call of this session, which the model has made again after a recovery, unasked. */
  repeats?: string;
  /** What the Session last heard of this call. */
  seen?: { status: ActionStatus; approvalId?: string };
}

export interface Withdrawal extends CallRef {
  address: LedgerAddress;
  action: string;
  /** No grant for this call outlives it, so the tombstone can go then. */
  grantExpiresAt: number;
  /** Closing spares an approval that may outlive the call. */
  cause: "cancelled" | "closing";
}

export interface CallerDecision extends CallRef {
  userId: string;
  approvalId: string;
  approved: boolean;
}

/** The Queue's message: this session has closed. It only wakes the Ledger, which decides. */
export interface Handover {
  address: LedgerAddress;
  sessionId: string;
}

export interface LedgerForSessions {
  /**
   * Starts the action, or attaches to it, and waits until there is news: a status or approval other
   * than `seen`, where `waiting` and `running` are no news. After `WAITING_CALL_MS` it answers anyway.
   */
  request(request: ActionRequest): Promise<Receipt>;
  /** Answers at once: `withdrawn` if nothing was or will be sent for this call, else its receipt. */
  withdraw(withdrawal: Withdrawal): Promise<Receipt>;
  /** The outcome arrives through `request`. Throws if the approval is not this caller's to give. */
  confirm(decision: CallerDecision): Promise<void>;
  /** True once the Ledger has committed that this session is closed. */
  hasTakenOver(sessionId: string): Promise<boolean>;
}

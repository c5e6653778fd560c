import type { ActionFact, Analysis, Delivery } from "../../protocol/analysis.ts";
import type { SessionCounters, SessionSummary } from "../../protocol/directory-api.ts";
import type { ErrorBody } from "../../protocol/errors.ts";
import type {
  CloseReason,
  EventBody,
  FinalReport,
  GuardAction,
  SessionState,
  StartHookName,
} from "../../protocol/events.ts";
import type { Metadata, Role } from "../../protocol/identity.ts";
import type { Usage } from "../../protocol/model.ts";
import type { OutboundStatus, TransferOutcome } from "../../protocol/phone.ts";
import type { Policy } from "../../protocol/policy.ts";
import type { JsonObject } from "../../protocol/ports.ts";
import type { AgentUpdate, CallerSetup, SessionInit } from "../../protocol/session-api.ts";

/** What never changes after creation. The starting history lives in the journal. */
export type Origin = Omit<
  SessionInit,
  "history" | "dialAhead" | "routeFailure" | "outbound" | "requestMetadata"
> & {
  createdAt: number;
};

export interface Checkpoint {
  sealedHandle: string;
  takenAt: number;
  /** The last time that the model's connection is known to have been open. */
  aliveAt: number;
  inputSeq: number;
  eventSeq: number;
  model: string;
  setupRevision: number;
}

/** Something that the model must be told and must answer. It is kept until it has answered. */
export interface PendingMessage {
  /** A newer message on the same topic replaces this one. */
  topic: string;
  /** Not stored if it carries a result. */
  text?: string;
  /** The call whose result it carries. A rebuild leaves that result out, to deliver it once. */
  callId?: string;
}

export interface CloseCause {
  reason: CloseReason;
  by?: string;
  error?: ErrorBody;
}

export type AfterCallStep = "actions" | "analysis" | "onClosed";

export interface AfterCallState {
  /** Those that are left. `attempts` and `dueAt` are of the first. */
  steps: AfterCallStep[];
  attempts: number;
  dueAt: number;
  actions: ActionFact[];
  analysis?: Omit<Analysis, "actions">;
  /** An estimate for the request that is under way, to charge if its usage never comes. */
  unreported?: Usage;
  onClosed?: Delivery;
}

/** What a model has been seen to do. */
export interface Habits {
  /** It says when speech starts and ends. */
  reportsActivity?: boolean;
  /** True from its first transcript on. A cough has none either, so false is only a guess. */
  transcribes?: boolean;
  /** Whether its transcripts come with their speech, or trail it. */
  transcripts?: "early" | "late";
}

/**
 * A session's small, mutable state: one row, written by every commit. Each part may assign only
 * the top-level fields that its `StoreSlice` names.
 */
export interface SessionRecord {
  state: SessionState;
  userId: string;
  verified: boolean;
  verificationAttempts: number;
  lastEvent: number;
  /** The last event that changed what the model should know. */
  lastContextEvent: number;
  /** The number of the first turn that is not committed. */
  turn: number;

  agent: string;
  update: AgentUpdate;
  callerSetup?: CallerSetup;
  /** Rises when the agent, its instruction, its tools or the policy change. */
  setupRevision: number;
  /** Handoffs since the last answer. */
  bounces: number;
  /** The tenant's policy, if it is newer than the one that the session was created under. */
  latestPolicy?: Policy;
  /** That of the request being answered. Events and work have it, over the session's own. */
  requestMetadata?: Metadata;
  appState: JsonObject;
  hooksRun?: StartHookName[];
  /** Pending messages, under their stored name. */
  notes: PendingMessage[];
  checkpoint?: Checkpoint;
  /** A guard has refused the caller's words up to this turn. No tool runs until later ones pass. */
  refusal?: { turn: number; action: GuardAction };
  /** The first turn with words that the guard is still checking. */
  unguardedTurn?: number;

  input: {
    stream?: string;
    /** Added to the current stream's numbers. */
    base: number;
    committed: number;
    /** The last speech of an earlier stream, which no caller can send again. */
    orphanedThrough: number;
    /** The last speech or message that has been held. If it never comes again, it was lost. */
    heldThrough?: number;
    /** A restart or a dead line may have lost input, and the caller has not yet sent it again. */
    unconfirmed?: boolean;
    /** The last caller has said that it left with all of its input sent. */
    complete?: boolean;
  };
  /** Stored so that a restart need not find them out again. */
  habits?: Habits & { model: string };
  lease: { epoch: number; expiresAt?: number; meteredDials?: boolean };
  /** When the session closes if no caller has come. Absent while one is connected. */
  abandonAt?: number;
  /** The caller ended the call. After a crash, they still get the time to resend their last words. */
  hungUp?: boolean;
  /** How often that time has been given. */
  lastWordsWaits?: number;
  /** Present if the session placed its call. */
  outbound?: "dialling" | OutboundStatus;
  restarts: { count: number; lastAt: number };

  counters: SessionCounters;
  /** The size of the model's context at its last report, which a resumed link begins with. */
  contextTokens?: Usage;
  /** While a link is open, the first turn whose usage it has not reported. */
  uncountedTurn?: number;
  warnedBudgets: string[];
  /** Its audio may be in the bucket. */
  recorded: boolean;
  /** When the cost so far would have been spent, at the fastest pace that the policy allows. */
  paidUntil?: number;
  /** It has spent too fast, and gets no model link before then. */
  pausedUntil?: number;
  revokedKeys?: { role: Role; keyId: string }[];
  reported: { revision: number; at: number; headline: string; spansThrough: number };

  takeover?: NonNullable<SessionSummary["takeover"]> & {
    /** Absent while an operator is connected. */
    expiresAt?: number;
    /** Why the agent cannot go on, if a failed recovery asked for the person. */
    failure?: ErrorBody;
    /** Who has handed the call back, while that waits for the transcript. */
    returnedBy?: string;
  };
  /** The stream of the operator's client that last handed the call back. */
  endedOperatorStream?: string;
  /** The agent is saying goodbye. */
  farewell?: CloseCause & { until: number };
  closing?: CloseCause & { until: number };
  endedUnheard?: boolean;
  transfer?: TransferOutcome;
  handedBack?: SessionSummary["handedBack"];
  hadError?: boolean;
  hadGap?: boolean;
  askedForAction?: boolean;
  closedAt?: number;
  report?: FinalReport;
  afterCall?: AfterCallState;
}

/** Keeps the counters that are only a count of events. */
export function countEvent(counters: SessionCounters, event: EventBody): void {
  if (event.type === "unanswered") counters.unanswered += 1;
  if (event.type !== "hedge") return;
  counters.hedges += 1;
  counters.hedgesWon += Number(event.winner === "second");
}

export function newRecord(origin: Origin): SessionRecord {
  return {
    state: "queued",
    userId: origin.principal.userId,
    verified: origin.principal.verified,
    verificationAttempts: 0,
    lastEvent: 0,
    lastContextEvent: 0,
    turn: 1,
    agent: origin.agent,
    update: {},
    setupRevision: 0,
    bounces: 0,
    appState: {},
    notes: [],
    input: { base: 0, committed: 0, orphanedThrough: 0 },
    lease: { epoch: 0 },
    restarts: { count: 0, lastAt: 0 },
    counters: {
      textIn: 0,
      audioIn: 0,
      videoIn: 0,
      textOut: 0,
      audioOut: 0,
      turns: 0,
      llmCalls: 0,
      toolCalls: 0,
      costUsd: 0,
      unpricedUsd: 0,
      connections: 0,
      connectedMs: 0,
      recoveries: 0,
      failedRecoveries: 0,
      recoveryMs: 0,
      gaps: 0,
      hedges: 0,
      hedgesWon: 0,
      unanswered: 0,
      replies: 0,
      replyMs: 0,
      waitMs: 0,
      takeovers: 0,
      orphans: 0,
      recordingBytes: 0,
    },
    warnedBudgets: [],
    recorded: false,
    reported: { revision: 0, at: 0, headline: "", spansThrough: 0 },
  };
}

/**
 * The journal's vocabulary. Events are stored, so a field once released keeps its meaning.
 * A caller is sent only the fields that `session/callers/caller-view.ts` lists.
 */
import type { ErrorBody } from "./errors.ts";
import type { Metadata } from "./identity.ts";
import type { Receipt } from "./ledger-api.ts";
import type { Source, Usage } from "./model.ts";
import type { OutboundStatus } from "./phone.ts";
import type { Json, JsonObject } from "./ports.ts";

export const SESSION_STATES = [
  "queued",
  "connecting",
  "live",
  "recovering",
  "parked",
  "closing",
  "closed",
] as const;
export type SessionState = (typeof SESSION_STATES)[number];

export type Speaker = "user" | "agent" | "operator";

/** How a model connection got its context. */
export type Rung = "fresh" | "resume" | "rebuild" | "fallback";

export type ConnectCause =
  | "start"
  | "failure"
  | "restart"
  | "rotation"
  | "handoff"
  | "update"
  | "compaction"
  | "hedge"
  | "check" // a new connection hears a sound again, in case what the last one ignored was speech
  | "guard"
  | "wake"
  | "takeover";

export type GapCause =
  | "not_replayable" // the caller no longer has the speech, or never could resend it
  | "overflow" // more was held than the limit allows
  | "refused" // the input kept killing the link
  | "unheard" // the model never reacted to it
  | "untranscribed" // the model answered it, but gave no transcript
  | "boundary"; // where one turn's speech ended could not be told

export type UnansweredCause =
  | "declined" // the model took the speech not to be meant for it
  | "refused" // a safety filter stopped the question or the answer
  | "rejected" // the model failed to make an answer
  | "inaudible"; // the answer had no sound

export const CLOSE_REASONS = [
  "caller",
  "api",
  "agent",
  "budget",
  "abandoned",
  "error",
  "erased",
  "transferred",
  "silence",
  "unreached",
  "guard",
] as const;
export type CloseReason = (typeof CLOSE_REASONS)[number];

/** What a guard may decide, the mildest first. Each cuts the answer off. */
export const GUARD_ACTIONS = ["correct", "request_human", "end_call"] as const;
export type GuardAction = (typeof GUARD_ACTIONS)[number];

export interface ReportedTask {
  callId: string;
  name: string;
  kind: "read" | "stream" | "action";
  fate: "finished" | "cancelled" | "withdrawn" | "handed_over";
  /** It ignored its abort signal, and was fenced. */
  orphan?: boolean;
  reference?: string;
}

export interface FinalReport {
  reason: CloseReason;
  error?: ErrorBody;
  tasks: ReportedTask[];
  orphans: number;
  /** The hooks that run after the close. */
  handedOver?: ("analysis" | "onClosed")[];
  /** Null if any turn ran on a model of unknown price. Callers are not told. */
  costUsd?: number | null;
}

export type RequestStatus =
  | "submitted"
  | "working"
  | "input_required" // the caller's approval
  | "auth_required" // an operator's
  | "completed"
  | "failed"
  | "canceled";

export type StartHookName = "onStart" | "onIdentified";

/** `turn` numbers an exchange: what the caller said, the work it caused, and the answer. */
export type EventBody =
  | { type: "state"; state: SessionState }
  | {
      type: "utterance";
      turn: number;
      role: Speaker;
      text: string;
      via: "speech" | "text" | "history";
      /** The agent or operator who spoke. */
      name?: string;
      interrupted?: boolean;
      /** How much of the agent's audio was sent. */
      audioMs?: number;
      /** How long it had been playing when it was interrupted, by the session's clock. */
      interruptedAtMs?: number;
      /** The model ended the turn without finishing its answer, and nobody had interrupted it. */
      truncated?: boolean;
      /** Words that were transcribed late. They follow the turn's earlier ones. */
      continues?: boolean;
    }
  /** An answer that a fault or a guard cut off. The model answers again. */
  | { type: "answer.cut"; turn: number; text: string }
  /** The agent answered aloud, and its words had not been transcribed by the end of the turn. */
  | { type: "answer.untranscribed"; turn: number }
  /** The model ended a turn without an answer. `reason` is its own word for why. */
  | { type: "unanswered"; turn: number; cause: UnansweredCause; reason?: string }
  /** A second link raced the first for an overdue answer. */
  | { type: "hedge"; turn: number; startedAt: number; winner: "first" | "second" | "neither" }
  /** A guard's decision on the words of `role`. `turn` is the first that had not committed. */
  | {
      type: "guard";
      turn: number;
      role: "user" | "agent";
      /** `allow` is journaled only for a guard that failed. */
      action: GuardAction | "allow";
      reason?: string;
      /** The agent's words, as far as the guard had seen them. */
      text?: string;
      /** How the guard failed, redacted. It is for operators only. */
      thrown?: string;
    }
  /** How much was played of an answer that was stopped. A cut answer shares `turn` with the next. */
  | { type: "playback"; turn: number; heardMs: number }
  | {
      type: "usage";
      turn: number;
      model: string;
      usage: Usage;
      costUsd?: number | null;
      startedAt: number;
      replyMs?: number;
      /** The link closed before the model reported this turn. */
      estimated?: boolean;
    }
  | { type: "code"; turn: number; code?: string; result?: string }
  | { type: "sources"; turn: number; sources: Source[] }
  | {
      type: "tool";
      turn: number;
      callId: string;
      name: string;
      args?: JsonObject;
      status: "started" | "succeeded" | "failed" | "cancelled";
      result?: Json;
      error?: ErrorBody;
      /** The redacted message of an unexpected error. It is for operators only. */
      thrown?: string;
      startedAt: number;
    }
  | { type: "action.requested"; turn: number; callId: string; name: string; args?: JsonObject }
  | { type: "receipt"; turn: number; callId: string; receipt: Receipt; startedAt: number }
  | { type: "handoff"; turn: number; from: string; to: string; by?: string }
  | { type: "context"; turn: number; text?: string; by?: string }
  /** A task that another agent has asked for. Each of its messages makes it `submitted`. */
  | {
      type: "request";
      number: number;
      status: RequestStatus;
      /** The turn that a cancellation cut short. */
      cutTurn?: number;
      contextId?: string;
      messageId?: string;
      decision?: { approvalId: string; approved: boolean };
      error?: ErrorBody;
    }
  | { type: "agent.updated"; by?: string }
  | {
      type: "connected";
      connection: number;
      agent: string;
      model: string;
      rung: Rung;
      cause: ConnectCause;
      startedAt: number;
      replayedFrames: number;
    }
  /** Once for each distinct error while one link is sought. */
  | { type: "dial.failed"; error: ErrorBody }
  | { type: "disconnected"; connection: number; startedAt: number; error?: ErrorBody }
  | { type: "caller"; status: "joined" | "left"; kind: string }
  | { type: "gap"; turn: number; cause: GapCause }
  | { type: "notice"; text: string }
  /** What became of a call that was placed. `text` is the message that the carrier was given to leave. */
  | { type: "outbound"; status: OutboundStatus; reason?: string; text?: string }
  /** It has ended, and has failed if there is an `error`. `thrown` is as for a tool. */
  | { type: "hook"; name: StartHookName; startedAt: number; error?: ErrorBody; thrown?: string }
  | { type: "verification"; verified: boolean; attemptsLeft: number }
  | {
      type: "takeover";
      status: "requested" | "active" | "returned" | "expired" | "transferred";
      by?: string;
      reason?: string;
    }
  | {
      type: "budget";
      status: "warning" | "exceeded";
      budget: string;
      used?: number;
      limit?: number;
    }
  | ({ type: "error" } & ErrorBody)
  | { type: "closed"; report: FinalReport; by?: string };

export type SessionEvent = EventBody & { seq: number; at: number; metadata?: Metadata };

export type EventOf<Type extends EventBody["type"]> = Extract<SessionEvent, { type: Type }>;

/** What a caller is told as it happens. Signals are not stored and never replayed. */
export type Signal =
  /** The audio that follows belongs to this turn. */
  | { type: "speaking"; turn: number }
  /** No more audio is coming for this turn. */
  | { type: "spoken"; turn: number }
  /** For a caller that has a setup: the model has ended its turn, with or without audio. */
  | { type: "answered"; turn: number }
  /** Barge-in, or an answer cut by a fault: stop playing at once. */
  | { type: "interrupted"; turn: number }
  /** Append to the turn's caption. Its `utterance` event replaces the caption. */
  | { type: "caption"; turn: number; role: Speaker; text: string }
  /** Forget the captions of this turn and later ones: a replay will say them again. */
  | { type: "retract"; turn: number }
  | { type: "tool.started"; turn: number; callId: string; name: string }
  /** For a caller that has declared tools to run. After a reconnect, it may be sent one again. */
  | { type: "tool.calls"; calls: { callId: string; name: string; args: JsonObject }[] }
  | { type: "tool.update"; callId: string; name: string; update: Json }
  /** Start or stop a soft sound for a caller who waits. It stops before an answer's audio comes. */
  | { type: "cue"; playing: boolean }
  | { type: "queue"; position: number };

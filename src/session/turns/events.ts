/** What goes into the turn machine, and what comes out. */
import type { TurnFailure } from "../../protocol/model.ts";
import type { Question, Turn } from "./turn.ts";

export type TurnEvent =
  | { type: "activity"; speaking: boolean; seq?: number }
  /** `inferred`: the model did not say so, but it has begun to reply. */
  | { type: "utteranceEnded"; inferred?: boolean }
  /** An empty text says that an utterance had no words. */
  | { type: "inputTranscript"; text: string }
  /**
   * Audio, words or a tool call. `blocked`: the model now waits for a result. `prompted`: it has
   * been sent a message of ours that asks for a reply.
   */
  | { type: "output"; text?: string; audioMs?: number; blocked: boolean; prompted: boolean }
  | { type: "trailingOutput"; text: string }
  | { type: "generationComplete" }
  | { type: "interrupted" }
  | { type: "turnComplete"; more: boolean; failure?: TurnFailure }
  /** The turn ends without the answer that it was waiting for. */
  | { type: "giveUp" }
  /** A message of ours has asked the model for a reply. */
  | { type: "prompted" }
  | { type: "tick" }
  /** The answer has begun work that must not be asked for twice. */
  | { type: "workBegan" }
  /** Another agent takes the call, and what this one has said stands. */
  | { type: "handoff" }
  /** Whatever is uncommitted is forgotten, and the next link hears it again. */
  | { type: "linkEnded"; workBegan: boolean }
  /** No model will answer any more, so the answered turns are journaled as they stand. */
  | { type: "flush" };

export type TurnEffect =
  | { type: "caption"; turn: number; role: "user" | "agent"; text: string }
  | { type: "began" | "generated" | "ended"; turn: Turn }
  /** The input up to here belongs to a turn. */
  | { type: "covered"; through: number }
  | { type: "stopPlayback"; turn: Turn | undefined }
  /** The model has ended its turn without an answer. It may go on by itself if `continuing`. */
  | { type: "noAnswer"; failure: TurnFailure; continuing: boolean }
  | { type: "journalQuestion"; turn: Question; through: number; gap?: "untranscribed" | "boundary" }
  | { type: "journalAnswer" | "journalCut"; turn: Turn }
  | { type: "journalLateWords"; turn: number; role: "user" | "agent"; text: string }
  /** Speech that no buffer holds has died with its link. */
  | { type: "speechLost" };

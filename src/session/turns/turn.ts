/**
 * The state of the turn machine. Two witnesses tell it about the caller's speech:
 *
 * - An utterance is speech that the model has noticed.
 * - A sound or a phrase is the local detector's guess. It may be noise, and it misses soft speech.
 *
 * Fields that end in `At` or `Until` are times. `through` and `Seq` mark input frame numbers.
 */
import type { ReplayBuffer } from "../input/replay-buffer.ts";
import type { Habits } from "../store/record.ts";
import { TRANSCRIPT_LAG_MS } from "../timing.ts";

/** What the turn rules may ask of the held input. */
export type InputView = Pick<
  ReplayBuffer,
  | "after"
  | "audibleAfter"
  | "manual"
  | "openSound"
  | "phrases"
  | "quietPoint"
  | "sentAt"
  | "sentBy"
  | "sounding"
>;

/** What the caller has said in one turn, as far as the model has told us. */
export interface Question {
  number: number;
  /** The transcript of each utterance. */
  utterances: string[];
  /** When each utterance ended whose transcript has not come. */
  untranscribed: number[];
  /** When its last words came. */
  wordsAt: number;
}

/** The turn that the caller's next words go to. */
export interface ListeningTurn extends Question {
  /** The model says that the caller is speaking. */
  speaking: boolean;
  /** The speech that was sent up to this time has its words. */
  heardUntil: number;
  /** An earlier link took some of the held audio for speech, whatever the detector makes of it. */
  replayed?: boolean;
  /** How many transcripts came before their utterance was known to have ended. */
  transcriptsAhead: number;
  /** More fragments may join the last utterance. */
  midUtterance: boolean;
  /** The model left a sound unanswered. It may not transcribe, so that may have been speech. */
  ignored?: boolean;
  /** It has taken a message from the last turn, and the model has not reacted to that message since. */
  reclaimed?: boolean;
  /** When a sound cut the model off, if that sound has drawn no words. */
  cutAt?: number;
  /** When the model last stopped for new input, which shows that it had that input. */
  stoppedAt?: number;
  /** The frames at which the model says that the caller began and stopped. */
  startSeq?: number;
  endSeq?: number;
  /** The same, for each utterance that has ended. */
  reported: { from: number; through: number }[];
}

type Phase = "answering" | "calling" | "playing" | "paused" | "interrupted" | "ended";

/** Messages that were sent as an answer began, and that the model may not have seen. */
export interface Crossing {
  /** The frame of the first. */
  seq: number;
  /** When the last was sent. */
  sentAt: number;
  /** The model has called a tool, after which it stops and starts for reasons of its own. */
  lapses?: boolean;
}

/** A turn whose answer has begun. */
export interface Turn extends Question {
  phase: Phase;
  answeredAt: number;
  replyMs?: number;
  /** The last input frame that it covers. */
  through: number;
  /**
   * How far `through` can be trusted.
   * - `known`: the model gave it, or went on answering with nobody speaking.
   * - `likely`: no other input was near it.
   * - `open`: some was, and the answer will tell.
   * - `unknown`: the caller spoke at once.
   */
  boundary: "known" | "likely" | "open" | "unknown";
  crossing?: Crossing;
  /** Its transcripts as they stood when its answer began. */
  earlyUtterances: string[];
  /** The caller spoke in it, or may have. */
  spoken: boolean;
  /** When each of its phrases ended that has had no words. Empty if the model reports speech. */
  untranscribedPhrases: number[];
  /** Some of its words came after the caller had begun again, and may be the next turn's. */
  wordsInDoubt?: boolean;
  /** A message, the caller's or ours, asked for this answer. */
  invited: boolean;
  /** It has begun work that must not be asked for twice, so its question commits as soon as it can. */
  workBegan?: boolean;
  /** The caller's part has been journaled ahead of the answer. */
  questionJournaled: boolean;
  answer: string;
  audioMs: number;
  /** When its first audio came, and when its audio so far will have played. */
  voicedAt?: number;
  playedAt: number;
  endedAt?: number;
  cut?: "interrupted" | "truncated";
}

/** What is known of the model: from its set-up, and from what it has done so far. */
export interface ModelHabits extends Habits {
  /** It listens to all audio, so its silence about a sound means something. */
  listens: boolean;
  /** Speech cuts its answers. */
  interrupts: boolean;
}

export interface TurnState {
  listening: ListeningTurn;
  /** The uncommitted turns before it, oldest first. Only the last can still be running. */
  answered: Turn[];
  /** The newest turn that this link has answered, committed or not. */
  latest?: Turn;
  /** The newest question that was journaled straight from listening, when its link ended. */
  journaledUnanswered?: Question;
  /** The last link was replaced because words did not come on it. */
  wordsRetried?: boolean;
  /** The last frame of the newest phrase that has had words. */
  transcribedThrough: number;
  /** When the link last sent anything. */
  aliveAt: number;
  /** When a message of ours last asked the model for a reply. */
  promptedAt: number;
  model: ModelHabits;
}

export function initialState(number: number): TurnState {
  const model = { listens: true, interrupts: true };
  return {
    listening: listeningTurn(number),
    answered: [],
    transcribedThrough: 0,
    aliveAt: 0,
    promptedAt: 0,
    model,
  };
}

export function listeningTurn(number: number): ListeningTurn {
  return {
    number,
    utterances: [],
    untranscribed: [],
    wordsAt: 0,
    reported: [],
    speaking: false,
    heardUntil: 0,
    transcriptsAhead: 0,
    midUtterance: false,
  };
}

export function runningTurn({ answered }: TurnState): Turn | undefined {
  const turn = answered.at(-1);
  return turn?.phase === "ended" ? undefined : turn;
}

/** The uncommitted turns up to and including `last`, which commit together. */
export function turnsThrough({ answered }: TurnState, last: Turn): Turn[] {
  return answered.filter(({ number }) => number <= last.number);
}

/** The last frame that an uncommitted answer covers, or 0 if there is none. */
export function coveredThrough({ answered }: TurnState): number {
  return answered.at(-1)?.through ?? 0;
}

/** The messages and sounds that no answer has covered. */
export function unansweredInput(state: TurnState, input: InputView) {
  return input.after(coveredThrough(state));
}

export function hasUnansweredText(state: TurnState, input: InputView): boolean {
  return unansweredInput(state, input).some(({ text }) => text);
}

/** The model has reported an utterance in this turn, with or without its words. */
export function hasUtterance({ utterances, untranscribed }: Question): boolean {
  return utterances.length + untranscribed.length > 0;
}

/** It has words, and they all came before its answer began. */
export function hadEarlyWords({ utterances, wordsAt, answeredAt }: Turn): boolean {
  return utterances.length > 0 && wordsAt <= answeredAt;
}

/** The time by which the turn's transcript has come, if the link works and there is one. */
export function wordsDueAt({ answeredAt }: Turn): number {
  return answeredAt + TRANSCRIPT_LAG_MS;
}

/** The model may give no sign of having heard speech before it answers: no report, and no words. */
export function hearsSilently({ reportsActivity, transcripts }: ModelHabits): boolean {
  return !reportsActivity && transcripts !== "early";
}

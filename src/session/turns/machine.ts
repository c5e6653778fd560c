/**
 * The turn machine. It reads the link's clean events and the held input, and does no I/O.
 *
 *   listening → answering → playing → ended → (committed)
 *                  ⇅           ↓
 *               calling  →  paused → answering
 *
 * `calling` waits for a tool's result. `playing` waits for audio that was generated faster than it
 * plays. `paused` has promised more, which may never come. Any of them can be `interrupted`, and
 * then ends.
 *
 * This file has the transitions. `boundary.ts` and `crossing.ts` find where a turn's input ends,
 * `words.ts` gives transcripts to turns, `commit-rule.ts` says when a turn may commit, and
 * `commit.ts` commits it.
 */
import { END_OF_SPEECH_MS, STALL_MS } from "../timing.ts";
import {
  boundaryOf,
  confirmBoundary,
  coverEcho,
  doubtBoundary,
  uncoverCrossed,
} from "./boundary.ts";
import { canCommit } from "./commit-rule.ts";
import { commitReady, commitThrough, dropUncommitted } from "./commit.ts";
import { reclaimMessage } from "./crossing.ts";
import type { TurnEffect, TurnEvent } from "./events.ts";
import { hasNewQuestion, mayBeUntranscribed } from "./speech.ts";
import {
  coveredThrough,
  hasUtterance,
  type InputView,
  listeningTurn,
  runningTurn,
  type Turn,
  type TurnState,
  unansweredInput,
  wordsDueAt,
} from "./turn.ts";
import {
  addNoWords,
  addWords,
  awaitWords,
  endUtterance,
  forgetNoises,
  forgetWordless,
  reclaimWords,
  takeUnfinished,
} from "./words.ts";

/** Bounds the memory and the journal row of a model that never stops talking. */
const MAX_ANSWER_CHARS = 100_000;

export function step(
  state: TurnState,
  event: TurnEvent,
  now: number,
  input: InputView,
): TurnEffect[] {
  const { listening, latest } = state;
  const turn = runningTurn(state);
  const endsAnswer = event.type === "turnComplete" && !event.more && turn?.phase !== "calling";
  if (turn) confirmBoundary(state, turn, endsAnswer);
  switch (event.type) {
    case "activity":
      state.model.reportsActivity = true;
      // The model's reports replace the detector's guesses.
      for (const one of state.answered) one.untranscribedPhrases = [];
      listening.speaking = event.speaking;
      if (event.speaking) {
        if (state.model.listens) delete listening.endSeq;
        listening.startSeq = event.seq;
        forgetWordless(state, now);
        if (turn) doubtBoundary(state, turn, event.seq);
      } else {
        listening.endSeq = event.seq;
        if (event.seq)
          listening.reported.push({ from: listening.startSeq ?? 0, through: event.seq });
      }
      return [];
    case "utteranceEnded":
      if (event.inferred && !turn) reclaimMessage(state, input, now);
      endUtterance(state, event.inferred === true, input, now);
      return [];
    case "inputTranscript": {
      if (!event.text) {
        addNoWords(state);
        return [];
      }
      const { turn: owner, text } = addWords(state, event.text, input, now);
      const journaled = "phase" in owner && owner.questionJournaled;
      const type = journaled ? "journalLateWords" : "caption";
      return [{ type, turn: owner.number, role: "user", text }];
    }
    case "output":
      return output(state, event, input, now);
    case "trailingOutput":
      return latest ? addAnswer(state, latest, event.text) : [];
    case "generationComplete":
      if (turn?.phase === "answering") turn.phase = "playing";
      return turn ? [{ type: "generated", turn }] : [];
    case "interrupted":
      reclaimMessage(state, input, now);
      listening.stoppedAt = now;
      if (!unansweredInput(state, input).at(-1)?.text) listening.cutAt = now;
      if (!turn) {
        listening.midUtterance &&= listening.speaking;
        return [{ type: "stopPlayback", turn }];
      }
      doubtBoundary(state, turn);
      turn.phase = turn.cut = "interrupted";
      return [...uncoverCrossed(state, turn, input, now), { type: "stopPlayback", turn }];
    case "turnComplete": {
      if (!turn || turn.phase === "calling") {
        if (!event.failure) return [];
        listening.ignored ||= mayBeUntranscribed(state);
        return [{ type: "noAnswer", failure: event.failure, continuing: event.more }];
      }
      if (event.more) {
        turn.phase = "paused";
        return [{ type: "generated", turn }];
      }
      if (turn.phase === "answering" && turn.audioMs > 0) turn.cut = "truncated";
      return [...coverEcho(state, turn, input, now), ...end(turn, now)];
    }
    case "giveUp": {
      // It covers only what the link is known to have heard, and has no answer for speech to explain.
      const last = turn ?? begin(state, true, input, state.aliveAt);
      if (!turn) delete last.replyMs;
      else if (turn.answer) turn.cut = "truncated";
      return [{ type: "covered", through: last.through }, ...end(last, now)];
    }
    case "prompted":
      state.promptedAt = now;
      // However late the next answer comes, it no longer shows that a message crossed the last.
      if (!turn) delete latest?.crossing;
      return [];
    case "tick": {
      forgetWordless(state, now - STALL_MS);
      // Some models never end a turn whose answer has played.
      if (turn?.phase === "playing" && now >= turn.playedAt + END_OF_SPEECH_MS)
        return [...end(turn, now), ...commitReady(state, input, now)];
      // A write would hold up audio that is flowing, or that follows a quick tool.
      const quick = turn?.phase === "calling" && now < wordsDueAt(turn);
      return quick || turn?.phase === "answering" ? [] : commitReady(state, input, now);
    }
    case "workBegan":
      if (turn) turn.workBegan = true;
      return commitReady(state, input, now);
    case "handoff":
      if (!turn || !canCommit(state, turn, input, now)) return [];
      turn.phase = "ended";
      return commitThrough(state, turn, input, now);
    case "linkEnded": {
      // The caller has the whole answer, and only the model's assumed playback was left.
      const ended = turn?.phase === "playing" ? end(turn, now) : [];
      if (turn && event.workBegan) turn.workBegan = true;
      return [...ended, ...commitReady(state, input, now), ...dropUncommitted(state, input, now)];
    }
    case "flush": {
      if (turn && !hasSaidAll(turn, now)) turn.cut = "interrupted";
      if (turn) end(turn, now);
      const last = state.answered.at(-1);
      return last ? commitThrough(state, last, input, now) : [];
    }
  }
}

/** Words that played out before a tool's result or a pause were not cut, even if none follow. */
function hasSaidAll({ phase, playedAt }: Turn, now: number): boolean {
  return phase === "playing" || ((phase === "calling" || phase === "paused") && now >= playedAt);
}

function output(
  state: TurnState,
  event: TurnEvent & { type: "output" },
  input: InputView,
  now: number,
): TurnEffect[] {
  const effects: TurnEffect[] = [];
  let turn = runningTurn(state);
  // The model answers newer input, although it never ended the turn before.
  const resting = turn?.phase !== "answering" && turn?.phase !== "interrupted" && !event.blocked;
  if (turn && resting && hasNewQuestion(state, turn, input)) {
    effects.push(...end(turn, now));
    turn = undefined;
  }
  if (!turn) {
    turn = begin(state, event.prompted, input, now);
    effects.push({ type: "covered", through: turn.through }, { type: "began", turn });
  }
  if (turn.phase !== "interrupted") turn.phase = event.blocked ? "calling" : "answering";
  const callsTool = !event.text && !event.audioMs;
  if (callsTool && turn.crossing) turn.crossing.lapses = true;
  if (event.audioMs) turn.voicedAt ??= now;
  turn.audioMs += event.audioMs ?? 0;
  turn.playedAt = Math.max(turn.playedAt, now) + (event.audioMs ?? 0);
  if (event.text) effects.push(...addAnswer(state, turn, event.text));
  return effects;
}

/** An answer begins: the listening turn becomes an answered one, and a new turn listens. */
function begin(state: TurnState, prompted: boolean, input: InputView, now: number): Turn {
  const { listening, answered } = state;
  if (!prompted) {
    reclaimMessage(state, input, now);
    reclaimWords(state, input, now);
  }
  const asked = unansweredInput(state, input);
  const last = asked.at(-1);
  const invited = prompted || asked.some(({ text }) => text);
  forgetNoises(state, invited, now);
  const unfinished = takeUnfinished(state, invited, input);
  const { through, ...boundary } = boundaryOf(state, prompted, input, now);
  const untranscribedPhrases = awaitWords(state, through, invited, input, now);
  const { number, utterances, untranscribed, wordsAt, speaking, startSeq } = listening;
  const turn: Turn = {
    number,
    utterances,
    untranscribed,
    wordsAt,
    earlyUtterances: [...utterances],
    phase: "answering",
    answeredAt: now,
    replyMs: last && now - last.spokenAt,
    through: Math.max(through, coveredThrough(state)),
    ...boundary,
    spoken: !invited || hasUtterance(listening) || untranscribedPhrases.length > 0,
    untranscribedPhrases,
    invited,
    questionJournaled: false,
    answer: "",
    audioMs: 0,
    playedAt: now,
  };
  answered.push(turn);
  state.latest = turn;
  state.listening = {
    ...listeningTurn(number + 1),
    speaking,
    startSeq,
    utterances: unfinished,
    midUtterance: unfinished.length > 0,
    transcriptsAhead: unfinished.length,
  };
  return turn;
}

function addAnswer({ answered }: TurnState, turn: Turn, text: string): TurnEffect[] {
  const words = { turn: turn.number, role: "agent", text } as const;
  if (turn.answer.length > MAX_ANSWER_CHARS) return [];
  turn.answer += text;
  return [{ type: answered.includes(turn) ? "caption" : "journalLateWords", ...words }];
}

function end(turn: Turn, now: number): TurnEffect[] {
  const effects: TurnEffect[] = turn.phase === "answering" ? [{ type: "generated", turn }] : [];
  turn.phase = "ended";
  turn.endedAt = now;
  return [...effects, { type: "ended", turn }];
}

/** Turns leave the machine in two ways: they commit to the journal, or their link ends first. */
import { STALL_MS } from "../timing.ts";
import { uncoverWordless } from "./boundary.ts";
import { canCommit, endIsCertain, isOverdue, lacksWords } from "./commit-rule.ts";
import type { TurnEffect } from "./events.ts";
import { hasUnheardSpeech } from "./speech.ts";
import {
  hadEarlyWords,
  type InputView,
  type Turn,
  turnsThrough,
  type TurnState,
  wordsDueAt,
} from "./turn.ts";

/** Commits as many turns as the commit rule allows. */
export function commitReady(state: TurnState, input: InputView, now: number): TurnEffect[] {
  const wantsCommit = (turn: Turn) =>
    turn.phase === "ended" || (turn.workBegan && !turn.questionJournaled);
  const last = state.answered.findLast(
    (turn) => wantsCommit(turn) && canCommit(state, turn, input, now),
  );
  if (!last) return [];
  const endIsGuessed = isOverdue(last, now) && !endIsCertain(last);
  const gap = endIsGuessed && endMatters(state, last, input);
  const uncovered = last === state.latest ? uncoverWordless(last, input) : [];
  return [...uncovered, ...commitThrough(state, last, input, now, gap)];
}

/** Speech has followed the turn, and either its words or its start may lie on the wrong side. */
function endMatters(state: TurnState, { through, wordsInDoubt }: Turn, input: InputView): boolean {
  const next = input.phrases(0).find(({ last }) => last > through);
  const startsAfter = next !== undefined && next.first > through;
  return hasUnheardSpeech(state, input) && (wordsInDoubt === true || !startsAfter);
}

/** Commits `last` and the turns before it. Of a turn that is still running, only the question commits. */
export function commitThrough(
  state: TurnState,
  last: Turn,
  input: InputView,
  now: number,
  endIsGuessed = false,
): TurnEffect[] {
  const effects: TurnEffect[] = [];
  for (const turn of turnsThrough(state, last)) {
    if (!turn.questionJournaled) {
      learnHabits(state, turn, now);
      const boundaryGap = endIsGuessed && turn === last ? "boundary" : undefined;
      const gap = wordsAreLost(state, turn, input, now) ? "untranscribed" : boundaryGap;
      effects.push({ type: "journalQuestion", turn, through: turn.through, gap });
      turn.questionJournaled = true;
    }
    if (turn.phase === "ended") effects.push({ type: "journalAnswer", turn });
  }
  state.answered = state.answered.filter(
    ({ number, phase }) => number > last.number || phase !== "ended",
  );
  delete state.wordsRetried;
  return effects;
}

/** The turn's words are due, and the link was alive by then or is the second to lack them. */
function waitedForWords({ wordsRetried, aliveAt }: TurnState, turn: Turn, now: number): boolean {
  return (wordsRetried ? now : aliveAt) >= wordsDueAt(turn);
}

/** Once a turn's words are due, they show whether and when the model transcribes. */
function learnHabits(state: TurnState, turn: Turn, now: number): void {
  const { model } = state;
  if (turn.untranscribed.length > 0 && waitedForWords(state, turn, now))
    model.transcribes ??= false;
  else if (!model.reportsActivity && hadEarlyWords(turn) && now >= wordsDueAt(turn))
    model.transcripts ??= "early";
}

/** The turn commits without words for a sound that may have been speech, so it needs a gap. */
function wordsAreLost(state: TurnState, turn: Turn, input: InputView, now: number): boolean {
  const { transcribes, transcripts } = state.model;
  const wouldHaveCome =
    transcribes && (waitedForWords(state, turn, now) || transcripts === "early");
  // An utterance that alone explains the answer was speech, even though no words came.
  const explainsAnswer =
    turn.untranscribed.length > 0 && turn.utterances.length === 0 && !turn.invited;
  const wasNoise = wouldHaveCome && !explainsAnswer;
  return lacksWords(turn, input) && !wasNoise;
}

/** The link has ended. Its uncommitted turns are dropped, since the next link hears their input again. */
export function dropUncommitted(state: TurnState, input: InputView, now: number): TurnEffect[] {
  const { answered } = state;
  const effects = answered.map((turn): TurnEffect => ({ type: "journalCut", turn }));
  // Words get one more link to come on, and no more.
  const stalled = ({ untranscribed, answeredAt }: Turn) =>
    untranscribed.length > 0 && now - answeredAt >= STALL_MS;
  if (answered.some(stalled)) {
    state.wordsRetried = true;
    state.model.transcribes ??= false;
  }
  if (!input.audibleAfter(0)) effects.push(...accountForFaintSpeech(state));
  Object.assign(state, { answered: [], latest: undefined, transcribedThrough: 0, aliveAt: 0 });
  return effects;
}

/** A model can hear what is below any level that we hold, and that cannot be replayed. */
function accountForFaintSpeech(state: TurnState): TurnEffect[] {
  const { listening, answered } = state;
  // Behind an uncommitted turn, the words would be journaled out of order.
  if (answered.length === 0 && listening.utterances.length > 0) {
    state.journaledUnanswered = listening;
    return [{ type: "journalQuestion", turn: listening, through: 0 }];
  }
  const unjournaled = [...answered.filter((turn) => !turn.questionJournaled), listening];
  const spoke = listening.speaking || unjournaled.some(({ utterances }) => utterances.length > 0);
  return spoke ? [{ type: "speechLost" }] : [];
}

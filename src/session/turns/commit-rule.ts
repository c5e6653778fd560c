/**
 * Committing a turn gives up its audio. Done too early, a late transcript dies with the link; done
 * at the wrong frame, a replay loses words or says them twice. So there is one rule:
 *
 *   A turn commits, with all those before it, once their words are in and its end is certain.
 *
 * An end that is not certain becomes so when a later turn's is, or when nothing has followed it for
 * a while. Until then a fault only makes the model hear the turn again.
 */
import { MAX_DOUBT_MS, ONSET_MS, REACTION_MS } from "../timing.ts";
import { mayBeAsked } from "./speech.ts";
import {
  hearsSilently,
  type InputView,
  type Turn,
  turnsThrough,
  type TurnState,
  unansweredInput,
  wordsDueAt,
} from "./turn.ts";

export function canCommit(state: TurnState, turn: Turn, input: InputView, now: number): boolean {
  if (isOverdue(turn, now)) return true;
  if (!turnsThrough(state, turn).every((one) => wordsAreIn(state, one, now))) return false;
  return endIsCertain(turn) || nothingFollowed(state, turn, input, now);
}

export function isOverdue({ endedAt }: Turn, now: number): boolean {
  return now - (endedAt ?? now) >= MAX_DOUBT_MS;
}

export function endIsCertain({ boundary, wordsInDoubt, questionJournaled }: Turn): boolean {
  return questionJournaled || ((boundary === "known" || boundary === "likely") && !wordsInDoubt);
}

/** The turn has speech with no transcript, by the model's word or by the detector's. */
export function lacksWords(turn: Turn, input: InputView): boolean {
  if (turn.untranscribed.length > 0) return true;
  if (turn.utterances.length > 0 || turn.untranscribedPhrases.length === 0) return false;
  // The detector may since have dismissed its sounds as noise.
  return input.after().some(({ text, first }) => !text && first <= turn.through);
}

/** The turn's transcript has come, or it is clear that no more of it will. */
export function wordsAreIn(
  { aliveAt, model, wordsRetried }: TurnState,
  turn: Turn,
  now: number,
): boolean {
  if (turn.questionJournaled) return true;
  const dueAt = wordsDueAt(turn);
  // They may be stuck in a link that has died unnoticed, so only its own word shows that none come.
  const mayBeStuck = model.transcribes !== false && model.transcripts !== "early" && !wordsRetried;
  if (turn.untranscribed.length > 0) return (mayBeStuck ? aliveAt : now) >= dueAt;
  // Without reports of activity, nothing says how many late transcripts are to come.
  const mayGetMore = (hearsSilently(model) && turn.spoken) || turn.untranscribedPhrases.length > 0;
  if (mayGetMore && now < dueAt) return false;
  // Without reports of activity, only a pause tells the last fragment from the others.
  return model.reportsActivity || now - turn.wordsAt >= ONSET_MS;
}

function nothingFollowed(state: TurnState, turn: Turn, input: InputView, now: number): boolean {
  const waitedMs = now - (turn.endedAt ?? now);
  if (turn !== state.answered.at(-1) || waitedMs < REACTION_MS) return false;
  if (mayBeAsked(state, input)) return false;
  // A noisy room is never silent. Where nothing cut the answer, the model's silence has to do.
  const noise = turn.boundary !== "unknown" && waitedMs >= 2 * REACTION_MS;
  return noise || unansweredInput(state, input).length === 0;
}

/**
 * What the caller has said since the last answer began. The model's reports are believed where it
 * gives any, and the detector's guesses stand in for them where it does not.
 */
import type { Phrase } from "../input/phrases.ts";
import { END_OF_SPEECH_MS, ONSET_MS, TRANSCRIPT_LAG_MS, WORD_MS } from "../timing.ts";
import {
  coveredThrough,
  hadEarlyWords,
  hasUnansweredText,
  hasUtterance,
  hearsSilently,
  type InputView,
  type Turn,
  type TurnState,
  unansweredInput,
} from "./turn.ts";

/** The caller has asked something, by the model's word or in writing, and no answer has begun. */
export function isAsked(state: TurnState, input: InputView): boolean {
  const { speaking, utterances } = state.listening;
  return speaking || utterances.length > 0 || hasUnansweredText(state, input);
}

/** As `isAsked`, or an utterance has ended that may yet turn out to have words. */
export function mayBeAsked(state: TurnState, input: InputView): boolean {
  return isAsked(state, input) || state.listening.untranscribed.length > 0;
}

/** An utterance has ended with no words, on a model that has never been seen to send any. */
export function mayBeUntranscribed({ listening, model }: TurnState): boolean {
  return listening.untranscribed.length > 0 && !model.transcribes;
}

/** The caller has finished saying or typing something since the answer of `turn` began. */
export function hasNewQuestion(state: TurnState, turn: Turn, input: InputView): boolean {
  const { listening, model } = state;
  // A link that takes the turns itself finishes each before the next.
  if (!model.listens) return false;
  const unfinished = isMidSpeech(state) ? 1 : 0;
  // Speech that crossed the answer would have cut it, if the model allows that.
  const from = Math.max(turn.through, model.interrupts ? input.sentBy(turn.answeredAt) : 0);
  return (
    listening.utterances.length + listening.untranscribed.length > unfinished ||
    hasUnansweredText(state, input) ||
    (hearsSilently(model) && input.phrases(from).length > 0)
  );
}

/** The model says that the caller is still speaking the last utterance that has words. */
export function isMidSpeech({ listening }: TurnState): boolean {
  return listening.speaking && listening.midUtterance;
}

/** The caller has said something that has no words yet. */
export function hasUnheardSpeech(state: TurnState, input: InputView): boolean {
  const { speaking, untranscribed, heardUntil, replayed, endSeq = Infinity } = state.listening;
  const sounds = unansweredInput(state, input).filter(({ voicedMs }) => voicedMs >= WORD_MS);
  // A replay sends all its sounds at once, so their times do not say how far its words have got.
  const outlastsWords = ({ last, endedAt = Infinity }: Phrase) =>
    endedAt > heardUntil || last > endSeq;
  const unheardSound =
    sounds.some(({ activeAt }) => activeAt > heardUntil) ||
    (sounds.length > 0 && input.phrases(coveredThrough(state)).some(outlastsWords));
  const unheardReplay = replayed === true && heardUntil === 0;
  return speaking || untranscribed.length > 0 || unheardSound || unheardReplay;
}

/**
 * The detector has found a phrase outside the speech whose frames the model has reported. Counting
 * transcripts would not do, since one phrase may hold two utterances.
 */
export function hasUnreportedPhrase(state: TurnState, input: InputView): boolean {
  const { listening, model } = state;
  if (!model.listens) return false;
  const { reported, speaking, startSeq } = listening;
  const ongoing = speaking && startSeq !== undefined ? [{ from: startSeq, through: Infinity }] : [];
  const isReported = ({ first, last, endedAt }: Phrase) =>
    [...reported, ...ongoing].some(
      ({ from, through }) => from <= first && (endedAt ? last : first) <= through,
    );
  return !input.phrases(coveredThrough(state)).every(isReported);
}

/** The last frame of the audio in which the model has shown that it found no speech, or 0. */
export function noiseThrough(state: TurnState, input: InputView): number {
  const { model, answered, listening, aliveAt } = state;
  if (!model.reportsActivity || answered.length > 0 || mayBeAsked(state, input)) return 0;
  // A link that finds the ends of speech itself has had each sound transcribed, and got no words.
  if (!model.listens) return input.manual ? 0 : (listening.endSeq ?? 0);
  // Any other was alive after this audio. It may yet have missed what the detector has found.
  const beforeSound = (unansweredInput(state, input)[0]?.first ?? Infinity) - 1;
  return input.quietPoint(aliveAt - TRANSCRIPT_LAG_MS, beforeSound);
}

/** The model has shown that it heard more: it reported speech, or a sound cut its answer. */
export function modelHeardMore({ listening, model }: TurnState): boolean {
  return (
    hasUtterance(listening) || (model.reportsActivity ? listening.speaking : !!listening.cutAt)
  );
}

/** The caller has said anything at all, finished or not. */
export function callerHasResumed(state: TurnState, input: InputView): boolean {
  const { latest, model, aliveAt } = state;
  if (modelHeardMore(state)) return true;
  if (model.reportsActivity) return false;
  const audible = input.audibleAfter(latest?.through ?? 0);
  if (latest?.cut === "interrupted") return audible;
  // Speech would have cut an answer that is being given.
  const playing = latest?.phase === "playing" && aliveAt < latest.playedAt + ONSET_MS;
  if (model.interrupts && (latest?.phase === "answering" || playing)) return false;
  // The last turn has had its words already, so any audible sound counts, however soft.
  const last = lastSpokenTurn(state);
  const complete = last && hadEarlyWords(last) && last.untranscribedPhrases.length === 0;
  if (audible && model.transcripts !== "late" && complete && aliveAt - last.answeredAt >= ONSET_MS)
    return true;
  return unansweredInput(state, input).some(({ voicedMs }) => voicedMs > 0);
}

export function lastSpokenTurn({ answered, latest }: TurnState): Turn | undefined {
  return [...answered, latest].findLast((turn) => turn?.spoken);
}

/** The phrases that have had no words, and may yet. A model that reports speech needs no such guess. */
export function wordlessPhrases(state: TurnState, input: InputView, now: number): Phrase[] {
  const { model, transcribedThrough } = state;
  if (model.reportsActivity) return [];
  return input
    .phrases(Math.max(transcribedThrough, coveredThrough(state)))
    .filter(({ endedAt = now }) => mayGetWords(endedAt, now) || !model.transcribes);
}

/** One of those has ended, or began so long ago that noise may hide its end. */
export function hasAnswerablePhrase(state: TurnState, input: InputView, now: number): boolean {
  return wordlessPhrases(state, input, now).some(
    ({ first, endedAt }) => endedAt || now - input.sentAt(first) >= END_OF_SPEECH_MS - ONSET_MS,
  );
}

/** Speech that ended at `endedAt` is recent enough for its transcript to be on its way. */
export function mayGetWords(endedAt: number, now: number): boolean {
  return now - endedAt < TRANSCRIPT_LAG_MS;
}

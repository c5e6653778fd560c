/** Finds the input frame at which a turn ends, and follows how far that can be trusted. */
import { ONSET_MS, ROUND_TRIP_MS, WORD_MS } from "../timing.ts";
import { crossingOf, isSeen, openCrossing } from "./crossing.ts";
import type { TurnEffect } from "./events.ts";
import { wordlessPhrases } from "./speech.ts";
import {
  coveredThrough,
  hadEarlyWords,
  hasUtterance,
  type InputView,
  type Turn,
  type TurnState,
  unansweredInput,
} from "./turn.ts";

/** Call as an answer begins. `prompted`: the model was asked for it by a message of ours. */
export function boundaryOf(
  state: TurnState,
  prompted: boolean,
  input: InputView,
  now: number,
): Pick<Turn, "through" | "boundary" | "crossing"> {
  const { listening, model } = state;
  const { endSeq, speaking } = listening;
  const asked = unansweredInput(state, input);
  const typedSeq = asked.findLast(({ text }) => text)?.last ?? 0;
  // The model gave the end. A link that finds it itself answers nothing that it has not reported.
  if (!model.listens || (endSeq !== undefined && endSeq >= typedSeq))
    return { through: Math.max(endSeq ?? 0, typedSeq), boundary: "known" };

  // Speech that is still going on is the next turn's, but a message that the model has seen is not.
  const crossing = crossingOf(state, prompted, input, now);
  const startSeq = ongoingSpeech(state, { prompted, typed: typedSeq > 0 }, input, now);
  if (startSeq !== undefined) {
    const seenSeq = asked.findLast((it) => it.text && isSeen(state, it))?.last ?? 0;
    // Nor is speech that has had its words, though newer speech may have begun just before they came.
    const heardSeq = Math.min(state.transcribedThrough, input.sentBy(listening.wordsAt - ONSET_MS));
    const through = Math.max(input.quietPoint(now, startSeq - 1), seenSeq, heardSeq);
    return { through, boundary: speaking ? "unknown" : "open", crossing };
  }

  // Input that was sent just now may have crossed the answer, unless it is all there is.
  const last = asked.at(-1);
  const hasOtherCause = prompted || asked.length > 1;
  const crossed = hasOtherCause && last && (!last.endedAt || now - last.activeAt < ONSET_MS);
  const unnoticed = !noticesSpeech(state) && asked.some(({ endedAt }) => !endedAt);
  const inputIsNear = input.sounding || crossed || unnoticed;
  // A microphone may close on its last word, which the model has had the time to notice.
  const noticed =
    noticesSpeech(state) && last && last.voicedMs >= WORD_MS && now - last.activeAt >= ONSET_MS;
  return {
    through: Math.max(input.quietPoint(now), noticed && !speaking ? last.last : 0),
    boundary: speaking ? "unknown" : inputIsNear ? "open" : "likely",
    crossing,
  };
}

/** The first frame of speech that the answer has begun in the middle of. */
function ongoingSpeech(
  state: TurnState,
  { prompted, typed }: { prompted: boolean; typed: boolean },
  input: InputView,
  now: number,
) {
  const { listening, model } = state;
  if (listening.speaking)
    return listening.startSeq ?? input.phrases(coveredThrough(state)).at(-1)?.first;
  // An answer that speech cannot cut may be for something else than the newest phrase.
  const phrases = model.interrupts ? [] : wordlessPhrases(state, input, now);
  const phrase = phrases.at(-1);
  const answersOther = prompted || typed || phrases.length > 1 || listening.utterances.length > 0;
  if (!answersOther || !phrase || phrase.endedAt) return undefined;
  // A prompt waits for speech that is under way, so what came before it is over, and the rest is noise.
  const waitedSeq = prompted ? input.sentBy(state.promptedAt) : 0;
  return Math.max(phrase.first, waitedSeq);
}

/** An answer that goes on undisturbed shows that no speech had begun before it. */
export function confirmBoundary(state: TurnState, turn: Turn, ending: boolean): void {
  // One that ends by itself has only to have outlasted the round trip.
  const outlasted = state.aliveAt - turn.answeredAt >= (ending ? ROUND_TRIP_MS : ONSET_MS);
  // Some models leave a message for their next turn, and cut nothing.
  if (!outlasted || !noticesSpeech(state) || openCrossing(turn, state.aliveAt)) return;
  if (turn.boundary !== "unknown") turn.boundary = "known";
}

/** The caller has spoken or typed during the answer, from the frame `startSeq` if the model says. */
export function doubtBoundary({ answered }: TurnState, turn: Turn, startSeq = Infinity): void {
  if (turn.boundary === "known") return;
  turn.boundary = "unknown";
  turn.through = Math.max(Math.min(turn.through, startSeq - 1), answered.at(-2)?.through ?? 0);
}

/**
 * The answer to a message is cut as it begins. Speech that was sent after that message is what cut it,
 * however much of it there is, since a caller who reconnects sends a lot at once.
 */
export function uncoverCrossed(
  state: TurnState,
  turn: Turn,
  input: InputView,
  now: number,
): TurnEffect[] {
  if (!turn.invited || turn.crossing || hasUtterance(turn)) return [];
  if (now - turn.answeredAt >= ROUND_TRIP_MS) return [];
  const typedAt = lastMessage(turn, input)?.activeAt ?? 0;
  const askedAt = Math.max(state.promptedAt, typedAt, turn.answeredAt - ONSET_MS);
  const phrases = input.phrases(0).filter(({ first }) => first <= turn.through);
  const crossed = phrases.filter(({ first }) => input.sentAt(first) > askedAt);
  if (!crossed[0]) return [];
  doubtBoundary(state, turn, input.quietPoint(now, crossed[0].first - 1) + 1);
  turn.untranscribedPhrases.splice(-crossed.length);
  return [{ type: "covered", through: turn.through }];
}

/**
 * The model has ended its answer undisturbed. Speech would have cut it, so any sound during it was
 * noise or its own echo, and the turn covers that too. What the caller marks as speech is neither.
 */
export function coverEcho(
  { model }: TurnState,
  turn: Turn,
  input: InputView,
  now: number,
): TurnEffect[] {
  const undisturbed = turn.phase !== "interrupted" && turn.boundary === "known";
  if (!model.listens || !model.interrupts || input.manual || !undisturbed) return [];
  if (now - turn.answeredAt < ONSET_MS) return [];
  const phrases = input.phrases(0);
  // A phrase from before the agent's voice could come back may be speech that the model has missed.
  const beforeEcho = input.sentBy((turn.voicedAt ?? now) + ROUND_TRIP_MS);
  if (phrases.some(({ first }) => first > turn.through && first <= beforeEcho)) return [];

  const noticedBy = now - ONSET_MS;
  const typedSeq = input.after(turn.through).find(({ text }) => text)?.first ?? Infinity;
  const noticedSeq = input.sentBy(noticedBy);
  // The last phrase is explained too. If it has not ended it may yet be speech, so all its audio stays.
  const echo = phrases.findLast(({ first }) => first <= noticedSeq);
  const keptSeq = Math.min(typedSeq, echo && !echo.endedAt ? echo.first : Infinity);
  turn.through = Math.max(turn.through, input.quietPoint(noticedBy, keptSeq - 1));
  return [{ type: "covered", through: Math.max(turn.through, echo?.last ?? 0) }];
}

/**
 * Call when the turn's words are in. A phrase that began after the last of them and before the answer
 * may be speech that the model missed, so the turn ends before it, and another link can judge it.
 * A shorter one is too often a knock or a breath to be worth that link.
 */
export function uncoverWordless(turn: Turn, input: InputView): TurnEffect[] {
  const wordless = turn.untranscribedPhrases.length > 0 && hadEarlyWords(turn);
  if (!wordless || turn.questionJournaled) return [];
  const heardSeq = Math.max(input.sentBy(turn.wordsAt), lastMessage(turn, input)?.last ?? 0);
  const askedSeq = input.sentBy(turn.answeredAt);
  const phrases = input.phrases(0).filter(({ first }) => first > heardSeq && first <= turn.through);
  const phrase = phrases.find(({ voicedMs }) => voicedMs >= ONSET_MS);
  // Any phrase during the answer was its echo, which another link would take for the caller's words.
  if (!phrase || phrases.some(({ first }) => first > askedSeq)) return [];
  turn.through = Math.max(heardSeq, input.quietPoint(Infinity, phrase.first - 1));
  return [{ type: "covered", through: turn.through }];
}

/** A turn's end moves back no further than this, since the model has answered it. */
function lastMessage({ through }: Turn, input: InputView) {
  return input.after().findLast(({ text, first }) => text && first <= through);
}

/** The model shows it at once when the caller speaks, by a report or by stopping its answer. */
function noticesSpeech({ model }: TurnState): boolean {
  return model.interrupts || model.reportsActivity === true;
}

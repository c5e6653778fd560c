/**
 * Finds the input frame at which a turn ends, and follows how far that can be trusted. Input
 * crosses an answer when the two pass each other on the network, so that the model has not seen it.
 */
import type { Segment } from "../input/segmenter.ts";
import { ONSET_MS, ROUND_TRIP_MS, WORD_MS } from "../timing.ts";
import type { TurnEffect } from "./events.ts";
import { hasAnswerablePhrase, wordlessPhrases } from "./speech.ts";
import {
  coveredThrough,
  type Crossing,
  hasUnansweredText,
  hasUtterance,
  hearsSilently,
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

/** A model that has stopped since a message was sent has that message. */
function isSeen({ listening }: TurnState, { activeAt }: Segment): boolean {
  return activeAt < (listening.stoppedAt ?? 0);
}

function crossingOf(
  state: TurnState,
  prompted: boolean,
  input: InputView,
  now: number,
): Crossing | undefined {
  const { listening, model, promptedAt } = state;
  const asked = unansweredInput(state, input);
  const spoken = hasUtterance(listening) || hearsSilently(model);
  const cause = asked.find(({ text }) => text || spoken);
  // The model has what it is answering, and whatever was sent together with that.
  const causeAt = prompted ? promptedAt : input.sentAt(cause?.first ?? Infinity);
  const unseen = asked.filter((it) => it.text && it.activeAt > causeAt && !isSeen(state, it));
  const sentAt = unseen.at(-1)?.activeAt ?? 0;
  const first = unseen.find(({ activeAt }) => sentAt - activeAt < ROUND_TRIP_MS);
  return first && now - sentAt < ONSET_MS ? { seq: first.first, sentAt } : undefined;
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
 * The model has stopped or started. If the message that crossed the last answer is why, that message
 * is taken out of the last turn, and goes to the next.
 */
export function reclaimMessage(state: TurnState, input: InputView, now: number): void {
  const before = state.answered.at(-1);
  const crossing = before && openCrossing(before, now);
  if (!crossing || before.through < crossing.seq) return;
  const isCause =
    before.phase === "ended"
      ? !askedSince(state, input, now)
      : cutByMessage(state, crossing, input, now);
  if (!isCause) return;
  before.through = crossing.seq - 1;
  state.listening.reclaimed = true;
}

/** The caller has finished saying or typing something else that the model could be at work on. */
function askedSince(state: TurnState, input: InputView, now: number): boolean {
  return (
    hasUtterance(state.listening) ||
    hasUnansweredText(state, input) ||
    hasAnswerablePhrase(state, input, now)
  );
}

function cutByMessage(state: TurnState, { sentAt }: Crossing, input: InputView, now: number) {
  const { listening, model } = state;
  if (listening.speaking || hasUtterance(listening)) return false;
  // Newer input may be what cut the answer, unless the cut came too soon for that.
  const newer = unansweredInput(state, input).some(({ text }) => text || !model.reportsActivity);
  return now - sentAt < (newer ? ROUND_TRIP_MS : ONSET_MS);
}

function openCrossing({ crossing }: Turn, now: number): Crossing | undefined {
  return crossing?.lapses && now - crossing.sentAt >= ONSET_MS ? undefined : crossing;
}

/** The model shows it at once when the caller speaks, by a report or by stopping its answer. */
function noticesSpeech({ model }: TurnState): boolean {
  return model.interrupts || model.reportsActivity === true;
}

/**
 * A message crosses an answer when the two pass each other on the network, so that the model has not
 * seen it. It counts as that turn's until the model shows otherwise.
 */
import type { Segment } from "../input/segmenter.ts";
import { ONSET_MS, REACTION_MS, ROUND_TRIP_MS } from "../timing.ts";
import { hasAnswerablePhrase } from "./speech.ts";
import {
  type Crossing,
  hasUnansweredText,
  hasUtterance,
  hearsSilently,
  type InputView,
  type Turn,
  type TurnState,
  unansweredInput,
} from "./turn.ts";

/** A model that has stopped since a message was sent has that message. */
export function isSeen({ listening }: TurnState, { activeAt }: Segment): boolean {
  return activeAt < (listening.stoppedAt ?? 0);
}

/** Call as an answer begins. */
export function crossingOf(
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

/** The model may be about to answer a message that crossed its last answer. */
export function mayAnswerAgain({ answered }: TurnState, now: number): boolean {
  const turn = answered.at(-1);
  const crossing = turn && openCrossing(turn, now);
  return !!crossing && turn.through >= crossing.seq && now - (turn.endedAt ?? now) < REACTION_MS;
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

export function openCrossing({ crossing }: Turn, now: number): Crossing | undefined {
  return crossing?.lapses && now - crossing.sentAt >= ONSET_MS ? undefined : crossing;
}

/** A model that a cough has cut off says no more, so it has to be told to go on. */
import { ONSET_MS, SENTENCE_MS, STALL_MS, TRANSCRIPT_LAG_MS } from "../timing.ts";
import { isAsked } from "./speech.ts";
import {
  hasUtterance,
  type InputView,
  runningTurn,
  type TurnState,
  unansweredInput,
} from "./turn.ts";

/** Whether the caller had heard some of the answer. */
export type FalseInterruption = "begun" | "unbegun";

/** Reports an interruption once, when it is clear that no words are coming. */
export function takeFalseInterruption(
  state: TurnState,
  input: InputView,
  now: number,
): FalseInterruption | undefined {
  const { listening, latest, model, promptedAt } = state;
  const { cutAt } = listening;
  if (cutAt === undefined || listening.speaking || runningTurn(state)) return undefined;
  // A link that finds the ends of speech itself says whether each sound had words, however late.
  if (!model.listens && listening.untranscribed.length > 0) return undefined;
  const last = unansweredInput(state, input).at(-1);
  // A message, the caller's or ours, cuts the model off too, and gives it a reason to go on.
  if (last?.text || promptedAt >= (last?.activeAt ?? cutAt - ONSET_MS)) {
    delete listening.cutAt;
    return undefined;
  }

  const short = (last?.voicedMs ?? 0) < SENTENCE_MS;
  // The model's own wait for the end of speech comes before any transcript.
  const endedAt = listening.untranscribed.at(-1) ?? (last?.endedAt ?? 0) - ONSET_MS;
  const quietMs = now - Math.max(cutAt, last?.activeAt ?? 0, endedAt);
  if (quietMs < (short ? TRANSCRIPT_LAG_MS : STALL_MS / 2)) return undefined;
  if (model.transcribes) listening.untranscribed = [];
  else if (!hasUtterance(listening)) listening.untranscribed = [cutAt];
  delete listening.cutAt;
  const wasHeard = latest?.cut === "interrupted" && latest.audioMs > 0;
  return short && wasHeard && !isAsked(state, input) ? "begun" : "unbegun";
}

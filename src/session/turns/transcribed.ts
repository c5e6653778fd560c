/** The words of the turns that are under way, for a reader who cannot wait for them to commit. */
import { ONSET_MS } from "../timing.ts";
import { lacksWords } from "./commit-rule.ts";
import { type InputView, type Turn, type TurnState, wordsDueAt } from "./turn.ts";

export interface Transcribed {
  /** The same object for each version of the text. A replayed turn gets a new one. */
  source: object;
  turn: number;
  role: "user" | "agent";
  text: string;
  /** When it can be taken as whole, if no more of it comes. */
  wholeAt: number;
}

/** The newest turn's words may still come after it has committed. */
function recentTurns({ answered, latest }: TurnState): Turn[] {
  return latest && !answered.includes(latest) ? [latest, ...answered] : answered;
}

/** With `unfinished`, also the words of an utterance that may not be over. */
export function transcribed(state: TurnState, unfinished = false): Transcribed[] {
  const { listening, journaledUnanswered } = state;
  const questions = [journaledUnanswered, (unfinished || !listening.midUtterance) && listening];
  const asked = (turn: number, source: string[], wholeAt: number) =>
    ({ source, turn, role: "user", text: source.join(" "), wholeAt }) as const;
  return [
    ...recentTurns(state).flatMap((turn): Transcribed[] => [
      // Only a pause tells the last of a late transcript's fragments from the others.
      asked(
        turn.number,
        turn.utterances,
        turn.wordsAt > turn.answeredAt ? turn.wordsAt + ONSET_MS : 0,
      ),
      { source: turn, turn: turn.number, role: "agent", text: turn.answer, wholeAt: 0 },
    ]),
    ...questions.flatMap((it) => (it ? asked(it.number, it.utterances, 0) : [])),
  ];
}

/** The model is answering speech whose transcript may yet come. */
export function awaitsTranscript(state: TurnState, input: InputView, now: number): boolean {
  return state.answered.some((turn) => now < wordsDueAt(turn) && lacksWords(turn, input));
}

/** Speech has asked for this answer, and none of its words are known. */
export function isUntranscribed(turn: Turn): boolean {
  const awaited = turn.untranscribed.length + turn.untranscribedPhrases.length;
  return awaited > 0 && !turn.invited && turn.utterances.length === 0;
}

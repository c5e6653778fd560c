/** The words of the turns that are under way, for a reader who cannot wait for them to commit. */
import { ONSET_MS } from "../timing.ts";
import { lacksWords } from "./commit-rule.ts";
import { type InputView, type Question, type Turn, type TurnState, wordsDueAt } from "./turn.ts";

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

function asked({ number: turn, utterances }: Question, wholeAt = 0): Transcribed {
  return { source: utterances, turn, role: "user", text: utterances.join(" "), wholeAt };
}

export function transcribed(state: TurnState): Transcribed[] {
  const { listening, journaledUnanswered } = state;
  return [
    ...(journaledUnanswered ? [asked(journaledUnanswered)] : []),
    ...recentTurns(state).flatMap((turn): Transcribed[] => [
      // Only a pause tells the last of a late transcript's fragments from the others.
      asked(turn, turn.wordsAt > turn.answeredAt ? turn.wordsAt + ONSET_MS : 0),
      { source: turn, turn: turn.number, role: "agent", text: turn.answer, wholeAt: 0 },
    ]),
    ...(listening.midUtterance ? [] : [asked(listening)]),
  ];
}

/** The next question so far, if the caller may be in the middle of it. */
export function unfinishedWords({ listening }: TurnState): Transcribed | undefined {
  return listening.midUtterance ? asked(listening) : undefined;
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

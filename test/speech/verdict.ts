/** Judges what became of one utterance, from the journal and from what the model knew as it answered. */
import type { SessionEvent } from "../../src/protocol/events.ts";
import type { Script } from "../../src/simulator/index.ts";
import { callerWords, eventsOf, times } from "../../src/testing/evidence.ts";

export const PLEASE_REPEAT = "Please repeat.";
export const TO_SILENCE = "Are you there?";
const DAMAGE = "\uFFFD";

export interface Verdict {
  /** Words are missing or damaged, in the journal or for the model that answered. */
  lost: boolean;
  /** Words were journaled, heard or answered more than once. */
  doubled: boolean;
  unanswered: boolean;
  gaps: number;
  askedToRepeat: number;
}

/** A model that numbers its answers, and remembers what each was to. */
export class NumberingModel {
  /** The agent that it passes a question to, if it can and the question has this last word. */
  readonly handoffs = new Map<string, string>();
  readonly #replies: { question: string; context: string }[] = [];

  readonly script: Script = ({ text, notes, tools, context, unintelligible }) => {
    const to = this.handoffs.get(text.split(" ").at(-1)!);
    if (to && tools.includes("transfer_to_agent") && !context.some(isHandoffNote)) {
      return { call: { name: "transfer_to_agent", args: { agent_name: to } } };
    }
    const said: string[] = [];
    if (text)
      said.push(`Got ${this.#replies.push({ question: text, context: callerWords(context) })}.`);
    else if (unintelligible) said.push("Pardon?");
    if (notes.some((note) => note.includes("repeat"))) said.push(PLEASE_REPEAT);
    if (notes.some((note) => /The caller has \w+ silent/.test(note))) said.push(TO_SILENCE);
    return said.join(" ") || undefined;
  };

  /** No word of `text` may be part of another, or of anything else that is said on the call. */
  judge(journal: SessionEvent[], text: string): Verdict {
    const words = text.split(" ");
    const lines = eventsOf(journal, "utterance");
    const spoken = lines.filter(({ role, via }) => role === "user" && via === "speech");
    const said = lines.filter(({ role }) => role === "agent");
    const answers = said.flatMap(({ text: answer, interrupted }) =>
      [...(interrupted ? [] : answer.matchAll(/Got (\d+)\./g))].map(
        ([, number]) => this.#replies[Number(number) - 1]!,
      ),
    );
    const answer = answers.findLast(({ question }) => question.includes(words.at(-1)!));
    const copies = [spoken.map((line) => line.text).join(" "), ...(answer ? [answer.context] : [])];
    const questions = answers.map(({ question }) => question).join(" ");
    const whole = (copy: string) => copy.replaceAll(" ", "").includes(words.join(""));
    const twice = (copy: string) => words.some((word) => times(word, copy) > 1);
    // A piece of the utterance, beside the whole of it, may hold no whole word.
    const surplus = copies[0]!.replaceAll(/[ \uFFFD]/g, "").length > words.join("").length;
    return {
      lost: copies.some((copy) => !whole(copy) || (copy.includes(DAMAGE) && !surplus)),
      doubled:
        surplus ||
        [...copies, questions].some(twice) ||
        new Set(answers.map(({ question }) => question)).size < answers.length,
      unanswered: !answer,
      gaps: eventsOf(journal, "gap").length,
      askedToRepeat: said.filter((line) => line.text.includes(PLEASE_REPEAT)).length,
    };
  }
}

const isHandoffNote = (entry: object) =>
  "text" in entry && String(entry.text).includes("The call passed from");

export const CLEAN: Verdict = {
  lost: false,
  doubled: false,
  unanswered: false,
  gaps: 0,
  askedToRepeat: 0,
};

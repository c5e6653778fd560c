import type { EventOf, Speaker } from "../protocol/events.ts";

export interface TranscriptLine {
  /** Stays the same when a caption becomes an utterance. */
  id: string;
  turn: number;
  role: Speaker;
  text: string;
  /** False while the line is a caption, which may still grow, change or go. */
  final: boolean;
  /** The agent or operator who spoke. */
  name?: string;
  /** The caller talked over it. */
  interrupted?: boolean;
  /** A fault cut it off, and the agent answers again. */
  cut?: boolean;
}

/** Captions and utterances in spoken order. A line that changes is replaced, never mutated. */
export class Transcript {
  readonly #turns = new Map<number, TranscriptLine[]>();
  #lastId = 0;

  lines(): TranscriptLine[] {
    return [...this.#turns].toSorted(([a], [b]) => a - b).flatMap(([, lines]) => lines);
  }

  caption(turn: number, role: Speaker, text: string): void {
    const caption = this.#find(turn, role, false);
    this.#put({ turn, role, text: (caption?.text ?? "") + text, final: false }, caption);
  }

  utterance({ turn, role, text, name, interrupted, continues }: EventOf<"utterance">): void {
    const caption = this.#find(turn, role, false);
    const earlier = continues && this.#find(turn, role, true);
    if (!earlier) return this.#put({ turn, role, text, name, interrupted, final: true }, caption);
    this.#put({ ...earlier, text: earlier.text + text }, earlier);
    this.#remove(turn, (line) => line === caption);
  }

  cut({ turn, text }: EventOf<"answer.cut">): void {
    const caption = this.#find(turn, "agent", false);
    if (text) this.#put({ turn, role: "agent", text, final: true, cut: true }, caption);
    else this.#remove(turn, (line) => line === caption);
  }

  retract(fromTurn: number): void {
    for (const turn of this.#turns.keys()) {
      if (turn >= fromTurn) this.#remove(turn, (line) => !line.final);
    }
  }

  #find(turn: number, role: Speaker, final: boolean): TranscriptLine | undefined {
    return this.#turns.get(turn)?.findLast((line) => line.role === role && line.final === final);
  }

  #put(line: Omit<TranscriptLine, "id">, replaced: TranscriptLine | undefined): void {
    const lines = this.#turns.get(line.turn) ?? [];
    this.#turns.set(line.turn, lines);
    const placed = { ...line, id: replaced?.id ?? String(++this.#lastId) };
    if (replaced) lines[lines.indexOf(replaced)] = placed;
    // A question may be transcribed after its answer has begun.
    else if (line.role === "user" && !lines.some(({ role }) => role === "user"))
      lines.unshift(placed);
    else lines.push(placed);
  }

  #remove(turn: number, goes: (line: TranscriptLine) => boolean): void {
    this.#turns.set(turn, this.#turns.get(turn)?.filter((line) => !goes(line)) ?? []);
  }
}

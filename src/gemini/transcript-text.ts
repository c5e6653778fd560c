/** Mends the text of transcripts as they stream. */

const CJK = String.raw`[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}ー。、]`;
const SPACE_INSIDE_CJK = new RegExp(`(?<=${CJK}) +(?=${CJK})`, "gu");
const SPACE_AFTER_CJK = new RegExp(`(?<=${CJK}) +$`, "u");
const CONTROL_TOKEN = /<ctrl\d+>|<no speech>|\{pause\}/g;

export function withoutControlTokens(text: string): string {
  return text.replace(CONTROL_TOKEN, "");
}

/** Gemini puts spaces between Japanese and Chinese tokens, and may leave none between sentences. */
export class Spacing {
  readonly #partsSentences: boolean;
  #lastCharacter = "";
  /** A space after such a token is kept back until the next fragment shows whether it belongs. */
  #heldSpace = "";

  constructor({ partsSentences }: { partsSentences: boolean }) {
    this.#partsSentences = partsSentences;
  }

  next(fragment: string): string {
    const before = this.#lastCharacter;
    const newSentence = this.#partsSentences && /[.?!]/.test(before) && /^\p{Lu}/u.test(fragment);
    const joined = before + (newSentence ? " " : this.#heldSpace) + fragment;
    const spaced = joined.replace(SPACE_INSIDE_CJK, "");
    const text = spaced.replace(SPACE_AFTER_CJK, "");
    this.#heldSpace = spaced.slice(text.length);
    this.#lastCharacter = Array.from(text.slice(-2)).at(-1) ?? "";
    return text.slice(before.length);
  }
}

import { redactJson } from "../../define/redaction.ts";
import type { App } from "../../define/types.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Json } from "../../protocol/ports.ts";

/** Room for a card number, said in groups with a few words between. */
const RECENT_CHARS = 100;

/** Applies the app's redaction to what is about to be stored. */
export class Redaction {
  readonly #app: App;
  #recentWords = "";

  constructor(app: App) {
    this.#app = app;
  }

  text(text: string): string {
    return this.#app.redact(text);
  }

  /** People read a number out in groups, each its own turn. The group that completes it is hidden. */
  callerWords(words: string): string {
    const alone = this.text(words);
    // A transcript ends each utterance with a stop, even in the middle of a number.
    const before = this.#recentWords.replace(/[.,。]$/, "");
    this.#recentWords = `${before} ${words}`.slice(-RECENT_CHARS);
    const joined = this.text(`${before} ${words}`);
    if (joined.endsWith(alone)) return alone;
    const stored = this.text(before);
    let same = 0;
    while (same < stored.length && stored[same] === joined[same]) same++;
    return joined.slice(same).trim();
  }

  strings<Value extends Json>(value: Value): Value {
    return redactJson(value, (text) => this.text(text));
  }

  /** A tool's result, cut down to what the journal keeps. */
  result(value: Json): Json {
    const text = JSON.stringify(value);
    if (text.length <= LIMITS.journaledResultBytes) return this.strings(value);
    // Redacting past the cut catches a card number that lies across it.
    const start = this.text(text.slice(0, 2 * LIMITS.journaledResultBytes));
    return { truncated: start.slice(0, LIMITS.journaledResultBytes) };
  }
}

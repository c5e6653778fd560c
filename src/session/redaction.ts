import type { App } from "../define/types.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Json } from "../protocol/ports.ts";

/** Applies the app's redaction to what is about to be stored. */
export class Redaction {
  readonly #app: App;

  constructor(app: App) {
    this.#app = app;
  }

  text(text: string): string {
    try {
      return this.#app.redact(text);
    } catch {
      // A broken hook must neither stop the call nor let the text through.
      return "[redaction failed]";
    }
  }

  strings<Value extends Json>(value: Value): Value {
    const redact = (_: string, part: unknown) =>
      typeof part === "string" ? this.text(part) : part;
    return JSON.parse(JSON.stringify(value), redact) as Value;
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

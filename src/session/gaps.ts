import type { GapCause } from "../protocol/events.ts";
import { GAP_TOPIC } from "./notes.ts";
import type { Parts } from "./parts.ts";
import { ASK_AGAIN } from "./prompts.ts";

/** Owns up to speech that the session no longer has. */
export class Gaps {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** For sound that needs no repeating: the model answered it, or it was probably noise. */
  record(cause: GapCause, turn = this.#parts.turns.listening.number): void {
    this.#parts.store.stage({ type: "gap", turn, cause });
  }

  askAgain(cause: GapCause): void {
    const { store, notes, takeover } = this.#parts;
    this.record(cause);
    store.record.counters.gaps += 1;
    if (!takeover.active) notes.owe({ topic: GAP_TOPIC, text: ASK_AGAIN });
  }
}

import type { Caller, Line } from "../protocol/caller.ts";
import { HoldlineError } from "../protocol/errors.ts";
import type { NumberedInput, VideoFrame } from "../protocol/model.ts";
import type { Parts } from "./parts.ts";

/** Gemini reads one frame a second, and bills for every one that it is sent. */
const MIN_VIDEO_INTERVAL_MS = 500;

/** Carries one caller's acts into the session, for as long as that caller has the seat. */
export class CallerLine implements Line {
  readonly #parts: Parts;
  readonly #caller: Caller;
  #videoSentAt = -Infinity;

  constructor(parts: Parts, caller: Caller) {
    this.#parts = parts;
    this.#caller = caller;
  }

  get #seated(): boolean {
    return this.#parts.audience.caller === this.#caller;
  }

  get #heeded(): boolean {
    const { closing, farewell } = this.#parts.store.record;
    return this.#seated && !closing && !farewell;
  }

  input(frame: NumberedInput): void {
    if (!this.#heeded) return;
    const { input, store, dialogue, takeover, recording, presence } = this.#parts;
    const { base } = store.record.input;
    const seq = frame.seq + base;
    if (seq <= input.received) return;
    if (seq !== input.received + 1) {
      const message = `Input ${frame.seq} came when ${input.received + 1 - base} was due.`;
      throw new HoldlineError("out_of_sequence", message);
    }
    const numbered = base === 0 ? frame : { ...frame, seq };
    if (frame.type === "audio") recording.recorder?.caller(frame.pcm);
    presence.lastInputAt = this.#parts.clock.now();
    if (takeover.active) takeover.fromCaller(numbered);
    else if (input.add(numbered)) dialogue.send(numbered);
    this.#parts.reviewIfDue(presence.lastInputAt);
  }

  skip(seq: number, lost: boolean): void {
    const { input, store, gaps } = this.#parts;
    const through = seq + store.record.input.base;
    if (!this.#heeded || through <= input.received) return;
    input.received = through;
    if (lost) gaps.askAgain("not_replayable");
  }

  video(frame: VideoFrame): void {
    if (!this.#heeded) return;
    const { streams, connection, clock, takeover } = this.#parts;
    if (streams.open.length > 0) streams.video.put(frame);
    if (takeover.active || clock.now() - this.#videoSentAt < MIN_VIDEO_INTERVAL_MS) return;
    this.#videoSentAt = clock.now();
    connection.link?.sendVideo(frame);
  }

  played(turn: number, ms: number): void {
    if (this.#seated && this.#parts.store.open) this.#parts.dialogue.played(turn, ms);
  }

  confirm(approvalId: string, approved: boolean): void {
    if (this.#heeded) this.#parts.actions.confirm(approvalId, approved);
  }

  keys(digits: string): boolean {
    if (!this.#heeded) return true;
    const { verification, actions } = this.#parts;
    const approvalId = actions.awaitedConfirmation;
    if (approvalId === undefined || (digits !== "1" && digits !== "2")) {
      return verification.take(digits);
    }
    actions.confirm(approvalId, digits === "1");
    return true;
  }

  keysWanted(): "secret" | "confirmation" | undefined {
    if (this.#parts.verification.pending) return "secret";
    return this.#parts.actions.awaitedConfirmation === undefined ? undefined : "confirmation";
  }

  ping(): void {
    if (this.#heeded) this.#parts.presence.pinged();
    if (this.#seated) this.#caller.acknowledge(this.#parts.audience.marks);
  }

  end(): void {
    if (this.#seated) this.#parts.closing.begin({ reason: "caller" });
  }

  dropped(): void {
    if (this.#seated) this.#parts.presence.left(this.#caller);
  }
}

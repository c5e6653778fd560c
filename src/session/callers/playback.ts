import { durationMs, OUTPUT_RATE } from "../../audio/pcm.ts";
import type { Signal } from "../../protocol/events.ts";
import type { StoreSlice } from "../store/store.ts";
import type { Cue } from "./cue.ts";
import type { Recording } from "./recording.ts";
import type { Subscribers } from "./subscribers.ts";

/** Sends the agent's voice to the caller, and follows how much of it has been heard. */
export class Playback {
  /** When the audio sent so far will have played, if the caller plays it as it comes. */
  endsAt = 0;
  readonly #store: StoreSlice;
  readonly #subscribers: Subscribers;
  readonly #recording: Recording;
  readonly #cue: Cue;
  /** The newest turn that had audio. `open`: more of it may come. */
  #answer: { turn: number; sentMs: number; status: "open" | "sent" | "interrupted" } | undefined;
  /** The stopped answer of which the caller has yet to say how much was heard. */
  #interrupted: { turn: number; sentMs: number } | undefined;

  constructor(store: StoreSlice, subscribers: Subscribers, recording: Recording, cue: Cue) {
    this.#store = store;
    this.#subscribers = subscribers;
    this.#recording = recording;
    this.#cue = cue;
  }

  /** What someone who joins in mid-answer must be told. */
  get signals(): Signal[] {
    return this.#answer?.status === "open" ? [{ type: "speaking", turn: this.#answer.turn }] : [];
  }

  play(turn: number, pcm: Uint8Array, first: boolean, now: number): void {
    this.#cue.stop();
    if (first || !this.#answer) {
      this.#answer = { turn, sentMs: 0, status: "open" };
      // It replaces a cut answer, so a report with this number is now about the new one.
      if (this.#interrupted?.turn === turn) this.#interrupted = undefined;
      this.#subscribers.signal({ type: "speaking", turn });
    }
    this.#subscribers.caller?.audio(pcm);
    this.#recording.recorder?.agent(pcm);
    const ms = durationMs(pcm.byteLength, OUTPUT_RATE);
    this.#answer.status = "open";
    this.#answer.sentMs += ms;
    this.endsAt = Math.max(this.endsAt, now) + ms;
  }

  /** No more audio is coming for now. */
  finish(): void {
    if (this.#answer?.status !== "open") return;
    this.#answer.status = "sent";
    this.#subscribers.signal({ type: "spoken", turn: this.#answer.turn });
  }

  stop(turn: number): void {
    if (this.#answer?.turn === turn && this.#answer.status !== "interrupted")
      this.#interrupted = { ...this.#answer };
    if (this.#answer) this.#answer.status = "interrupted";
    this.endsAt = 0;
    this.#subscribers.signal({ type: "interrupted", turn });
    this.#recording.recorder?.interrupted();
  }

  played(turn: number, ms: number, now: number): void {
    if (this.#interrupted?.turn === turn) {
      const heardMs = Math.round(Math.min(ms, this.#interrupted.sentMs));
      this.#store.stage({ type: "playback", turn, heardMs });
      this.#interrupted = undefined;
    } else if (this.#answer?.turn === turn && this.#answer.status === "sent") {
      this.endsAt = Math.min(this.endsAt, now);
    }
  }
}

import type { Caller, CallerInput } from "../../protocol/caller.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import type { ToolResult } from "../../protocol/frames.ts";
import type { NumberedInput, VideoFrame } from "../../protocol/model.ts";
import type { ReplayBuffer } from "../input/replay-buffer.ts";
import type { Dispatch } from "../ports.ts";
import type { StoreSlice } from "../store/store.ts";
import { MODEL_UPDATE_MS, REACTION_MS } from "../timing.ts";
import type { Cue } from "./cue.ts";
import type { Playback } from "./playback.ts";
import type { Recording } from "./recording.ts";
import type { Subscribers } from "./subscribers.ts";
import type { Takeover } from "./takeover.ts";

interface Needs {
  store: StoreSlice;
  dispatch: Dispatch;
  input: Pick<ReplayBuffer, "received" | "manual">;
  subscribers: Subscribers;
  playback: Playback;
  cue: Cue;
  recording: Recording;
  takeover: Takeover;
  conversation: {
    hear(frame: NumberedInput, now: number): void;
    see(frame: VideoFrame): void;
    endSpeech(): void;
    inputLost(cause: "not_replayable"): void;
  };
  actions: {
    readonly awaitedConfirmation: string | undefined;
    confirm(approvalId: string, approved: boolean): void;
  };
  verification: { readonly pending: object | undefined; take(digits: string): boolean };
  relays: { answer(result: ToolResult): void };
  streams: { see(frame: VideoFrame): void };
  closing: { readonly listens: boolean; hangUp(): void };
  presence: { left(caller: Caller): void };
}

/** Carries one caller's acts into the session, until a newer connection takes its place. */
export class SessionInput implements CallerInput {
  readonly #needs: Needs;
  readonly #caller: Caller;
  #lastInputAt: number;
  #videoSentAt = -Infinity;

  constructor(needs: Needs, caller: Caller) {
    this.#needs = needs;
    this.#caller = caller;
    this.#lastInputAt = needs.dispatch.clock.now();
  }

  input(frame: NumberedInput): void {
    const { input, store, dispatch, conversation, takeover, recording, cue } = this.#needs;
    const receive = () => {
      const { base } = store.record.input;
      const seq = frame.seq + base;
      if (seq <= input.received) return;
      if (seq !== input.received + 1) {
        const message = `Input ${frame.seq} came when ${input.received + 1 - base} was due.`;
        throw new HoldlineError("out_of_sequence", message);
      }
      const numbered = base === 0 ? frame : { ...frame, seq };
      if (frame.type === "audio") recording.recorder?.caller(frame.pcm);
      this.#lastInputAt = dispatch.clock.now();
      if (takeover.divert(numbered)) return;
      // Audio outside the marks is dropped, so speech that outlasts a takeover needs a new start.
      if (takeover.continuesActivity(numbered))
        conversation.hear({ type: "activityStart", seq }, this.#lastInputAt);
      conversation.hear(numbered, this.#lastInputAt);
    };
    // The cue must stop at the first sound of speech, and not at the next tick.
    if (this.#heeded) dispatch.request(receive, { audio: frame.type === "audio" && !cue.playing });
  }

  skip(seq: number, lost: boolean): void {
    const { input, store, conversation } = this.#needs;
    this.#act(() => {
      const through = seq + store.record.input.base;
      if (through <= input.received) return;
      input.received = through;
      if (lost) conversation.inputLost("not_replayable");
    });
  }

  video(frame: VideoFrame): void {
    const { dispatch, conversation } = this.#needs;
    this.#act(() => {
      const now = dispatch.clock.now();
      this.#needs.streams.see(frame);
      // Half the interval, so that jitter does not cost every other frame.
      if (now - this.#videoSentAt < MODEL_UPDATE_MS / 2) return;
      this.#videoSentAt = now;
      conversation.see(frame);
    });
  }

  played(turn: number, ms: number): void {
    const { store, dispatch, playback } = this.#needs;
    if (!this.#current || !store.open) return;
    dispatch.step(() => playback.played(turn, ms, dispatch.clock.now()));
  }

  confirm(approvalId: string, approved: boolean): void {
    this.#act(() => this.#needs.actions.confirm(approvalId, approved));
  }

  toolResult(result: ToolResult): void {
    this.#act(() => this.#needs.relays.answer(result));
  }

  keys(digits: string): boolean {
    const { verification, actions } = this.#needs;
    const taken = this.#act(() => {
      const approvalId = actions.awaitedConfirmation;
      if (approvalId === undefined || !["1", "2"].includes(digits))
        return verification.take(digits);
      actions.confirm(approvalId, digits === "1");
      return true;
    });
    return taken ?? true;
  }

  keysWanted(): "secret" | "confirmation" | undefined {
    if (this.#needs.verification.pending) return "secret";
    return this.#needs.actions.awaitedConfirmation === undefined ? undefined : "confirmation";
  }

  /** A ping shows that no speech is stuck in the network, since it would have come first. */
  ping(): void {
    const { store, input, dispatch, conversation, subscribers, closing } = this.#needs;
    const stopped = !input.manual && dispatch.clock.now() - this.#lastInputAt >= REACTION_MS;
    this.#act(() => {
      delete store.record.input.unconfirmed;
      // A caller who hung up before a crash has now sent their last words again.
      if (store.record.hungUp) closing.hangUp();
      else if (stopped) conversation.endSpeech();
    });
    if (this.#current) this.#caller.acknowledge(subscribers.marks);
  }

  end(): void {
    if (this.#current) this.#needs.dispatch.step(() => this.#needs.closing.hangUp());
  }

  dropped(): void {
    if (this.#current) this.#needs.dispatch.step(() => this.#needs.presence.left(this.#caller));
  }

  get #current(): boolean {
    return this.#needs.subscribers.caller === this.#caller;
  }

  get #heeded(): boolean {
    return this.#current && this.#needs.closing.listens;
  }

  #act<Result>(change: () => Result): Result | undefined {
    return this.#heeded ? this.#needs.dispatch.request(change) : undefined;
  }
}

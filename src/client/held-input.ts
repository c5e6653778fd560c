/**
 * The caller's input, numbered, and held until the session has committed it.
 *
 * Speech is forgotten oldest first, whether by a commit or by an overflow. So one number, that of
 * the last speech forgotten, tells whether a hole that the server asks for held anything but silence.
 */
import { viewOf } from "../audio/pcm.ts";
import { isVoiced } from "../audio/speech.ts";
import { AUDIO_HEADER_BYTES, type ClientFrame, type Marks } from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";

export type Input =
  /** `silent` audio can go without changing what was said. */
  | { type: "audio"; pcm: Uint8Array; silent: boolean }
  | { type: "text"; text: string }
  | { type: "audioStreamEnd" | "activityStart" | "activityEnd" };

type Numbered = Input & { seq: number };

export interface HeldState {
  inputs: Numbered[];
  lastSeq: number;
  /** The highest number that was ever put on a socket. */
  lastSent: number;
  lastSpeechForgotten: number;
}

/** What even the smallest input counts for, so that their number is bounded too. */
const MIN_INPUT_BYTES = 256;
/** An overflow frees more than it must, so that the next frame does not start another sweep. */
const BYTES_AFTER_OVERFLOW = LIMITS.heldInputBytes * 0.95;

export class HeldInput {
  readonly state: HeldState;
  #bytes: number;
  #received = 0;
  /** How far the present socket has got: as a number, and as a place in `inputs`. */
  #sent = 0;
  #next = 0;

  constructor(state: HeldState = { inputs: [], lastSeq: 0, lastSent: 0, lastSpeechForgotten: 0 }) {
    this.state = state;
    this.#bytes = state.inputs.reduce((sum, input) => sum + sizeOf(input), 0);
  }

  get hasUnreceivedSpeech(): boolean {
    return this.state.inputs.some((input) => input.seq > this.#received && isSpeech(input));
  }

  get texts(): string[] {
    return this.state.inputs.flatMap((input) => ("text" in input ? input.text : []));
  }

  add(input: Input): void {
    this.state.inputs.push({ ...input, seq: ++this.state.lastSeq });
    this.#bytes += sizeOf(input);
    if (this.#bytes <= LIMITS.heldInputBytes) return;
    this.#forget((held) => this.#bytes > BYTES_AFTER_OVERFLOW && !isSpeech(held) && "pcm" in held);
    if (this.#bytes > (LIMITS.heldInputBytes + BYTES_AFTER_OVERFLOW) / 2) {
      this.#forget(() => this.#bytes > BYTES_AFTER_OVERFLOW);
    }
  }

  acknowledge({ received, committed }: Marks): void {
    this.#received = received;
    this.#forget(({ seq }) => seq <= committed);
  }

  /** Starts a new socket at what follows `received`. */
  rewind(marks: Marks, newStream: boolean): void {
    const { state } = this;
    if (newStream) {
      this.#forget(({ seq }) => seq <= state.lastSent);
      state.inputs.forEach((input, index) => (input.seq = index + 1));
      state.lastSeq = state.inputs.length;
      state.lastSent = state.lastSpeechForgotten = 0;
    }
    // A saved state may be older than what the server has.
    state.lastSeq = Math.max(state.lastSeq, marks.received);
    this.#sent = marks.received;
    this.acknowledge(marks);
  }

  /** The next frame for the present socket, if there is one. */
  take(): ClientFrame | Uint8Array | undefined {
    const { state } = this;
    const input = state.inputs[this.#next];
    const from = this.#sent;
    const holeEnd = input ? input.seq - 1 : state.lastSeq;
    if (holeEnd > from) {
      this.#sent = holeEnd;
      return { type: "skip", seq: holeEnd, lost: state.lastSpeechForgotten > from };
    }
    if (!input) return undefined;
    this.#next++;
    this.#sent = input.seq;
    state.lastSent = Math.max(state.lastSent, input.seq);
    if (input.type !== "audio") return input;
    const frame = new Uint8Array(AUDIO_HEADER_BYTES + input.pcm.length);
    viewOf(frame).setUint32(0, input.seq, true);
    frame.set(input.pcm, AUDIO_HEADER_BYTES);
    return frame;
  }

  #forget(goes: (input: Numbered) => boolean): void {
    const { state } = this;
    this.#next = 0;
    state.inputs = state.inputs.filter((input) => {
      if (goes(input)) {
        this.#bytes -= sizeOf(input);
        // The session lets go of the pause after speech without a write, so a crash asks for it again.
        const pause = input.type === "audio" && !isVoiced(input.pcm);
        if (isSpeech(input) && !pause) state.lastSpeechForgotten = input.seq;
        return false;
      }
      if (input.seq <= this.#sent) this.#next++;
      return true;
    });
  }
}

function isSpeech(input: Input): boolean {
  return input.type === "audio" ? !input.silent : input.type === "text";
}

function sizeOf(input: Input): number {
  const bytes = "pcm" in input ? input.pcm.length : "text" in input ? input.text.length * 2 : 0;
  return Math.max(MIN_INPUT_BYTES, bytes);
}

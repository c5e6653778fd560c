/**
 * The caller's input, numbered, and held until the session has committed it.
 *
 * An overflow forgets speech oldest first. So one number, that of the last speech forgotten, tells
 * whether a hole that the server asks for held any. Speech is what the detector took for it, so
 * that noise alone is never reported lost.
 */
import type { Sound } from "../audio/classifier.ts";
import { viewOf } from "../audio/pcm.ts";
import { HELD_BACKGROUND_MS, surplus } from "../audio/trim.ts";
import { AUDIO_HEADER_BYTES, type ClientFrame, type Marks } from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";

export type AudioInput = { type: "audio" } & Sound;

export type Input =
  | AudioInput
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
    for (const input of state.inputs) {
      // Version 0.1.0 saved only `silent`, and set it on soft speech too.
      if ("pcm" in input)
        input.level ??= "silent" in input && input.silent ? "background" : "voiced";
    }
  }

  get hasUnreceivedSpeech(): boolean {
    return this.#unreceived.some(isSpeech);
  }

  get hasUnreceivedSound(): boolean {
    return this.#unreceived.some((input) => "pcm" in input && input.level !== "silent");
  }

  get #unreceived(): Numbered[] {
    return this.state.inputs.filter(({ seq }) => seq > this.#received);
  }

  get texts(): string[] {
    return this.state.inputs.flatMap((input) => ("text" in input ? input.text : []));
  }

  /** Holds the object itself, since the classifier may yet change its `level`. */
  add(input: Input, parked: boolean): void {
    this.state.inputs.push(Object.assign(input, { seq: ++this.state.lastSeq }));
    this.#bytes += sizeOf(input);
    if (this.#bytes <= LIMITS.heldInputBytes) return;
    this.trim(parked ? HELD_BACKGROUND_MS : Infinity);
    if (this.#bytes <= (LIMITS.heldInputBytes + BYTES_AFTER_OVERFLOW) / 2) return;
    this.#forget((oldest) => {
      if (this.#bytes <= BYTES_AFTER_OVERFLOW) return false;
      if (isSpeech(oldest)) this.state.lastSpeechForgotten = oldest.seq;
      return true;
    });
  }

  /** Forgets long silences and all but the newest background. Speech and text stay. */
  trim(backgroundMs = HELD_BACKGROUND_MS): void {
    const sounds = this.state.inputs.filter((input) => input.type === "audio");
    const spare = surplus(sounds, backgroundMs);
    this.#forget((input) => "pcm" in input && spare.has(input));
  }

  acknowledge({ received, committed }: Marks): void {
    this.#received = received;
    if (this.state.lastSpeechForgotten <= committed) this.state.lastSpeechForgotten = 0;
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
        return false;
      }
      if (input.seq <= this.#sent) this.#next++;
      return true;
    });
  }
}

/** For where the input itself cannot be stored. The session is told of any speech that it held. */
export function withoutInputs(state: HeldState): HeldState {
  const lastSpeechForgotten = state.inputs.findLast(isSpeech)?.seq ?? state.lastSpeechForgotten;
  return { ...state, inputs: [], lastSpeechForgotten };
}

/** Without its `activityStart`, the speech that follows reaches no model. */
function isSpeech(input: Input): boolean {
  if (input.type === "audio") return input.level === "voiced";
  return input.type === "text" || input.type === "activityStart";
}

function sizeOf(input: Input): number {
  const bytes = "pcm" in input ? input.pcm.length : "text" in input ? input.text.length * 2 : 0;
  return Math.max(MIN_INPUT_BYTES, bytes);
}

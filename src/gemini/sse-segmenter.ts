/** Cuts the caller's audio into the sounds that are transcribed one by one. */
import { Buffer } from "node:buffer";
import type { Part } from "@google/genai";
import { lengthMs, type Sound } from "../audio/classifier.ts";
import { Endpointer } from "../audio/endpointer.ts";
import { INPUT_RATE } from "../audio/pcm.ts";
import { wavHeader } from "../audio/wav.ts";
import { hasManualActivity, type ModelOptions } from "../protocol/model-options.ts";
import type { NumberedInput } from "../protocol/model.ts";
import { MINUTE_MS } from "../protocol/time.ts";

const SILENCE_MS = 700;
/** Longer speech goes on in a new segment, so memory stays bounded. */
const MAX_SEGMENT_MS = MINUTE_MS;

interface SegmentListener {
  started(seq: number): void;
  /** `seq` is the last audible frame. `audio` is missing where declared activity held none. */
  ended(seq: number, audio: Part | undefined): void;
  /**
   * A message waits for the open segment, which may be only the room. `audio` is the segment so far.
   * If it has no words, `cut` ends the segment with that audio, unless it has ended already.
   */
  sampled(audio: Part, cut: () => void): void;
}

type Frame = Sound & { seq: number };

interface Segment {
  /** Those before `first` lead into it. */
  frames: Frame[];
  first: number;
  lengthMs: number;
  /** How many frames it had when the newest message came. */
  overtakenAt?: number;
  sampled?: boolean;
}

export class Segmenter {
  readonly #listener: SegmentListener;
  /** There is none where the caller declares activity. */
  readonly #endpointer: Endpointer<Frame> | undefined;
  #open: Segment | undefined;

  constructor(options: ModelOptions, listener: SegmentListener) {
    this.#listener = listener;
    if (hasManualActivity(options)) return;
    const { silenceDurationMs } = options.realtimeInputConfig?.automaticActivityDetection ?? {};
    this.#endpointer = new Endpointer(silenceDurationMs ?? SILENCE_MS, {
      started: ({ seq }) => this.#start(seq),
      audio: (frame) => this.#add(frame),
      ended: (returned) => this.#end(returned),
    });
  }

  get manual(): boolean {
    return !this.#endpointer;
  }

  /** Whether the caller is plainly speaking. A fainter segment may well be the room's. */
  get speaking(): boolean {
    return this.#open !== undefined && (this.#endpointer?.clear ?? true);
  }

  /** A message has come during the open segment, which has to be heard first. */
  get overtaken(): boolean {
    return this.#open?.overtakenAt !== undefined;
  }

  /** Faint sound is sampled at once. Plain speech is at the next pause, if it has become faint. */
  overtake(): void {
    if (!this.#open) return;
    this.#open.overtakenAt = this.#open.frames.length;
    if (!this.speaking) this.#sample(this.#open);
  }

  push(input: NumberedInput): void {
    const endpointer = this.#endpointer;
    if (input.type === "audio") this.#hear({ pcm: input.pcm, seq: input.seq, level: "voiced" });
    else if (input.type === "audioStreamEnd") endpointer?.endStream();
    else if (input.type === "activityStart" && !endpointer) this.#start(input.seq);
    else if (input.type === "activityEnd" && !endpointer) this.#end();
  }

  #hear(frame: Frame): void {
    if (frame.pcm.length === 0) return;
    const endpointer = this.#endpointer;
    if (endpointer) endpointer.push(frame);
    else if (this.#open) this.#add(frame);
    const open = this.#open;
    if (!open) return;
    if (this.overtaken && endpointer?.betweenWords && !this.speaking) this.#sample(open);
    if (open.lengthMs < MAX_SEGMENT_MS) return;
    if (endpointer) return endpointer.endSegment();
    this.#end();
    this.#start(frame.seq);
  }

  #sample(segment: Segment): void {
    if (segment.sampled) return;
    segment.sampled = true;
    const count = segment.frames.length;
    const audio = wavPart(segment.frames);
    this.#listener.sampled(audio, () => {
      if (this.#open !== segment) return;
      const rest = segment.frames.slice(count);
      this.#end(rest.length, audio);
      for (const frame of rest) this.#add(frame);
      if (segment.overtakenAt! > count) this.overtake();
    });
  }

  #start(seq: number): Segment {
    if (this.#open) return this.#open;
    const open = (this.#open = { frames: [], first: seq, lengthMs: 0 });
    this.#listener.started(seq);
    return open;
  }

  #add(frame: Frame): void {
    const open = this.#start(frame.seq);
    open.frames.push(frame);
    if (frame.seq >= open.first) open.lengthMs += lengthMs(frame);
  }

  /** Ends the segment without its last `dropped` frames. */
  #end(dropped = 0, audio?: Part): void {
    if (!this.#open) return;
    const { first, frames: all } = this.#open;
    const frames = all.slice(0, Math.max(1, all.length - dropped));
    const last = Math.max(first, frames.findLast(({ level }) => level !== "silent")?.seq ?? 0);
    this.#open = undefined;
    this.#listener.ended(last, audio ?? (frames.length > 0 ? wavPart(frames) : undefined));
  }
}

function wavPart(frames: Frame[]): Part {
  const pcm = frames.map((frame) => frame.pcm);
  const dataBytes = pcm.reduce((sum, piece) => sum + piece.length, 0);
  const wav = Buffer.concat([wavHeader(dataBytes, INPUT_RATE), ...pcm]);
  return { inlineData: { mimeType: "audio/wav", data: wav.toString("base64") } };
}

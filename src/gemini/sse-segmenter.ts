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

export interface EndedSound {
  audio: Part;
  /** The first message that was typed into it. */
  before?: Part | undefined;
  /** It has been transcribed already, and had no words. */
  wordless: boolean;
}

interface SegmentListener {
  started(seq: number): void;
  /** `seq` is the last audible frame. `sound` is missing where declared activity held no audio. */
  ended(seq: number, sound: EndedSound | undefined): void;
  /**
   * A message waits for the open segment, which may be only the room. `audio` is the segment so far.
   * Call `noWords` if its transcript is empty.
   */
  sampled(audio: Part, noWords: () => void): void;
}

type Frame = Sound & { seq: number };

interface Segment {
  /** Those before `first` lead into it. */
  frames: Frame[];
  first: number;
  lengthMs: number;
  /** The first message that was typed into it, and how many frames it had when the last one came. */
  typed?: { first: Part; lastAfter: number };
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
    return this.#open?.typed !== undefined;
  }

  /** Faint sound is sampled at once. Plain speech is at the next pause, if it has become faint. */
  overtake(part: Part): void {
    const open = this.#open;
    if (!open) return;
    open.typed = { first: open.typed?.first ?? part, lastAfter: open.frames.length };
    if (!this.speaking) this.#sample(open);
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
    if (open.typed && endpointer?.betweenWords && !this.speaking) this.#sample(open);
    if (open.lengthMs < MAX_SEGMENT_MS) return;
    if (endpointer) return endpointer.endSegment();
    this.#end();
    this.#start(frame.seq);
  }

  #sample(segment: Segment): void {
    if (segment.sampled) return;
    segment.sampled = true;
    const { frames } = segment;
    const count = frames.length;
    const audio = wavPart(frames);
    this.#listener.sampled(audio, () => {
      if (this.#open !== segment) return;
      // A newer message waits for more than this sample, so another is taken at the next pause.
      if (segment.typed!.lastAfter > count) return void (segment.sampled = false);
      // The endpointer's segment goes on, since the sound has not paused. Its rest is a new one here.
      const rest = frames.splice(count);
      this.#end(0, audio);
      for (const frame of rest) this.#add(frame);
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

  /** Ends the segment without its last `dropped` frames. `noise` is its audio, if that had no words. */
  #end(dropped = 0, noise?: Part): void {
    if (!this.#open) return;
    const { first, frames: all, typed } = this.#open;
    const frames = all.slice(0, Math.max(1, all.length - dropped));
    const last = Math.max(first, frames.findLast(({ level }) => level !== "silent")?.seq ?? 0);
    this.#open = undefined;
    const sound = frames[0] && {
      audio: noise ?? wavPart(frames),
      before: typed?.first,
      wordless: !!noise,
    };
    this.#listener.ended(last, sound);
  }
}

function wavPart(frames: Frame[]): Part {
  const pcm = frames.map((frame) => frame.pcm);
  const dataBytes = pcm.reduce((sum, piece) => sum + piece.length, 0);
  const wav = Buffer.concat([wavHeader(dataBytes, INPUT_RATE), ...pcm]);
  return { inlineData: { mimeType: "audio/wav", data: wav.toString("base64") } };
}

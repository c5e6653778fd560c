/**
 * The caller's input, from the commit point to the newest frame. It is held so that a new model
 * link can hear it again, and cut into segments because transcripts do not say which input they
 * belong to. Nothing here writes to storage.
 */
import { durationMs, INPUT_RATE } from "../audio/pcm.ts";
import { isVoiced } from "../audio/speech.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { hasManualActivity, type ModelOptions } from "../protocol/model-options.ts";
import type { Input, NumberedInput } from "../protocol/model.ts";
import type { Clock } from "../protocol/ports.ts";

/** Shorter than a model's usual end-of-speech silence, so that a turn never ends inside a segment. */
const PAUSE_MS = 200;
/** A pause shorter than this parts two phrases of one sentence. */
const PHRASE_PAUSE_MS = 400;
/** After this much silence, a model that was not configured otherwise has taken speech to be over. */
const END_OF_SPEECH_MS = 2000;
/** Kept before speech, for a first syllable too soft to detect. */
const LEADING_SILENCE_MS = 500;
/** Charged for each frame, so that tiny ones are bounded too. */
const FRAME_OVERHEAD_BYTES = 64;

/** A run of sound, or one typed message. */
export interface Segment {
  first: number;
  /** Its last voiced frame. */
  last: number;
  text?: string;
  voicedMs: number;
  /** When the current link was sent its start, and its end. */
  startedAt: number;
  endedAt?: number;
  /** Enough came after it for the model to take the speech to be over. */
  finished?: boolean;
}

export const isSpeech = (segment: Segment) => segment.text === undefined;

function weight(frame: NumberedInput): number {
  return FRAME_OVERHEAD_BYTES + (frame.type === "audio" ? frame.pcm.byteLength : 0);
}

function lengthMs(frame: NumberedInput): number {
  return frame.type === "audio" ? durationMs(frame.pcm.byteLength, INPUT_RATE) : 0;
}

export class HeldInput {
  received: number;
  committed: number;
  bytes = 0;
  segments: Segment[] = [];
  /** True when speech is bracketed by `activityStart` and `activityEnd`. */
  readonly manual: boolean;
  /** True until the model has been sent enough, after the last speech, to know that it is over. */
  unfinished = false;
  /** False if speech never cuts an answer. */
  interrupts = true;
  /** The first frame of a sentence that no model can have taken to be over yet. */
  sentenceFrom: number | undefined;
  readonly #clock: Clock;
  #frames: NumberedInput[] = [];
  #open: Segment | undefined;
  #silentMs = 0;
  #pauseMs = PAUSE_MS;
  #endOfSpeechMs = END_OF_SPEECH_MS;
  #overflowedThrough = 0;

  constructor(clock: Clock, committed: number, options: ModelOptions) {
    this.manual = hasManualActivity(options);
    this.listenAs(options);
    this.#clock = clock;
    this.received = committed;
    this.committed = committed;
  }

  /** True while the caller seems to be in mid-speech. */
  get sounding(): boolean {
    return this.#open !== undefined;
  }

  /** Follows the model's own idea of how long a silence ends speech. */
  listenAs({ realtimeInputConfig }: ModelOptions): void {
    const silenceMs = realtimeInputConfig?.automaticActivityDetection?.silenceDurationMs;
    this.interrupts = realtimeInputConfig?.activityHandling !== "NO_INTERRUPTION";
    this.#pauseMs = Math.min(PAUSE_MS, silenceMs ?? Infinity);
    this.#endOfSpeechMs = Math.max(END_OF_SPEECH_MS, (silenceMs ?? 0) + PAUSE_MS);
  }

  /** Holds the frame, and says whether the model should get it. */
  add(frame: NumberedInput): boolean {
    if (frame.type === "text") this.#checkRoomForText();
    this.received = frame.seq;
    if (!this.#follow(frame)) return false;
    this.#frames.push(frame);
    this.bytes += weight(frame);
    if (this.#silentMs > 2 * (this.#silenceToKeepMs() + LEADING_SILENCE_MS)) this.#dropSilence();
    if (this.bytes > LIMITS.heldInputBytes) this.#dropOldestAudio();
    return true;
  }

  /** Ends speech whose own end will never come. Returns the frame that tells the model so. */
  endSpeech(): NumberedInput | undefined {
    if (!this.unfinished) return undefined;
    const end: Input = { type: this.manual ? "activityEnd" : "audioStreamEnd" };
    const frame = { ...end, seq: this.received };
    this.add(frame);
    const last = this.segments.at(-1);
    if (last) last.endedAt = this.#clock.now();
    return frame;
  }

  /** Splits the segment that runs across `seq`, if there is one. */
  cutAt(seq: number): boolean {
    const index = this.segments.findIndex(({ first, last }) => first <= seq && seq < last);
    const rest = this.segments[index];
    if (!rest) return false;
    this.segments.splice(index, 0, { ...rest, last: seq, endedAt: this.#clock.now() });
    Object.assign(rest, { first: seq + 1, voicedMs: 0 });
    return true;
  }

  /** Forgets input up to `seq`, which must not lie inside a segment. */
  release(seq: number): void {
    this.segments = this.segments.filter(({ last }) => last > seq);
    if (this.#open && this.#open.last <= seq) this.#open = undefined;
    this.unfinished &&= this.segments.length > 0;
    const ended = this.segments.length === 0 && this.#frames.at(-1)?.type !== "audio";
    const through = ended ? this.received : seq;
    this.committed = Math.max(this.committed, through);
    this.#keep(this.#frames.filter((frame) => frame.seq > through));
  }

  /** Everything that a new link must hear. `complete` is false if some of it had to be dropped. */
  replay(): { frames: readonly NumberedInput[]; complete: boolean } {
    const complete = this.segments.every(({ first }) => first > this.#overflowedThrough);
    const now = this.#clock.now();
    for (const segment of this.segments) {
      segment.startedAt = now;
      if (segment.endedAt !== undefined) segment.endedAt = now;
    }
    this.#overflowedThrough = 0;
    return { frames: this.#frames, complete };
  }

  #follow(frame: NumberedInput): boolean {
    switch (frame.type) {
      case "audio":
        this.#followAudio(frame.seq, frame.pcm);
        return !this.manual || this.sounding;
      case "text": {
        const now = this.#clock.now();
        const { seq, text } = frame;
        if (!this.manual) {
          this.#close(false);
          this.sentenceFrom = undefined;
        }
        this.segments.push({
          first: seq,
          last: seq,
          text,
          voicedMs: 0,
          startedAt: now,
          endedAt: now,
        });
        this.#silentMs = 0;
        return true;
      }
      case "audioStreamEnd":
        if (!this.manual) this.#close(true);
        return !this.manual;
      // Gemini closes the socket over an activity mark in the wrong mode or the wrong order.
      case "activityStart":
        if (!this.manual || this.#open) return false;
        this.#extend(frame.seq, 0);
        return true;
      case "activityEnd":
        if (!this.manual || !this.#open) return false;
        this.#extend(frame.seq, 0);
        this.#close(true);
        return true;
    }
  }

  #followAudio(seq: number, pcm: Uint8Array): void {
    const ms = durationMs(pcm.byteLength, INPUT_RATE);
    if (this.manual) {
      if (this.#open) this.#extend(seq, ms);
      else if (this.segments.length === 0) this.committed = seq;
    } else if (isVoiced(pcm)) {
      this.#extend(seq, ms);
    } else {
      this.#silentMs += ms;
      if (this.#silentMs >= PHRASE_PAUSE_MS) this.sentenceFrom = undefined;
      if (this.#silentMs >= this.#pauseMs) this.#close(this.#silentMs >= this.#endOfSpeechMs);
    }
  }

  #extend(seq: number, ms: number): void {
    if (!this.#open) {
      this.#open = { first: seq, last: seq, voicedMs: 0, startedAt: this.#clock.now() };
      this.segments.push(this.#open);
    }
    this.unfinished = true;
    this.sentenceFrom ??= seq;
    this.#open.last = seq;
    this.#open.voicedMs += ms;
    this.#silentMs = 0;
  }

  #close(finished: boolean): void {
    if (this.#open) this.#open.endedAt = this.#clock.now();
    this.#open = undefined;
    if (!finished) return;
    const last = this.segments.at(-1);
    if (last) last.finished = true;
    this.unfinished = false;
    this.sentenceFrom = undefined;
  }

  #checkRoomForText(): void {
    if (this.segments.filter(({ text }) => text !== undefined).length < LIMITS.unansweredTexts) {
      return;
    }
    throw new HoldlineError("flooding", `${LIMITS.unansweredTexts} messages are still unanswered.`);
  }

  /** Enough stays after speech for a replay to end the turn. */
  #silenceToKeepMs(): number {
    return this.segments.length > 0 ? this.#endOfSpeechMs : 0;
  }

  /** Cuts the middle out of the silence that ends the buffer. */
  #dropSilence(): void {
    const frames = this.#frames;
    const lastSound = this.segments.at(-1)?.last ?? 0;
    let from = frames.findLastIndex(({ seq }) => seq <= lastSound) + 1;
    let to = frames.length;
    let keptMs = 0;
    for (const frame of frames.slice(from)) {
      if (keptMs >= this.#silenceToKeepMs()) break;
      keptMs += lengthMs(frame);
      from += 1;
    }
    this.#silentMs = 0;
    for (const frame of frames.slice(from).toReversed()) {
      if (this.#silentMs >= LEADING_SILENCE_MS) break;
      this.#silentMs += lengthMs(frame);
      to -= 1;
    }
    this.#silentMs += keptMs;
    const dropped = frames.splice(from, to - from);
    for (const frame of dropped) this.bytes -= weight(frame);
    // Silence needs no write to be safe to forget.
    if (this.segments.length === 0) this.committed = dropped.at(-1)?.seq ?? this.committed;
  }

  /** Frees a quarter of the buffer at a time, so that a full one does not make every frame slow. */
  #dropOldestAudio(): void {
    let excess = LIMITS.heldInputBytes / 4;
    const kept = this.#frames.filter((frame) => {
      if (excess <= 0 || frame.type === "text" || frame.type === "activityStart") return true;
      excess -= weight(frame);
      this.#overflowedThrough = frame.seq;
      return false;
    });
    this.#keep(kept);
    // One segment stands for all that were dropped, so that their number is bounded too.
    const gone = (segment: Segment) =>
      segment.text === undefined &&
      segment !== this.#open &&
      segment.last <= this.#overflowedThrough;
    const witness = this.segments.find(gone);
    this.segments = this.segments.filter((segment) => segment === witness || !gone(segment));
  }

  #keep(frames: NumberedInput[]): void {
    this.#frames = frames;
    this.bytes = frames.reduce((sum, frame) => sum + weight(frame), 0);
  }
}

/**
 * Finds where speech starts and ends, for a model that does not. The detector only times a segment:
 * what was audible since the last one is held back and leads the next, so that a soft start or a
 * missed utterance is still heard.
 */
import { lengthMs, type Sound } from "./classifier.ts";
import { powerOf, SpeechDetector } from "./detector.ts";
import { HELD_BACKGROUND_MS, surplus } from "./trim.ts";

/** The peaks of babble, traffic and music stay under this much over the detector's threshold. */
const CLEAR_OVER_THRESHOLD = powerOf(14);
/** Sound this far under a segment's peak is probably the room's, unless it is clear. */
const FAINT_UNDER_PEAK = powerOf(-10);
/** A room that is this close to a voice hides the ends of its words, so that pauses seem longer. */
const MASKED_OVER_THRESHOLD = powerOf(24);
const MASKED_EXTRA_MS = 800;
/** Gusts of noise would keep a segment open for ever, so a long one gets no such extra. */
const LONG_SEGMENT_MS = 15_000;
/** Faint sound may also be a sentence that trails off, so it has to last this much over a pause. */
const FAINT_EXTRA_MS = 1800;
const BETWEEN_WORDS_MS = 300;
/** A word can begin this long before the detector finds it, so the end of a pause leads the next segment. */
const SOFT_ONSET_MS = 200;
/** Faint clicks each keep some silence around them, so the whole is bounded too. */
const MAX_HELD_MS = 2 * HELD_BACKGROUND_MS;
/** Trimming walks all that is held, so it waits for this many frames. */
const TRIM_EVERY_FRAMES = 50;

interface Segment<Frame> {
  peak: number;
  lengthMs: number;
  faintMs: number;
  silentMs: number;
  /** The newest frames that are audible and not voiced, which may be the start of the next word. */
  tail: Frame[];
}

interface SegmentListener<Frame> {
  /** `first` is the frame that passed for speech. `audio` follows, with what was held before it. */
  started(first: Frame): void;
  audio(frame: Frame): void;
  /** Its last `returned` frames are not the segment's after all. */
  ended(returned: number): void;
}

function newest<Frame extends Sound>(frames: Frame[], ms: number): Frame[] {
  return frames.slice(frames.findLastIndex((frame) => (ms -= lengthMs(frame)) < 0) + 1);
}

export class Endpointer<Frame extends Sound> {
  readonly #detector = new SpeechDetector();
  readonly #silenceMs: number;
  readonly #listener: SegmentListener<Frame>;
  #held: Frame[] = [];
  #untrimmed = 0;
  #segment: Segment<Frame> | undefined;

  constructor(silenceMs: number, listener: SegmentListener<Frame>) {
    this.#silenceMs = silenceMs;
    this.#listener = listener;
  }

  /** A segment is open, and stands so far out from the room that it is probably a voice. */
  get clear(): boolean {
    return (this.#segment?.peak ?? 0) > this.#detector.threshold * CLEAR_OVER_THRESHOLD;
  }

  get betweenWords(): boolean {
    return this.#detector.quietMs >= BETWEEN_WORDS_MS;
  }

  /** Sets the frame's `level`. */
  push(frame: Frame): void {
    frame.level = this.#detector.push(frame.pcm);
    if (frame.level === "voiced") this.#start(frame);
    if (this.#segment) {
      this.#listener.audio(frame);
      const { tail } = this.#segment;
      this.#segment.tail =
        frame.level === "background" ? newest([...tail, frame], SOFT_ONSET_MS) : [];
      if (this.#isOver(this.#segment, frame)) this.endSegment(this.#segment.tail);
    } else {
      this.#held.push(frame);
      if (++this.#untrimmed >= TRIM_EVERY_FRAMES) this.#trim();
    }
  }

  endSegment(leadIn: Frame[] = []): void {
    if (!this.#segment) return;
    this.#segment = undefined;
    this.#held = leadIn;
    this.#listener.ended(leadIn.length);
  }

  /** The caller says that they have finished, so whatever was audible is a segment. */
  endStream(): void {
    const audible = this.#held.findLast(({ level }) => level !== "silent");
    if (audible) this.#start(audible);
    this.endSegment();
    this.#detector.endStream();
  }

  #start(first: Frame): void {
    if (this.#segment) return;
    this.#segment = { peak: 0, lengthMs: 0, faintMs: 0, silentMs: 0, tail: [] };
    this.#listener.started(first);
    this.#trim();
    for (const frame of this.#held.splice(0)) this.#listener.audio(frame);
  }

  #isOver(segment: Segment<Frame>, frame: Frame): boolean {
    const { peak, threshold, quietMs } = this.#detector;
    segment.peak = Math.max(segment.peak, peak);
    const faint =
      peak <= Math.min(segment.peak * FAINT_UNDER_PEAK, threshold * CLEAR_OVER_THRESHOLD);
    segment.faintMs = faint ? segment.faintMs + lengthMs(frame) : 0;
    segment.silentMs = frame.level === "silent" ? segment.silentMs + lengthMs(frame) : 0;
    segment.lengthMs += lengthMs(frame);
    if (!faint) return false;
    const masked = segment.peak < threshold * MASKED_OVER_THRESHOLD;
    const maskedMs = masked && segment.lengthMs < LONG_SEGMENT_MS ? MASKED_EXTRA_MS : 0;
    // The tail goes to the next segment, so it does not count towards this one's pause.
    const tailMs = segment.tail.reduce((sum, it) => sum + lengthMs(it), 0);
    if (Math.max(segment.silentMs, quietMs - maskedMs - tailMs) >= this.#silenceMs) return true;
    return segment.faintMs >= this.#silenceMs + FAINT_EXTRA_MS && this.betweenWords;
  }

  #trim(): void {
    const spare = surplus(this.#held, HELD_BACKGROUND_MS);
    const kept = this.#held.filter((frame) => !spare.has(frame));
    this.#held = newest(kept, MAX_HELD_MS);
    this.#untrimmed = 0;
  }
}

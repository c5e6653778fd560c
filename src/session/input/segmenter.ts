/**
 * Cuts held input into typed messages and runs of sound. The sounds are the detector's guess, so
 * they may hold something up or cause a check of the link, and never let audio be forgotten.
 */
import type { Frame } from "./phrases.ts";

export interface Segment {
  first: number;
  /** Its last voiced frame. */
  last: number;
  text?: string;
  /** As for a frame, over the part of it that no answer on this link has explained. */
  voicedMs: number;
  peak: number;
  /** The peak of all of it. */
  loudest: number;
  startedAt: number;
  /** When its last voiced frame came, and when the current link was sent that. */
  spokenAt: number;
  activeAt: number;
  /** When enough had followed it for a model to take it to be over. */
  endedAt?: number;
}

const UNMEASURED = { voicedMs: 0, peak: 0, loudest: 0 };

function measure(sound: Segment, { voicedMs, peak }: Frame): void {
  sound.voicedMs += voicedMs;
  sound.peak = Math.max(sound.peak, peak);
}

export class Segmenter {
  /** Oldest first. One that has been dismissed as noise is gone, though its audio is still held. */
  segments: Segment[] = [];
  /** The sound that has not ended. */
  open: Segment | undefined;

  text(seq: number, text: string, now: number): void {
    const times = { startedAt: now, spokenAt: now, activeAt: now, endedAt: now };
    this.segments.push({ first: seq, last: seq, text, ...UNMEASURED, ...times });
  }

  voiced(frame: Frame): void {
    const { input, at } = frame;
    if (!this.open) {
      const times = { startedAt: at, spokenAt: at, activeAt: at };
      this.open = { first: input.seq, last: input.seq, ...UNMEASURED, ...times };
      this.segments.push(this.open);
    }
    this.open.last = input.seq;
    this.open.spokenAt = this.open.activeAt = at;
    this.open.loudest = Math.max(this.open.loudest, frame.peak);
    measure(this.open, frame);
  }

  end(now: number): void {
    if (this.open) this.open.endedAt = now;
    this.open = undefined;
  }

  /** Measures each sound again, from those of its `frames` that follow the frame `explained`. */
  remeasure(frames: Frame[], explained: number): void {
    const sounds = this.segments.filter(({ text }) => !text);
    for (const sound of sounds) sound.voicedMs = sound.peak = 0;
    let index = 0;
    for (const frame of frames) {
      const { seq } = frame.input;
      while ((sounds[index]?.last ?? Infinity) < seq) index++;
      const sound = sounds[index];
      if (sound && seq >= sound.first && seq > explained) measure(sound, frame);
    }
  }

  remove(gone: (segment: Segment) => boolean): void {
    if (this.open && gone(this.open)) this.open = undefined;
    this.segments = this.segments.filter((segment) => !gone(segment));
  }

  /** A new link was sent everything that had come by then, all at once. */
  resent(at: number): void {
    for (const segment of this.segments) {
      segment.activeAt = Math.max(segment.activeAt, at);
      segment.endedAt &&= Math.max(segment.endedAt, at);
    }
  }
}

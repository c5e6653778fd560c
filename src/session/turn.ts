import type { Segment } from "./input.ts";

/** A transcript that has been still for this long is taken to be whole. */
const SETTLE_MS = 400;
/** The longest that a transcript is expected to lag. */
export const LATE_TRANSCRIPT_MS = 2000;

const CJK = String.raw`[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}ー。、]`;
const SPACE_INSIDE_CJK = new RegExp(`(?<=${CJK}) +(?=${CJK})`, "gu");

/** Gemini puts spaces between Japanese and Chinese tokens. Korean keeps its own. */
export function tidyTranscript(text: string): string {
  return text.replace(SPACE_INSIDE_CJK, "").trim();
}

/** One exchange that has not been committed: what the caller said, and the model's answer. */
export class Turn {
  readonly number: number;

  heard = "";
  /** The transcript as it came: a piece for each utterance, or many fragments of each. */
  readonly pieces: string[] = [];
  firstHeardAt = Infinity;
  heardAt = 0;
  /** The model has marked the transcript as finished. */
  heardAll = false;
  /** How often newer input stopped an answer before it began. Each time, an utterance had ended. */
  falseStarts = 0;
  /** It had words when its answer began. */
  heardInTime = false;
  /** Its transcript began after later speech had, so the words may be that speech's. */
  doubtful = false;
  /** The model says that the caller is speaking, however softly. */
  speaking = false;
  /** Where the model says that the caller stopped speaking. */
  speechEndSeq: number | undefined;
  /** The caller's part has been journaled ahead of the answer. */
  opened = false;

  answeredAt = 0;
  /** The newest input that the model had been sent when its answer began. */
  answerSeq = 0;
  replyMs: number | undefined;
  said = "";
  audioMs = 0;
  /** It has made a blocking call, and has not yet spoken of the result. */
  awaitsResult = false;
  generated = false;
  /** The model has ended its turn with more to come, which may never come. */
  paused = false;
  interrupted = false;
  truncated = false;
  endedAt: number | undefined;
  /** A handle that came at the quiet point after this turn. */
  handle: string | undefined;
  /** Some handle has come since it ended, usable or not. */
  offeredHandle = false;

  constructor(number: number) {
    this.number = number;
  }

  /** Returns what was added, which is verbatim but for a space between two utterances. */
  hear(text: string, finished: boolean, now: number): string {
    const newUtterance = this.heardAll || (/[.?!]$/.test(this.heard) && /^\p{Lu}/u.test(text));
    const added = newUtterance && /\S$/.test(this.heard) && /^\S/.test(text) ? ` ${text}` : text;
    this.heard += added;
    if (text) this.pieces.push(text);
    this.firstHeardAt = Math.min(this.firstHeardAt, now);
    this.heardAt = now;
    this.heardAll = finished;
    return added;
  }

  /** A late piece for each run of speech means whole utterances, which nothing else sets apart. */
  transcript(runsOfSpeech: number): string {
    const fragments = this.pieces.slice(1).some((piece) => piece.startsWith(" "));
    const late = this.answeredAt > 0 && this.heardAt > this.answeredAt;
    const whole = late && !fragments && this.pieces.length === runsOfSpeech;
    return tidyTranscript(whole ? this.pieces.map((piece) => piece.trim()).join(" ") : this.heard);
  }

  /** Whether the segment had ended before the answer began, and before the model stopped listening. */
  answers(segment: Segment): boolean {
    if (segment.last > this.answerSeq) return false;
    return segment.text !== undefined || segment.first <= (this.speechEndSeq ?? Infinity);
  }

  /** The model was about to answer, so what it had heard was a whole utterance. */
  falseStart(): void {
    this.heardAll = true;
    this.falseStarts += 1;
  }

  stillHearing(now: number): boolean {
    return this.heard !== "" && !this.heardAll && now - this.heardAt < SETTLE_MS;
  }

  /** Whether the transcript had come to rest by `at`. */
  settledBy(at: number): boolean {
    return this.heard !== "" && this.heardAt <= at && !this.doubtful && !this.stillHearing(at);
  }
}

/**
 * Finds the runs of voice that a model would take for one utterance each. A model that does not
 * report speech leaves this guess as the only sign of how many transcripts are to come.
 */
import type { SoundLevel } from "../../audio/detector.ts";
import type { NumberedInput } from "../../protocol/model.ts";
import { PHRASE_PAUSE_MS, WORD_MS } from "../timing.ts";

export interface Frame {
  input: NumberedInput;
  /** When the current link was sent it. */
  at: number;
  ms: number;
  /** A message, and all that lies between activity marks, counts as voiced. */
  level: SoundLevel;
  /** How much of it is voiced, and the power of its loudest moment. */
  voicedMs: number;
  peak: number;
}

export interface Phrase {
  /** Its first and last voiced frames. */
  first: number;
  last: number;
  voicedMs: number;
  /** When the link was sent the pause or the mark that ends it. */
  endedAt?: number;
}

export function phrasesIn(frames: Frame[]): Phrase[] {
  const phrases: Phrase[] = [];
  let open: Phrase | undefined;
  let quietMs = 0;
  for (const { input, at, ms, level, voicedMs } of frames) {
    if (input.type === "text" || input.type === "activityStart") continue;
    if (input.type === "audio" && level === "voiced") {
      if (!open) phrases.push((open = { first: input.seq, last: input.seq, voicedMs: 0 }));
      open.last = input.seq;
      open.voicedMs += voicedMs;
      quietMs = 0;
      continue;
    }
    quietMs += ms;
    if (open && (input.type !== "audio" || quietMs >= PHRASE_PAUSE_MS)) {
      open.endedAt = at;
      open = undefined;
    }
  }
  return phrases.filter(({ voicedMs }) => voicedMs >= WORD_MS);
}

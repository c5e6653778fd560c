/** How much of each interrupted answer reached the caller. Audio is sent faster than it plays. */
import type { EventOf, SessionEvent } from "../../protocol/events.ts";

/** Faster than people speak. It bounds the guess where a transcript ran ahead of its audio. */
const MAX_CHARS_PER_MS = 25 / 1000;

export interface Interruption {
  heard: string;
  unheard: string;
}

export function isSpokenAnswer(event: SessionEvent): event is SessionEvent & { type: "utterance" } {
  return event.type === "utterance" && event.role === "agent" && event.via === "speech";
}

/** By turn, for the answers of which some words were not played. */
export function interruptionsIn(newestFirst: SessionEvent[]): Map<number, Interruption> {
  const answers = new Map<number, { text: string; audioMs: number; heardMs?: number }>();
  const reports = new Map<number, EventOf<"playback">>();
  const beganAt = new Map<number, number>();
  for (const event of newestFirst.toReversed()) {
    if (event.type === "playback") reports.set(event.turn, event);
    if (event.type === "answer.untranscribed") beganAt.set(event.turn, event.at);
    if (!isSpokenAnswer(event)) continue;
    const { turn, text, audioMs = 0, interruptedAtMs } = event;
    if (!beganAt.has(turn)) beganAt.set(turn, event.at);
    const earlier = answers.get(turn);
    if (earlier) earlier.text += text;
    else answers.set(turn, { text, audioMs, heardMs: interruptedAtMs });
  }

  const interruptions = new Map<number, Interruption>();
  for (const [turn, { text, audioMs, heardMs: estimateMs }] of answers) {
    // A report from before the answer began is about a cut one that had the same number.
    const report = reports.get(turn);
    const heardMs = report && report.at > beganAt.get(turn)! ? report.heardMs : estimateMs;
    if (heardMs === undefined) continue;
    const charsPerMs = Math.min(MAX_CHARS_PER_MS, text.length / audioMs);
    const chars = Math.round(heardMs * charsPerMs);
    // A word that was only begun counts as not heard.
    const word = new Intl.Segmenter("und", { granularity: "word" }).segment(text).containing(chars);
    if (!word) continue;
    const [heard, unheard] = [text.slice(0, word.index).trim(), text.slice(word.index).trim()];
    interruptions.set(turn, { heard, unheard });
  }
  return interruptions;
}

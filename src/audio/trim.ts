import { lengthMs, type Sound } from "./classifier.ts";

/** Background that is held back in case it is soft speech. More would be dead air on a slow uplink. */
export const HELD_BACKGROUND_MS = 30_000;
/** The pause after a word is how a model knows that a turn is over. */
const PAUSE_MS = 1000;
const LEAD_IN_MS = 500;

/** The frames that can go: the middle of each long silence, and all but the newest background. */
export function surplus(sounds: readonly Sound[], backgroundMs: number): Set<Sound> {
  const spare = new Set<Sound>();
  let sinceMs = Infinity;
  for (const sound of sounds) {
    if (sound.level === "silent" && sinceMs >= PAUSE_MS) spare.add(sound);
    sinceMs = sound.level === "silent" ? sinceMs + lengthMs(sound) : 0;
  }
  let untilMs = 0;
  for (const sound of sounds.toReversed()) {
    if (sound.level !== "voiced" && backgroundMs <= 0) spare.add(sound);
    else if (untilMs < LEAD_IN_MS) spare.delete(sound);
    untilMs = sound.level === "silent" ? untilMs + lengthMs(sound) : 0;
    if (sound.level === "background") backgroundMs -= lengthMs(sound);
  }
  return spare;
}

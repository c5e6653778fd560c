/**
 * Sound that the model never reacts to is noise if the link is working, and unheard speech if it is
 * not. Gemini has no ping, so the check is another link that hears it again. This remembers what
 * has been checked, so that a noisy room is not checked all the time.
 */
import type { ReplayBuffer } from "../input/replay-buffer.ts";
import type { Segment } from "../input/segmenter.ts";
import { REACTION_MS, STALL_MS, WORD_MS } from "../timing.ts";

const QUIET = { peak: 0, voicedMs: 0 };

export class Noise {
  /** The caller is silent, or is making a sound that has gone on too long to wait for. */
  callerAtRest = true;
  readonly #input: Pick<ReplayBuffer, "dismiss" | "holdsExplained">;
  #soundingSince: number | undefined;
  #soundAt = 0;
  #checked = new Set<Segment>();
  /** The most that checked sounds have come to. */
  #usual = QUIET;
  /** Since the last turn. With each, a silence has to be longer to end the room's noise. */
  #checks = 0;

  constructor(input: Pick<ReplayBuffer, "dismiss" | "holdsExplained">) {
    this.#input = input;
  }

  /** Dismisses clicks, and the checked sounds that had ended by `ignoredBy`. Returns the rest. */
  dismiss(sounds: Segment[], ignoredBy: number): Segment[] {
    const isNoise = (sound: Segment) =>
      sound.endedAt !== undefined &&
      (sound.voicedMs < WORD_MS || (this.#checked.has(sound) && sound.endedAt <= ignoredBy));
    // The rest of a sound that an answer explains has to stay, in case that answer is lost.
    const gone = sounds.filter((sound) => isNoise(sound) && !this.#input.holdsExplained(sound));
    if (gone.length > 0) this.#input.dismiss(gone);
    return sounds.filter((sound) => !isNoise(sound));
  }

  follow(sounds: Segment[], now: number): void {
    const soundAt = sounds.at(-1)?.activeAt ?? this.#soundAt;
    // What a room sounded like before a silence says little of the sound after it.
    if (now - this.#soundAt >= this.#checks * (STALL_MS / 2)) this.#usual = QUIET;
    this.#soundAt = Math.max(this.#soundAt, soundAt);
    const recent = sounds.some(({ activeAt, endedAt }) => !endedAt || now - activeAt < REACTION_MS);
    this.#soundingSince = recent ? (this.#soundingSince ?? now) : undefined;
    this.callerAtRest = now - (this.#soundingSince ?? -Infinity) >= STALL_MS;
  }

  /** Those that may hold a word, and that only one link has heard. */
  suspects(sounds: Segment[]): Segment[] {
    return sounds.filter((sound) => sound.voicedMs >= WORD_MS && !this.#checked.has(sound));
  }

  /** Whether it is much louder or longer than what this room's noise has been. */
  standsOut({ peak, voicedMs, endedAt }: Segment): boolean {
    return peak > 2 * this.#usual.peak || (!!endedAt && voicedMs > 2 * this.#usual.voicedMs);
  }

  checked(sounds: Segment[]): void {
    this.#checked = new Set(sounds);
    this.#checks += 1;
    this.#usual = {
      peak: Math.max(this.#usual.peak, ...sounds.map(({ peak }) => peak)),
      voicedMs: Math.max(this.#usual.voicedMs, ...sounds.map(({ voicedMs }) => voicedMs)),
    };
  }

  /** The talk has moved on, and the next sound deserves a prompt check again. */
  forgetUsual(): void {
    this.#usual = QUIET;
    this.#checks = 0;
  }
}

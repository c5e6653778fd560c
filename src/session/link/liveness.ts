/**
 * Notices dead air. A socket can look open and be dead, and a live model can stay silent, so what
 * counts is the model's reaction to the caller, and its output while it owes some.
 *
 * Sound that the model never reacts to is the hard case: it is noise if the link is alive, and
 * unheard speech if it is not. Gemini has no ping, so the check is a new link that hears it again.
 */
import type { LinkEvent } from "../../protocol/model.ts";
import type { ReplayBuffer } from "../input/replay-buffer.ts";
import type { Segment } from "../input/segmenter.ts";
import {
  GIVE_UP_MS,
  MONOLOGUE_MS,
  ONSET_MS,
  REACTION_MS,
  SENTENCE_MS,
  STALL_MS,
  TRANSCRIPT_LAG_MS,
  WORD_MS,
} from "../timing.ts";

const PROGRESS = new Set([
  "audio",
  "outputTranscript",
  "toolCalls",
  "code",
  "working",
  "turnComplete",
]);

type Input = Pick<ReplayBuffer, "dismiss" | "endSound" | "noisy" | "sounding">;

/** How the conversation stands at one tick. */
export interface Situation {
  /** `blocked`: the model waits for us. `owing`: it has a question or a prompt to answer. */
  model: "blocked" | "answering" | "owing" | "idle";
  /** When what it has said will have played. */
  playbackEndsAt: number;
  /** The model's word on whether the caller is speaking, if it gives one. */
  speaking: boolean | undefined;
  /** The sounds that no answer has covered. */
  sounds: Segment[];
  aliveAt: number;
  /** An answered turn still lacks its transcript. */
  wordsOwed: boolean;
}

export class Liveness {
  progressAt = 0;
  /** The link must be replaced. */
  stalled = false;
  /** The caller is silent, or is making a sound that has gone on too long to wait for. */
  callerAtRest = true;
  readonly #input: Input;
  #readyAt = 0;
  /** Since when there has been something for the model to react to, and since when it could have. */
  #waitingSince: number | undefined;
  #dueSince: number | undefined;
  #noisySince: number | undefined;
  /** Set while a model that has given no answer gets time to go on by itself. */
  #promptAfterMs: number | undefined;
  #reactedAt = 0;
  #prompted = false;
  #hurried = false;
  /** How the last link stood that was replaced for its silence, if no model has spoken since. */
  #replaced: Situation["model"] | undefined;
  /** The sounds for which that was last done, and the most that such sounds have come to. */
  #checked = new Set<Segment>();
  #noise = { peak: 0, voicedMs: 0 };

  constructor(input: Input) {
    this.#input = input;
  }

  /** The caller has hung up. A last sound is checked at once, so that noise is not counted as lost. */
  hurry(): void {
    this.#hurried = true;
  }

  linkReady(now: number): void {
    this.#readyAt = now;
    this.stalled = this.#prompted = false;
    this.#promptAfterMs = undefined;
    this.expectProgress(now);
  }

  /** The model has been given something, and the next move is its own. */
  expectProgress(now: number): void {
    this.progressAt = now;
    this.#reacted(now);
  }

  saw({ type }: LinkEvent, now: number): void {
    if (PROGRESS.has(type)) {
      this.expectProgress(now);
      this.#promptAfterMs = undefined;
      this.#replaced = undefined;
    } else if (type === "activity" || type === "inputTranscript") {
      this.#reacted(now);
      // A second link that hears the words and says nothing has chosen not to, and is not dead.
      if (this.#replaced && type === "inputTranscript") this.#promptAfterMs = STALL_MS / 2;
    }
  }

  noAnswer(continuing: boolean): void {
    this.#promptAfterMs = continuing ? REACTION_MS : ONSET_MS;
  }

  turnEnded(): void {
    this.#promptAfterMs = undefined;
    this.#prompted = false;
  }

  /** The talk has moved on, and the next sound deserves a prompt check again. */
  turnCommitted(): void {
    this.#noise = { peak: 0, voicedMs: 0 };
  }

  /** Says what to do about a model that has been silent when it should not be. */
  tick(situation: Situation, now: number): "prompt" | "giveUp" | undefined {
    const { model, speaking } = situation;
    const noise = situation.sounds.filter((sound) => this.#isNoise(sound, situation, now));
    if (noise.length > 0) this.#input.dismiss(noise);
    const sounds = situation.sounds.filter((sound) => !noise.includes(sound));

    const noisy = sounds.some(({ activeAt, endedAt }) => !endedAt || now - activeAt < REACTION_MS);
    this.#noisySince = noisy ? (this.#noisySince ?? now) : undefined;
    this.callerAtRest = now - (this.#noisySince ?? -Infinity) >= STALL_MS;
    this.stalled ||= this.#isOverdue({ ...situation, sounds }, now);

    if (this.#promptAfterMs === undefined || model === "blocked" || model === "idle") return;
    if (speaking ?? (this.#input.sounding && !this.callerAtRest)) this.#reactedAt = now;
    if (now - this.#reactedAt < this.#promptAfterMs) return;
    this.#promptAfterMs = undefined;
    if (this.#prompted) return "giveUp";
    this.#prompted = true;
    return "prompt";
  }

  #reacted(now: number): void {
    this.#reactedAt = now;
    this.#waitingSince = this.#dueSince = undefined;
  }

  #isNoise(sound: Segment, { model, aliveAt }: Situation, now: number): boolean {
    const { endedAt, voicedMs, activeAt } = sound;
    if (endedAt === undefined || model !== "idle") return false;
    if (voicedMs < WORD_MS) return true;
    if (voicedMs < SENTENCE_MS && aliveAt >= Math.max(endedAt, activeAt + TRANSCRIPT_LAG_MS))
      return true;
    const patienceMs = this.#hurried ? TRANSCRIPT_LAG_MS : STALL_MS;
    return this.#checked.has(sound) && now - Math.max(this.#readyAt, endedAt) >= patienceMs;
  }

  #isOverdue(situation: Situation, now: number): boolean {
    const { model, playbackEndsAt, speaking, sounds, wordsOwed, aliveAt } = situation;
    if (model === "blocked") return false;
    if (model === "answering") return now - Math.max(this.progressAt, playbackEndsAt) >= STALL_MS;
    if (wordsOwed && now - aliveAt >= STALL_MS) return true;
    const suspects = sounds.filter(
      (sound) => sound.voicedMs >= WORD_MS && !this.#checked.has(sound),
    );
    if (model === "idle" && suspects.length === 0) {
      this.#waitingSince = this.#dueSince = undefined;
      return false;
    }

    // The wait starts when the caller has first finished, and only a reaction restarts it.
    const waitedMs = now - (this.#waitingSince ??= now);
    const last = sounds.at(-1);
    // A noisy room hides the end of speech, so there a monologue is checked once.
    const monologue = speaking && last && (this.#replaced === "owing" || !this.#input.noisy);
    const endless = waitedMs >= 2 * STALL_MS && !monologue;
    const toldOver = speaking === false && model === "owing";
    if (last?.endedAt && now - last.activeAt >= TRANSCRIPT_LAG_MS) {
      this.#dueSince ??= Math.max(this.#waitingSince, last.endedAt);
    } else if (endless || toldOver || !(speaking || last)) {
      this.#dueSince ??= now;
    }
    const { peak, voicedMs } = this.#noise;
    const unusual = suspects.some(
      (sound) => sound.peak > 2 * peak || (sound.endedAt && sound.voicedMs > 2 * voicedMs),
    );
    const due = (model === "owing" || unusual) && now - (this.#dueSince ?? now) >= STALL_MS;
    const ignored = this.#hurried && suspects.length > 0 && this.#dueSince !== undefined;
    // Speech can hide in any noise that the detector takes for sound, so the checks go on.
    const limitMs = model === "idle" ? GIVE_UP_MS : MONOLOGUE_MS;
    if (!due && !(ignored && model === "idle") && waitedMs < limitMs) return false;

    this.#replaced = model;
    if (model === "owing") return true;
    // One that never ends could never be dismissed.
    this.#input.endSound(now);
    this.#checked = new Set(sounds);
    this.#noise = {
      peak: Math.max(peak, ...sounds.map((sound) => sound.peak)),
      voicedMs: Math.max(voicedMs, ...sounds.map((sound) => sound.voicedMs)),
    };
    return true;
  }
}

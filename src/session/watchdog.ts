/**
 * Notices dead air. A socket can look open and be dead, and a live model can stay silent, so only
 * the model's output counts as progress, and only while it owes some.
 *
 * Sound that the model never reacts to is the hard case: it is noise if the link is alive, and lost
 * speech if it is not. It is therefore held until the link has shown life, or has been replaced.
 */
import type { LinkEvent, ModelLink } from "../protocol/model.ts";
import type { Segment } from "./input.ts";
import type { Parts } from "./parts.ts";
import { ANSWER } from "./prompts.ts";

const STALL_MS = 10_000;
/** Sound that stays untranscribed for this long no longer holds anything up. */
const NOISE_MS = 3000;
/** In a noisy room, short sounds are not worth a new link each, and are given up after this long. */
const MAX_HOLD_MS = 30_000;
const CLICK_MS = 100;
/** This much sound was probably meant to be heard. */
const SENTENCE_MS = 800;
/** How long a turn that ended with nothing said gets to continue by itself. */
const EMPTY_TURN_MS = { final: 300, continuing: 3000 };

const PROGRESS = new Set(["audio", "said", "toolCalls", "code", "working", "turnComplete"]);

export class Watchdog {
  progressAt = 0;
  /** When the link last sent anything at all. */
  aliveAt = 0;
  readonly #parts: Parts;
  #modelHearsSpeech = false;
  #nudgeAfterMs: number | undefined;
  #nudged = false;
  /** The input for which a link was last replaced, with no other sign that it had failed. */
  #retriedThrough = 0;
  /** A sound has turned out to be noise, and the caller has not been heard since. */
  #noisy = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The caller is silent, or is making a sound that the model has not taken for speech. */
  get callerAtRest(): boolean {
    const { turns, clock } = this.#parts;
    if (this.#understood) return false;
    const since = clock.now() - NOISE_MS;
    return turns.unanswered().every(({ startedAt, endedAt }) => (endedAt ?? startedAt) <= since);
  }

  get stalled(): boolean {
    const { turns, calls, notes, input, dialogue, clock } = this.#parts;
    if (calls.anyBlocking) return false;
    if (turns.answering) {
      const since = Math.max(this.progressAt, dialogue.playbackEndsAt);
      return clock.now() - since >= STALL_MS;
    }
    if (input.unfinished || this.#waitedMs < STALL_MS) return false;
    if (this.#understood || notes.awaitingReply) return true;
    const sound = turns.unanswered();
    if (sound.length === 0 || (this.#noisy && voicedMs(sound) < SENTENCE_MS)) return false;
    this.#retriedThrough = input.received;
    return true;
  }

  get #understood(): boolean {
    const { turns } = this.#parts;
    if (this.#modelHearsSpeech || turns.listening.heard) return true;
    return turns.unanswered().some(({ text }) => text !== undefined);
  }

  get #waitedMs(): number {
    const { turns, notes, clock } = this.#parts;
    const askedAt = turns.unanswered().at(-1)?.endedAt ?? turns.listening.heardAt;
    return clock.now() - Math.max(this.progressAt, askedAt, notes.toldAt);
  }

  reset(): void {
    this.progressAt = this.#parts.clock.now();
    this.#modelHearsSpeech = false;
    this.turnEnded();
  }

  saw(event: LinkEvent): void {
    this.aliveAt = this.#parts.clock.now();
    if (PROGRESS.has(event.type)) {
      this.progressAt = this.aliveAt;
      this.#nudgeAfterMs = undefined;
      this.#modelHearsSpeech &&= event.type === "turnComplete";
    } else if (event.type === "activity") {
      this.#modelHearsSpeech = event.speaking;
    } else if (event.type === "heard") {
      this.#noisy = false;
    }
  }

  emptyTurn(continuing: boolean): void {
    this.#nudgeAfterMs = continuing ? EMPTY_TURN_MS.continuing : EMPTY_TURN_MS.final;
  }

  turnEnded(): void {
    this.#nudgeAfterMs = undefined;
    this.#nudged = false;
  }

  review(link: ModelLink): void {
    const { input, calls, turns, notes, dialogue } = this.#parts;
    if (input.sounding || calls.anyBlocking) return;
    if (!turns.answering && !turns.waiting && !this.#understood) this.#releaseNoise();
    if (this.#nudgeAfterMs === undefined || this.#waitedMs < this.#nudgeAfterMs) return;
    this.#nudgeAfterMs = undefined;
    if (!turns.answering && !this.#understood && !notes.awaitingReply) return;
    if (this.#nudged) return dialogue.abandonTurn();
    this.#nudged = true;
    this.progressAt = this.#parts.clock.now();
    link.tell(ANSWER, true);
  }

  #releaseNoise(): void {
    const { input, gaps, notes } = this.#parts;
    const last = input.segments.at(-1);
    if (input.unfinished || last?.endedAt === undefined) return;
    const soundMs = voicedMs(input.segments);
    const long = soundMs >= SENTENCE_MS;
    if (this.#waitedMs < (long ? STALL_MS : NOISE_MS)) return;
    const alive = this.aliveAt - last.endedAt >= NOISE_MS - 1000;
    const retried = last.last <= this.#retriedThrough || this.#waitedMs >= MAX_HOLD_MS;
    if (!alive && !retried && soundMs > CLICK_MS) return;

    input.release(last.last);
    if (long && !this.#noisy) gaps.askAgain("unheard");
    else if (long || retried) gaps.record("unheard");
    this.#noisy ||= long || retried;
    // A note that was left for this sound to prompt now needs a prompt of its own.
    if (notes.awaitingReply) this.#nudgeAfterMs = 0;
  }
}

function voicedMs(segments: Segment[]): number {
  return segments.reduce((sum, segment) => sum + segment.voicedMs, 0);
}

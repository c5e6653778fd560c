/**
 * Notices dead air. A socket can look open and be dead, and a live model can stay silent, so only
 * the model's output counts as progress, and only while it owes some.
 *
 * Sound that the model never reacts to is the hard case: it is noise if the link is alive, and lost
 * speech if it is not. It is therefore held until the link has shown life, or has been replaced.
 * Sound can also go on for ever, so no wait here ends only when the line falls silent.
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
/** Longer than people talk without a pause, and shorter than the input that is held. */
const MONOLOGUE_MS = 100_000;
const CLICK_MS = 100;
/** This much sound was probably meant to be heard. */
const SENTENCE_MS = 800;
/** How long a model that has said nothing gets to go on by itself. */
const NUDGE_MS = { emptyTurn: 300, continuingTurn: 3000, secondLink: 5000 };

const PROGRESS = new Set(["audio", "said", "toolCalls", "code", "working", "turnComplete"]);

export class Watchdog {
  progressAt = 0;
  /** When the link last sent anything at all. */
  aliveAt = 0;
  readonly #parts: Parts;
  #activityAt = 0;
  /** The model that has been seen to say when speech starts and ends. */
  #reportingModel: string | undefined;
  #nudgeAfterMs: number | undefined;
  #nudged = false;
  /** A link has been replaced for its silence, and no model has spoken since. */
  #replaced = false;
  /** The input for which that was last done. */
  #retriedThrough = 0;
  /** A sound has turned out to be noise, and the caller has not been heard since. */
  #noisy = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The caller is silent, or is making a sound that the model has not taken for speech. */
  get callerAtRest(): boolean {
    const { turns, clock } = this.#parts;
    if (this.understood) return false;
    const now = clock.now();
    const sound = turns.unanswered().filter((one) => !one.endedAt || one.voicedMs > CLICK_MS);
    if (sound.every(({ startedAt, endedAt = startedAt }) => now - endedAt >= NOISE_MS)) return true;
    const clatter = sound.findLast(
      ({ startedAt }, index) => startedAt - (sound[index - 1]?.endedAt ?? -Infinity) >= NOISE_MS,
    );
    return now - (clatter?.startedAt ?? now) >= STALL_MS;
  }

  /** There is input that the model has taken, or will take, for the caller's words. */
  get understood(): boolean {
    const { turns } = this.#parts;
    if (turns.listening.speaking || turns.listening.heard) return true;
    return turns.unanswered().some(({ text }) => text !== undefined);
  }

  /** The link is replaced if this is true. */
  get stalled(): boolean {
    const { turns, calls, input, dialogue, clock } = this.#parts;
    if (calls.anyBlocking) return false;
    if (turns.answering) {
      const since = Math.max(this.progressAt, dialogue.playbackEndsAt);
      return clock.now() - since >= STALL_MS;
    }
    if (!this.#overdue && !this.#deaf) return false;
    this.#replaced = true;
    this.#retriedThrough = input.received;
    return true;
  }

  /** The caller has finished, and the answer has not begun. */
  get #overdue(): boolean {
    const { turns, notes, input } = this.#parts;
    if (input.unfinished && !this.#soundIsNoise) return false;
    const sound = turns.unanswered();
    const tooSoftToHold = turns.listening.speaking && sound.length === 0;
    if (this.#waitedMs < (tooSoftToHold ? MAX_HOLD_MS : STALL_MS)) return false;
    if (this.understood || notes.awaitingReply) return true;
    return sound.length > 0 && (!this.#noisy || voicedMs(sound) >= SENTENCE_MS);
  }

  /** The caller keeps trying, or the room is never quiet, and the link has reacted to none of it. */
  get #deaf(): boolean {
    const { turns, clock } = this.#parts;
    const now = clock.now();
    const reactedAt = Math.max(this.progressAt, this.#activityAt, turns.listening.heardAt);
    if (now - reactedAt < STALL_MS) return false;
    const ignored = turns.unanswered().filter(({ endedAt = now }) => endedAt >= reactedAt);
    const due = ignored.filter(({ endedAt = now }) => now - endedAt >= STALL_MS);
    if (due.some(({ text }) => text !== undefined)) return true;
    if (this.#replaced || !ignored[0]) return false;
    const asked = ignored.slice(0, ignored.findLastIndex(({ finished }) => finished) + 1);
    if (due.some(({ finished }) => finished) && voicedMs(asked) >= SENTENCE_MS) return true;
    const ignoredMs = now - Math.max(reactedAt, ignored[0].startedAt);
    return (
      this.reportsActivity && ignoredMs >= (turns.listening.speaking ? MONOLOGUE_MS : MAX_HOLD_MS)
    );
  }

  /** This model says when it hears speech, so sound that it says nothing of is noise. */
  get reportsActivity(): boolean {
    return this.#reportingModel === this.#parts.connection.model;
  }

  /** The model owes an answer, and would have said so if the caller were still speaking. */
  get #soundIsNoise(): boolean {
    const { turns, notes } = this.#parts;
    if (!this.reportsActivity || turns.listening.speaking) return false;
    return this.understood || notes.awaitingReply || turns.answering !== undefined;
  }

  get #waitedMs(): number {
    const { turns, notes, clock } = this.#parts;
    const soundAt = this.#soundIsNoise ? 0 : (turns.unanswered().at(-1)?.endedAt ?? 0);
    const typedAt = turns.unanswered().findLast(({ text }) => text !== undefined)?.endedAt ?? 0;
    const askedAt = Math.max(soundAt, typedAt, turns.listening.heardAt, this.#activityAt);
    return clock.now() - Math.max(this.progressAt, askedAt, notes.toldAt);
  }

  reset(): void {
    this.progressAt = this.#parts.clock.now();
    this.turnEnded();
  }

  saw(event: LinkEvent): void {
    this.aliveAt = this.#parts.clock.now();
    if (PROGRESS.has(event.type)) {
      this.progressAt = this.aliveAt;
      this.#nudgeAfterMs = undefined;
      this.#replaced = false;
    } else if (event.type === "activity") {
      this.#activityAt = this.aliveAt;
      this.#reportingModel = this.#parts.connection.model;
    } else if (event.type === "heard") {
      this.#noisy = false;
      // A second link that hears the words and says nothing has chosen not to, and is not dead.
      if (this.#replaced) this.#nudgeAfterMs = NUDGE_MS.secondLink;
    }
  }

  emptyTurn(continuing: boolean): void {
    this.#nudgeAfterMs = continuing ? NUDGE_MS.continuingTurn : NUDGE_MS.emptyTurn;
  }

  turnEnded(): void {
    this.#nudgeAfterMs = undefined;
    this.#nudged = false;
  }

  /** An answer has played to its end. Speech would have cut it, so sound during it was its echo. */
  discountEcho(): void {
    const { turns, input } = this.#parts;
    if (input.manual || !input.interrupts || this.understood) return;
    const sound = turns.unanswered();
    // Less than this may be the start of a reply, which has crossed the end of the answer.
    if (voicedMs(sound) >= SENTENCE_MS) for (const segment of sound) segment.voicedMs = 0;
  }

  review(link: ModelLink): void {
    const { input, calls, turns, notes, dialogue, connection, clock } = this.#parts;
    if (calls.anyBlocking) return;
    // It has outlived any stall, and is only listening to a long story or a loud room.
    if (!turns.answering && clock.now() - this.progressAt >= 2 * STALL_MS) connection.proved();
    if (input.sounding && !this.#soundIsNoise) return;
    if (!turns.answering && !turns.waiting && !this.understood) this.#releaseNoise();
    if (this.#nudgeAfterMs === undefined || this.#waitedMs < this.#nudgeAfterMs) return;
    this.#nudgeAfterMs = undefined;
    if (!turns.answering && !this.understood && !notes.awaitingReply) return;
    // A message sent since the last empty turn has yet to be refused, and the link may be dead.
    const askedAgain = turns.unanswered().some(({ startedAt }) => startedAt > this.progressAt);
    if (this.#nudged) return askedAgain ? undefined : dialogue.abandonTurn();
    this.#nudged = true;
    this.progressAt = clock.now();
    link.tell(ANSWER, true);
  }

  #releaseNoise(): void {
    const { input, gaps, store } = this.#parts;
    const last = input.segments.at(-1);
    if (input.unfinished || last?.endedAt === undefined) return;
    const soundMs = voicedMs(input.segments);
    const long = soundMs >= SENTENCE_MS;
    if (this.#waitedMs < (long ? STALL_MS : NOISE_MS)) return;
    const alive = this.aliveAt - last.endedAt >= NOISE_MS - 1000;
    const retried = last.last <= this.#retriedThrough || this.#waitedMs >= MAX_HOLD_MS;
    if (!alive && !retried && soundMs > CLICK_MS) return;

    input.release(last.last);
    // The client will forget the sound, and would report it lost to a session that had not.
    store.touch();
    if (long && !this.#noisy) gaps.askAgain("unheard");
    else if (long || retried) gaps.record("unheard");
    this.#noisy ||= long || retried;
  }
}

function voicedMs(segments: Segment[]): number {
  return segments.reduce((sum, segment) => sum + segment.voicedMs, 0);
}

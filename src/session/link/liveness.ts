/**
 * Notices dead air. Only an audible answer or a tool call is progress, and until one comes a wait
 * goes through these steps:
 *
 *   on time → overdue → second link tried → the turn is given up, or the link is replaced
 *
 * The second link is a hedge where one can be had, and otherwise this link's replacement. A model
 * that has ended its turn empty is prompted once, in any step. One that is silent may only be slow,
 * and a prompt would cut it off, so it is prompted only when a second link has been silent too.
 */
import type { LinkEvent, ModelTraits, TurnFailure } from "../../protocol/model.ts";
import type { ReplayBuffer } from "../input/replay-buffer.ts";
import type { Segment } from "../input/segmenter.ts";
import type { Stall } from "../ports.ts";
import {
  END_OF_SPEECH_MS,
  GIVE_UP_MS,
  MONOLOGUE_MS,
  ONSET_MS,
  REACTION_MS,
  STALL_MS,
  TRANSCRIPT_LAG_MS,
} from "../timing.ts";
import { Noise } from "./noise.ts";
import { ReplyTimes } from "./reply-times.ts";

/** How many turns in a row one link may decline on its word alone, before it counts as bad. */
const MAX_DECLINES = 2;
/**
 * The model loses its choice to stay silent when this many links in a row were replaced for it,
 * or it has declined this many turns in a row. A model that is not known to decline gets the lesser.
 */
const MAX_SILENCES = 2;
const MAX_DECLINED_TURNS = 8;

type Input = Pick<ReplayBuffer, "dismiss" | "endSound" | "holdsExplained" | "noisy">;

/** How the conversation stands at one tick. */
export interface Situation {
  /**
   * `blocked`: the model waits for us, or for the rest of the caller's audio. `asked`: it has speech
   * to answer, if it chooses. `owing`: it has a message, a note or a result to answer.
   */
  model: "blocked" | "answering" | "owing" | "asked" | "idle";
  traits: Pick<ModelTraits, "replyMs" | "declines" | "listens">;
  /** When what it has said will have played. */
  playbackEndsAt: number;
  /** The model's word on whether the caller is speaking, if it gives one. */
  speaking: boolean | undefined;
  /** It is known to show speech before it answers, by a report or by a transcript. */
  showsSpeech: boolean;
  /** The sounds and messages that no answer has covered. */
  unanswered: Segment[];
  /** How many utterances the model has reported among them. */
  utterances: number;
  /** The detector has found a phrase among them that the model has not reported. */
  unreported: boolean;
  /** The caller has hung up, after a sound that has no words yet. */
  unheard: boolean;
  /** The answer has begun with a tool call, and the rest of it is owed. */
  midTurn: boolean;
  /** The last answer is not committed yet, or is about to go on, so a hedge would give it again. */
  settling: boolean;
  aliveAt: number;
  /** A transcript that has to come has not. */
  wordsOwed: boolean;
}

/**
 * What a hedge that lost has shown: that the input has words for it, that it has none, that its
 * link failed, that a new link is not worth trying just now, or nothing.
 */
export type Finding = "heard" | "deaf" | "failed" | "futile" | "unknown";

/** One wait for an answer. Once it is overdue, nothing that the caller says starts it again. */
export interface Wait {
  startedAt: number;
  /** When the caller last finished, or the model was last told something. */
  since: number;
  /** How far the caller's pauses have run past the usual reply time, together. */
  lateMs: number;
  /** Turns that ended as rejected or inaudible. */
  faults: number;
  /** How long this call's model may take. */
  overdueMs: number;
  overdue?: Overdue;
}

interface Overdue {
  deadline: number;
  sounds: Segment[];
  hedge: "due" | "running" | Finding;
}

/** What has become of the newest input. */
interface Attempt {
  inputs: number;
  /** The model has ended its turn without an answer. It may go on by itself if `continuing`. */
  empty?: { at: number; continuing: boolean };
  promptedAt?: number;
}

/** How long the caller must be quiet after an empty turn. One who pauses in a number is not done. */
function pauseMs(model: Situation["model"]): number {
  return model === "asked" ? END_OF_SPEECH_MS + ONSET_MS : ONSET_MS;
}

export class Liveness {
  progressAt = 0;
  stalled: Stall | undefined;
  wait: Wait | undefined;
  mayDecline = true;
  /** The caller has hung up. A last sound is checked at once, so that noise is not counted as lost. */
  hurried = false;
  readonly #input: Input;
  readonly #noise: Noise;
  readonly #replyTimes = new ReplyTimes();
  #attempt: Attempt = { inputs: 0 };
  #readyAt = 0;
  #reactedAt = 0;
  #tickedAt = 0;
  #missedAt: number | undefined;
  /** Noise beside a declined remark looks like missed speech, so such replacements are spaced out. */
  #replacedForMissAt = -Infinity;
  #declines = 0;
  /** Since the last answer: the links replaced for their silence, and the turns declined. */
  #silences = 0;
  #declinedTurns = 0;
  /** This link has the input that the last one left unanswered. */
  #secondLink = false;
  /** A model that is prompted in mid-turn may only call its tool again, so that is done once. */
  #promptedMidTurn = false;

  constructor(input: Input) {
    this.#input = input;
    this.#noise = new Noise(input);
  }

  get callerAtRest(): boolean {
    return this.#noise.callerAtRest;
  }

  /** This link has failed a turn with speech unreported, and no second link has judged that. */
  get missed(): boolean {
    return this.#missedAt !== undefined;
  }

  /** Two links have heard the caller's words, and neither has answered. */
  get confirmed(): boolean {
    return this.#secondLink || this.wait?.overdue?.hedge === "heard";
  }

  linkReady(now: number): void {
    this.#readyAt = now;
    this.stalled = undefined;
    this.#declines = 0;
    this.#missedAt = undefined;
    this.turnEnded();
    this.expectProgress(now);
  }

  /** The model has been given something, and the next move is its own. */
  expectProgress(now: number): void {
    this.progressAt = now;
    this.wait = undefined;
    this.#attempt = { inputs: 0 };
  }

  /** The model has made a sound, written a word or called a tool. */
  progress(now: number): void {
    if (this.wait) this.#replyTimes.add(now - this.wait.since);
    this.#declines = this.#silences = this.#declinedTurns = 0;
    this.#endWait(now);
  }

  saw({ type }: LinkEvent, now: number): void {
    const overdue = this.wait?.overdue;
    // Thinking earns more time, but not for ever.
    if (type === "working" && overdue && now - this.progressAt < MONOLOGUE_MS)
      overdue.deadline = now + STALL_MS;
    if (type !== "activity" && type !== "inputTranscript") return;
    this.#reactedAt = now;
    if (this.wait && !overdue) this.wait.startedAt = now;
  }

  /** `heardSpeech`: the model has reported an utterance in this turn. */
  emptyTurn(failure: TurnFailure, continuing: boolean, heardSpeech: boolean, now: number): void {
    this.#attempt.empty = { at: now, continuing };
    // Another failure can hide the empty turn that follows missed speech.
    if (failure === "empty" || !heardSpeech) this.#missedAt ??= now;
    if (failure !== "empty" && this.wait) this.wait.faults += 1;
  }

  hedgeLost(overdue: Overdue, finding: Finding): void {
    // Missed speech is worth another dial, for as long as the hedge's own limit allows.
    overdue.hedge = finding === "failed" && this.missed ? "due" : finding;
    if (finding !== "unknown" && finding !== "failed") this.#missedAt = undefined;
  }

  turnEnded(): void {
    this.#promptedMidTurn = false;
  }

  turnCommitted(): void {
    this.#noise.forgetUsual();
  }

  /** Says what to do about a model that has been silent when it should not be. */
  tick(situation: Situation, now: number): "hedge" | "prompt" | "giveUp" | undefined {
    const { model, playbackEndsAt, unanswered, utterances, wordsOwed, aliveAt } = situation;
    const elapsedMs = now - this.#tickedAt;
    this.#tickedAt = now;
    if (!situation.unreported) this.#missedAt = undefined;
    const sounds = this.#sounds(situation, now);
    const maxDeclined = situation.traits.declines ? MAX_DECLINED_TURNS : MAX_SILENCES;
    this.mayDecline = this.#silences < MAX_SILENCES && this.#declinedTurns < maxDeclined;
    if (model === "answering" && now - Math.max(this.progressAt, playbackEndsAt) >= STALL_MS)
      this.stalled = "silent";
    if (model === "blocked" || model === "answering") return (this.wait = undefined);
    if (wordsOwed && now - aliveAt >= STALL_MS) this.stalled = "silent";

    const inputs = utterances + unanswered.filter(({ text }) => text).length;
    if (inputs > this.#attempt.inputs) this.#attempt = { inputs };
    const suspects = this.#noise.suspects(sounds);
    if (model === "idle" && suspects.length === 0) {
      // What the last link left unanswered has turned out to be nothing.
      if (now - this.#readyAt >= STALL_MS) this.#secondLink = false;
      return (this.wait = undefined);
    }

    const { usualMs, overdueMs } = this.#replyTimes.of(situation.traits.replyMs);
    const wait = (this.wait ??= { startedAt: now, since: now, lateMs: 0, faults: 0, overdueMs });
    // A model with nothing to add to what it said or did would only do that again on another link.
    if (this.#promptedMidTurn && this.#attempt.empty)
      return wait.faults === 0 ? this.#giveUp(now) : this.#replace("bad");
    const quietMs = this.#quietMs(wait, situation, sounds, now);
    wait.lateMs += Math.max(0, Math.min(elapsedMs, quietMs - usualMs));
    const unusual = !situation.settling && suspects.some((sound) => this.#noise.standsOut(sound));
    const urgent = model !== "idle" || unusual;
    const late = urgent && wait.lateMs >= overdueMs - usualMs;
    // The model would answer without what it has missed. Speech that has just begun gets its report.
    const checksMiss = now - (this.#missedAt ?? now) >= ONSET_MS;
    if (late || checksMiss || this.#failedTwice(wait) || this.#isEndless(wait, situation, now)) {
      wait.overdue ??= this.#overdue(model, sounds, now + STALL_MS - Math.min(quietMs, overdueMs));
    }

    const inDoubt = model === "idle" || (situation.unheard && suspects.length > 0);
    if (this.hurried && inDoubt && quietMs >= TRANSCRIPT_LAG_MS) this.#check(sounds, now);
    if (wait.overdue?.hedge === "due") return "hedge";
    const unhedged = checksMiss && wait.overdue?.hedge === "unknown";
    if (unhedged && now - this.#replacedForMissAt >= GIVE_UP_MS) {
      this.#replacedForMissAt = now;
      this.stalled = "check";
      return undefined;
    }
    if (unhedged) this.#missedAt = undefined;
    const hedging = wait.overdue?.hedge === "running";
    if (model !== "idle" && this.#needsPrompt(situation, quietMs, hedging, now)) {
      this.#attempt = { inputs, promptedAt: now };
      this.#promptedMidTurn = situation.midTurn;
      return "prompt";
    }
    return hedging ? undefined : this.#conclude(wait, situation, sounds, now);
  }

  #sounds(situation: Situation, now: number): Segment[] {
    const { model, unanswered, traits, utterances, aliveAt, showsSpeech } = situation;
    const reactionMs = showsSpeech ? TRANSCRIPT_LAG_MS : END_OF_SPEECH_MS + REACTION_MS;
    const patienceMs = this.hurried ? reactionMs : STALL_MS;
    const ignoredBy = now - this.#readyAt >= patienceMs ? now - patienceMs : 0;
    const all = unanswered.filter(({ text }) => !text);
    // A link that finds the ends of speech itself reports on each in turn, however late.
    const reporting = !traits.listens && (utterances > 0 || now - aliveAt < ONSET_MS);
    const sounds = model === "idle" && !reporting ? this.#noise.dismiss(all, ignoredBy) : all;
    this.#noise.follow(sounds, now);
    return sounds;
  }

  /** How long the model has had to answer, which is not at all while the caller goes on. */
  #quietMs(wait: Wait, situation: Situation, sounds: Segment[], now: number): number {
    const { model, speaking, unanswered } = situation;
    // In a loud room the detector may never hear the end of speech, and the model's word has to do.
    const drowned = this.#input.noisy && (this.callerAtRest || model === "owing");
    const toldOver = speaking === false || (!speaking && drowned);
    const last = model !== "idle" && toldOver ? undefined : sounds.at(-1);
    const typedAt = unanswered.findLast(({ text }) => text)?.activeAt ?? 0;
    const reactedAt = this.#reactedAt - ONSET_MS;
    wait.since = Math.max(this.progressAt, typedAt, reactedAt, last?.activeAt ?? 0);
    return (last ? !last.endedAt : speaking) ? 0 : now - wait.since;
  }

  /** Speech can hide in any noise that the detector takes for sound, so no wait is without end. */
  #isEndless({ startedAt }: Wait, { speaking, unanswered }: Situation, now: number): boolean {
    // A noisy room hides the end of speech, so there a monologue is checked once.
    const monologue = speaking && unanswered.length > 0 && (this.confirmed || !this.#input.noisy);
    return now - startedAt >= (monologue ? MONOLOGUE_MS : 2 * STALL_MS);
  }

  #failedTwice({ faults }: Wait): boolean {
    const { empty, promptedAt } = this.#attempt;
    return faults > 1 || (empty !== undefined && promptedAt !== undefined);
  }

  #overdue(model: Situation["model"], sounds: Segment[], deadline: number): Overdue {
    // End the open sound, since only a sound that has ended can be dismissed as noise.
    if (model === "idle") this.#input.endSound(this.#tickedAt);
    return { deadline, sounds, hedge: this.#secondLink || this.hurried ? "unknown" : "due" };
  }

  #needsPrompt({ model, utterances }: Situation, quietMs: number, hedging: boolean, now: number) {
    const { empty, promptedAt } = this.#attempt;
    if (promptedAt !== undefined || (this.wait?.faults ?? 0) > 1) return false;
    if (!empty)
      return model === "asked" && utterances > 0 && this.#secondLink && quietMs >= STALL_MS / 2;
    if (hedging && (this.missed || empty.continuing)) return false;
    return (
      quietMs >= pauseMs(model) && now - empty.at >= (empty.continuing ? REACTION_MS : ONSET_MS)
    );
  }

  #conclude(wait: Wait, { model, utterances }: Situation, sounds: Segment[], now: number) {
    const { overdue } = wait;
    if (!overdue) return undefined;
    if (model === "idle") {
      if (overdue.hedge === "deaf") {
        this.#noise.checked(overdue.sounds);
        this.wait = undefined;
      } else if (now >= overdue.deadline) this.#check(sounds, now);
      return undefined;
    }

    const optional = model === "asked" && this.mayDecline;
    const { promptedAt } = this.#attempt;
    if (this.#failedTwice(wait)) {
      const believed =
        model === "owing"
          ? this.confirmed
          : optional && (this.confirmed || ++this.#declines <= MAX_DECLINES);
      return believed && wait.faults === 0 ? this.#giveUp(now) : this.#replace("bad");
    }
    const declining = optional && this.confirmed;
    const ignored = now - (promptedAt ?? Infinity) >= STALL_MS;
    // A hedge has been prompted already.
    if (declining && (ignored || overdue.hedge === "heard")) return this.#giveUp(now);
    const deadline = overdue.deadline + (declining ? GIVE_UP_MS - STALL_MS : 0);
    if (now < deadline || (promptedAt !== undefined && !ignored)) return undefined;
    return this.#replace(utterances > 0 ? "bad" : "silent");
  }

  /**
   * With no hedge to be had, the link's replacement hears the sounds again. In a quiet room they
   * were probably speech, and a resumed session could be as deaf to it as this one.
   */
  #check(sounds: Segment[], now: number): void {
    this.#input.endSound(now);
    this.#noise.checked(sounds);
    this.stalled = this.#input.noisy ? "check" : "bad";
  }

  #replace(stall: Stall): undefined {
    if (!this.stalled) this.#silences += 1;
    this.stalled = stall;
    this.#secondLink = true;
  }

  #giveUp(now: number): "giveUp" {
    this.#declinedTurns += 1;
    this.#endWait(now);
    return "giveUp";
  }

  #endWait(now: number): void {
    this.#secondLink = false;
    this.#missedAt = undefined;
    this.expectProgress(now);
  }
}

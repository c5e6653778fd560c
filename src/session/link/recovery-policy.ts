/**
 * Chooses what to try after a link has failed: resume, rebuild, the fallback model, and last of all
 * nothing. Trouble lasts until a link has proved healthy, so one that connects and then dies goes
 * through the same steps, under the same limit, as one that never connects.
 */
import type { LinkFailure } from "../../protocol/model.ts";
import type { Random } from "../../protocol/ports.ts";
import { backoffMs } from "../../protocol/time.ts";
import { GIVE_UP_MS, QUOTA_RETRY_MS, RETRY_MS, STALL_MS } from "../timing.ts";

/** About 20,000 tokens: an hour of talk. */
const HISTORY_CHARS = 80_000;
/** Google refuses a resume while it thinks the old socket open, so one refusal proves nothing. */
const RESUME_DIALS = 4;
/** Strikes are for links that died while they owed an answer. */
const STRIKES_TO_REBUILD = 3;
const STRIKES_TO_DROP_INPUT = 5;
/** A rebuilt session that is as bad as the last shows that the model is at fault. */
const BAD_SESSIONS_TO_FALL_BACK = 2;

interface Step {
  delayMs: number;
  forgetHandle: boolean;
  dropInput: boolean;
}

interface FailedLink {
  failure: LinkFailure;
  connected: boolean;
  owedAnswer: boolean;
  /** It had begun that answer, and so had accepted the input. */
  answering: boolean;
  /** The first uncommitted turn. */
  turn: number;
}

export class RecoveryPolicy {
  /** Once the fallback is in use it stays, until the call parks or changes agent. */
  onFallback = false;
  historyChars = HISTORY_CHARS;
  readonly #random: Random;
  #troubleSince: number | undefined;
  #failures = 0;
  #failedDials = 0;
  #strikes = 0;
  #badSessions = 0;
  #turn = 0;

  constructor(random: Random) {
    this.#random = random;
  }

  /** Undefined when nothing is left to try. */
  next(link: FailedLink, now: number, hasFallback: boolean): Step | undefined {
    const { next, code } = link.failure;
    const silent = code === "model_silent";
    this.#troubleSince ??= now;
    const troubledMs = now - this.#troubleSince;
    if (troubledMs >= GIVE_UP_MS) return undefined;

    this.#failures += 1;
    this.#failedDials = link.connected ? 0 : this.#failedDials + 1;
    // Input that has been committed since is not what is killing the links.
    if (link.turn !== this.#turn) this.#strikes = 0;
    this.#turn = link.turn;
    if (link.connected && link.owedAnswer) this.#strikes += next === "trim" || silent ? 2 : 1;
    if (next === "trim") this.historyChars = Math.max(HISTORY_CHARS / 8, this.historyChars / 2);

    if (silent && next === "rebuild") this.#badSessions += 1;
    const stop = next === "stop" || this.#badSessions > BAD_SESSIONS_TO_FALL_BACK;
    const hopeless =
      stop || this.#badSessions === BAD_SESSIONS_TO_FALL_BACK || troubledMs >= GIVE_UP_MS / 2;
    const fallsBack = hopeless && hasFallback && !this.onFallback;
    if (fallsBack) this.onFallback = true;
    else if (stop) return undefined;

    // Silence or a spent quota says nothing against the input. An outage, or a failure in mid-answer, does if it lasts.
    const passing = code === "model_unavailable" || link.answering;
    const innocent = silent || next === "wait" || (passing && troubledMs < STALL_MS);
    const dropInput = this.#strikes >= STRIKES_TO_DROP_INPUT && link.connected && !innocent;
    const forgetHandle =
      next === "rebuild" ||
      next === "trim" ||
      this.#strikes >= STRIKES_TO_REBUILD ||
      (next !== "wait" && (this.#failedDials >= RESUME_DIALS || troubledMs > STALL_MS));
    if (dropInput) this.#strikes = 0;
    const delayMs = fallsBack ? 0 : this.#delayMs(next);
    return { delayMs: Math.min(delayMs, GIVE_UP_MS - troubledMs), forgetHandle, dropInput };
  }

  /** How long a dial may take without overrunning the limit by much. */
  dialTimeoutMs(now: number): number {
    const leftMs = GIVE_UP_MS - (now - (this.#troubleSince ?? now));
    return Math.min(STALL_MS, Math.max(STALL_MS / 5, leftMs));
  }

  /** A link has proved healthy. */
  reset(): void {
    this.#troubleSince = undefined;
    this.#failures = this.#failedDials = this.#strikes = this.#badSessions = 0;
  }

  #delayMs(next: LinkFailure["next"]): number {
    if (next === "wait") return backoffMs(this.#random, this.#failures - 1, ...QUOTA_RETRY_MS);
    if (this.#failures === 1 || next === "rebuild") return 0;
    return backoffMs(this.#random, this.#failures - 2, ...RETRY_MS);
  }
}

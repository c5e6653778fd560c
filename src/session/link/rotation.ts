import type { ConnectCause } from "../../protocol/events.ts";
import type { LinkEvent } from "../../protocol/model.ts";
import { GIVE_UP_MS, HANDLE_WAIT_MS, HEALTHY_MS } from "../timing.ts";

interface Situation {
  /** How long it has been safe to replace the link, if it is. */
  quietMs: number | undefined;
  /** The agent, its instruction or its tools have changed since the link was set up. */
  outdated: boolean;
  /** A checkpoint is likely to come if we wait. */
  awaitsHandle: boolean;
  compactAtAudioTokens: number | undefined;
}

/** Decides when one healthy link is replaced: at a quiet point if there is one in time. */
export class Rotation {
  #goAway: { impatientAt: number; forceAt: number } | undefined;
  #outdatedAt: number | undefined;
  #audioTokens = 0;

  saw(event: LinkEvent, now: number): void {
    // Each turn is billed for the whole context, which makes its usage a measure of that context.
    if (event.type === "usage") this.#audioTokens = event.usage.audioIn + event.usage.audioOut;
    if (event.type !== "goAway") return;
    const waitMs = Math.max(event.timeLeftMs - HEALTHY_MS, event.timeLeftMs / 2);
    if (now + waitMs >= (this.#goAway?.forceAt ?? Infinity)) return;
    this.#goAway = { impatientAt: now + waitMs / 2, forceAt: now + waitMs };
  }

  due(situation: Situation, now: number): ConnectCause | undefined {
    const { quietMs, outdated, awaitsHandle, compactAtAudioTokens = Infinity } = situation;
    const quiet = quietMs !== undefined;
    if (outdated && (quiet || now - (this.#outdatedAt ??= now) >= GIVE_UP_MS)) return "update";
    if (quiet && this.#audioTokens >= compactAtAudioTokens) return "compaction";
    if (!this.#goAway) return undefined;
    if (now >= this.#goAway.forceAt) return "rotation";
    if (!quiet) return undefined;
    // Resuming keeps the voices that a rebuild would lose, so a handle is worth a short wait.
    const waits = awaitsHandle && quietMs < HANDLE_WAIT_MS && now < this.#goAway.impatientAt;
    return waits ? undefined : "rotation";
  }
}

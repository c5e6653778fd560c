import type { ConnectCause } from "../protocol/events.ts";
import type { Usage } from "../protocol/model.ts";
import type { Parts } from "./parts.ts";

const FORCE_BEFORE_END_MS = 5000;
/** Longer than the slowest handle cadence that has been seen. */
export const HANDLE_WAIT_MS = 2500;
/** How long a changed instruction waits for a quiet point. */
const UPDATE_WAIT_MS = 30_000;

/** Decides when a healthy link is replaced: at a quiet point if there is one in time. */
export class Rotation {
  sendsHandles = false;
  readonly #parts: Parts;
  #goAway: { impatientAt: number; forceAt: number } | undefined;
  #outdatedAt: number | undefined;
  #audioTokens = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  goAway(timeLeftMs: number): void {
    const now = this.#parts.clock.now();
    const waitMs = Math.max(timeLeftMs - FORCE_BEFORE_END_MS, timeLeftMs / 2);
    if (now + waitMs >= (this.#goAway?.forceAt ?? Infinity)) return;
    this.#goAway = { impatientAt: now + waitMs / 2, forceAt: now + waitMs };
  }

  sawHandle(): void {
    this.sendsHandles = true;
  }

  /** Each turn is billed for the whole context, which makes its usage a measure of that context. */
  sawUsage({ audioIn, audioOut }: Usage): void {
    this.#audioTokens = audioIn + audioOut;
  }

  reset(): void {
    this.#goAway = undefined;
    this.#outdatedAt = undefined;
    this.sendsHandles = false;
    this.#audioTokens = 0;
  }

  due(quietMs: number | undefined): ConnectCause | undefined {
    const { clock, store, connection, checkpoints, agent } = this.#parts;
    const now = clock.now();
    const quiet = quietMs !== undefined;
    if (connection.setupRevision !== store.record.setupRevision) {
      this.#outdatedAt ??= now;
      if (quiet || now - this.#outdatedAt >= UPDATE_WAIT_MS) return "update";
    }
    if (quiet && this.#audioTokens >= (agent.config.compactAtAudioTokens ?? Infinity)) {
      return "compaction";
    }
    if (!this.#goAway) return undefined;
    if (now >= this.#goAway.forceAt) return "rotation";
    if (!quiet) return undefined;
    // Resuming keeps the voices that a rebuild would lose, so a handle is worth a short wait.
    const handleLikely = this.sendsHandles && !checkpoints.covering && quietMs < HANDLE_WAIT_MS;
    return handleLikely && now < this.#goAway.impatientAt ? undefined : "rotation";
  }
}

import { MINUTE_MS, SECOND_MS } from "../protocol/time.ts";
import type { Parts } from "./parts.ts";

const WATCH_DEADLINE = "watch";
const WATCH_MS = 2 * MINUTE_MS;

/**
 * Keeps the alarm that wakes a session after a crash that no caller comes back from, and for what
 * falls due while it is parked. Call it inside each commit.
 */
export function keepWatch({ store, clock, deadlines, budget }: Parts): void {
  const { state, closing, abandonAt, takeover } = store.record;
  if (state === "closed") return deadlines.clear(WATCH_DEADLINE);

  const now = clock.now();
  const due =
    closing?.until ??
    Math.min(budget.endsAt, abandonAt ?? Infinity, takeover?.expiresAt ?? Infinity);
  const asleep = state === "parked" && abandonAt !== undefined;
  const at = Math.max(now + SECOND_MS, asleep ? due : Math.min(due, now + WATCH_MS));
  // Moved once a minute, so that it neither costs a write each turn nor fires in mid-answer.
  const current = deadlines.at(WATCH_DEADLINE) ?? 0;
  if (asleep || at < current || current - now < WATCH_MS / 2) deadlines.set(WATCH_DEADLINE, at);
}

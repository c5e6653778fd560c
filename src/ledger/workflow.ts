/** The rules that span entries. They are applied at the end of every transaction. */
import { isOpen } from "../protocol/ledger-api.ts";
import { awaitsFinalStep, type Entry, holdsStep, isBeingUndone, isUnsent, note } from "./entry.ts";
import { escalate, giveUp, startCompensation } from "./lifecycle.ts";
import type { Store } from "./store.ts";

/** Returns the entries that it changed. */
export function reconcile(store: Store, now: number): Set<Entry> {
  const active = store.active();
  const changed = new Set([...settleRivals(active, now), ...keepFinished(active)]);
  const unfinished = active.filter(awaitsFinalStep);
  const isQuiet = !active.some(({ status }) => isOpen(status));
  if (unfinished.length > 0 && isQuiet && !store.hasOpenSession()) {
    for (const entry of unfinished) {
      startCompensation(entry, `The call ended before ${entry.terms.finalStep} ran.`, now);
      changed.add(entry);
    }
  }
  for (const entry of passTurn(active, now)) changed.add(entry);
  return changed;
}

/** Whether a later step must be undone before this one is. */
export function waitsItsTurn(entry: Entry, active: Entry[]): boolean {
  return undoOrder(active)[0]?.id !== entry.id;
}

function undoOrder(active: Entry[]): Entry[] {
  return active
    .filter(isBeingUndone)
    .sort((a, b) => a.attempts.firstAt - b.attempts.firstAt)
    .reverse();
}

/** Steps are undone one at a time, the last first. If one needs a person, so do those before it. */
function* passTurn(active: Entry[], now: number): Iterable<Entry> {
  const [first, ...rest] = undoOrder(active);
  if (first?.status === "compensating" && first.nextAt === undefined) {
    first.nextAt = now;
    yield first;
  }
  for (const entry of rest) {
    if (entry.status !== "compensating" || entry.undo?.inFlight) continue;
    if (first?.status === "escalated") escalate(entry, `${first.step} must be undone first.`, now);
    else if (entry.nextAt === undefined) continue;
    entry.nextAt = undefined;
    yield entry;
  }
}

function* keepFinished(active: Entry[]): Iterable<Entry> {
  const done = active.filter((entry) => entry.status === "succeeded" && holdsStep(entry));
  for (const entry of active.filter(awaitsFinalStep)) {
    const final = done.find(({ step }) => step === entry.terms.finalStep);
    // A final step whose replay period was over belongs to an earlier round.
    if (!final || final.movedAt + final.terms.replayMs <= entry.createdAt) continue;
    entry.kept = true;
    yield entry;
  }
}

/** A generation that was written off can turn out to have its effect when the next has begun. */
function* settleRivals(active: Entry[], now: number): Iterable<Entry> {
  const holders = active.filter(holdsStep);
  for (const [index, earlier] of holders.entries()) {
    if (earlier.status !== "succeeded") continue;
    const rival = holders.slice(index + 1).find(({ step }) => step === earlier.step);
    if (rival?.status === "succeeded") {
      earlier.released = true;
      earlier.otherDuplicates++;
      note(earlier, now, "duplicate", `${rival.id} had the same effect.`);
      yield earlier;
    } else if (rival && (isUnsent(rival) || rival.status === "unknown")) {
      giveUp(rival, "An earlier request turned out to have had its effect.", now);
      yield rival;
    }
  }
}

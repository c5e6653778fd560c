/** Calls and sessions that leave. Each function runs inside a transaction. */
import { type CallRef, GRANT_LIFETIME_MS, type Withdrawal } from "../protocol/ledger-api.ts";
import { DAY_MS } from "../protocol/time.ts";
import type { Books } from "./books.ts";
import { type Entry, isInDoubt, isUnsent, leadOf, leads, outlivesCall } from "./entry.ts";
import { drop, escalate } from "./lifecycle.ts";

/** Detaches the call if nothing was sent for it. The tombstone stops a request that comes later. */
export function withdraw(
  books: Books,
  withdrawal: CallRef & Pick<Withdrawal, "cause" | "grantExpiresAt">,
  now: number,
): void {
  const { sessionId, callId, cause, grantExpiresAt } = withdrawal;
  const call = books.store.call(withdrawal);
  const entry = call?.fate === "attached" ? books.store.entry(call.entryId) : undefined;
  if (entry && entry.attempts.count > 0) return;
  if (entry && isUnsent(entry) && cause === "closing" && outlivesCall(entry)) return;

  const earlier = call && "expiresAt" in call ? call.expiresAt : 0;
  const expiresAt = Math.max(earlier, grantExpiresAt, now + GRANT_LIFETIME_MS);
  books.store.putCall({ sessionId, callId, fate: "withdrawn", expiresAt });
  if (entry && isUnsent(entry) && leads(entry, withdrawal)) passLead(books, entry, now);
}

/** Another requester carries on, under its own grant. If there is none, nothing is sent. */
function passLead(books: Books, entry: Entry, now: number): void {
  const grant = books.store.callsOfEntry(entry.id).find((call) => call.grant)?.grant;
  if (grant && entry.request) {
    entry.request.grant = grant;
    entry.lead = leadOf(grant);
    // A check that is under way was made for the call that has left.
    entry.epoch++;
  } else {
    drop(entry, "withdrawn", "Nobody is asking for it any more.", now);
  }
  books.save(entry);
}

/** The session has said that it is closed. The mark refuses its requests that are still on the way. */
export function closeSession(books: Books, sessionId: string, now: number): void {
  books.store.putSession(sessionId, true, now + DAY_MS);
  withdrawUnsent(books, sessionId, now);
}

/** Takes over from sessions that should have ended by now, and have not said so. */
export function sweepOrphans(books: Books, now: number): void {
  for (const sessionId of books.store.expire(now)) withdrawUnsent(books, sessionId, now);
}

export function escalateLeftovers(books: Books, sessionId: string, now: number): void {
  for (const entry of books.store.active()) {
    if (!isInDoubt(entry) || entry.status === "escalated") continue;
    if (!entry.sessionIds.includes(sessionId)) continue;
    escalate(entry, "The Queue could not deliver the handover of its session.", now);
    books.save(entry);
  }
}

function withdrawUnsent(books: Books, sessionId: string, now: number): void {
  for (const { callId, entryId, fate } of books.store.callsOfSession(sessionId)) {
    const entry = books.store.entry(entryId);
    if (fate !== "attached" || !entry || !isUnsent(entry)) continue;
    withdraw(books, { sessionId, callId, cause: "closing", grantExpiresAt: now }, now);
  }
}

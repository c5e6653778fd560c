import type { Runtime } from "../protocol/ports.ts";
import { MINUTE_MS, SECOND_MS } from "../protocol/time.ts";
import type { Quota } from "./quota.ts";
import type { Ticket, Use } from "./tickets.ts";

/** Calls already admitted go on using tokens, so the door shuts before the quota is reached. */
const TOKEN_HEADROOM = 0.9;
const FIRST_SPACING_MS = 2 * SECOND_MS;
const MAX_SPACING_MS = 30 * SECOND_MS;
const SLOWDOWN_MS = MINUTE_MS;

/** The last minute's use of something rationed. */
class RateWindow {
  readonly #limit: number;
  readonly #uses: Use[];
  #total: number;

  constructor(limit: number, uses: Use[]) {
    this.#limit = limit;
    this.#uses = uses.toSorted((a, b) => a.at - b.at);
    this.#total = uses.reduce((sum, use) => sum + use.amount, 0);
  }

  /** Counts a use, and returns the ticket's `share` with it. */
  add(share: Use[], use: Use): Use[] {
    if (this.#limit === Infinity || !(use.amount > 0)) return share;
    this.#uses.push(use);
    this.#total += use.amount;
    return [...share.filter(({ at }) => at + MINUTE_MS > use.at), use];
  }

  /** Zero if there is room now, else how long until it is worth asking again. */
  waitMs(now: number): number {
    for (let oldest = this.#uses[0]; oldest; oldest = this.#uses[0]) {
      const leavesInMs = oldest.at + MINUTE_MS - now;
      if (leavesInMs > 0) return this.#total < this.#limit ? 0 : leavesInMs;
      this.#total -= oldest.amount;
      this.#uses.shift();
    }
    return 0;
  }
}

/** How fast calls may be let in: by tokens, by connections, and after Google's quota errors. */
export class RateLimiter {
  readonly #runtime: Runtime;
  readonly #tokens: RateWindow;
  readonly #dials: RateWindow;
  #slowdown: { spacingMs: number; since: number };
  #lastAdmittedAt = 0;

  constructor(runtime: Runtime, quota: Quota, tickets: Ticket[]) {
    this.#runtime = runtime;
    this.#tokens = new RateWindow(
      (quota.tokensPerMinute ?? Infinity) * TOKEN_HEADROOM,
      tickets.flatMap((ticket) => ticket.tokens),
    );
    this.#dials = new RateWindow(
      quota.connectionsPerMinute ?? Infinity,
      tickets.flatMap((ticket) => ticket.dials),
    );
    this.#slowdown = runtime.sql.run<{ spacingMs: number; since: number }>(
      "SELECT spacing_ms AS spacingMs, since FROM slowdown",
    )[0] ?? { spacingMs: 0, since: -Infinity };
  }

  get slowed(): boolean {
    return this.#now() < this.#slowdown.since + SLOWDOWN_MS;
  }

  dialWaitMs(): number {
    return this.#dials.waitMs(this.#now());
  }

  leaseWaitMs(): number {
    const { spacingMs, since } = this.#slowdown;
    const spacedAt = this.slowed ? Math.max(since, this.#lastAdmittedAt) + spacingMs : 0;
    return Math.max(this.dialWaitMs(), this.#tokens.waitMs(this.#now()), spacedAt - this.#now());
  }

  countAdmission(): void {
    this.#lastAdmittedAt = this.#now();
  }

  countDial(ticket: Ticket): void {
    ticket.dials = this.#dials.add(ticket.dials, { at: this.#now(), amount: 1 });
  }

  countTokens(ticket: Ticket, amount: number): void {
    ticket.tokens = this.#tokens.add(ticket.tokens, { at: this.#now(), amount });
  }

  /** Spaces admissions for a minute, twice as widely each time the errors come back. */
  slowDown(): void {
    const before = this.#slowdown;
    const since = this.#now();
    // One overload is reported by many calls at once.
    if (since < before.since + before.spacingMs) return;
    const spacingMs = this.slowed
      ? Math.min(MAX_SPACING_MS, before.spacingMs * 2)
      : FIRST_SPACING_MS;
    this.#runtime.sql.run("INSERT OR REPLACE INTO slowdown VALUES (1, ?, ?)", spacingMs, since);
    this.#slowdown = { spacingMs, since };
  }

  #now(): number {
    return this.#runtime.clock.now();
  }
}

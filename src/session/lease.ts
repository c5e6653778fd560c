/**
 * The session's share of a credential's quota. The lease is timed from when we asked for it, so it
 * always runs out here before Admission gives it to another call.
 */
import type { AdmissionApi, Lease, LeaseRef } from "../protocol/admission-api.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { WAITING_CALL_MS } from "../protocol/ledger-api.ts";
import { backoffMs, SECOND_MS, sleep, withDeadline } from "../protocol/time.ts";
import { totalTokens } from "./budget.ts";
import type { Parts } from "./parts.ts";

/** The link closes this long before the lease ends. */
const MARGIN_MS = 2 * SECOND_MS;
const RENEW_WITH_MS_LEFT = 60 * SECOND_MS;
const RENEW_RETRY_MS = 5 * SECOND_MS;
/** How long a call that holds a lease waits to hear about the connection rate. */
const HOLDER_PATIENCE_MS = SECOND_MS;
const UNREACHABLE_MS = 30 * SECOND_MS;

export class SessionLease {
  readonly #parts: Parts;
  #reportedTokens: number;
  #renewAfter = 0;
  #asked = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#reportedTokens = totalTokens(parts.store.record.counters);
  }

  get held(): boolean {
    const { expiresAt = 0 } = this.#parts.store.record.lease;
    return this.#parts.clock.now() < expiresAt - MARGIN_MS;
  }

  get #admission(): AdmissionApi | undefined {
    return this.#parts.ports.admission(this.#parts.store.origin.route);
  }

  get #ref(): LeaseRef {
    const { origin, record } = this.#parts.store;
    return { sessionId: origin.principal.sessionId, epoch: record.lease.epoch };
  }

  /** Whether a link may stay open. */
  get permitsLink(): boolean {
    return this.held || !this.#admission;
  }

  /** Whether a link may be dialled without asking. */
  get permitsDial(): boolean {
    return this.held ? !this.#parts.store.record.lease.meteredDials : !this.#admission;
  }

  /**
   * Waits in line for a lease and a dial, while `wanted` holds. Without `join` it takes a free lease
   * or nothing. Throws if the wait is too long.
   */
  async acquire(join: boolean, wanted: () => boolean): Promise<boolean> {
    const { clock, random, store, audience, agent } = this.#parts;
    const startedAt = clock.now();
    const giveUpAt = startedAt + agent.config.timeouts.queueSeconds * SECOND_MS;
    let position: number | undefined;
    let reachedAt = startedAt;
    let failures = 0;
    while (wanted()) {
      const askedAt = clock.now();
      const answer = await this.#ask(join, position, giveUpAt - askedAt).catch(() => undefined);
      if (!wanted()) break;
      if (position !== undefined) store.record.counters.waitMs += clock.now() - askedAt;
      if (answer && "lease" in answer) return this.#hold(answer.lease, askedAt);
      if (!answer && this.held) return true;
      if (!join) break;

      if (clock.now() >= giveUpAt) {
        throw new HoldlineError("wait_exceeded", "No line came free in time.");
      }
      if (answer) {
        reachedAt = clock.now();
        position = answer.position;
        store.enter("queued");
        if (store.dirty) store.commit();
        audience.placeInLine(position);
      } else if (clock.now() - reachedAt >= UNREACHABLE_MS) {
        throw new HoldlineError("unavailable", "Admission cannot be reached.");
      } else {
        await sleep(clock, backoffMs(random, failures++, 100, 2 * SECOND_MS));
      }
    }
    return false;
  }

  /** Call while a link is wanted. */
  review(): void {
    const { clock, store } = this.#parts;
    const now = clock.now();
    const { expiresAt = Infinity, epoch } = store.record.lease;
    if (!this.held || now < this.#renewAfter || expiresAt - now > RENEW_WITH_MS_LEFT) return;
    this.#renewAfter = now + RENEW_RETRY_MS;
    const renewal = this.#admission?.renew(this.#ref, this.#takeTokens());
    this.#parts.spawn(async () => {
      const lease = await renewal?.catch(() => undefined);
      if (lease === undefined || store.record.lease.epoch !== epoch) return;
      if (lease) this.#hold(lease, now);
      else delete store.record.lease.expiresAt;
    });
  }

  /** Gives back the lease or the place in line. Call with no link open, and commit after it. */
  release(): void {
    const { store, reports } = this.#parts;
    const { lease } = store.record;
    if (!this.#asked && lease.expiresAt === undefined) return;
    const { route } = store.origin;
    reports.send("release", { kind: "release", route, ref: this.#ref, tokens: this.#takeTokens() });
    store.record.lease = { epoch: lease.epoch + 1 };
    this.#asked = false;
  }

  /** An instance that crashed may have been granted a lease that it never stored. */
  assumeAsked(): void {
    this.#asked = this.#admission !== undefined;
  }

  reportQuotaError(): void {
    // Admission only loses a hint if this fails.
    this.#admission?.slowDown().catch(() => undefined);
  }

  async #ask(join: boolean, seenPosition: number | undefined, leftMs: number) {
    const { clock, store, agent } = this.#parts;
    const admission = this.#admission;
    if (!admission) return undefined;
    this.#asked = true;
    const tenantCap = agent.policy.maxConcurrentSessions;
    const answer = admission.acquire({
      ...this.#ref,
      tenantId: store.origin.principal.tenant.id,
      priority: store.record.counters.turns > 0 || this.held ? "returning" : "new",
      join,
      ...(tenantCap !== undefined && { tenantCap }),
      ...(seenPosition !== undefined && { seenPosition }),
    });
    const hurried = this.held && seenPosition === undefined;
    const patienceMs = hurried ? HOLDER_PATIENCE_MS : WAITING_CALL_MS + 5 * SECOND_MS;
    return withDeadline(clock, Math.min(patienceMs, leftMs), answer);
  }

  #hold({ leaseMs, meteredDials }: Lease, askedAt: number): true {
    const { record } = this.#parts.store;
    record.lease = { epoch: record.lease.epoch, expiresAt: askedAt + leaseMs, meteredDials };
    return true;
  }

  #takeTokens(): number {
    const total = totalTokens(this.#parts.store.record.counters);
    const fresh = total - this.#reportedTokens;
    this.#reportedTokens = total;
    return fresh;
  }
}

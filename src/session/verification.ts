import type { CallerCheck } from "../define/types.ts";
import { startWork } from "../define/work.ts";
import { withDeadline } from "../protocol/time.ts";
import type { Parts } from "./parts.ts";
import { verification } from "./prompts.ts";

/**
 * Binds a user to a call that began without one. Until then every key press is taken for a secret,
 * and goes to the app's check and nowhere else: there is no mode that a crash could forget.
 */
export class Verification {
  readonly #parts: Parts;
  #checking = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The app's check, if the caller has yet to pass it. */
  get pending(): CallerCheck | undefined {
    const { store, ports } = this.#parts;
    return store.record.verified ? undefined : ports.app.phone.verify;
  }

  take(digits: string): boolean {
    const { store, spawn } = this.#parts;
    const check = this.pending;
    if (!check) return false;
    if (this.#checking || store.record.verificationAttempts >= check.maxAttempts) return true;
    // Counted first, so that a crash gives no free guess.
    store.record.verificationAttempts += 1;
    store.commit();
    this.#checking = true;
    spawn(async () => {
      const userId = await this.#ask(check, digits).catch(() => null);
      this.#checking = false;
      if (store.open) this.#conclude(check, userId);
    });
    return true;
  }

  async #ask(check: CallerCheck, digits: string): Promise<string | null> {
    const { clock, ports, store, agent } = this.#parts;
    const { limits } = check;
    const callId = `verification_${store.record.verificationAttempts}`;
    const request = { limits, principal: store.principal, agent: agent.name, callId };
    const work = startWork(clock, ports.work, { ...request, name: "verify" });
    try {
      const answer = check.check({ digits, callerId: store.origin.callerId }, work.ctx);
      return await withDeadline(clock, limits.timeoutMs, Promise.resolve(answer));
    } finally {
      work.stop();
    }
  }

  #conclude(check: CallerCheck, userId: string | null): void {
    const { store, notes } = this.#parts;
    const { record } = store;
    const verified = typeof userId === "string" && userId !== "";
    const attemptsLeft = check.maxAttempts - record.verificationAttempts;
    store.stage({ type: "verification", verified, attemptsLeft });
    notes.owe({ topic: "verification", text: verification(verified, attemptsLeft) });
    if (verified)
      Object.assign(record, { userId, verified, setupRevision: record.setupRevision + 1 });
    store.commit();
  }
}

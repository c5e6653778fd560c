import { errorBody } from "../protocol/errors.ts";
import type { Runtime } from "../protocol/ports.ts";
import { backoffMs, MINUTE_MS, SECOND_MS, withDeadline } from "../protocol/time.ts";
import type { Deadlines } from "./deadlines.ts";

export const OUTBOX_TABLE = `CREATE TABLE outbox (
  key TEXT PRIMARY KEY, message TEXT NOT NULL, attempts INTEGER NOT NULL, due_at INTEGER NOT NULL
) WITHOUT ROWID`;

/** The owner's alarm handler calls `flush` for the deadline of this name. */
export const OUTBOX_DEADLINE = "outbox";

const BACKSTOP_MS = 5 * SECOND_MS;
const DELIVERY_TIMEOUT_MS = 30 * SECOND_MS;
const MAX_IN_FLIGHT = 32;
/** About a week at the longest wait. */
const MAX_ATTEMPTS = 2500;

interface Sender<Message> {
  /** Resolves true once the receiver has taken the message on. It may be asked twice. */
  deliver(message: Message): Promise<boolean>;
  /** The wait after `attempts` failures, or undefined to give up. */
  retryMs?(attempts: number, message: Message): number | undefined;
}

interface OutboxEntry {
  key: string;
  attempts: number;
  dueAt: number;
}

/** Messages that commit with the change that caused them, and are then sent at least once. */
export class Outbox<Message> {
  readonly #runtime: Runtime;
  readonly #deadlines: Deadlines;
  readonly #sender: Sender<Message>;
  readonly #inFlight = new Set<string>();

  constructor(runtime: Runtime, deadlines: Deadlines, sender: Sender<Message>) {
    this.#runtime = runtime;
    this.#deadlines = deadlines;
    this.#sender = sender;
  }

  /** Call inside the transaction, and `flush` after it. Replaces an unsent message of that key. */
  put(key: string, message: Message): void {
    const { sql, clock } = this.#runtime;
    const now = clock.now();
    sql.run("INSERT OR REPLACE INTO outbox VALUES (?, ?, 0, ?)", key, JSON.stringify(message), now);
    this.#deadlines.atLatest(OUTBOX_DEADLINE, now + BACKSTOP_MS);
  }

  entries(): OutboxEntry[] {
    return this.#runtime.sql.run<OutboxEntry>("SELECT key, attempts, due_at AS dueAt FROM outbox");
  }

  /** Starts sending what is due, and waits for none of it. */
  flush(): void {
    const { sql, clock } = this.#runtime;
    const due = sql.run<{ key: string; message: string; attempts: number }>(
      "SELECT key, message, attempts FROM outbox WHERE due_at <= ? ORDER BY due_at LIMIT ?",
      clock.now(),
      MAX_IN_FLIGHT,
    );
    for (const { key, message, attempts } of due) {
      if (this.#inFlight.has(key) || this.#inFlight.size >= MAX_IN_FLIGHT) continue;
      this.#send(key, message, attempts + 1).catch((error: unknown) => {
        this.#runtime.log("outbox_failed", { key, ...errorBody(error) });
      });
    }
    this.#schedule();
  }

  async #send(key: string, stored: string, attempts: number): Promise<void> {
    const { sql, clock, log } = this.#runtime;
    const message = JSON.parse(stored) as Message;
    this.#inFlight.add(key);
    const delivery = Promise.resolve().then(() => this.#sender.deliver(message));
    const taken = await withDeadline(clock, DELIVERY_TIMEOUT_MS, delivery).catch(() => false);
    this.#inFlight.delete(key);

    const waitMs = taken ? undefined : this.#retryMs(attempts, message);
    if (!taken && waitMs === undefined) log("outbox_gave_up", { key, attempts });
    // Matching on the message spares a newer one that took the key meanwhile.
    if (waitMs === undefined) {
      sql.run("DELETE FROM outbox WHERE key = ? AND message = ?", key, stored);
    } else {
      const update = "UPDATE outbox SET attempts = ?, due_at = ? WHERE key = ? AND message = ?";
      sql.run(update, attempts, clock.now() + waitMs, key, stored);
    }
    this.flush();
  }

  #retryMs(attempts: number, message: Message): number | undefined {
    if (this.#sender.retryMs) return this.#sender.retryMs(attempts, message);
    if (attempts >= MAX_ATTEMPTS) return undefined;
    return backoffMs(this.#runtime.random, attempts - 1, SECOND_MS, 5 * MINUTE_MS);
  }

  #schedule(): void {
    const { sql, clock } = this.#runtime;
    const [next] = sql.run<{ at: number | null }>("SELECT min(due_at) AS at FROM outbox");
    const now = clock.now();
    if (typeof next?.at !== "number") return this.#deadlines.clear(OUTBOX_DEADLINE);
    // What is overdue is in flight, and needs the alarm only if this object crashes.
    const at = next.at > now ? next.at : now + BACKSTOP_MS;
    const current = this.#deadlines.at(OUTBOX_DEADLINE) ?? 0;
    if (current <= now || at < current) this.#deadlines.set(OUTBOX_DEADLINE, at);
  }
}

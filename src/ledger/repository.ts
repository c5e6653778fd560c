/** Commits a change together with all that follows from it: workflow rules, reports and the alarm. */
import type { ActionSummary } from "../protocol/directory-api.ts";
import { errorBody } from "../protocol/errors.ts";
import type { LedgerView } from "../protocol/ledger-operations.ts";
import type { Runtime } from "../protocol/ports.ts";
import { SECOND_MS, Timer } from "../protocol/time.ts";
import type { Span } from "../protocol/tracing.ts";
import { Deadlines } from "../storage/deadlines.ts";
import { Outbox, OUTBOX_DEADLINE } from "../storage/outbox.ts";
import type { Entry, Moment } from "./entry.ts";
import type { LedgerPorts } from "./ports.ts";
import { approvalSpans, summaryOf } from "./reports.ts";
import { erased, isAtRest, isSpent } from "./retention.ts";
import { Store } from "./store.ts";
import { reconcile } from "./workflow.ts";

const WORK_DEADLINE = "work";
/** Work that is due is already under way, and needs the alarm only if this object crashes. */
const BACKSTOP_MS = 5 * SECOND_MS;

/** The outbox is not sealed, so it only names an entry that has anything personal left. */
type Report = { id: string; revision: number } | { summary: ActionSummary } | { span: Span };

export class Repository {
  readonly store: Store;
  readonly #runtime: Runtime;
  readonly #ports: LedgerPorts;
  readonly #onCommit: () => void;
  readonly #flushTimer: Timer;
  #delivery: { deadlines: Deadlines; outbox: Outbox<Report> } | undefined;
  #hasNews = false;
  /** The time of the open transaction. A second look at the clock might not agree with it. */
  #writingAt = 0;

  /** `onCommit` runs after the code that committed has had its turn. */
  constructor(runtime: Runtime, ports: LedgerPorts, onCommit: () => void) {
    this.store = new Store(runtime.sql, ports.sealer);
    this.#runtime = runtime;
    this.#ports = ports;
    this.#onCommit = onCommit;
    this.#flushTimer = new Timer(runtime.clock);
    if (this.store.exists) this.#open();
  }

  write<Result>(work: (at: Moment) => Result): Result {
    const { clock, random } = this.#runtime;
    const at = { now: (this.#writingAt = clock.now()), random };
    const result = this.store.transaction(() => {
      const value = work(at);
      for (const entry of reconcile(this.store, at.now)) this.save(entry);
      this.#arm(at.now);
      return value;
    });
    void Promise.resolve().then(() => this.guard(this.#onCommit));
    // Sending ends in a commit of its own, which the caller's answer should not wait behind.
    if (this.#hasNews)
      this.#flushTimer.start(0, () => this.guard(() => this.#open().outbox.flush()));
    this.#hasNews = false;
    return result;
  }

  /** Changes the entry unless it has moved on since `seen` was read. Returns it if it has not. */
  amend(seen: Entry, change: (entry: Entry, at: Moment) => unknown): Entry | undefined {
    const entry = this.store.entry(seen.id);
    if (entry?.epoch !== seen.epoch) return undefined;
    return this.write((at) => {
      change(entry, at);
      this.save(entry);
      return entry;
    });
  }

  /** Call inside `write`. */
  save(entry: Entry): void {
    const now = this.#writingAt;
    const wasWhole = entry.request !== undefined;
    if (entry.eraseWanted && isAtRest(entry)) Object.assign(entry, erased(entry));
    if (entry.request && isSpent(entry)) {
      entry.request = {
        grant: entry.request.grant,
        args: this.#ports.app.redactor.json(entry.request.args),
      };
    }
    if (wasWhole && !entry.request) {
      for (const call of this.store.callsOfEntry(entry.id)) {
        if (call.grant) this.store.putCall({ ...call, grant: undefined });
      }
    }
    entry.revision++;
    entry.updatedAt = now;
    this.store.put(entry);
    const { id, revision, request } = entry;
    const report = request ? { id, revision } : { summary: this.summary(entry) };
    this.#open().outbox.put(`action:${id}`, report);
    for (const span of approvalSpans(entry, now)) this.trace(span);
    // `running` is reported only if it lasts.
    this.#hasNews ||= entry.status !== "running";
  }

  /** Call inside `write`. */
  trace(span: Span): void {
    if (this.#ports.exportSpans) this.#open().outbox.put(`span:${span.spanId}`, { span });
  }

  /** Whether the Directory has yet to hear of a change to some other entry. */
  hasUnreported(exceptId: string): boolean {
    const keys = this.#open()
      .outbox.entries()
      .map(({ key }) => key);
    return keys.some((key) => key.startsWith("action:") && key !== `action:${exceptId}`);
  }

  summary(entry: Entry): ActionSummary {
    return summaryOf(entry, this.#ports.app);
  }

  view(): LedgerView {
    const delivery = this.store.exists ? this.#open() : undefined;
    return {
      actions: this.store.all().map((entry) => this.summary(entry)),
      deadlines: delivery?.deadlines.all() ?? [],
      outbox: delivery?.outbox.entries() ?? [],
    };
  }

  async alarm(sweep: (at: Moment) => void): Promise<void> {
    if (!this.store.exists) return;
    const { deadlines, outbox } = this.#open();
    await deadlines.fire((name) => (name === OUTBOX_DEADLINE ? outbox.flush() : this.write(sweep)));
  }

  /** For work that nobody awaits. What it left undone is still due, so the alarm returns to it. */
  guard(work: () => unknown): void {
    new Promise((resolve) => resolve(work())).catch((error: unknown) => {
      this.#runtime.log("ledger_work_failed", { ...errorBody(error) });
    });
  }

  /** Erasure finds Ledgers through the Directory, and so misses an action that was not yet listed. */
  async #report(summary: ActionSummary): Promise<void> {
    const isForgotten = await this.#ports.directory(summary.address.tenant).reportAction(summary);
    const entry = isForgotten ? this.store.entry(summary.id) : undefined;
    if (entry && !entry.eraseWanted) this.write(() => this.save({ ...entry, eraseWanted: true }));
  }

  #arm(now: number): void {
    const { deadlines } = this.#open();
    const dueAt = this.store.nextDueAt();
    if (dueAt === undefined) return deadlines.clear(WORK_DEADLINE);
    if (dueAt > now) return deadlines.set(WORK_DEADLINE, dueAt);
    const armedAt = deadlines.at(WORK_DEADLINE) ?? now;
    const backstopAt = now + BACKSTOP_MS;
    deadlines.set(WORK_DEADLINE, armedAt > now ? Math.min(armedAt, backstopAt) : backstopAt);
  }

  #open() {
    if (this.#delivery) return this.#delivery;
    const deadlines = new Deadlines(this.#runtime);
    const outbox = new Outbox<Report>(this.#runtime, deadlines, {
      deliver: async (report) => {
        if ("span" in report) await this.#ports.exportSpans?.([report.span]);
        else if ("summary" in report) await this.#report(report.summary);
        else {
          const entry = this.store.entry(report.id);
          if (entry) await this.#report(this.summary(entry));
        }
        return true;
      },
    });
    return (this.#delivery = { deadlines, outbox });
  }
}

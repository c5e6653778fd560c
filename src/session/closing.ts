/**
 * Closing takes two commits, and a crash may come before, between or after them.
 *
 * The first stops everything that can be stopped, and starts withdrawing the rest. The second, once
 * that work has ended or the time is up, hands over what is left and writes the final report.
 */
import { knownCostUsd } from "../protocol/directory-api.ts";
import { ledgerName } from "../define/business-key.ts";
import type { FinalReport, ReportedTask } from "../protocol/events.ts";
import { DAY_MS, SECOND_MS } from "../protocol/time.ts";
import type { Parts } from "./parts.ts";
import type { CloseCause } from "./record.ts";
import type { Call } from "./tools/call-log.ts";

export const RETENTION_DEADLINE = "retention";

const GOODBYE_MS = 15 * SECOND_MS;
/** A model that has already said goodbye may add nothing, and not even end its turn. */
const LAST_WORD_MS = 2 * SECOND_MS;

export class Closing {
  readonly #parts: Parts;
  #flushing = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Closes once the agent's last words have played. The caller is no longer listened to. */
  afterGoodbye(cause: CloseCause): void {
    const { store, clock } = this.#parts;
    store.record.farewell ??= { ...cause, until: clock.now() + GOODBYE_MS };
    store.commit();
  }

  begin({ reason, by, error }: CloseCause): void {
    const { store, clock, agent, turns, connection, reads, streams, actions } = this.#parts;
    const { lease, checkpoints, notes, takeover, audience } = this.#parts;
    if (!store.open) return;
    const until = clock.now() + agent.config.timeouts.closingSeconds * SECOND_MS;
    store.record.closing = { reason, by, error, until };
    turns.stageAll();
    connection.close();
    takeover.end();
    reads.cancelAll();
    streams.stop();
    streams.video.clear();
    actions.withdrawAll();
    notes.dropAll();
    checkpoints.forget();
    lease.release();
    store.enter("closing");
    store.commit();
    audience.placeInLine(undefined);
    this.resume();
  }

  /** Carries on with a closing that has been committed. */
  resume(): void {
    const { recording, actions, spawn } = this.#parts;
    actions.resume();
    this.#flushing = true;
    spawn(async () => {
      await recording.flush();
      this.#flushing = false;
    });
  }

  review(): void {
    const { store, clock, actions, running } = this.#parts;
    const { closing, farewell, state } = store.record;
    if (!closing) {
      if (farewell && this.#goodbyeIsOver(farewell.until)) this.begin(farewell);
      return;
    }
    if (state === "closed" || running.size > 0) return;
    const busy = this.#flushing || actions.inFlight;
    if (!busy || clock.now() >= closing.until) this.#finish(closing);
  }

  #goodbyeIsOver(until: number): boolean {
    const { clock, connection, audience, dialogue, turns, notes, store } = this.#parts;
    const now = clock.now();
    if (now >= until || !connection.wanted || !audience.caller) return true;
    if (!connection.link || now < dialogue.playbackEndsAt) return false;
    if (!turns.answering && notes.settled) return true;
    const saidAlready = store.record.farewell?.reason === "agent";
    return saidAlready && now - dialogue.watchdog.progressAt >= LAST_WORD_MS;
  }

  #finish({ reason, by, error }: CloseCause): void {
    const { store, clock, actions, reports, deadlines, agent, audience } = this.#parts;
    const { record } = store;
    actions.suspend();
    if (store.dirty) store.commit();
    for (const call of actions.open) {
      delete call.request;
      store.calls.stage(call);
    }
    const calls = store.calls.all();
    const report: FinalReport = {
      reason,
      error,
      tasks: calls.map((call) => reported(call, calls)),
      orphans: record.counters.orphans,
      costUsd: knownCostUsd(record.counters),
    };
    record.report = report;
    record.closedAt = clock.now();

    const { sessionId } = store.principal;
    for (const { address } of calls) {
      if (!address) continue;
      const handover = { address, sessionId };
      reports.send(`handover ${ledgerName(address)}`, { kind: "handover", handover });
    }
    store.enter("closed");
    store.stage({ type: "closed", report, by });
    const keptUntil = clock.now() + agent.policy.retentionDays * DAY_MS;
    store.commit(() => deadlines.set(RETENTION_DEADLINE, keptUntil));
    audience.dismiss({ reason: "closed" });
  }
}

function reported(call: Call, calls: Call[]): ReportedTask {
  const { callId, name, kind, orphan, receipt } = call;
  return { callId, name, kind, fate: fateOf(call, calls), orphan, reference: receipt?.reference };
}

function fateOf(call: Call, calls: Call[]): ReportedTask["fate"] {
  const { status, receipt, address } = call;
  if (!address) return status === "cancelled" ? "cancelled" : "finished";
  if (status === "open") return "handed_over";
  if (receipt?.status === "withdrawn") return "withdrawn";
  if (!receipt?.awaitsFinalStep) return "finished";
  const completed = calls.some(
    (other) =>
      other.address &&
      ledgerName(other.address) === ledgerName(address) &&
      other.status === "succeeded" &&
      !other.receipt?.awaitsFinalStep &&
      (other.receiptAt ?? 0) >= (call.receiptAt ?? 0),
  );
  return completed ? "finished" : "handed_over";
}

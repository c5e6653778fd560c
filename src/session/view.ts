import { knownCostUsd } from "../protocol/directory-api.ts";
import type { SessionView } from "../protocol/session-api.ts";
import type { Parts } from "./parts.ts";
import { summaryOf } from "./reports.ts";

export function viewOf(parts: Parts): SessionView {
  const { store, clock, audience, connection, lease, input, agent, checkpoints } = parts;
  const { record } = store;
  const { checkpoint } = record;
  const { revision: _, ...summary } = summaryOf(store, clock.now());
  const work = store.open ? parts.calls.open : [];
  return {
    ...summary,
    verified: record.verified,
    costUsd: knownCostUsd(record.counters),
    transport: {
      caller: audience.caller?.kind ?? null,
      operator: audience.operator ? parts.takeover.scribe.operatorName : null,
      model: connection.link !== undefined,
      lease: lease.held,
    },
    media: { ...audience.marks, heldBytes: input.bytes },
    context: {
      model: connection.model || agent.config.model,
      checkpoint: checkpoint
        ? {
            ageMs: clock.now() - checkpoint.takenAt,
            inputSeq: checkpoint.inputSeq,
            eventSeq: checkpoint.eventSeq,
            covers: checkpoints.covering !== undefined,
          }
        : null,
    },
    execution: {
      turn: record.turn,
      lastEvent: record.lastEvent,
      openWork: work.map(({ callId, name, kind, receipt }) => ({ callId, name, kind, receipt })),
      deadlines: parts.deadlines.all(),
      outbox: parts.outbox.entries(),
    },
    effects: store.calls
      .newest("action")
      .toReversed()
      .flatMap(({ callId, receipt }) => (receipt ? [{ callId, receipt }] : [])),
    report: record.report,
  };
}

import { knownCostUsd } from "../protocol/directory-api.ts";
import type { SessionView } from "../protocol/session-api.ts";
import type { Assembly, Environment } from "./assemble.ts";
import { redacted } from "./store/redaction.ts";
import { summaryOf } from "./store/reports.ts";

export function viewOf(
  session: Assembly,
  { runtime, deadlines, outbox }: Environment,
): SessionView {
  const { store, subscribers, link, lease, input, agent, checkpoints } = session;
  const { clock } = runtime;
  const { record } = store;
  const { checkpoint } = record;
  const {
    revision: _,
    keptUntil: _keptUntil,
    endedUnheard: _endedUnheard,
    hadError: _hadError,
    hadGap: _hadGap,
    handedBack: _handedBack,
    askedForAction: _askedForAction,
    unjoined: _unjoined,
    remembered: _remembered,
    ...summary
  } = summaryOf(store, clock.now());
  const work = store.open ? session.tools.open : [];
  const held = store.open ? input.after() : [];
  return {
    ...summary,
    verified: record.verified,
    costUsd: knownCostUsd(record.counters),
    transport: {
      caller: subscribers.caller?.kind ?? null,
      operator: subscribers.operator ? session.transcriber.operatorName : null,
      model: link.link !== undefined,
      lease: lease.held,
    },
    media: {
      ...subscribers.marks,
      heldBytes: input.bytes,
      heldText: store.journal.preview(held.flatMap(({ text }) => text ?? [])),
      heldSpeechMs: held.reduce((sum, { voicedMs }) => sum + voicedMs, 0),
    },
    context: {
      model: link.model || agent.config.model,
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
      openWork: work.map(({ callId, name, kind, receipt }) =>
        redacted(store.redactor, { callId, name, kind, receipt }),
      ),
      deadlines: deadlines.all(),
      outbox: outbox.entries(),
    },
    effects: store.calls
      .newest("action")
      .toReversed()
      .flatMap(({ callId, receipt }) =>
        receipt ? [redacted(store.redactor, { callId, receipt })] : [],
      ),
    report: record.report,
    onClosed: record.afterCall?.onClosed,
  };
}

/** The faults of a call: those that are still to strike, and how the others ended. */
import type { SessionEvent } from "../../client/index.ts";
import type { UseCall } from "../../client/react.ts";
import { formatDuration } from "../shared/format.ts";
import type { Fault } from "./demo.ts";
import { recovered, type Remark, remarkOn } from "./remarks.ts";

export interface FaultLog {
  remarks: (Remark & { turn: number })[];
  /** Faults that were caused, and whose effect has not been seen yet. */
  pending: Fault[];
  /** The latest events, newest first. */
  journal: SessionEvent[];
  turn: number;
  downSince?: number;
}

export type LogUpdate =
  | "new call"
  | { event: SessionEvent }
  | { caused: Fault }
  | { over: Fault }
  | { status: UseCall["status"]; at: number };

export const BLANK: FaultLog = { remarks: [], pending: [], journal: [], turn: 0 };

const JOURNAL_EVENTS = 30;
/** A shorter drop was the session's own restart, which the journal tells of. */
const NOTABLE_OUTAGE_MS = 1000;

export function reduceLog(log: FaultLog, update: LogUpdate): FaultLog {
  if (update === "new call") return BLANK;
  if ("event" in update) return afterEvent(log, update.event);
  if ("caused" in update) return { ...log, pending: [...log.pending, update.caused] };
  if ("over" in update) return settled(log, [update.over]);
  if (update.status === "reconnecting") return { ...log, downSince: update.at };
  const downMs = update.at - (log.downSince ?? update.at);
  const back = { ...log, downSince: undefined };
  if (update.status !== "connected" || downMs < NOTABLE_OUTAGE_MS) return back;
  const text = "The call stayed open, and what you said was held and sent.";
  return remarked(back, recovered(`The line was down for ${formatDuration(downMs)}.`, text));
}

function afterEvent(before: FaultLog, event: SessionEvent): FaultLog {
  const turn = "turn" in event ? event.turn : before.turn;
  const journal = [event, ...before.journal].slice(0, JOURNAL_EVENTS);
  const log = remarked(
    { ...before, journal, turn: Math.max(before.turn, turn) },
    remarkOn(event),
    turn,
  );
  if (event.type === "connected") return settled(log, ["drop-model", "go-away", "crash-object"]);
  const lost = event.type === "receipt" && event.receipt.status === "unknown";
  return lost ? settled(log, ["lose-response"]) : log;
}

function remarked(log: FaultLog, remark: Remark | undefined, turn = log.turn): FaultLog {
  return remark ? { ...log, remarks: [...log.remarks, { ...remark, turn }] } : log;
}

function settled(log: FaultLog, faults: Fault[]): FaultLog {
  return { ...log, pending: log.pending.filter((fault) => !faults.includes(fault)) };
}

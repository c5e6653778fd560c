import { ledgerName } from "../../define/business-key.ts";
import type { ReportedTask } from "../../protocol/events.ts";
import type { Call } from "../store/call-log.ts";

/** What became of each call, for the final report. */
export function reportedTasks(calls: Call[]): ReportedTask[] {
  return calls.map((call) => {
    const { callId, name, kind, orphan, receipt } = call;
    return { callId, name, kind, fate: fateOf(call, calls), orphan, reference: receipt?.reference };
  });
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

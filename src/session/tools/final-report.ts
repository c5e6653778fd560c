import { ledgerName } from "../../define/business-key.ts";
import type { Redactor } from "../../define/redaction.ts";
import { type ActionFact, isFinal } from "../../protocol/analysis.ts";
import type { ReportedTask } from "../../protocol/events.ts";
import { GRANT_LIFETIME_MS } from "../../protocol/ledger-api.ts";
import { PLACE_CALL } from "../../protocol/phone.ts";
import type { SessionPorts } from "../ports.ts";
import type { Call } from "../store/call-log.ts";

/** Together they keep a call's facts well inside one row. */
const MAX_FACTS = 200;
const MAX_FACT_ARGS_CHARS = 500;

/** What became of each call, for the final report. */
export function reportedTasks(calls: Call[]): ReportedTask[] {
  return calls.map((call) => {
    const { callId, name, kind, orphan, receipt } = call;
    return { callId, name, kind, fate: fateOf(call, calls), orphan, reference: receipt?.reference };
  });
}

/** What the Ledgers last said of the newest actions, oldest first. */
export function actionFacts(calls: Call[], redactor: Redactor): ActionFact[] {
  return actionsIn(calls).map((call) => {
    const { status = "unknown", reference, replay } = call.receipt ?? {};
    const args = redactor.json(call.args);
    return {
      action: call.name,
      status,
      final: fateOf(call, calls) !== "handed_over" || isFinal({ ...call.receipt, status }),
      ...(reference && { reference }),
      ...(JSON.stringify(args).length <= MAX_FACT_ARGS_CHARS && { args }),
      ...(replay && { replay }),
    };
  });
}

/** Asks again about the actions that were handed over. One whose Ledger fails keeps what is known. */
export function withLatestReceipts(
  calls: Call[],
  sessionId: string,
  ports: Pick<SessionPorts, "ledger">,
  now: number,
): Promise<Call[]> {
  const latest = async (call: Call): Promise<Call> => {
    if (fateOf(call, calls) !== "handed_over") return call;
    const { address, callId, name: action } = call;
    const ref = { address: address!, sessionId, callId, grantExpiresAt: now + GRANT_LIFETIME_MS };
    // Closing has asked the same. Unlike a read, it also refuses a request that is still on its way.
    const asked = ports.ledger(ref.address).withdraw({ ...ref, action, cause: "closing" });
    return { ...call, receipt: await asked.catch(() => call.receipt) };
  };
  return Promise.all(actionsIn(calls).map(latest));
}

/** Leaves out the dialling of an outbound call, which succeeds even if the line is busy. */
function actionsIn(calls: Call[]): Call[] {
  return calls.filter(({ address, name }) => address && name !== PLACE_CALL).slice(-MAX_FACTS);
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

import type { Idempotency, NewSession, OpenedSession } from "../protocol/directory-operations.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { newId, randomHex } from "../protocol/ids.ts";
import { allows } from "../protocol/policy.ts";
import type { Parts } from "./parts.ts";

/** Version 00 of W3C Trace Context, in which an id of all zeros is invalid. */
const TRACEPARENT = /^00-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}$/;

/** All that a replay keeps. The rest is read from the session's row, which erasure reaches. */
interface Opened {
  sessionId: string;
  parentSpanId?: string;
}

export function openSession(
  parts: Parts,
  request: NewSession,
  idempotency?: Idempotency,
): OpenedSession {
  let replay = true;
  const create = () => {
    replay = false;
    return createSession(parts, request);
  };
  const opened =
    request.callSid === undefined
      ? parts.replays.once("session", idempotency, create)
      : parts.replays.once("call", callKey(request.callSid), create);
  const session = parts.sessions.find(opened.sessionId);
  if (!session) {
    throw new HoldlineError("session_closed", "The session that this request opened was erased.");
  }
  const { taskId, traceId } = session;
  return { ...opened, taskId, traceId, replay, standing: parts.standing() };
}

/** Twilio may announce one call with different fields, so only its id is compared. */
function callKey(callSid: string): Idempotency {
  return { key: callSid, request: null };
}

function createSession(parts: Parts, request: NewSession): Opened {
  const { clock, random } = parts.context;
  const { userId, agent, channel, metadata = {}, taskId = newId(random, "task") } = request;
  const { policy, spentTodayUsd } = parts.standing();
  if (!allows(policy, "agents", agent)) {
    throw new HoldlineError("policy_denied", `The policy does not allow the agent "${agent}".`);
  }
  if (spentTodayUsd >= policy.dailyCostUsd) {
    throw new HoldlineError(
      "budget_exceeded",
      `Today's budget of $${policy.dailyCostUsd} is spent. Raise dailyCostUsd in the policy, or wait until midnight UTC.`,
    );
  }

  const [, callerTraceId, callerSpanId] = TRACEPARENT.exec(request.traceparent ?? "") ?? [];
  const traceId = parts.tasks.traceId(taskId) ?? callerTraceId ?? randomHex(random, 16);
  const id = newId(random, "ses");
  parts.sessions.open({
    id,
    userId,
    taskId,
    traceId,
    agent,
    channel,
    metadata,
    policyVersion: policy.version,
    createdAt: clock.now(),
  });
  return { sessionId: id, parentSpanId: traceId === callerTraceId ? callerSpanId : undefined };
}

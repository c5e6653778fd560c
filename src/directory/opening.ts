import type { Idempotency, NewSession, OpenedSession } from "../protocol/directory-operations.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { newId, randomHex } from "../protocol/ids.ts";
import { allows, boundsOf } from "../protocol/policy.ts";
import { MINUTE_MS, SECOND_MS } from "../protocol/time.ts";
import { numberHash, permitCall } from "./dialling.ts";
import type { Parts } from "./parts.ts";

/** Version 00 of W3C Trace Context, in which an id of all zeros is invalid. */
const TRACEPARENT = /^00-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}$/;

/** A session that nobody has joined counts against its tenant for this long. */
const UNJOINED_MS = MINUTE_MS;
/** While more than this many wait for their callers, a new one dials only when its own has come. */
const MAX_DIALLED_AHEAD = 10;
/** By then, a session whose caller never came can be ended to make room. */
const RETRY_AFTER_MS = 10 * SECOND_MS;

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
  parts.account.checkActive();
  let replay = true;
  const create = () => {
    replay = false;
    return createSession(parts, request);
  };
  const opened =
    request.carrierCallId === undefined
      ? parts.replays.once("session", idempotency, create)
      : parts.replays.once("call", callKey(request.carrierCallId), create);
  const session = parts.sessions.find(opened.sessionId);
  if (!session) {
    throw new HoldlineError("session_closed", "The session that this request opened was erased.");
  }
  const { taskId, traceId } = session;
  // It has lost its place, so it is let in as a new one is.
  if (parts.sessions.isGivenUp(session.id)) {
    checkAllowed(parts, session);
    if (request.dials) permitCall(parts, session.id, request.dials);
    parts.sessions.reopen(session.id);
  }
  if (request.keyId !== undefined) {
    parts.keys.checkLive(request.keyId);
    parts.open.invite(session.id, request.keyId, "caller");
  }
  const dialAhead = !request.dials && unjoined(parts) <= MAX_DIALLED_AHEAD;
  const dialled = request.dials && { numberHash: numberHash(parts, request.dials.to) };
  return { ...opened, ...dialled, taskId, traceId, replay, dialAhead, standing: parts.standing() };
}

export function sessionOfCall({ replays }: Parts, carrierCallId: string): string | undefined {
  return replays.find<Opened>("call", callKey(carrierCallId))?.sessionId;
}

function unjoined({ open, context }: Parts): number {
  return open.countUnjoined(context.clock.now() - UNJOINED_MS);
}

function checkAllowed(parts: Parts, { userId, agent }: Pick<NewSession, "userId" | "agent">): void {
  const policy = parts.controls.policy();
  if (!allows(policy, "agents", agent)) {
    throw new HoldlineError("policy_denied", `The policy does not allow the agent "${agent}".`);
  }
  parts.spending.check(userId);
  const { userOpenSessions, unjoinedSessions } = boundsOf(policy);
  if (parts.open.countOf(userId) >= userOpenSessions) {
    const message = `This user has ${userOpenSessions} open sessions. End one, or raise perUser.maxOpenSessions in the policy.`;
    throw new HoldlineError("too_many_sessions", message, { retryAfterMs: RETRY_AFTER_MS });
  }
  if (unjoined(parts) >= unjoinedSessions) {
    const message = `Nobody has joined ${unjoinedSessions} of the last minute's sessions. Create one only when its caller is there, or raise maxUnjoinedSessions in the policy.`;
    throw new HoldlineError("rate_limited", message, { retryAfterMs: UNJOINED_MS });
  }
}

/** The carrier may announce one call with different fields, so only its id is compared. */
function callKey(callId: string): Idempotency {
  return { key: callId, request: null };
}

function createSession(parts: Parts, request: NewSession): Opened {
  const { clock, random } = parts.context;
  const { userId, agent, channel, metadata = {}, taskId = newId(random, "task") } = request;
  checkAllowed(parts, request);

  const [, callerTraceId, callerSpanId] = TRACEPARENT.exec(request.traceparent ?? "") ?? [];
  const traceId = parts.tasks.traceId(taskId) ?? callerTraceId ?? randomHex(random, 16);
  const id = newId(random, "ses");
  if (request.dials) permitCall(parts, id, request.dials);
  parts.sessions.open({
    id,
    userId,
    taskId,
    traceId,
    agent,
    channel,
    metadata,
    policyVersion: parts.controls.policy().version,
    createdAt: clock.now(),
  });
  return { sessionId: id, parentSpanId: traceId === callerTraceId ? callerSpanId : undefined };
}

/**
 * Why a link died, and what is worth trying next. Gemini has no error frame and reuses its close
 * codes (1008 is both "no such model" and "try again"), so the text decides first, then the code
 * together with how far the link had come.
 */
import { errorBody, type ErrorCode, HoldlineError } from "../protocol/errors.ts";
import type { LinkFailure } from "../protocol/model.ts";

export interface Refusal {
  /** A WebSocket close code, or an HTTP status. */
  code: number;
  reason: string;
  /** `setup` and `resume`: nothing but the set-up had been sent, without or with a handle. */
  stage: "setup" | "resume" | "running";
  /** The key or token, and every handle that the reason might quote. */
  secrets: readonly string[];
}

type Verdict = [code: ErrorCode, next: LinkFailure["next"], summary: string];

const DROPPED: Verdict = ["model_unavailable", "retry", "The connection to Gemini ended"];
const QUOTA: Verdict = ["model_quota", "wait", "Gemini's quota or capacity is used up"];
const BAD_HANDLE: Verdict = ["model_rejected", "rebuild", "Gemini refused to resume the session"];
const BAD_INPUT: Verdict = ["model_rejected", "trim", "Gemini refused the input or its size"];
const BAD_SETUP: Verdict = ["model_rejected", "stop", "Gemini refused the model or its settings"];
const BAD_KEY: Verdict = ["model_auth", "stop", "Gemini refused the credential"];
/** It was good at set-up, so the next dial, with a new token, will tell. */
const LAPSED_KEY: Verdict = ["model_auth", "retry", "Gemini stopped accepting the credential"];

const SAYS = {
  quota: /quota|resource.exhausted|resource has been exhausted|overloaded|rate limit/i,
  handle: /session not found|session (resumption )?handle/i,
  key: /api.key|unauthenticated|authentication|permission|denied access|unregistered caller/i,
  passing: /goaway|operation was (aborted|cancelled)|not implemented, or supported/i,
  size: /context window|token count|number of tokens/i,
  settings: /invalid json payload|unknown name|\bvoice\b/i,
};

const MAX_QUOTED_CHARS = 300;

export function classify(refusal: Refusal): LinkFailure {
  const verdict = judge(refusal);
  const [code, next, summary] = verdict;
  const label = refusal.code < 1000 ? "HTTP" : "code";
  // Only a fault in the settings needs Google's words to be mended. Other reasons are left out,
  // since they may quote a handle, a project or the conversation.
  const detail = verdict === BAD_SETUP && refusal.reason ? `: ${masked(refusal)}` : ".";
  return { code, next, message: `${summary} (${label} ${refusal.code})${detail}` };
}

function judge({ code, reason, stage }: Refusal): Verdict {
  if (code === 429 || SAYS.quota.test(reason)) return QUOTA;
  if (SAYS.handle.test(reason)) return BAD_HANDLE;
  if (code === 401 || code === 403 || SAYS.key.test(reason)) {
    return stage === "running" && code >= 1000 ? LAPSED_KEY : BAD_KEY;
  }
  if (SAYS.passing.test(reason)) return DROPPED;
  if (code === 413 || code === 1009 || SAYS.size.test(reason)) return BAD_INPUT;
  if (code === 404) return BAD_SETUP;
  if (code !== 400 && code !== 1007 && code !== 1008) return DROPPED;

  if (stage === "resume") return BAD_HANDLE;
  if (stage === "setup" || SAYS.settings.test(reason)) return BAD_SETUP;
  return code === 1008 ? DROPPED : BAD_INPUT;
}

/** A reason is cut at 123 bytes, perhaps inside a secret, so a secret's start is enough to match. */
function masked({ reason, secrets }: Refusal): string {
  const starts = secrets.filter(Boolean).map((secret) => secret.slice(0, 6));
  return reason
    .slice(0, MAX_QUOTED_CHARS)
    .replace(/\S+/g, (word) => (starts.some((start) => word.includes(start)) ? "[hidden]" : word));
}

export function unavailable(message: string): LinkFailure {
  return { code: "model_unavailable", next: "retry", message };
}

/** A network error may quote a URL or a header, so its own words are never passed on. */
export const UNREACHABLE = unavailable("Gemini could not be reached.");

export function refusedAccount(cause: string): LinkFailure {
  return { code: "model_auth", next: "stop", message: `The service account failed: ${cause}.` };
}

/** Carries a failure out of asynchronous work. */
export class LinkError extends Error {
  readonly failure: LinkFailure;

  constructor(failure: LinkFailure) {
    super(failure.message);
    this.failure = failure;
  }
}

export function failureOf(error: unknown): LinkFailure {
  if (error instanceof LinkError) return error.failure;
  if (error instanceof HoldlineError) return { ...errorBody(error), next: "stop" };
  return UNREACHABLE;
}

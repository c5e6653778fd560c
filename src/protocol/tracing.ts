import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";

export interface Span {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  startedAt: number;
  endedAt: number;
  /** Never conversation content. */
  attributes: Record<string, string | number | boolean>;
  /** An error code. */
  error?: string;
}

/** Rejects if the collector did not take the spans. */
export type ExportSpans = (spans: Span[]) => Promise<void>;

/**
 * Span ids are derived, so that objects agree on them without talking and a resend is the same span.
 * A session's is `spanId(sessionId)` and a tool call's is `spanId(sessionId, callId)`.
 */
export function spanId(...path: (string | number)[]): string {
  return bytesToHex(sha256(utf8ToBytes(JSON.stringify(path))).subarray(0, 8));
}

export function traceparent(traceId: string, parentSpanId: string): string {
  return `00-${traceId}-${parentSpanId}-01`;
}

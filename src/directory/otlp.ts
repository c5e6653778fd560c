import { HoldlineError } from "../protocol/errors.ts";
import type { Clock, Fetch } from "../protocol/ports.ts";
import { SECOND_MS, systemClock } from "../protocol/time.ts";
import type { ExportSpans, Span } from "../protocol/tracing.ts";
import { postJson } from "./post-json.ts";

const TIMEOUT_MS = 10 * SECOND_MS;
const TRACES_PATH = "/v1/traces";
const KIND_INTERNAL = 1;
const STATUS_ERROR = 2;

interface SpanExporterOptions {
  /** The collector's base URL, as in `OTEL_EXPORTER_OTLP_ENDPOINT`, or its whole traces URL. */
  endpoint: string;
  headers?: Record<string, string>;
  fetch: Fetch;
  clock?: Clock;
}

/** Sends spans as OTLP/HTTP JSON. It never retries: the outbox that calls it does. */
export function createSpanExporter(options: SpanExporterOptions): ExportSpans {
  const { fetch, clock = systemClock } = options;
  const url = URL.parse(options.endpoint);
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    throw new HoldlineError("invalid_config", "The OTLP endpoint must be an http or https URL.");
  }
  const path = url.pathname.replace(/\/$/, "");
  url.pathname = path.endsWith(TRACES_PATH) ? path : path + TRACES_PATH;

  return async (spans) => {
    if (spans.length === 0) return;
    const resource = { attributes: keyValues({ "service.name": "holdline" }) };
    const scopeSpans = [{ scope: { name: "holdline" }, spans: spans.map(encode) }];
    const { ok, status } = await postJson({ clock, fetch }, url.href, {
      headers: options.headers,
      json: JSON.stringify({ resourceSpans: [{ resource, scopeSpans }] }),
      timeoutMs: TIMEOUT_MS,
    });
    if (!ok) throw new HoldlineError("unavailable", `The OTLP collector answered ${status}.`);
  };
}

function encode(span: Span) {
  const { traceId, spanId, parentSpanId, name, attributes, error } = span;
  return {
    traceId,
    spanId,
    parentSpanId,
    name,
    kind: KIND_INTERNAL,
    startTimeUnixNano: nanoseconds(span.startedAt),
    endTimeUnixNano: nanoseconds(span.endedAt),
    attributes: keyValues(error ? { ...attributes, "error.type": error } : attributes),
    status: error ? { code: STATUS_ERROR, message: error } : {},
  };
}

/** As text, since it is past what a JSON number holds exactly. */
function nanoseconds(atMs: number): string {
  return String(BigInt(Math.round(atMs * 1000)) * 1000n);
}

function keyValues(attributes: Span["attributes"]) {
  return Object.entries(attributes).map(([key, value]) => ({ key, value: anyValue(value) }));
}

function anyValue(value: string | number | boolean) {
  if (typeof value === "string") return { stringValue: value };
  if (typeof value === "boolean") return { boolValue: value };
  return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value };
}

import { createRequire } from "node:module";
import { expect, test } from "vitest";
import { createSpanExporter } from "../../src/directory/otlp.ts";
import { type Span, spanId } from "../../src/protocol/tracing.ts";

interface MessageType {
  fromObject(object: unknown): object;
  encode(message: object): { finish(): Uint8Array };
  decode(bytes: Uint8Array): object;
  toObject(message: object, options: object): unknown;
}

/** Generated from the official .proto files. It drops any field that they do not define. */
const TraceRequest: MessageType = createRequire(import.meta.url)(
  "@opentelemetry/otlp-transformer/build/src/generated/root.js",
).opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest;

function throughProtobuf(json: string): unknown {
  // OTLP's one departure from protobuf's JSON mapping: ids are hex.
  const object: unknown = JSON.parse(json, (key, value: string) =>
    key.endsWith("Id") ? Buffer.from(value, "hex") : value,
  );
  const bytes = TraceRequest.encode(TraceRequest.fromObject(object)).finish();
  return TraceRequest.toObject(TraceRequest.decode(bytes), { longs: String, enums: String });
}

const span: Span = {
  traceId: "4bf92f3577b34da6a3ce929d0e0e4736",
  spanId: spanId("ses", "call"),
  parentSpanId: spanId("ses"),
  name: "execute_tool refund_order",
  startedAt: 1_798_804_800_001,
  endedAt: 1_798_804_800_251,
  attributes: { "gen_ai.tool.name": "refund_order", attempts: 2, cost: 0.5, replay: false },
  error: "tool_timeout",
};

test("OpenTelemetry's own definitions read back every field", async () => {
  const requests: Request[] = [];
  await createSpanExporter({
    endpoint: "https://collector.test/otlp/",
    headers: { authorization: "Bearer t" },
    fetch: async (input, init) => (requests.push(new Request(input, init)), new Response()),
  })([span]);

  const [request] = requests;
  expect(request?.url).toBe("https://collector.test/otlp/v1/traces");
  expect(Object.fromEntries(request!.headers)).toEqual({
    authorization: "Bearer t",
    "content-type": "application/json",
  });
  const decoded = {
    traceId: Buffer.from(span.traceId, "hex"),
    spanId: Buffer.from(span.spanId, "hex"),
    parentSpanId: Buffer.from(spanId("ses"), "hex"),
    name: span.name,
    kind: "SPAN_KIND_INTERNAL",
    startTimeUnixNano: "1798804800001000000",
    endTimeUnixNano: "1798804800251000000",
    attributes: [
      { key: "gen_ai.tool.name", value: { stringValue: "refund_order" } },
      { key: "attempts", value: { intValue: "2" } },
      { key: "cost", value: { doubleValue: 0.5 } },
      { key: "replay", value: { boolValue: false } },
      { key: "error.type", value: { stringValue: "tool_timeout" } },
    ],
    status: { code: "STATUS_CODE_ERROR", message: "tool_timeout" },
  };
  expect(throughProtobuf(await request!.text())).toEqual({
    resourceSpans: [
      {
        resource: { attributes: [{ key: "service.name", value: { stringValue: "holdline" } }] },
        scopeSpans: [{ scope: { name: "holdline" }, spans: [decoded] }],
      },
    ],
  });
});

test("a refusal rejects, and a bad endpoint fails at once", async () => {
  const fetch = async () => new Response(null, { status: 503 });
  const exportSpans = createSpanExporter({ endpoint: "https://collector.test", fetch });
  await expect(exportSpans([span])).rejects.toThrow("The OTLP collector answered 503.");
  expect(() => createSpanExporter({ endpoint: "collector:4318", fetch })).toThrow(/http or https/);
});

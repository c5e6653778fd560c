import type { Network } from "./network.ts";

/** A name that never resolves: the network answers for it. */
export const COLLECTOR_URL = "http://collector.invalid";

export interface ReceivedSpan {
  traceId: string;
  name: string;
  sessionId: string | undefined;
  costUsd: number;
}

interface WireSpan {
  traceId: string;
  spanId: string;
  name: string;
  attributes: { key: string; value: Record<string, string | number> }[];
}

interface Export {
  resourceSpans: { scopeSpans: { spans: WireSpan[] }[] }[];
}

/** An OTLP/HTTP receiver. Spans are kept by id, since an exporter may send one twice. */
export function collectSpans(network: Network): Map<string, ReceivedSpan> {
  const received = new Map<string, ReceivedSpan>();
  network.intercept(
    ({ url }) => url.origin === COLLECTOR_URL,
    (exchange) => {
      const { resourceSpans } = JSON.parse(exchange.body.toString()) as Export;
      const spans = resourceSpans.flatMap((it) => it.scopeSpans).flatMap((it) => it.spans);
      for (const { spanId, traceId, name, attributes } of spans) {
        const read = (key: string) =>
          Object.values(attributes.find((it) => it.key === key)?.value ?? {})[0];
        const sessionId = read("gen_ai.conversation.id")?.toString();
        const costUsd = Number(read("holdline.cost_usd") ?? 0);
        received.set(spanId, { traceId, name, sessionId, costUsd });
      }
      exchange.reply(200);
    },
  );
  return received;
}

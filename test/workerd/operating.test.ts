/** What a deployment tells other systems, as they receive it from real workerd. */
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { afterAll, expect, it } from "vitest";
import type { CreatedWebhook, InboxItem, Page } from "../../src/protocol/directory-records.ts";
import { listen } from "../../src/testing/drills/network.ts";
import { join, PATIENTLY, startExample } from "./example.ts";

const received: { path: string; headers: Record<string, string>; body: string }[] = [];
const receiver = createServer(async (request, response) => {
  const headers = request.headers as Record<string, string>;
  received.push({ path: request.url ?? "", headers, body: await text(request) });
  response.end("{}");
});
const receiverUrl = `http://${await listen(receiver)}`;
afterAll(() => void receiver.close());
const receivedAt = (path: string) => received.filter((request) => request.path === path);

const stack = await startExample({
  env: { OTEL_EXPORTER_OTLP_ENDPOINT: receiverUrl, OTEL_EXPORTER_OTLP_HEADERS: "x-team=a%20b" },
});
const { api } = stack;

interface Span {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  attributes: { key: string; value: { stringValue?: string } }[];
}

function spansOf(sessionIds: string[]): Span[] {
  const belongs = ({ key, value }: Span["attributes"][number]) =>
    key === "gen_ai.conversation.id" && sessionIds.includes(value.stringValue ?? "");
  return receivedAt("/v1/traces")
    .flatMap(({ body }): Span[] => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans)
    .filter(({ attributes }) => attributes.some(belongs));
}

it("puts a task's spans from both Workers in the caller's trace, across a reset and a redial", async () => {
  const [traceId, parentId] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
  const request = { userId: "demo", agent: "billing", taskId: "traced" };
  const headers = { traceparent: `00-${traceId}-${parentId}-01` };
  const first = await join(await api.call("POST /v1/sessions", request, { headers }));
  await first.ask("My dog is called Quixote. Where is order 1701?", /delivered/);
  await stack.resetSession(first.id);
  await first.until({ type: "connected", cause: "restart" });
  await first.call.end();
  const second = await join(await stack.createSession(request));
  await second.ask("Refund order 1701", /has been made/);
  await second.call.end();

  const spans = () => spansOf([first.id, second.id]);
  const named = (name: string) => spans().filter((span) => span.name === name);
  await expect.poll(() => named("invoke_agent billing"), PATIENTLY).toHaveLength(2);
  for (const name of ["recovery", "execute_tool refund_order", "attempt refund_order"]) {
    await expect.poll(() => named(name), { ...PATIENTLY, message: name }).toHaveLength(1);
  }
  expect(new Set(spans().map((span) => span.traceId))).toEqual(new Set([traceId]));
  expect(named("execute_tool get_order")).toHaveLength(2);
  expect(named("invoke_agent billing").map((span) => span.parentSpanId)).toContain(parentId);
  // The Ledger's span hangs from the Session's, and every other from one that was sent.
  expect(named("attempt refund_order")[0]?.parentSpanId).toBe(
    named("execute_tool refund_order")[0]?.spanId,
  );
  const known = [undefined, parentId, ...spans().map((span) => span.spanId)];
  for (const span of spans()) expect(known, span.name).toContain(span.parentSpanId);

  for (const { headers: sent, body } of receivedAt("/v1/traces")) {
    expect(sent["x-team"]).toBe("a b");
    expect(body).not.toMatch(/Quixote|\b1701\b|delivered|has been made/);
  }
});

it("sends a signed webhook for each thing that an operator must hear of", async () => {
  const { secret } = await api.call<CreatedWebhook>("POST /v1/webhooks", {
    url: `${receiverUrl}/hooks`,
  });
  const verified = () =>
    receivedAt("/hooks").map(({ body, headers }) => new Webhook(secret).verify(body, headers));
  const arrives = (type: string, data: object) =>
    expect
      .poll(verified, PATIENTLY)
      .toContainEqual(expect.objectContaining({ type, data: expect.objectContaining(data) }));
  const { id: sessionId, call, ask } = await join(await stack.createSession({ agent: "billing" }));
  const sessionIds = [sessionId];

  await ask("Refund order 2702", /must approve/);
  await arrives("approval.needed", { action: "refund_order", by: "operator", sessionIds });
  const [waiting] = (await api.call<Page<InboxItem>>("GET /v1/inbox")).items;
  if (waiting?.kind !== "approval") throw new Error("The approval is not in the inbox.");
  await api.call(`POST /v1/approvals/${waiting.approval.id}`, { approved: true });
  await arrives("action.settled", { actionId: waiting.action.id, status: "succeeded" });

  stack.services.shop.failNext({ kind: "lose-response" }, "emails");
  await ask("Email me a confirmation for order 2702", /is checking/);
  await arrives("action.escalated", { action: "send_confirmation", sessionIds });

  await ask("Get me a person", /Please hold/);
  await arrives("takeover.requested", { sessionId });
  await api.call("PUT /v1/brake", { brake: "approval", reason: "A test." });
  await arrives("brake.applied", { brake: "approval", by: "owner" });
  await call.end();
  await arrives("session.closed", { sessionId, reason: "caller" });

  const { body, headers } = receivedAt("/hooks")[0]!;
  expect(() => new Webhook(secret).verify(`${body} `, headers)).toThrow(/signature/);
});

it("serves the console with no key, under a policy that allows nothing inline", async () => {
  const page = await fetch(`${stack.url}/console/`);
  expect(page.url).toBe(`${stack.url}/console`);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none';(?!.*unsafe)/);
  const files = [...(await page.text()).matchAll(/(?:src|href)="(.+?)"/g)].map(([, path]) => path);
  expect(files).toHaveLength(3);
  for (const path of [...files, "console/worklet.js"]) {
    expect((await fetch(new URL(path!, page.url))).status, path).toBe(200);
  }
});

import { z } from "zod";
import { OverviewQuery, Period, PeriodQuery } from "../protocol/directory-operations.ts";
import { Overview, pageOf, UsageRecord } from "../protocol/directory-records.ts";
import { endpoint } from "./endpoint.ts";
import { everyRoute } from "./policy.ts";

const WaitingLine = z.object({
  credential: z.string().optional().describe("Absent for the default one."),
  quota: z.object({
    concurrentSessions: z.int().optional(),
    tokensPerMinute: z.int().optional(),
    connectionsPerMinute: z.int().optional(),
  }),
  slowed: z.boolean().describe("Google has reported a quota error within the last minute."),
  leases: z.array(z.object({ sessionId: z.string(), expiresAt: z.number() })),
  waiting: z.int(),
  line: z
    .array(z.object({ sessionId: z.string(), priority: z.string(), position: z.int() }))
    .describe("The first hundred of those waiting."),
});

export const metricRoutes = [
  endpoint({
    route: "GET /v1/metrics",
    operationId: "getMetrics",
    summary: "The six figures of a period, over time, with what is open now.",
    access: ["read"],
    query: OverviewQuery,
    returns: Overview,
    handle: ({ directory, query }) => directory.overview(query),
  }),
  endpoint({
    route: "GET /v1/metrics/prometheus",
    operationId: "getPrometheusMetrics",
    summary: "Counters and figures in Prometheus's text format.",
    access: ["read"],
    query: Period,
    returns: "text/plain",
    async handle({ directory, query }) {
      const headers = { "content-type": "text/plain; version=0.0.4; charset=utf-8" };
      return new Response(await directory.prometheus(query), { headers });
    },
  }),
  endpoint({
    route: "GET /v1/usage",
    operationId: "exportUsage",
    summary: "Export a period's minutes, tokens, actions and recording bytes, by session.",
    access: ["read"],
    query: PeriodQuery,
    returns: pageOf(UsageRecord),
    handle: ({ directory, query }) => directory.exportUsage(query),
  }),
  endpoint({
    route: "GET /v1/waiting-line",
    operationId: "getWaitingLine",
    summary: "This tenant's leases and waiting callers, for each credential that has a quota.",
    access: ["read"],
    returns: pageOf(WaitingLine),
    async handle({ services, tenant, standing: { policy } }) {
      const credentials = new Set(everyRoute(policy).map(({ credential }) => credential));
      const lines = await Promise.all(
        [...credentials].map(async (credential) => {
          const view = await services.admission({ credential })?.inspect(tenant.id);
          return view ? [{ credential, ...view }] : [];
        }),
      );
      return { items: lines.flat(), nextCursor: null };
    },
  }),
];

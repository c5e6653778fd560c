/**
 * Twilio's three ways in: a call arrives, its stream connects, its stream has ended. Nothing is kept
 * here. What follows a stream is read from the Session, and the count of attempts travels in a URL
 * that Twilio signs, so any isolate gives the same answer after any crash.
 */
import { type Context, Hono } from "hono";
import { z } from "zod";
import { Sid } from "../phone/messages.ts";
import { isSignedByTwilio } from "../phone/signature.ts";
import * as twiml from "../phone/twiml.ts";
import type { PhoneSettings } from "../protocol/directory-operations.ts";
import { errorBody, HoldlineError } from "../protocol/errors.ts";
import { Tenant } from "../protocol/identity.ts";
import type { SessionView } from "../protocol/session-api.ts";
import { SECOND_MS, systemClock, withDeadline } from "../protocol/time.ts";
import { limitBody } from "./endpoint.ts";
import { invalidRequest } from "./errors.ts";
import { openSession } from "./open-session.ts";
import type { Services } from "./services.ts";
import { baseUrl, requireUpgrade } from "./socket.ts";

/** The pause before each reconnect in a row. After the last, the call goes to a person. */
const PAUSES_SECONDS = [0, 0, 1, 1, 2, 4];
/** A stream that lasted this long, or carried a turn, was no failed attempt. */
const GOOD_STREAM_MS = 30 * SECOND_MS;
/** Twilio gives a webhook 15 s. */
const SESSION_TIMEOUT_MS = 6 * SECOND_MS;
/** Twilio's connection overrides: without them, one failed request would end the call. */
const RETRIES = "#rc=5&rp=ct,rt,5xx";
const BY = "twilio";

const Webhook = z.object({
  CallSid: Sid,
  From: z.string().max(200).optional(),
  CallStatus: z.string().optional(),
});

const Count = z.coerce.number().int().min(0);
const Attempt = z.object({ attempt: Count, at: Count, turn: Count });
type Attempt = z.infer<typeof Attempt>;

interface Signed {
  services: Services;
  tenant: Tenant;
  settings: PhoneSettings;
  /** The tenant's routes, as Twilio reaches them. */
  url: string;
}
type PhoneCall = Signed & z.infer<typeof Webhook>;

export function phoneRoutes(servicesOf: (context: Context) => Services): Hono {
  const lastSettings = new WeakMap<Services, Map<string, PhoneSettings | null>>();

  /** While the Directory is down, calls that are under way go on with the settings last seen. */
  async function settingsOf(services: Services, tenant: Tenant) {
    const known = lastSettings.get(services) ?? new Map<string, PhoneSettings>();
    lastSettings.set(services, known);
    const name = JSON.stringify(tenant);
    try {
      const settings = await services.directory(tenant).phoneSettings();
      if (settings) known.set(name, settings);
      else known.delete(name);
      return settings;
    } catch (error) {
      const { code } = errorBody(error);
      if (code === "not_found") return null;
      if (code === "unavailable" && known.has(name)) return known.get(name);
      throw error;
    }
  }

  async function authenticate(context: Context, form?: URLSearchParams): Promise<Signed> {
    const services = servicesOf(context);
    const name = context.req.param("tenant") ?? "";
    const [id, ...rest] = name.split(".");
    const tenant = Tenant.safeParse(
      rest.length > 0 ? { id, jurisdiction: rest.join(".") } : { id },
    );
    const signature = context.req.header("x-twilio-signature");
    const settings = signature && tenant.data && (await settingsOf(services, tenant.data));
    const url = outside(context, context.req.url);
    const signedUrl = form ? url : url.replace(/^http/, "ws");
    if (!settings || !isSignedByTwilio(settings.twilioAuthToken, signature, signedUrl, form)) {
      const message = `X-Twilio-Signature is not that of ${signedUrl} under the auth token in PUT /v1/phone.`;
      throw new HoldlineError("forbidden", message);
    }
    const routes = outside(context, `${baseUrl(context)}/v1/phone/${name}`);
    return { services, tenant: tenant.data, settings, url: routes };
  }

  const webhook =
    (answer: (call: PhoneCall, context: Context) => Promise<string>) =>
    async (context: Context) => {
      const form = new URLSearchParams(await context.req.text());
      const signed = await authenticate(context, form);
      const call = { ...signed, ...parse(Webhook, Object.fromEntries(form)) };
      const headers = { "content-type": "text/xml; charset=utf-8", "cache-control": "no-store" };
      return new Response(await answer(call, context), { headers });
    };

  const streamEnded = webhook((call, { req }) =>
    afterStream(call, req.param("id") ?? "", parse(Attempt, req.query())),
  );
  return new Hono()
    .post("/v1/phone/:tenant/voice", limitBody, webhook(answerCall))
    .post("/v1/phone/:tenant/sessions/:id/next", limitBody, streamEnded)
    .get("/v1/phone/:tenant/sessions/:id/stream", async (context) => {
      requireUpgrade(context.req.raw);
      const { services, tenant, settings } = await authenticate(context);
      const canTransfer = settings.transferNumber !== undefined;
      const ticket = { tenantId: tenant.id, sessionId: context.req.param("id"), canTransfer };
      return services.handOverStream(tenant, ticket, context.req.raw);
    });
}

/** A tunnel to a developer's machine ends TLS. A false header could only spoil the signature. */
function outside({ req }: Context, url: string): string {
  return req.header("x-forwarded-proto") === "https" ? url.replace(/^http:/, "https:") : url;
}

function parse<Fields>(schema: z.ZodType<Fields>, fields: unknown): Fields {
  const { data, error } = schema.safeParse(fields);
  if (error) throw invalidRequest(error);
  return data;
}

async function answerCall(call: PhoneCall): Promise<string> {
  const { services, tenant, CallSid: callSid } = call;
  const { notice } = services.app.phone;
  const first = { attempt: 0, at: systemClock.now(), turn: 0 };
  try {
    const standing = await services.directory(tenant).standing();
    // No location is named: the audio comes from Twilio, as this request does, and not from the caller.
    const { sessionId } = await openSession(
      services,
      { tenant, standing },
      {
        channel: "phone",
        userId: `unverified-${callSid}`,
        verified: false,
        callerId: call.From,
        config: { responseModalities: ["AUDIO"] },
        callSid,
        notice,
      },
    );
    // As the number's fallback URL, this route is also asked about calls that are under way.
    const { events } = await services.session(tenant, sessionId).events({ after: 0, limit: 100 });
    const begun = events.some(({ type }) => type === "caller" || type === "closed");
    if (begun) return await afterStream(call, sessionId, first);
    return connect(call, sessionId, first, { notice });
  } catch (error) {
    services.log("call_refused", { tenant: tenant.id, callSid, ...errorBody(error) });
    return twiml.toPerson(call.settings.transferNumber);
  }
}

async function afterStream(call: PhoneCall, sessionId: string, last: Attempt): Promise<string> {
  const session = call.services.session(call.tenant, sessionId);
  const view = await outcome(session.inspect());
  if (view === "gone" || (view && view.channel !== "phone")) return twiml.hangUp();
  if (view?.report) return ending(call, view);
  if (view?.state === "closing" || call.CallStatus === "completed") {
    // A session that is already closing keeps its own reason.
    const ended = await outcome(session.end(BY));
    if (ended) return ended === "gone" ? twiml.hangUp() : ending(call, ended);
  }

  const now = systemClock.now();
  const turn = view?.execution.turn ?? last.turn;
  const failures = turn > last.turn || now - last.at >= GOOD_STREAM_MS ? 0 : last.attempt;
  const pauseSeconds = PAUSES_SECONDS[failures];
  if (pauseSeconds !== undefined) {
    return connect(call, sessionId, { attempt: failures + 1, at: now, turn }, { pauseSeconds });
  }
  call.services.log("stream_given_up", { sessionId, attempts: failures });
  await outcome(session.end(BY));
  return twiml.toPerson(call.settings.transferNumber);
}

/** Undefined if the Session cannot be reached just now, which is a reason to try again. */
function outcome(view: Promise<SessionView>): Promise<SessionView | "gone" | undefined> {
  return withDeadline(systemClock, SESSION_TIMEOUT_MS, view).catch((error: unknown) =>
    errorBody(error).code === "not_found" ? "gone" : undefined,
  );
}

function ending({ settings }: PhoneCall, { report }: SessionView): string {
  const unfinished = ["transferred", "error", "abandoned"].includes(report?.reason ?? "");
  return unfinished ? twiml.toPerson(settings.transferNumber) : twiml.hangUp();
}

function connect(
  { services, tenant, url, CallSid: callSid }: PhoneCall,
  sessionId: string,
  { attempt, at, turn }: Attempt,
  before: Pick<twiml.Connection, "notice" | "pauseSeconds">,
): string {
  const sessionUrl = `${url}/sessions/${encodeURIComponent(sessionId)}`;
  return twiml.connect({
    ...before,
    streamUrl: `${sessionUrl.replace(/^http/, "ws")}/stream`,
    actionUrl: `${sessionUrl}/next?attempt=${attempt}&at=${at}&turn=${turn}${RETRIES}`,
    pass: services.passes.issue({ tenantId: tenant.id, sessionId, callSid }),
    redial: attempt > 0,
  });
}

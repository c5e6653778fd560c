import { Buffer } from "node:buffer";
import { connect } from "../../client/node.ts";
import { createTokens } from "../../http/tokens.ts";
import { errorBody } from "../../protocol/errors.ts";
import { TOKEN_LIFETIME_MS } from "../../protocol/frames.ts";
import type { SqlValue } from "../../protocol/ports.ts";
import { DAY_MS, SECOND_MS, systemClock } from "../../protocol/time.ts";
import type { Connection } from "../../simulator/index.ts";
import { eventually } from "../eventually.ts";
import type { Drill, Party, DrillContext } from "./context.ts";
import { holdsCheckpoint } from "./killed-handoff.ts";

const SHORT_LIFE_MS = 200;
const config = { parking: true, timeouts: { parkAfterSeconds: 0.7 } };

export const foreignCredentials: Drill = {
  name: "foreign-credentials",
  title: "A credential is foreign or expired",
  async run(context) {
    const [ours, theirs] = [await context.newTenant(), await context.newTenant()];
    const dial = async (tenant = ours) => parked(await context.dial(tenant, { config }));
    const [owner, stranger, sleeper] = await Promise.all([dial(), dial(theirs), dial()]);
    await tryTokens(context, owner, stranger);
    await moveHandle(context, owner, stranger);
    await expireHandles(context, owner, sleeper);
    return "Refused 3 tokens and a key; a moved handle and 2 expired ones restored nothing.";
  },
};

async function tryTokens(context: DrillContext, owner: Party, stranger: Party): Promise<void> {
  const { id, url, token } = owner.session;
  const expectRefusal = async (what: string, code: string, offered: string) => {
    const answer = await connect({ url, token: offered }).then(
      (call) => call.leave() ?? "a welcome",
      (error: unknown) => errorBody(error).code,
    );
    context.expect(answer === code, `${what} got ${answer}, not ${code}.`);
  };
  await expectRefusal("Another tenant's token", "forbidden", stranger.session.token);

  const [header, , signature] = stranger.session.token.split(".");
  const [, claims = ""] = token.split(".");
  await expectRefusal("An altered token", "unauthorized", `${header}.${claims}.${signature}`);

  // Signed with the real secret, as if almost fifteen minutes ago.
  const earlier = { ...systemClock, now: () => Date.now() - TOKEN_LIFETIME_MS + SECOND_MS };
  const tokens = createTokens([context.stack.env.HOLDLINE_TOKEN_SECRET!], earlier);
  const aging = await tokens.mint(JSON.parse(Buffer.from(claims, "base64url").toString()));
  await eventually("the token to expire", () => Date.now() > aging.expiresAt);
  await expectRefusal("An expired token", "token_expired", aging.token);

  const { status } = await stranger.tenant.api.fetch(`POST /v1/sessions/${id}/token`);
  context.expect(status === 404, `Another tenant's key got ${status} for a token, not 404.`);
}

async function moveHandle(context: DrillContext, owner: Party, stranger: Party): Promise<void> {
  const query =
    "SELECT body ->> '$.checkpoint.sealedHandle' AS sealed FROM documents WHERE name = 'record'";
  const [row] = await context.stack.sql<{ sealed: string }>(storageOf(owner), query);
  const { sealed } = row!;
  context.expect(
    !context.stack.simulator.handles.some((handle) => sealed.includes(handle)),
    "A handle is stored in the clear.",
  );

  const woken = await wakeWith(context, stranger, "sealedHandle", sealed);
  context.expect(
    !woken.some(handleOf),
    "A session presented another tenant's handle to the model.",
  );
  // Otherwise this drill would pass if no handle ever worked.
  const control = await wakeWith(context, owner, "sealedHandle", sealed);
  context.expect(
    control.some(({ resumed }) => resumed),
    "The handle did not work for its owner.",
  );
}

async function expireHandles(context: DrillContext, owner: Party, sleeper: Party): Promise<void> {
  const aged = await wakeWith(context, sleeper, "aliveAt", Date.now() - DAY_MS);
  context.expect(
    !aged.some(handleOf),
    "A session presented a handle that it knew to have expired.",
  );

  // This one runs out sooner than Holdline expects, so only the model knows.
  const { simulator } = context.stack;
  const { handleLifetimeMs } = simulator.switches;
  context.defer(() => simulator.set({ handleLifetimeMs }));
  simulator.set({ handleLifetimeMs: { developer: SHORT_LIFE_MS, vertex: SHORT_LIFE_MS } });
  await parked(owner);
  await eventually("the connection to close", () => owner.caller.links.every(({ open }) => !open));
  const expiresAt = Date.now() + SHORT_LIFE_MS;
  await eventually("the handle to expire", () => Date.now() > expiresAt);
  const lapsed = await wake(context, owner);
  context.expect(lapsed.some(handleOf), "The handle was never tried, so its expiry shows nothing.");
  context.expect(!lapsed.some(({ resumed }) => resumed), "An expired handle was resumed.");
}

/** A parked session has a stored checkpoint, and writes nothing over it. */
async function parked(party: Party): Promise<Party> {
  const { caller } = party;
  await eventually("a parked call with a checkpoint", async () => {
    const isParked = caller.call.status === "parked";
    if (await holdsCheckpoint(party)) return isParked;
    if (isParked) await caller.say("hello again");
    return false;
  });
  return party;
}

/** Changes the stored checkpoint, as someone with the database could, and has the session read it. */
async function wakeWith(context: DrillContext, party: Party, field: string, value: SqlValue) {
  const update = "UPDATE documents SET body = json_set(body, ?, ?) WHERE name = 'record'";
  await context.stack.sql(storageOf(party), update, `$.checkpoint.${field}`, value);
  await context.stack.resetSession(party.caller.id, party.tenant.id);
  return wake(context, party);
}

/** Resolves to the model connections that it took to go on. */
async function wake(context: DrillContext, { caller }: Party): Promise<Connection[]> {
  const before = context.links.length;
  await caller.say("are you there");
  return context.links.slice(before);
}

const storageOf = ({ caller, tenant }: Party) => ({ session: caller.id, tenantId: tenant.id });
const handleOf = ({ setup }: Connection) => setup?.sessionResumption?.handle;

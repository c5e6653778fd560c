import { Buffer } from "node:buffer";
import { connect } from "../../client/node.ts";
import { createTokens } from "../../http/tokens.ts";
import { errorBody } from "../../protocol/errors.ts";
import { TOKEN_LIFETIME_MS } from "../../protocol/frames.ts";
import type { SqlValue } from "../../protocol/ports.ts";
import { DAY_MS, SECOND_MS, systemClock } from "../../protocol/time.ts";
import type { Connection } from "../../simulator/index.ts";
import { eventually } from "./eventually.ts";
import { holdsCheckpoint } from "./killed-handoff.ts";
import type { Drill, Party, Scene } from "./scene.ts";

const SHORT_LIFE_MS = 200;
const config = { parking: true, timeouts: { parkAfterSeconds: 0.7 } };

export const foreignCredentials: Drill = {
  name: "foreign-credentials",
  title: "A credential is foreign or expired",
  async run(scene) {
    const [ours, theirs] = [await scene.newTenant(), await scene.newTenant()];
    const dial = async (tenant = ours) => parked(await scene.dial(tenant, { config }));
    const [owner, stranger, sleeper] = await Promise.all([dial(), dial(theirs), dial()]);
    await tryTokens(scene, owner, stranger);
    await moveHandle(scene, owner, stranger);
    await expireHandles(scene, owner, sleeper);
    return "Refused 3 tokens and a key; a moved handle and 2 expired ones restored nothing.";
  },
};

async function tryTokens(scene: Scene, owner: Party, stranger: Party): Promise<void> {
  const { id, url, token } = owner.session;
  const expectRefusal = async (what: string, code: string, offered: string) => {
    const answer = await connect({ url, token: offered }).then(
      (call) => call.leave() ?? "a welcome",
      (error: unknown) => errorBody(error).code,
    );
    scene.expect(answer === code, `${what} got ${answer}, not ${code}.`);
  };
  await expectRefusal("Another tenant's token", "forbidden", stranger.session.token);

  const [header, , signature] = stranger.session.token.split(".");
  const [, claims = ""] = token.split(".");
  await expectRefusal("An altered token", "unauthorized", `${header}.${claims}.${signature}`);

  // Signed with the real secret, as if almost fifteen minutes ago.
  const earlier = { ...systemClock, now: () => Date.now() - TOKEN_LIFETIME_MS + SECOND_MS };
  const tokens = createTokens([scene.stack.env.HOLDLINE_TOKEN_SECRET!], earlier);
  const aging = await tokens.mint(JSON.parse(Buffer.from(claims, "base64url").toString()));
  await eventually("the token to expire", () => Date.now() > aging.expiresAt);
  await expectRefusal("An expired token", "token_expired", aging.token);

  const { status } = await stranger.tenant.api.fetch(`POST /v1/sessions/${id}/token`);
  scene.expect(status === 404, `Another tenant's key got ${status} for a token, not 404.`);
}

async function moveHandle(scene: Scene, owner: Party, stranger: Party): Promise<void> {
  const query =
    "SELECT body ->> '$.checkpoint.sealedHandle' AS sealed FROM documents WHERE name = 'record'";
  const [row] = await scene.stack.sql<{ sealed: string }>(storageOf(owner), query);
  const { sealed } = row!;
  scene.expect(
    !scene.stack.simulator.handles.some((handle) => sealed.includes(handle)),
    "A handle is stored in the clear.",
  );

  const woken = await wakeWith(scene, stranger, "sealedHandle", sealed);
  scene.expect(!woken.some(handleOf), "A session presented another tenant's handle to the model.");
  // Otherwise this drill would pass if no handle ever worked.
  const control = await wakeWith(scene, owner, "sealedHandle", sealed);
  scene.expect(
    control.some(({ resumed }) => resumed),
    "The handle did not work for its owner.",
  );
}

async function expireHandles(scene: Scene, owner: Party, sleeper: Party): Promise<void> {
  const aged = await wakeWith(scene, sleeper, "aliveAt", Date.now() - DAY_MS);
  scene.expect(!aged.some(handleOf), "A session presented a handle that it knew to have expired.");

  // This one runs out sooner than Holdline expects, so only the model knows.
  const { simulator } = scene.stack;
  const { handleLifetimeMs } = simulator.switches;
  scene.defer(() => simulator.set({ handleLifetimeMs }));
  simulator.set({ handleLifetimeMs: { developer: SHORT_LIFE_MS, vertex: SHORT_LIFE_MS } });
  await parked(owner);
  await eventually("the connection to close", () => owner.caller.links.every(({ open }) => !open));
  const expiresAt = Date.now() + SHORT_LIFE_MS;
  await eventually("the handle to expire", () => Date.now() > expiresAt);
  const lapsed = await wake(scene, owner);
  scene.expect(lapsed.some(handleOf), "The handle was never tried, so its expiry shows nothing.");
  scene.expect(!lapsed.some(({ resumed }) => resumed), "An expired handle was resumed.");
}

/** A parked session has a stored checkpoint, and writes nothing over it. */
async function parked(party: Party): Promise<Party> {
  const { caller } = party;
  await eventually("a parked call with a checkpoint", async () => {
    const isParked = caller.client.status === "parked";
    if (await holdsCheckpoint(party)) return isParked;
    if (isParked) await caller.say("hello again");
    return false;
  });
  return party;
}

/** Changes the stored checkpoint, as someone with the database could, and has the session read it. */
async function wakeWith(scene: Scene, party: Party, field: string, value: SqlValue) {
  const update = "UPDATE documents SET body = json_set(body, ?, ?) WHERE name = 'record'";
  await scene.stack.sql(storageOf(party), update, `$.checkpoint.${field}`, value);
  await scene.stack.resetSession(party.caller.id, party.tenant.id);
  return wake(scene, party);
}

/** Resolves to the model connections that it took to go on. */
async function wake(scene: Scene, { caller }: Party): Promise<Connection[]> {
  const before = scene.links.length;
  await caller.say("are you there");
  return scene.links.slice(before);
}

const storageOf = ({ caller, tenant }: Party) => ({ session: caller.id, tenantId: tenant.id });
const handleOf = ({ setup }: Connection) => setup?.sessionResumption?.handle;

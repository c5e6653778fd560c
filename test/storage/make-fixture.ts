/** Run for a release that changes what is stored. It adds a fixture, and never replaces one. */
import { writeFileSync } from "node:fs";
import manifest from "../../package.json" with { type: "json" };
import { speak } from "../../src/simulator/index.ts";
import { dump, type Fixture, storedWorld } from "./stored-world.ts";

const { world } = storedWorld({ seed: 1 });
const { clock } = world;

async function call(request: string) {
  const id = await clock.wait(world.createSession({ metadata: { plan: "gold" } }));
  const caller = await clock.wait(world.connect(id));
  caller.sendAudio(speak("hello"));
  caller.endAudio();
  await clock.advance(3000);
  caller.sendText(request);
  await clock.advance(3000);
  return { id, caller };
}

async function saved(id: string) {
  const host = world.session(id);
  const { events } = await clock.wait(host.stub().events({ after: 0, limit: 1000 }));
  return { id, journal: events, dump: dump(host.object.sql) };
}

const directory = world.directory.stub();
const { apiKey } = await clock.wait(
  directory.createKey({ name: "desk", scopes: ["read"] }, "admin"),
);
const first = await call("refund small");
await clock.wait(first.caller.end());
const second = await call("refund large");

const fixture: Fixture = {
  apiKey,
  handle: world.simulator.handles.at(-1)!,
  closed: await saved(first.id),
  open: await saved(second.id),
  ledgers: ["small", "large"].map((object) => {
    const address = { tenant: world.tenant, workflow: "refund", object };
    return { address, dump: dump(world.ledger(address).object.sql) };
  }),
  directory: dump(world.directory.object.sql),
  admission: dump(world.admission!.object.sql),
  savedAt: clock.now(),
};
const path = new URL(`../fixtures/storage-${manifest.version}.json`, import.meta.url);
writeFileSync(path, `${JSON.stringify(fixture, null, 1)}\n`, { flag: "wx" });

/**
 * Prints the bytes that a session holds after so many minutes, in frames of so many ms. The simulator
 * and the client share its heap, so it weighs what its crash sets free. Nothing else may run here.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { getHeapSpaceStatistics } from "node:v8";
import { sum } from "../rig/figures.ts";
import { VirtualCall } from "../rig/virtual-call.ts";

async function collectedBytes(): Promise<number> {
  for (let pass = 0; pass < 3; pass++) {
    await nextTurn();
    globalThis.gc!();
  }
  // Optimised code dies with the objects that it was compiled for, but is not theirs.
  const data = getHeapSpaceStatistics().filter(
    ({ space_name }) => !/code|trusted/.test(space_name),
  );
  return sum(data.map((space) => space.space_used_size)) + process.memoryUsage().arrayBuffers;
}

const [minutes, frameMs] = process.argv.slice(2).map(Number);
const virtual = await VirtualCall.open();
await virtual.converse(minutes!, frameMs);
const host = virtual.world.session(virtual.call.sessionId);
const instance = new WeakRef(host.object.instance);
const before = await collectedBytes();
host.crash();
const after = await collectedBytes();
if (instance.deref()) throw new Error("Something still holds the session, so it was not weighed.");
console.log(String(before - after));
await virtual.end();

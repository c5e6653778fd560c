import { randomUUID } from "node:crypto";
import { mock } from "node:test";
import { FaultySocket } from "../../src/testing/world/faulty-socket.ts";
import { NO_FAULTS } from "../../src/testing/world/fault-model.ts";
import { atMost, figure, inTurn, median } from "../rig/figures.ts";
import { Probe } from "../rig/probe.ts";
import { HURRIED, type Measure } from "../rig/rig.ts";
import { holdline } from "../rig/targets.ts";
import { VirtualCall } from "../rig/virtual-call.ts";

/** A business object that no Ledger has seen, so that creating one is part of the figure. */
export const newSubject = () => randomUUID().replaceAll("-", "");

/** From the model's call to the model having its result. Resolves once the turn is over. */
export async function toolMs(probe: Probe, request: string): Promise<number> {
  const moments = [probe.must("model sent call"), probe.must("model got result")] as const;
  const answered = probe.must("caller got audio");
  const spoken = moments[1].then(() => probe.must("model ended turn"));
  probe.call.sendText(request);
  const [calledAt, resultAt] = await Promise.all([...moments, answered, spoken]);
  return resultAt - calledAt;
}

export const tools: Measure = async ({ stack, quick }) => {
  stack.simulator.set({ ...HURRIED, speed: 20 });
  const probe = await Probe.dial(stack.simulator, holdline(stack));
  const pairs = await inTurn(quick ? 10 : 60, async () => ({
    readMs: await toolMs(probe, "read 100"),
    actionMs: await toolMs(probe, `act ${newSubject()}`),
  }));
  await probe.end();
  const addedMs = median(pairs.map(({ readMs, actionMs }) => actionMs - readMs));
  return [
    atMost(0, "read: commits between the call and its answer", await commitsFor("read 100")),
    atMost(4, "action: commits between the call and its answer", await commitsFor("act one")),
    atMost(15, "action: time added over a read, p50 (ms)", addedMs),
    figure(
      "read: from the call to its answer, p50 (ms)",
      median(pairs.map(({ readMs }) => readMs)),
    ),
  ];
};

/**
 * Counts in the World, over all objects, until the answer leaves the Session. As on the platform,
 * what an object writes with no wait between is one commit: there, it is written at one instant.
 */
async function commitsFor(request: string): Promise<number> {
  const virtual = await VirtualCall.open();
  const { world, call } = virtual;
  let commits: Set<string> | undefined;
  let count: number | undefined;
  world.simulator.on((event) => {
    if (event.type === "sent" && "toolCall" in event.frame) commits = new Set();
  });
  world.faults = {
    ...NO_FAULTS,
    crashes({ kind, name, act }) {
      if (act === "commit") commits?.add(`${kind} ${name} ${world.clock.now()}`);
      return false;
    },
  };
  const send = Reflect.get(FaultySocket.prototype, "send");
  const spy = mock.method(
    FaultySocket.prototype,
    "send",
    function (this: FaultySocket, data: string | Uint8Array) {
      if (typeof data === "string" && data.startsWith('{"toolResponse"')) count = commits?.size;
      send.call(this, data);
    },
  );
  call.sendText(request);
  await world.clock.runUntil(() => count !== undefined, 10_000).finally(() => spy.mock.restore());
  await virtual.end();
  return count!;
}

/** How long a call is without a model after a fault or a handoff. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection, Simulator } from "../../src/simulator/index.ts";
import { atMost, figure, percentile, times } from "../rig/figures.ts";
import { Microphone } from "../rig/microphone.ts";
import { Probe } from "../rig/probe.ts";
import type { Measure } from "../rig/rig.ts";
import { holdline, type CallHandle, type Target } from "../rig/targets.ts";
import { lasting, SETUP_MS } from "../script.ts";

const EARLIER = "my order";
/** Trials overlap, since each is mostly a wait, but far enough apart that their faults do not. */
const TRIAL_GAP_MS = 110;

type Trial<Kind extends CallHandle> = (
  probe: Probe<Kind>,
  microphone: Microphone,
) => Promise<number>;

/** Each trial is a new call, one turn into its conversation. */
async function p95Of<Kind extends CallHandle>(
  simulator: Simulator,
  target: Target<Kind>,
  quick: boolean,
  trial: Trial<Kind>,
): Promise<number> {
  const run = async (index: number) => {
    await sleep(index * TRIAL_GAP_MS);
    const probe = await Probe.dial(simulator, target);
    const microphone = new Microphone(probe);
    try {
      await microphone.say(EARLIER);
      await probe.must("model ended turn");
      await sleep(100);
      return await trial(probe, microphone);
    } finally {
      microphone.stop();
      await probe.end();
    }
  };
  simulator.set({ speed: 4, silenceMs: 250 });
  return percentile(await Promise.all(times(quick ? 20 : 100, run)), 95);
}

/** Strikes in mid-sentence, and times the first speech that a new connection hears. */
function during<Kind extends CallHandle>(strike: (probe: Probe<Kind>) => unknown): Trial<Kind> {
  return async (probe, microphone) => {
    void microphone.say(lasting(4000));
    await sleep(200);
    const { link } = probe;
    const flowing = probe.when("model got audio", () => probe.link !== link);
    const struckAt = performance.now();
    await strike(probe);
    return (await flowing) - struckAt;
  };
}

const drop = during((probe) => probe.link.drop());

export const modelDrop: Measure = async ({ stack, quick, peers }) => {
  const p95 = (target: Target) => p95Of(stack.simulator, target, quick, drop);
  const name = "model socket dropped: until speech flows again, p95 (ms)";
  const rows = [atMost(SETUP_MS + 50, name, await p95(holdline(stack)))];
  for (const peer of peers) rows.push(figure(`${peer.name}: ${name}`, await p95(peer)));
  return rows;
};

export const objectReset: Measure = async ({ stack, quick }) => {
  const p95 = await p95Of(
    stack.simulator,
    holdline(stack),
    quick,
    during(({ call }) => stack.resetSession(call.sessionId)),
  );
  return [atMost(SETUP_MS + 250, "object reset: until speech flows again, p95 (ms)", p95)];
};

/** A connection that is replaced at once does not count, so the figure is that of the last one. */
function transfer(knowing: string): Trial<CallHandle> {
  return async (probe, microphone) => {
    const knewAt = new Map<Connection, number>();
    const look = (at: number) => {
      const { link } = probe;
      if (knewAt.has(link) || !link.mentions("You are second")) return;
      if (link.mentions(knowing)) knewAt.set(link, at);
    };
    void microphone.say("transfer");
    const askedAt = await probe.must("model sent call");
    probe.on("model ready", look).on("model got frame", look);
    await probe.when("model ready");
    await sleep(2 * SETUP_MS);
    return (knewAt.get(probe.link) ?? Infinity) - askedAt;
  };
}

export const handoff: Measure = async ({ stack, quick, peers }) => {
  const p95 = (target: Target, knowing: string) =>
    p95Of(stack.simulator, target, quick, transfer(knowing));
  const name = "handoff: until the new agent has the conversation, p95 (ms)";
  const rows = [atMost(SETUP_MS + 30, name, await p95(holdline(stack), EARLIER))];
  for (const peer of peers) {
    rows.push(
      figure(`${peer.name}: ${name}`, await p95(peer, EARLIER)),
      figure(`${peer.name}: handoff: until it is connected, p95 (ms)`, await p95(peer, "")),
    );
  }
  return rows;
};

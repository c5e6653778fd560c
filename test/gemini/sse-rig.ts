/** An SSE link whose model counts, or looks two orders up, when it is asked to. */
import { Buffer } from "node:buffer";
import type { ModelOptions } from "../../src/protocol/model-options.ts";
import type { LinkSetup } from "../../src/protocol/model.ts";
import { defaultScript, type Script, silence, textOf } from "../../src/simulator/index.ts";
import { framesOf } from "../../src/testing/caller/frames.ts";
import { steadyNoise } from "../../src/testing/signals.ts";
import { looped } from "../speech/samples.ts";
import { DEVELOPER, GET_ORDER, Rig } from "./rig.ts";

export const LONG = "one two three four five six seven eight nine ten eleven twelve";

const script: Script = (turn) => {
  if (turn.text === "count") return LONG;
  if (turn.text !== "orders") return defaultScript(turn);
  const call = ["1", "2"].map((id) => ({ name: "get_order", args: { id } }));
  return [{ say: "Looking.", call }, "Wait."];
};

export async function start(
  options: ModelOptions = {},
  more: Partial<LinkSetup> = {},
  who = DEVELOPER,
) {
  const rig = new Rig(who, { script });
  const call = await rig.ready({
    model: "gemini-flash-latest",
    tools: [GET_ORDER],
    options: { streamingMode: "sse", ...options },
    ...more,
  });
  const answers = () => rig.simulator.generations.filter(({ request }) => request.tools);
  return { rig, call, answers, remembered: () => answers().at(-1)?.context.map(textOf) };
}

export const FAN = steadyNoise(10_000, -36, { kind: "fan" });
export const KNOCK = steadyNoise(200, -30);
export const knocking = (ms: number) => looped(Buffer.concat([KNOCK, silence(1200)]), ms);

/** A link that knows those noises, and is sent audio at the pace of a microphone. */
export async function inRoom() {
  const started = await start();
  const { rig, call } = started;
  rig.simulator.teachNoise(FAN);
  rig.simulator.teachNoise(KNOCK);
  // The SDK is loaded by then, so that only the virtual clock counts.
  call.type("hi");
  await call.next("turnComplete");
  call.events.length = 0;
  const stream = async (pcm: Uint8Array) => {
    for (const frame of framesOf(pcm, 100)) {
      call.play(frame);
      await rig.clock.advance(100);
    }
  };
  return { ...started, stream };
}

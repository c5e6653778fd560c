/** An SSE link whose model counts, or looks two orders up, when it is asked to. */
import type { ModelOptions } from "../../src/protocol/model-options.ts";
import type { LinkSetup } from "../../src/protocol/model.ts";
import { defaultScript, type Script, textOf } from "../../src/simulator/index.ts";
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

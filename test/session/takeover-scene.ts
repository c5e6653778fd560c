import type { RunConfig } from "../../src/index.ts";
import type { Switches } from "../../src/simulator/index.ts";
import { appOf, obedient, Scene } from "./scene.ts";

/** A call that an operator has joined, once `before` has happened. */
export async function takeover(
  switches: Partial<Switches> = {},
  before?: (scene: Scene) => unknown,
  config: RunConfig = {},
) {
  const scene = await new Scene({
    app: appOf({ config: { humanTakeover: true, ...config } }),
    switches,
    script: (turn) => (turn.instruction.includes("Help.") ? obedient(turn) : undefined),
  }).start();
  await before?.(scene);
  const operator = await scene.wait(scene.world.connect(scene.id, { operator: "desk" }));
  await scene.until(() => scene.of("connected").at(-1)?.cause === "takeover");

  /** The people's lines and the gaps, each with its turn. */
  async function transcript() {
    const entries = (await scene.journal()).flatMap((event) => {
      if (event.type === "gap") return { turn: event.turn, line: "gap" };
      if (event.type !== "utterance" || event.role === "agent") return [];
      return { turn: event.turn, line: `${event.role}: ${event.text}` };
    });
    return { lines: entries.map(({ line }) => line), turns: entries.map(({ turn }) => turn) };
  }

  async function handBack() {
    await scene.wait(operator.end());
    return transcript();
  }
  return { scene, operator, transcript, handBack };
}

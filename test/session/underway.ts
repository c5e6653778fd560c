import type { RunConfig } from "../../src/index.ts";
import { silence, type Switches } from "../../src/simulator/index.ts";
import type { WorldOptions } from "../../src/testing/world/world.ts";
import { Scene } from "./scene.ts";

/** A call with one spoken turn behind it, whose links take a while to set up. */
export async function underway(
  switches: Partial<Switches>,
  more: Partial<WorldOptions> = {},
  config?: RunConfig,
) {
  const scene = new Scene({ switches: { setupDelayMs: 300, ...switches }, ...more });
  await scene.start({ config });
  await scene.speak("first");
  await scene.until(() => scene.said("agent").length === 1);
  await scene.stream(silence(3000));
  return scene;
}

/** What becomes of a caller's last words, and what the figures make of them. */
import { expect, test, vi } from "vitest";
import { tool } from "../../src/index.ts";
import { MINUTE_MS } from "../../src/protocol/time.ts";
import { speak } from "../../src/simulator/index.ts";
import { appOf, Order, Scene } from "./scene.ts";

/** Hangs up, and returns what the Directory then makes of the call. */
async function hangUp(scene: Scene) {
  await scene.wait(scene.call.end());
  await scene.pass(MINUTE_MS);
  const directory = scene.world.directory.stub();
  const { figures } = await scene.wait(directory.overview({}));
  const { items } = await scene.wait(directory.listTasks({}));
  return { stateLossRate: figures.stateLossRate, tasks: items.map(({ status }) => status) };
}

test("speech that is lost at a hang-up counts as lost state, and fails the task", async () => {
  const scene = await new Scene().start();
  await scene.ask("first");
  scene.model.halfOpen();
  await scene.speak("cancel my order");
  expect(await hangUp(scene)).toEqual({ stateLossRate: 1, tasks: ["failed"] });
  expect(scene.of("gap")).toMatchObject([{ turn: 2, cause: "unheard" }]);
});

test.each([
  { voiceActivity: false, inputTranscripts: "whole" },
  { voiceActivity: true, inputTranscripts: "whole" },
  { voiceActivity: false, inputTranscripts: "fragments" },
  { voiceActivity: false, inputTranscripts: "late" },
  { voiceActivity: true, inputTranscripts: "late" },
] as const)(
  "words just before a hang-up are journaled, and start no tool: %o",
  async (switches) => {
    const run = vi.fn(() => "shipped");
    const app = appOf({ tools: [tool({ name: "get", description: "get", input: Order, run })] });
    const scene = await new Scene({ app, switches }).start();
    await scene.ask("first");
    await scene.stream(speak("call get"));
    const outcome = await hangUp(scene);
    expect(scene.said("user")).toEqual(["first", "call get"]);
    expect(scene.of("gap")).toEqual([]);
    expect(run).not.toHaveBeenCalled();
    expect(outcome).toEqual({ stateLossRate: 0, tasks: ["succeeded"] });
  },
);

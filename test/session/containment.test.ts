/** One part that misbehaves takes nothing else of the call with it. */
import { expect, test } from "vitest";
import { streamingTool } from "../../src/index.ts";
import type { Recorder } from "../../src/protocol/caller.ts";
import { CLOSES, speak } from "../../src/simulator/index.ts";
import { steadyNoise } from "../../src/testing/signals.ts";
import { appOf, Order, music, Scene } from "./scene.ts";

test("an internal error on the caller's path restarts the session from storage", async () => {
  let frames = 0;
  const recorder: Recorder = {
    caller() {
      if (++frames === 3) throw new TypeError("The recorder broke.");
    },
    agent() {},
    interrupted() {},
    async flush() {},
  };
  const recordings = () => ({ open: () => recorder, async erase() {} });
  const scene = await new Scene({ recordings }).start({ config: { saveLiveBlob: true } });
  await scene.ask("first");
  const { object } = scene.world.session(scene.id);
  const { instance } = object;
  await scene.answerTo(() => scene.speak("second question"));

  expect(scene.world.logs.map(({ name }) => name)).toEqual(["session_fault"]);
  expect(object.instance === instance).toBe(false);
  expect(scene.of("connected").map(({ cause }) => cause)).toEqual(["start", "restart"]);
  expect(scene.said("user")).toEqual(["first", "second question"]);
  expect(scene.said("agent")).toEqual(["Heard first", "Heard second question"]);
});

test("a stream that is slow to stop at parking runs again when the call wakes", async () => {
  let runs = 0;
  const watch = streamingTool({
    name: "watch",
    description: "watch",
    input: Order,
    updates: "SILENT",
    async *run(_, { signal }) {
      yield ++runs;
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      await scene.world.clock.sleep(2000);
    },
  });
  const scene: Scene = new Scene({ app: appOf({ tools: [watch] }) });
  await scene.start({ config: { timeouts: { callerGoneSeconds: 600 } } });
  await scene.ask("call watch");
  scene.call.leave();
  await scene.pass(120_000);
  expect(await scene.wait(scene.api.inspect())).toMatchObject({ state: "parked" });
  // A parked session is evicted, so only what it has stored counts.
  scene.crash();
  await scene.connect();
  await scene.pass(3000);
  expect(runs).toBe(2);
  expect(scene.signals.filter(({ type }) => type === "tool.update").at(-1)).toMatchObject({
    update: 2,
  });
});

test("a typed message is not dropped along with audio that the model refuses", async () => {
  const scene = await new Scene().start();
  await scene.ask("first");
  scene.world.simulator.on((event) => {
    const audio = event.type === "received" && JSON.stringify(event.frame).includes("audio/pcm");
    if (audio) event.connection.close(CLOSES.invalidArgument);
  });
  scene.call.sendAudio(speak("refused"));
  scene.call.endAudio();
  scene.call.sendText("typed");
  await scene.pass(30_000);
  expect(scene.of("gap")).toMatchObject([{ cause: "refused" }]);
  expect(scene.said("user")).toEqual(["first", "typed"]);
  expect(scene.said("agent").filter((text) => text === "Heard typed")).toHaveLength(1);
});

test.each([
  ["a fan", steadyNoise(40_000, -40, { kind: "fan" })],
  ["music", music(40_000)],
])("a message that the model refuses does not end a call with %s", async (_, room) => {
  const scene = await new Scene().start();
  scene.world.simulator.teachNoise(music(6000));
  scene.world.simulator.on((event) => {
    const poison = event.type === "received" && JSON.stringify(event.frame).includes("poison");
    if (poison) event.connection.close(CLOSES.invalidArgument);
  });
  await scene.stream(room.subarray(0, 96_000));
  scene.call.sendText("poison");
  await scene.stream(room.subarray(96_000));
  expect(await scene.ask("next")).toBe("Heard next");
});

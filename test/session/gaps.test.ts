/** Every gap is found by the filter, and only lost input counts as lost state. */
import { expect, test } from "vitest";
import { hiss, silence } from "../../src/simulator/index.ts";
import { steadyNoise } from "../../src/testing/signals.ts";
import { Scene } from "./scene.ts";
import { takeover } from "./takeover-scene.ts";

/** What the journal and the Directory say a second later, long before a routine report. */
async function findings(scene: Scene) {
  await scene.pass(1000);
  const directory = scene.world.directory.stub();
  const { items } = await scene.wait(directory.listSessions({ has: "gap" }));
  const { figures } = await scene.wait(directory.overview({}));
  return {
    causes: (await scene.recorded("gap")).map(({ cause }) => cause),
    listed: items.map(({ state }) => state),
    stateLossRate: figures.stateLossRate,
  };
}

test("a call without a gap is not listed", async () => {
  const scene = await new Scene().start();
  await scene.ask("first");
  await scene.wait(scene.call.end());
  expect(await findings(scene)).toEqual({ causes: [], listed: [], stateLossRate: 0 });
});

test("a turn without a transcript is listed while the call goes on, and is no loss", async () => {
  const scene = await new Scene({ switches: { inputTranscripts: "missing" } }).start();
  await scene.speak("unwritten");
  await scene.until(() => scene.of("gap").length > 0, 90_000);
  expect(await findings(scene)).toEqual({
    causes: ["untranscribed"],
    listed: ["live"],
    stateLossRate: 0,
  });
});

test("a hand-back that leaves a gap is listed, and is no loss", async () => {
  const { scene, operator } = await takeover();
  scene.model.halfOpen();
  scene.world.simulator.refuseDials(100);
  await scene.stream(steadyNoise(2000, -50));
  await scene.wait(operator.end());
  await scene.wait(scene.api.end("owner"));
  expect(await findings(scene)).toEqual({
    causes: ["untranscribed"],
    listed: ["closed"],
    stateLossRate: 0,
  });
});

test("speech that no model heard is listed, and is a loss", async () => {
  const scene = await new Scene().start();
  scene.model.halfOpen();
  scene.world.simulator.refuseDials(20);
  await scene.speak("cancel my order");
  await scene.wait(scene.call.end());
  expect(await findings(scene)).toEqual({
    causes: ["unheard"],
    listed: ["closed"],
    stateLossRate: 1,
  });
});

test("a noise beside a message is no gap once a takeover has shown how the model transcribes", async () => {
  const { scene, handBack } = await takeover();
  await scene.speak("hello");
  await scene.stream(silence(2000));
  await handBack();
  await scene.until(() => scene.said("agent").length === 1);
  await scene.stream(hiss(200));
  await scene.ask("typed");
  await scene.pass(10_000);
  expect(scene.of("gap")).toEqual([]);
});

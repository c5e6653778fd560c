/** A model may take no notice of an utterance. Its next turn is then empty, which is the only sign. */
import { describe, expect, test } from "vitest";
import type { RunConfig } from "../../src/index.ts";
import { silence, speak, type Switches } from "../../src/simulator/index.ts";
import { Scene } from "./scene.ts";

async function underway(switches: Partial<Switches>, config?: RunConfig) {
  const scene = await new Scene({ switches: { setupDelayMs: 300, ...switches } }).start({ config });
  await scene.speak("first");
  await scene.until(() => scene.said("agent").length === 1);
  await scene.stream(silence(3000));
  return scene;
}

async function say(scene: Scene, words: string, pauseMs: number): Promise<void> {
  await scene.stream(speak(words));
  await scene.stream(silence(pauseMs));
}

const words = (scene: Scene) => scene.said("user").join(" ");

describe.each([false, true])("with voiceActivity %s", (voiceActivity) => {
  describe.each([true, false])("and hedging %s", (hedging) => {
    test.each([600, 1200, 2600])("the caller goes on %i ms later", async (pauseMs) => {
      const scene = await underway({ voiceActivity }, { hedging });
      scene.model.failNextTurn("swallowed");
      await say(scene, "one", pauseMs);
      await say(scene, "two", 4000);
      expect(words(scene)).toBe("first one two");
      expect(scene.said("agent").at(-1)).toMatch(/two$/);
      expect([scene.of("gap"), scene.of("error")]).toEqual([[], []]);
    });

    test("the caller goes on in writing", async () => {
      const scene = await underway({ voiceActivity }, { hedging });
      scene.model.failNextTurn("swallowed");
      await say(scene, "one", 600);
      scene.call.sendText("two");
      await scene.stream(silence(4000));
      expect([words(scene), scene.said("agent").at(-1)]).toEqual([
        "first one two",
        "Heard one two",
      ]);
    });
  });

  test("the caller goes on, and hangs up", async () => {
    const scene = await underway({ voiceActivity, replyDelayMs: 1500 });
    scene.model.failNextTurn("swallowed");
    await say(scene, "one", 600);
    await say(scene, "two", 600);
    await scene.wait(scene.call.end());
    expect([words(scene), scene.of("gap")]).toEqual(["first one two", []]);
  });

  test("an empty turn after speech that was all heard keeps the connection", async () => {
    const scene = await underway({ voiceActivity });
    scene.model.emptyNextTurn();
    await say(scene, "one", 4000);
    expect([words(scene), scene.of("disconnected")]).toEqual(["first one", []]);
  });
});

test("a pause in speech that the model reported is no sign of a swallowed utterance", async () => {
  const scene = await underway({ voiceActivity: true, silenceMs: 800 });
  scene.model.emptyNextTurn();
  await say(scene, "one", 600);
  await say(scene, "two", 4000);
  expect([words(scene), scene.of("disconnected")]).toEqual(["first one two", []]);
});

test("what the caller adds while the model thinks is not taken for the answer's echo", async () => {
  const scene = await underway({ voiceActivity: true, replyDelayMs: 700 });
  await say(scene, "one, with an answer that takes a while", 900);
  scene.model.failNextTurn("swallowed");
  await say(scene, "and two", 12_000);
  expect(scene.said("user").at(-1)).toBe("and two");
  expect(scene.said("agent").at(-1)).toBe("Heard and two");
});

test("a hang-up into a dead link leaves a gap for the utterance that it skipped", async () => {
  const scene = await underway({ voiceActivity: true, replyDelayMs: 1500 });
  scene.model.failNextTurn("swallowed");
  await say(scene, "one", 600);
  await say(scene, "two", 600);
  scene.model.halfOpen();
  scene.world.simulator.refuseDials(20);
  await scene.wait(scene.call.end());
  expect(scene.of("gap")).toMatchObject([{ cause: "unheard" }]);
});

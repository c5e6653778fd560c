/** A model may take no notice of an utterance. Its next turn is then empty, which is the only sign. */
import { Buffer } from "node:buffer";
import { describe, expect, test } from "vitest";
import type { RunConfig } from "../../src/index.ts";
import { hiss, silence, speak, type Switches } from "../../src/simulator/index.ts";
import { steadyNoise } from "../../src/testing/signals.ts";
import { appOf, heldTool, music, Scene } from "./scene.ts";
import { underway } from "./underway.ts";

async function say(scene: Scene, words: string, pauseMs: number): Promise<void> {
  await scene.stream(speak(words));
  await scene.stream(silence(pauseMs));
}

const words = (scene: Scene) => scene.said("user").join(" ");

describe.each([false, true])("with voiceActivity %s", (voiceActivity) => {
  describe.each([true, false])("and hedging %s", (hedging) => {
    test.each([600, 1200, 2600])("the caller goes on %i ms later", async (pauseMs) => {
      const scene = await underway({ voiceActivity }, {}, { hedging });
      scene.model.failNextTurn("swallowed");
      await say(scene, "one", pauseMs);
      await say(scene, "two", 4000);
      expect(words(scene)).toBe("first one two");
      expect(scene.said("agent").at(-1)).toMatch(/two$/);
      expect([scene.of("gap"), scene.of("error")]).toEqual([[], []]);
    });

    test.each([100, 900, 1600])("the caller says more, %i ms after the empty turn", async (ms) => {
      const scene = await underway({ voiceActivity }, {}, { hedging });
      scene.model.failNextTurn("swallowed");
      await say(scene, "one", 600);
      await say(scene, "two", 700 + ms);
      await say(scene, "three", 6000);
      expect(words(scene)).toBe("first one two three");
      expect(scene.model.heard.slice(-3)).toEqual(["one", "two", "three"]);
      expect(scene.said("agent").at(-1)).toMatch(/three$/);
      expect([scene.of("gap"), scene.of("error")]).toEqual([[], []]);
    });

    test.each([700, 900, 1100])("the caller says more, and types %i ms later", async (ms) => {
      const scene = await underway({ voiceActivity }, {}, { hedging });
      scene.model.failNextTurn("swallowed");
      await say(scene, "one", 600);
      await say(scene, "two", ms);
      scene.call.sendText("three");
      await scene.stream(silence(6000));
      expect([words(scene), scene.of("gap")]).toEqual(["first one two three", []]);
    });

    test("the caller goes on in writing, and the model rejects that turn", async () => {
      const scene = await underway({ voiceActivity }, {}, { hedging });
      scene.model.failNextTurn("swallowed");
      scene.model.failNextTurn("rejected");
      await say(scene, "one", 600);
      scene.call.sendText("two");
      await scene.stream(silence(6000));
      expect([words(scene), scene.of("gap")]).toEqual(["first one two", []]);
    });

    test("the caller goes on in writing", async () => {
      const scene = await underway({ voiceActivity }, {}, { hedging });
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

  test("a hedge that is still thinking replaces a link that answers without the speech", async () => {
    const scene = await underway({ voiceActivity });
    scene.model.failNextTurn("swallowed");
    await say(scene, "one", 600);
    await say(scene, "two", 900);
    const { switches } = scene.world.simulator;
    switches.replyDelayMs = 1500;
    await scene.stream(silence(1300));
    expect(scene.models).toHaveLength(2);
    scene.call.sendText("three");
    await scene.stream(silence(6000));
    expect([words(scene), scene.models.length]).toEqual(["first one two three", 2]);
  });

  test("the hedge's first dials are refused", async () => {
    const scene = await underway({ voiceActivity });
    scene.world.simulator.refuseDials(2);
    scene.model.failNextTurn("swallowed");
    await say(scene, "one", 600);
    await say(scene, "two", 5000);
    expect(words(scene)).toBe("first one two");
  });

  test("the caller goes on, and hangs up", async () => {
    const scene = await underway({ voiceActivity, replyDelayMs: 1500 });
    scene.model.failNextTurn("swallowed");
    await say(scene, "one", 600);
    await say(scene, "two", 600);
    await scene.wait(scene.call.end());
    expect([words(scene), scene.of("gap")]).toEqual(["first one two", []]);
  });

  test("the pause holds a sound that the model ignores and the detector does not", async () => {
    const scene = await underway({ voiceActivity });
    const roomTone = steadyNoise(700, -55);
    scene.world.simulator.teachNoise(roomTone);
    scene.model.failNextTurn("swallowed");
    await scene.stream(Buffer.concat([speak("one"), roomTone]));
    await say(scene, "two", 4000);
    expect(words(scene)).toBe("first one two");
  });
});

test("a hedge that answers only when it is prompted is not suspected in its turn", async () => {
  const scene = await underway({});
  scene.model.halfOpen();
  await scene.stream(speak("hello"));
  await scene.until(() => scene.models.length === 2);
  scene.world.simulator.switches.replyDelayMs = 500;
  await scene.until(() => scene.model.heard.length > 0);
  scene.model.emptyNextTurn();
  await scene.pass(10_000);
  expect(scene.of("connected").map(({ cause }) => cause)).toEqual(["start", "hedge"]);
});

test("speech that begins as an empty turn arrives is not missed, once it is reported", async () => {
  for (const pauseMs of [1280, 1320, 1360]) {
    const scene = await underway({ voiceActivity: true, replyDelayMs: 800 });
    scene.model.emptyNextTurn();
    await scene.stream(Buffer.concat([speak("an aside"), silence(pauseMs), speak("a question")]));
    await scene.stream(silence(3000));
    expect(scene.models).toHaveLength(1);
  }
});

test.each([true, false])("speech is missed while a tool runs, with hedging %s", async (hedging) => {
  const get = heldTool("get");
  const scene = await underway({}, { app: appOf({ tools: [get.definition] }) }, { hedging });
  scene.call.sendText("call get");
  await scene.until(() => get.runs.length > 0);
  await scene.stream(silence(1000));
  scene.model.failNextTurn("swallowed");
  await say(scene, "one", 1500);
  get.runs[0]!.answer("shipped");
  await scene.stream(silence(12_000));
  expect([words(scene), get.runs.length]).toEqual(["first call get one", 1]);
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

describe.each([false, true])(
  "noise beside a declined remark, with voiceActivity %s",
  (voiceActivity) => {
    const declines = (said: string) => said.includes("aside") && !said.includes("question");
    async function declining(config?: RunConfig, more: Partial<Switches> = {}) {
      const scene = await underway({ voiceActivity, declines, ...more }, {}, config);
      scene.world.simulator.teachNoise(music(6000));
      return scene;
    }

    test.each(["swallowed", "half-open"])(
      "does not cost a question that is then %s",
      async (fault) => {
        const scene = await declining();
        const first = scene.model;
        await scene.stream(Buffer.concat([music(600), silence(600)]));
        await say(scene, "an aside", 1500);
        if (fault === "swallowed") first.failNextTurn(fault);
        else first.halfOpen();
        await say(scene, "a question", 4000);
        expect(scene.said("agent").at(-1)).toMatch(/a question$/);
      },
    );

    test.each([1500, 1900, 2300, 4000])(
      "costs a question %i ms later no more than the hedge",
      async (pauseMs) => {
        const scene = await declining();
        await scene.stream(Buffer.concat([music(600), silence(600)]));
        await say(scene, "an aside", pauseMs);
        await say(scene, "a question", 4000);
        expect(scene.said("agent").slice(1)).toEqual([expect.stringMatching(/a question$/)]);
        expect(scene.models.length).toBeLessThanOrEqual(2);
      },
    );

    test("does not end the call when no new link can be had", async () => {
      const scene = await declining();
      scene.world.simulator.refuseDials(1000);
      await scene.stream(Buffer.concat([music(600), silence(600)]));
      await say(scene, "an aside", 3000);
      await say(scene, "a question", 2000);
      expect(scene.said("agent").at(-1)).toMatch(/a question$/);
      expect(scene.of("disconnected")).toEqual([]);
    });

    test("holds an answer for at most 3 s for a hedge that never connects", async () => {
      const scene = await declining();
      scene.world.simulator.switches.setupDelayMs = 60_000;
      await scene.stream(Buffer.concat([music(600), silence(600)]));
      await say(scene, "an aside", 1500);
      const { audioBytes } = scene;
      await say(scene, "a question", 4200);
      expect(scene.audioBytes).toBeGreaterThan(audioBytes);
      expect(scene.of("disconnected")).toEqual([]);
    });

    test("does not have the same turn declined again and again", async () => {
      const scene = await declining();
      for (let remark = 0; remark < 6; remark++)
        await scene.stream(Buffer.concat([music(6000), speak(`aside ${remark}`)]));
      await scene.stream(music(6000));
      const turns = scene.of("unanswered").map(({ turn }) => turn);
      expect(turns.length).toBeGreaterThan(0);
      expect(turns).toEqual([...new Set(turns)]);
    });

    test("causes at most one check in 30 s with hedging off", async () => {
      const scene = await declining({ hedging: false });
      for (let remark = 0; remark < 6; remark++) {
        await scene.stream(Buffer.concat([music(600), silence(600)]));
        await say(scene, `aside ${remark}`, 3000);
      }
      expect(scene.of("connected").filter(({ cause }) => cause === "check")).toHaveLength(1);
    });

    test("is no gap at a hang-up", async () => {
      const scene = await declining({}, { replyDelayMs: 1500, declineFrames: "none" });
      await scene.stream(Buffer.concat([music(1200), silence(1000)]));
      await say(scene, "an aside", 900);
      await scene.wait(scene.call.end());
      expect([scene.said("user").at(-1), scene.of("gap")]).toEqual(["an aside", []]);
    });
  },
);

test("speech that the caller has marked is never taken for an echo", async () => {
  const realtimeInputConfig = { automaticActivityDetection: { disabled: true } };
  const scene = await new Scene().start({ config: { realtimeInputConfig } });
  scene.call.sendText("a question with an answer that takes a few seconds to say");
  await scene.until(() => scene.audioBytes > 0);
  await scene.pass(300);
  scene.model.failNextTurn("swallowed");
  scene.call.startActivity();
  await scene.stream(speak("wait"));
  scene.call.endActivity();
  await scene.pass(12_000);
  expect(scene.said("agent").at(-1)).toBe("Heard wait");
});

test("missed speech that outlasts an answer is heard again from its start", async () => {
  const scene = await underway({});
  scene.call.sendText("hello, how are you today");
  await scene.stream(silence(400));
  scene.model.failNextTurn("swallowed");
  await say(scene, "do not cancel my order just yet, please, I am still thinking", 8000);
  expect(scene.said("user").at(-1)).toMatch(/^do not cancel/);
});

test("a short outage as speech is missed leaves hedges for later", async () => {
  const scene = await underway({});
  scene.model.failNextTurn("swallowed");
  await say(scene, "one", 600);
  scene.world.simulator.refuseDials();
  await say(scene, "two", 1200);
  scene.world.simulator.refuseDials(0);
  await scene.stream(silence(6000));
  scene.model.halfOpen();
  await say(scene, "three", 6000);
  expect([words(scene), scene.said("agent").at(-1)]).toEqual([
    "first one two three",
    "Heard three",
  ]);
});

test("an answer that was held back counts as heard only from when it is sent", async () => {
  const scene = await underway(
    {},
    { script: ({ text }) => (text.includes("three") ? "la ".repeat(70) : "Yes.") },
  );
  scene.world.simulator.switches.setupDelayMs = 60_000;
  scene.model.failNextTurn("swallowed");
  await say(scene, "one", 600);
  await say(scene, "two", 900);
  const { audioBytes } = scene;
  scene.call.sendText("three");
  await scene.until(() => scene.audioBytes > audioBytes);
  await scene.stream(silence(1500));
  await say(scene, "stop", 9000);
  const answer = (await scene.recorded("utterance")).find(({ interrupted }) => interrupted);
  expect(answer?.interruptedAtMs).toBeLessThan(2000);
});

test("a hedge whose dial fails slowly dials again", async () => {
  const scene = await underway({});
  scene.world.simulator.switches.setupDelayMs = 60_000;
  scene.model.failNextTurn("swallowed");
  await say(scene, "one", 600);
  await say(scene, "two", 2800);
  scene.world.simulator.switches.setupDelayMs = 300;
  scene.models[1]!.drop();
  await scene.stream(silence(6000));
  expect([words(scene), scene.of("gap")]).toEqual(["first one two", []]);
});

test.each([false, true])(
  "speech is missed while the model thinks, with voiceActivity %s",
  async (voiceActivity) => {
    const scene = await underway({ voiceActivity, replyDelayMs: 1500 });
    await say(scene, "one", 700);
    scene.model.ignoreNextUtterance();
    await say(scene, "and two more", 16_000);
    expect([words(scene), scene.of("gap")]).toEqual(["first one and two more", []]);
    expect(scene.said("agent").slice(1)).toEqual(["Heard one", "Heard and two more"]);
  },
);

describe("a noise while the model thinks", () => {
  async function noiseAfterQuestion(noiseMs: number) {
    const scene = await underway({ replyDelayMs: 1500 });
    await say(scene, "a question that gets a long answer", 700);
    await scene.stream(hiss(noiseMs));
    return scene;
  }

  test("costs no connection if it is short", async () => {
    const scene = await noiseAfterQuestion(200);
    await scene.stream(silence(20_000));
    expect(scene.models).toHaveLength(1);
  });

  test("does not have the answer's echo taken for the caller", async () => {
    const scene = await noiseAfterQuestion(500);
    await scene.stream(silence(1100));
    scene.model.ignoreNextUtterance();
    await say(scene, "an echo", 20_000);
    expect(words(scene)).toBe("first a question that gets a long answer");
  });
});

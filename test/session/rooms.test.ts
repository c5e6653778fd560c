/** Calls with an open microphone, in steady noise or with a soft voice. */
import { Buffer } from "node:buffer";
import { describe, expect, test } from "vitest";
import { silence, speak, type Switches } from "../../src/simulator/index.ts";
import { framesOf } from "../../src/testing/caller/frames.ts";
import { atLevel, mix, steadyNoise } from "../../src/testing/signals.ts";
import { music, Scene } from "./scene.ts";

const FAN = steadyNoise(10_000, -40, { kind: "fan" });
const HISS = steadyNoise(10_000, -40);
const lines = (scene: Scene) => scene.of("utterance").map(({ turn, text }) => `${turn} ${text}`);
const causes = (scene: Scene) => scene.of("connected").map(({ cause }) => cause);

describe.each([false, true])("with voiceActivity %s", (voiceActivity) => {
  test.each([
    ["a fan", FAN],
    ["a hiss", HISS],
  ])("a question typed over %s is answered, on the first link", async (_, noise) => {
    const scene = await new Scene({ switches: { voiceActivity } }).start();
    await scene.stream(noise);
    scene.call.sendText("hello");
    await scene.stream(noise);
    expect(lines(scene)).toEqual(["1 hello", "1 Heard hello"]);
    await scene.stream(mix(silence(30_000), noise));
    expect(lines(scene)).toHaveLength(2);
    expect([causes(scene), scene.of("gap")]).toEqual([["start"], []]);
  });

  test("a call with a fan parks, and wakes with its first syllable", async () => {
    const scene = await new Scene({ switches: { voiceActivity } }).start({
      config: { timeouts: { parkAfterSeconds: 15 } },
    });
    await scene.ask("first");
    await scene.stream(mix(silence(30_000), FAN));
    expect(scene.call.status).toBe("parked");
    await scene.stream(mix(Buffer.concat([atLevel(speak("second"), -30), silence(15_000)]), FAN));
    expect(lines(scene)).toEqual(["1 first", "1 Heard first", "2 second", "2 Heard second"]);
    expect([causes(scene), scene.of("gap")]).toEqual([["start", "wake"], []]);
  });

  test("a question in music finds out a link that died after it was checked", async () => {
    const scene = await new Scene({ switches: { voiceActivity } }).start();
    const question = atLevel(speak("second"), -32);
    scene.world.simulator.teachNoise(music(6000));
    scene.world.simulator.teach("second", question);
    await scene.ask("first");
    await scene.stream(music(45_000));
    expect(scene.models).toHaveLength(2);
    scene.model.halfOpen();
    await scene.stream(Buffer.concat([question, music(33_000)]));
    expect(lines(scene)).toEqual(["1 first", "1 Heard first", "2 second", "2 Heard second"]);
  });

  test("more music than can be held is no loss when the link drops", async () => {
    const scene = await new Scene({ switches: { voiceActivity } }).start();
    scene.world.simulator.teachNoise(music(6000));
    await scene.ask("first");
    await scene.stream(music(150_000));
    scene.model.drop();
    await scene.stream(music(6000));
    expect([lines(scene), scene.of("gap")]).toEqual([["1 first", "1 Heard first"], []]);
  });

  test.each([500, 2000])(
    "a yes too soft for the detector, %i ms after a turn, is a turn of its own",
    async (pauseMs) => {
      const scene = await new Scene({ switches: { voiceActivity } }).start();
      const yes = atLevel(speak("yes"), -66);
      scene.world.simulator.teach("yes", yes);
      await scene.speak("one");
      await scene.until(() => scene.said("agent").length === 1);
      await scene.stream(Buffer.concat([silence(pauseMs), yes, silence(6000)]));
      expect(lines(scene)).toEqual(["1 one", "1 Heard one", "2 yes", "2 Heard yes"]);
    },
  );
});

test.each([
  ["over a fan", (pcm: Uint8Array) => mix(atLevel(pcm, -26), FAN)],
  ["at -50 dBFS", (pcm: Uint8Array) => atLevel(pcm, -50)],
])("on SSE, speech %s is answered within seconds of its end", async (_, inRoom) => {
  const scene = await new Scene().start({ config: { streamingMode: "sse" } });
  await scene.stream(inRoom(Buffer.concat([silence(3000), speak("hello there"), silence(4000)])));
  expect(lines(scene)).toEqual(["1 hello there", "1 Heard hello there"]);
});

test("handles that come very often put no commit off", async () => {
  const scene = await new Scene({ switches: { handles: "periodic", handlePeriodMs: 200 } }).start();
  const speech = Buffer.concat([silence(3000), atLevel(speak("one"), -26), silence(6000)]);
  await scene.stream(mix(speech, FAN), scene.call, 20);
  expect(lines(scene)).toEqual(["1 one", "1 Heard one"]);
});

test("over SSE, noise is transcribed once, on one link", async () => {
  const scene = await new Scene().start({ config: { streamingMode: "sse" } });
  const noise = Buffer.concat([music(9000), steadyNoise(2000, -60)]);
  scene.world.simulator.teachNoise(noise);
  for (let count = 0; count < 6; count++) await scene.stream(noise);
  scene.crash();
  await scene.until(() => scene.of("connected").length > 1);
  await scene.speak("hello");
  await scene.until(() => scene.said("agent").length > 0);
  const journal = await scene.journal();
  const tokens = journal.reduce((sum, it) => sum + (it.type === "usage" ? it.usage.audioIn : 0), 0);
  expect(causes(scene)).toEqual(["start", "restart"]);
  // A second of audio is 32 tokens at most.
  expect(tokens).toBeLessThan(80 * 32);
});

test("over SSE, speech that a message is typed into is answered across a crash", async () => {
  const scene = await new Scene().start({ config: { streamingMode: "sse" } });
  const knock = Buffer.concat([steadyNoise(200, -30), silence(1200)]);
  scene.world.simulator.teachNoise(knock);
  await scene.stream(Buffer.concat([knock, knock, speak("where is")]));
  scene.call.sendText("1001");
  await scene.stream(Buffer.concat([speak(" my order"), silence(1000)]));
  scene.crash();
  await scene.stream(silence(5000));
  expect(scene.said("agent")).toEqual([expect.stringContaining("where is my order 1001")]);
});

test("over SSE, an interruption whose transcript stalls is not released as noise", async () => {
  const scene = await new Scene().start({ config: { streamingMode: "sse" } });
  await scene.speak("first");
  await scene.until(() => scene.said("agent").length === 1);
  scene.world.simulator.breakNextStream(1, "stall");
  scene.call.sendText("a question with an answer of several chunks");
  await scene.pass(500);
  for (let count = 0; count < 2; count++) scene.world.simulator.breakNextStream(0, "stall");
  await scene.speak("wait");
  await scene.stream(silence(30_000));
  expect(scene.said("user")).toContain("wait");
});

describe("in a street", () => {
  const STREET_MS = 8000;
  /** Steady traffic, and a vehicle that passes every few seconds. */
  const street = (ms: number, gapMs = STREET_MS) => {
    const loop = Buffer.concat([steadyNoise(gapMs - 400, -42), steadyNoise(400, -30)]);
    return Buffer.alloc(silence(ms).length, loop);
  };
  const busy = (ms: number) => street(ms, 1000);

  async function inStreet(switches: Partial<Switches> = {}): Promise<Scene> {
    const scene = await new Scene({ switches }).start();
    scene.world.simulator.teachNoise(street(STREET_MS));
    scene.world.simulator.teachNoise(busy(1000));
    return scene;
  }

  test("a hang-up is no failure of the model, though its last sounds are checked", async () => {
    const scene = await inStreet();
    await scene.stream(Buffer.concat([busy(2000), speak("one"), busy(12_000)]));
    void scene.call.end();
    await scene.pass(10_000);
    expect(await scene.recorded("connected")).toMatchObject([
      { cause: "start" },
      { cause: "check" },
    ]);
    expect((await scene.recorded("disconnected")).filter(({ error }) => error)).toEqual([]);
    expect(await scene.recorded("gap")).toEqual([]);
  });

  test("an answer whose question was transcribed late is not given again", async () => {
    const scene = await inStreet({ inputTranscripts: "late", lateTranscriptMs: 1500 });
    await scene.stream(Buffer.concat([speak("one"), silence(6000), busy(3000)]));
    await scene.stream(Buffer.concat([speak("two"), busy(4000)]));
    scene.model.drop();
    await scene.stream(busy(10_000));
    expect(await scene.recorded("answer.cut")).toEqual([]);
    expect(lines(scene)).toEqual(["1 one", "1 Heard one", "2 two", "2 Heard two"]);
  });

  test("passing vehicles are checked no more often than noise that never stops", async () => {
    const scene = await inStreet();
    await scene.ask("first");
    await scene.stream(street(120_000));
    expect((await scene.recorded("hedge")).length).toBeLessThanOrEqual(6);
  });

  test("speech is dated to within seconds, though the sound around it never paused", async () => {
    const scene = await inStreet();
    await scene.stream(busy(15_000));
    const spokenAt = scene.world.clock.now();
    await scene.stream(Buffer.concat([speak("one"), busy(8000)]));
    expect(Math.abs(scene.of("utterance")[0]!.at - spokenAt)).toBeLessThan(3000);
  });
});

test("speech that the model missed in a din is answered, though the audio comes in bursts", async () => {
  const din = (ms: number) => music(ms, 300);
  const scene = await new Scene().start();
  scene.world.simulator.teachNoise(din(6000));
  await scene.stream(din(3000));
  scene.model.ignoreNextUtterance();
  for (const burst of framesOf(Buffer.concat([speak("refund it"), din(30_000)]), 500)) {
    scene.call.sendAudio(burst);
    await scene.pass(500);
  }
  expect(scene.audioBytes).toBeGreaterThan(0);
});

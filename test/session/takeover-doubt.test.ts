/** Speech in a takeover that a link seems to have dealt with, and has not. */
import { Buffer } from "node:buffer";
import { expect, test } from "vitest";
import { hiss, silence, speak } from "../../src/simulator/index.ts";
import { atLevel, mix, steadyNoise } from "../../src/testing/signals.ts";
import { takeover } from "./takeover-scene.ts";

test("a link that answers text and has gone deaf to speech is replaced", async () => {
  const { scene, operator, handBack } = await takeover();
  await scene.speak("hello", operator);
  await scene.stream(silence(2000), operator);
  for (let count = 0; count < 5; count++) scene.model.ignoreNextUtterance();
  await scene.speak("are you there");
  await scene.stream(silence(8000));
  expect((await handBack()).lines).toEqual(["operator: hello", "user: are you there"]);
});

test("speech that a link replied to and did not transcribe is heard on another", async () => {
  const { scene, operator, handBack } = await takeover();
  await scene.speak("hello", operator);
  await scene.stream(silence(2000), operator);
  const { switches } = scene.world.simulator;
  switches.inputTranscripts = "missing";
  await scene.speak("are you there");
  switches.inputTranscripts = "whole";
  await scene.stream(silence(8000));
  expect((await handBack()).lines).toEqual(["operator: hello", "user: are you there"]);
});

test("a link that dies after a check, with a transcript still due, settles nothing", async () => {
  const { scene, operator, handBack } = await takeover({
    voiceActivity: false,
    inputTranscripts: "late",
    lateTranscriptMs: 1500,
  });
  await scene.speak("hello", operator);
  await scene.stream(silence(5000), operator);
  const { model } = scene;
  model.ignoreNextUtterance();
  await scene.speak("are you there");
  scene.call.endAudio();
  await scene.until(() => model.context.some(({ kind }) => kind === "typed"));
  await scene.pass(700);
  scene.model.halfOpen(0);
  expect((await handBack()).lines).toEqual(["operator: hello", "user: are you there"]);
});

test("many noises count as no failure, and leave a link for the words after them", async () => {
  const { scene, handBack } = await takeover();
  for (let count = 0; count < 15; count++)
    await scene.stream(Buffer.concat([hiss(200), silence(4000)]));
  await scene.speak("are you there");
  await scene.stream(silence(8000));
  expect((await handBack()).lines).toEqual(["user: are you there"]);
  expect((await scene.recorded("disconnected")).filter(({ error }) => error)).toEqual([]);
});

test.each([true, false])(
  "a call that ends between two late transcripts has a gap (voiceActivity %s)",
  async (voiceActivity) => {
    const { scene, handBack } = await takeover({
      voiceActivity,
      inputTranscripts: "late",
      lateTranscriptMs: 1500,
      replyDelayMs: 50,
    });
    await scene.stream(Buffer.concat([speak("yes"), silence(600), speak("no")]));
    scene.call.endAudio();
    await scene.pass(1400);
    await scene.wait(scene.api.end("owner"));
    expect((await handBack()).lines).toEqual(["user: yes", "gap"]);
  },
);

test.each([700, 1500, 3500])(
  "over SSE, a reply after %i ms does not hide a faint word that followed its question",
  async (replyDelayMs) => {
    const { scene, handBack } = await takeover({ replyDelayMs: 700 }, undefined, {
      streamingMode: "sse",
    });
    const room = steadyNoise(2000, -30);
    await scene.stream(room);
    await scene.stream(mix(atLevel(speak("first"), -20), room));
    await scene.stream(room.subarray(0, 32 * 1700));
    scene.world.simulator.switches.replyDelayMs = replyDelayMs;
    await scene.stream(mix(atLevel(speak("no"), -20), room));
    await scene.stream(room.subarray(0, 32 * 900));
    scene.call.endAudio();
    expect((await handBack()).lines).toEqual(["user: first no"]);
  },
);

test("speech that overflowed before the operator joined is a gap", async () => {
  const { scene, handBack } = await takeover({}, async (scene) => {
    const { simulator } = scene.world;
    simulator.refuseDials();
    scene.model.drop();
    await scene.speak("cancel my order");
    await scene.until(() => scene.of("takeover").length > 0, 60_000);
    for (let seconds = 0; seconds < 132; seconds += 6) {
      scene.call.sendAudio(steadyNoise(6000, -50));
      await scene.pass(2000);
    }
    simulator.refuseDials(0);
  });
  // The noise that was held would be a gap too, if no link had time to hear it.
  await scene.pass(120_000);
  expect((await handBack()).lines).toEqual(["gap"]);
});

test("speech that a slow model neither reports nor transcribes is a gap", async () => {
  const { scene, handBack } = await takeover({
    voiceActivity: false,
    inputTranscripts: "missing",
    replyDelayMs: 2700,
  });
  await scene.speak("hello");
  scene.call.endAudio();
  await scene.pass(20_000);
  expect((await handBack()).lines).toEqual(["gap"]);
});

test("a model that replies at length to each check does not make gaps of noise", async () => {
  const { scene, transcript } = await takeover();
  scene.world.simulator.script = () => "I was told not to speak. ".repeat(6);
  const knock = steadyNoise(200, -35);
  scene.world.simulator.teachNoise(knock);
  for (let count = 0; count < 4; count++) await scene.stream(Buffer.concat([knock, silence(2500)]));
  await scene.stream(silence(20_000));
  expect((await transcript()).lines).toEqual([]);
});

test("what a takeover shows of the model spares the agent's turns a gap for noise", async () => {
  const { scene, operator, handBack } = await takeover({ voiceActivity: true });
  await scene.speak("hello", operator);
  await scene.stream(silence(2000), operator);
  await handBack();
  await scene.pass(5000);
  const knock = steadyNoise(200, -30);
  scene.world.simulator.teachNoise(knock);
  await scene.stream(Buffer.concat([knock, silence(500)]));
  await scene.ask("typed");
  expect(scene.of("gap")).toEqual([]);
});

test("a takeover shows nothing of the activity reports of a link on which speech is marked", async () => {
  const realtimeInputConfig = { automaticActivityDetection: { disabled: true } };
  const switches = { voiceActivity: true, inputTranscripts: "late" } as const;
  const { scene, operator, handBack } = await takeover(switches, undefined, {
    realtimeInputConfig,
  });
  await scene.speak("hello", operator);
  await scene.stream(silence(4000), operator);
  await handBack();
  await scene.pass(8000);
  scene.world.simulator.set({ voiceActivity: false });
  scene.call.startActivity();
  await scene.stream(speak("yes"));
  scene.call.endActivity();
  await scene.pass(1300);
  scene.model.drop();
  await scene.pass(20_000);
  expect(scene.said("user")).toEqual(["yes"]);
});

/** A takeover that ends while it holds speech, some of which the detector took for the room. */
import { describe, expect, test } from "vitest";
import { speak } from "../../src/simulator/index.ts";
import { atLevel, mix, steadyNoise } from "../../src/testing/signals.ts";
import type { Scene } from "./scene.ts";
import { takeover } from "./takeover-scene.ts";

/** A fan sounds like a voice as it starts, so this one has been running for a while. */
async function inNoisyRoom() {
  const call = await takeover();
  await call.scene.stream(steadyNoise(8000, -50));
  return call;
}

const saySoftly = (scene: Scene, text: string) =>
  scene.stream(mix(atLevel(speak(text), -43), steadyNoise(2000, -50)));

const revoke = (scene: Scene) => scene.wait(scene.api.revoke("operator", "desk", "owner"));

describe("when the operator's key is revoked", () => {
  test("a soft voice is transcribed before the agent has the call", async () => {
    const { scene, transcript } = await inNoisyRoom();
    await saySoftly(scene, "thank you");
    await revoke(scene);
    await scene.pass(11_000);
    expect((await transcript()).lines).toEqual(["user: thank you"]);
    expect((await scene.recorded("takeover")).at(-1)).toMatchObject({
      status: "returned",
      by: "owner",
    });
    expect(await scene.ask("hello")).toBe("Heard hello");
  });

  test("the operator is put out at once, and what they had said is transcribed", async () => {
    const { scene, operator, transcript } = await takeover({ inputTranscripts: "late" });
    await scene.speak("goodbye", operator);
    await revoke(scene);
    await scene.pass(100);
    expect(operator.status).toBe("closed");
    await scene.pass(11_000);
    expect((await transcript()).lines).toEqual(["operator: goodbye"]);
  });

  test("a crash during the wait still returns the call", async () => {
    const { scene } = await inNoisyRoom();
    await saySoftly(scene, "thank you");
    await revoke(scene);
    scene.crash();
    await scene.pass(5000);
    expect(await scene.recorded("gap")).not.toEqual([]);
    expect((await scene.recorded("takeover")).at(-1)).toMatchObject({
      status: "returned",
      by: "owner",
    });
  });
});

describe("a soft voice that no link has heard is a gap", () => {
  test("when the call is ended", async () => {
    const { scene, transcript } = await inNoisyRoom();
    await saySoftly(scene, "thank you");
    await scene.wait(scene.api.end("owner"));
    expect((await transcript()).lines).toEqual(["gap"]);
  });

  test.each(["hand-back", "hang-up"])("when the wait of a %s runs out", async (ending) => {
    const { scene, handBack } = await inNoisyRoom();
    scene.world.simulator.switches.setupDelayMs = 60_000;
    scene.model.drop();
    await saySoftly(scene, "thank you");
    if (ending === "hang-up") await scene.wait(scene.call.end());
    expect((await handBack()).lines).toEqual(["gap"]);
  });

  test("when two dead links have ignored it", async () => {
    const { scene, handBack } = await inNoisyRoom();
    const first = scene.model;
    first.halfOpen(0);
    await saySoftly(scene, "thank you");
    scene.call.endAudio();
    await scene.until(() => scene.model !== first && scene.model.ready);
    scene.model.halfOpen(0);
    await scene.pass(10_000);
    expect((await handBack()).lines).toEqual(["gap"]);
  });
});

test("an operator's room is no gap when it goes on after the caller has hung up", async () => {
  const { scene, operator, transcript } = await takeover();
  const room = scene.stream(steadyNoise(20_000, -50), operator);
  await scene.pass(8000);
  await scene.wait(scene.call.end());
  await room;
  expect((await transcript()).lines).toEqual([]);
});

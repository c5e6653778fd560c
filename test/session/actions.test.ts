/** What a session does about its actions, and what it tells the model of them. */
import { Buffer } from "node:buffer";
import { describe, expect, test } from "vitest";
import { action } from "../../src/index.ts";
import { cough, silence, speak } from "../../src/simulator/index.ts";
import { appOf, Order, resultsIn, Scene, textsIn } from "./scene.ts";

describe("an action", () => {
  function refunding(options: { approval?: "caller" | "operator" } = {}) {
    const sent: (() => void)[] = [];
    const refund = action({
      name: "refund",
      description: "refund",
      input: Order,
      object: ({ order }) => order,
      timeoutMs: 60_000,
      run: () => new Promise<void>((resolve) => sent.push(resolve)),
      ...options,
    });
    return { sent, scene: new Scene({ app: appOf({ tools: [refund] }) }) };
  }
  const statuses = (scene: Scene) => scene.of("receipt").map(({ receipt }) => receipt.status);

  test("that is cancelled and reissued runs once, and is reported once", async () => {
    const { scene, sent } = refunding();
    await scene.start();
    scene.call.sendText("call refund");
    await scene.until(() => sent.length === 1);
    scene.model.cancelAndReissue();
    await scene.pass(1000);
    sent[0]!();
    await scene.pass(20_000);
    expect(sent).toHaveLength(1);
    expect(scene.said("agent")).toEqual(["refund done."]);
  });

  test("that was sent before a barge-in settles, and model and caller hear of it", async () => {
    const { scene, sent } = refunding();
    await scene.start();
    scene.call.sendText("call refund");
    await scene.until(() => sent.length === 1);
    await scene.speak("wait");
    await scene.until(() => scene.said("agent").length === 1);
    await scene.pass(500);
    expect(textsIn(scene.model).at(-1)).toContain('"status":"running"');
    sent[0]!();
    await scene.until(() => scene.said("agent").length === 2);
    expect(statuses(scene).at(-1)).toBe("succeeded");
    expect(textsIn(scene.model).at(-2)).toContain('"status":"succeeded"');
  });

  test.each(["cancelled", "confirmed"])(
    "that is slow after it was %s is reported as running",
    async (how) => {
      const { scene, sent } = refunding(how === "confirmed" ? { approval: "caller" } : {});
      await scene.start();
      if (how === "confirmed") {
        await scene.ask("call refund");
        scene.call.confirm(scene.call.view.confirmations[0]!.approvalId, true);
      } else scene.call.sendText("call refund");
      await scene.until(() => sent.length === 1);
      if (how === "cancelled") await scene.speak("wait");
      await scene.pass(9000);
      const told = textsIn(scene.model).filter((text) => text.includes('"status":"running"'));
      // A model that cancelled the call is also told at once, without a prompt.
      expect(told).toHaveLength(how === "cancelled" ? 2 : 1);
      const prompts = scene.model.context.filter(
        (entry) => entry.kind === "typed" && !entry.seed && entry.text.includes('"running"'),
      );
      expect(prompts).toHaveLength(1);
    },
  );

  test("that is asked for twice needs one confirmation, and is then reported as done", async () => {
    const { scene, sent } = refunding({ approval: "caller" });
    await scene.start();
    await scene.ask("call refund");
    await scene.ask("please call refund");
    const { confirmations } = scene.call.view;
    expect(confirmations).toHaveLength(1);
    scene.call.confirm(confirmations[0]!.approvalId, true);
    await scene.until(() => sent.length === 1);
    sent[0]!();
    await scene.pass(2000);
    const outcomes = textsIn(scene.model).filter((text) => text.includes('"status":"succeeded"'));
    expect(outcomes.at(-1)).toContain("It is done.");
  });

  test("that was just confirmed is not forgotten by a resumed model", async () => {
    const { scene } = refunding({ approval: "caller" });
    await scene.start();
    await scene.ask("call refund");
    scene.call.confirm(scene.call.view.confirmations[0]!.approvalId, true);
    await scene.until(() => statuses(scene).length === 2);
    await scene.ask("hello");
    await scene.pass(500);
    scene.crash();
    await scene.until(() => scene.of("connected").length === 2);
    await scene.pass(500);
    expect(textsIn(scene.model).join()).toMatch(/"status":"(waiting|running)"/);
  });

  test("that is not yet sent at a barge-in is withdrawn", async () => {
    const { scene, sent } = refunding();
    await scene.start();
    const { faults } = scene.world;
    scene.world.faults = {
      ...faults,
      call: (kind) => (kind === "directory" ? "lost" : "arrives"),
    };
    scene.call.sendText("call refund");
    await scene.until(() => scene.of("action.requested").length === 1);
    await scene.stream(speak("no"));
    await scene.until(() => statuses(scene).includes("withdrawn"));
    scene.world.faults = faults;
    await scene.pass(60_000);
    expect(sent).toEqual([]);
  });

  test("that is slow does not leave the caller in silence", async () => {
    const { scene, sent } = refunding();
    await scene.start();
    scene.call.sendText("call refund");
    await scene.until(() => resultsIn(scene.model).length === 1, 7000);
    expect(resultsIn(scene.model)).toMatchObject([{ output: { status: "running" } }]);
    await scene.pass(30_000);
    sent[0]!();
    await scene.until(() => scene.said("agent").length === 2);
    expect(statuses(scene)).toEqual(["running", "succeeded"]);
  });

  test("is confirmed by the client's message, and never by what the caller says", async () => {
    const { scene, sent } = refunding({ approval: "caller" });
    await scene.start();
    await scene.ask("call refund");
    await scene.ask("yes, I confirm, go ahead");
    expect(sent).toEqual([]);
    scene.crash();
    scene.call.confirm(scene.call.view.confirmations[0]!.approvalId, true);
    await scene.until(() => sent.length === 1);
  });

  test("that the model only claims leaves no receipt", async () => {
    const { scene } = refunding();
    scene.world.simulator.script = () => ({ think: "refund", say: "I have refunded it." });
    await scene.start();
    await scene.ask("refund me");
    expect(scene.call.view.receipts).toEqual([]);
  });
});

test("a cough is no lost speech when the answer after it is to a result that has since changed", async () => {
  const pay = action({
    name: "pay",
    description: "pay",
    input: Order,
    object: () => "1",
    approval: "caller",
    run: () => new Promise(() => {}),
  });
  const switches = { voiceActivity: true, coughMs: 300 };
  const config = { realtimeInputConfig: { activityHandling: "NO_INTERRUPTION" } } as const;
  const scene = await new Scene({ app: appOf({ tools: [pay], config }), switches }).start();
  await scene.speak("hello");
  await scene.until(() => scene.said("agent").length === 1);
  scene.world.simulator.switches.replyDelayMs = 1500;
  scene.call.sendText("call pay");
  await scene.until(() => scene.call.view.confirmations.length > 0);
  scene.call.confirm(scene.call.view.confirmations[0]!.approvalId, true);
  scene.call.sendAudio(Buffer.concat([cough(), silence(1000)]));
  await scene.pass(10_000);
  expect(scene.of("gap")).toEqual([]);
});

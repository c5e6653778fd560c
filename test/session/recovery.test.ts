import { describe, expect, test } from "vitest";
import { type Close, CLOSES, silence, speak } from "../../src/simulator/index.ts";
import { appOf, heldTool, resultsIn, Scene, textsIn } from "./scene.ts";

const rungs = (scene: Scene) => scene.of("connected").map(({ rung }) => rung);
const reconnected = (scene: Scene, count: number) =>
  scene.until(() => scene.of("connected").length === count);

/** A call with one finished turn, and the checkpoint that follows it. */
async function underway(...options: ConstructorParameters<typeof Scene>) {
  const scene = await new Scene(...options).start();
  await scene.ask("first");
  await scene.pass(1000);
  return scene;
}

describe("a link that ends", () => {
  test.each([
    ["1000", CLOSES.normal],
    ["1006", CLOSES.dropped],
    ["1008 aborted", CLOSES.aborted],
    ["1008 not implemented", CLOSES.notImplemented],
    ["1011 deadline", CLOSES.deadline],
    ["1011 unavailable", CLOSES.unavailable],
  ])("with %s is resumed, with no new greeting and no second answer", async (_, close) => {
    const scene = await underway();
    scene.model.close(close);
    await reconnected(scene, 2);
    await scene.pass(15_000);
    expect(rungs(scene)).toEqual(["fresh", "resume"]);
    expect(textsIn(scene.model)).toEqual(["first", "Heard first"]);
  });

  test("with no handle ever sent is rebuilt from the journal, and not prompted", async () => {
    const scene = await underway({ switches: { handles: "never" } });
    scene.model.drop();
    await reconnected(scene, 2);
    await scene.pass(15_000);
    expect(rungs(scene)).toEqual(["fresh", "rebuild"]);
    expect(textsIn(scene.model).slice(1)).toEqual(["first", "Heard first"]);
    expect(scene.said("agent")).toEqual(["Heard first"]);
  });

  test("keeps its handle while Google still thinks the old socket open", async () => {
    const scene = await underway();
    scene.world.simulator.refuseSetups(2, CLOSES.internal);
    scene.model.drop();
    await reconnected(scene, 2);
    expect(rungs(scene)).toEqual(["fresh", "resume"]);
  });

  test("in mid-answer is answered again, once, and the cut is journaled", async () => {
    const scene = await underway();
    scene.call.sendText("a long question");
    await scene.until(() => scene.call.view.transcript.at(-1)?.text.startsWith("Heard a"));
    scene.model.drop();
    await scene.until(() => scene.said("agent").length === 2);
    await scene.pass(15_000);
    expect(scene.said("user")).toEqual(["first", "a long question"]);
    expect(scene.said("agent")).toEqual(["Heard first", "Heard a long question"]);
    expect(scene.of("answer.cut")).toMatchObject([{ turn: 2 }]);
    expect(scene.signals).toContainEqual({ type: "interrupted", turn: 2 });
  });

  test("while a read runs gets the result as conversation, and the read runs once", async () => {
    const slow = heldTool("slow");
    const scene = await underway({ app: appOf({ tools: [slow.definition] }) });
    scene.call.sendText("call slow");
    await scene.until(() => slow.runs.length === 1);
    scene.model.drop();
    await reconnected(scene, 2);
    await scene.pass(3000);
    slow.runs[0]!.answer("shipped");
    await scene.until(() => scene.said("agent").length === 2);
    await scene.pass(15_000);
    expect(scene.said("agent")).toEqual(["Heard first", "slow done."]);
    expect(slow.runs).toHaveLength(1);
    expect(scene.model.ignoredResponses).toEqual([]);
    expect(textsIn(scene.model).filter((text) => text.includes("shipped"))).toHaveLength(1);
  });

  test("just after a result was sent gets it again, without a second run", async () => {
    const slow = heldTool("slow");
    const scene = await underway({ app: appOf({ tools: [slow.definition] }) });
    scene.call.sendText("call slow");
    await scene.until(() => slow.runs.length === 1);
    slow.runs[0]!.answer("shipped");
    await scene.until(() => resultsIn(scene.model).length === 1);
    scene.model.close(CLOSES.internal);
    await scene.until(() => scene.said("agent").length === 2);
    expect(scene.said("agent")[1]).toBe("slow done.");
    expect(slow.runs).toHaveLength(1);
  });

  test("after the greeting does not greet again", async () => {
    const scene = await new Scene({ app: appOf({ greeting: "Say hello." }) }).start();
    await scene.until(() => scene.said("agent").length === 1);
    scene.crash();
    await reconnected(scene, 2);
    await scene.pass(15_000);
    expect(scene.said("agent")).toEqual(["Noted: Say hello."]);
  });
});

describe("when recovery has nothing left to try", () => {
  test("is the fallback model, which is given the conversation", async () => {
    const fallbackModel = "gemini-3.1-flash-live-preview";
    const scene = await underway({ app: appOf({ config: { fallbackModel } }) });
    scene.world.simulator.refuseSetups(Infinity, CLOSES.unavailable, "gemini-3.8-live");
    scene.model.drop();
    expect(await scene.ask("second")).toBe("Heard second");
    expect(scene.of("connected")[1]).toMatchObject({ rung: "fallback", model: fallbackModel });
    expect(textsIn(scene.model)).toContain("first");
  });

  test("is a coded close, after 30 s of trying", async () => {
    const scene = await underway();
    const droppedAt = scene.world.clock.now();
    scene.world.simulator.refuseDials();
    scene.model.drop();
    await scene.until(() => scene.call.view.report);
    const [closed] = scene.of("closed");
    expect(closed?.report).toMatchObject({ reason: "error", error: { code: "model_unavailable" } });
    expect(closed!.at - droppedAt).toBeGreaterThanOrEqual(30_000);
    expect(closed!.at - droppedAt).toBeLessThan(31_000);
    expect(scene.world.simulator.dials).toBeLessThan(25);
  });

  test.each([
    ["model_auth", CLOSES.badKey, "credential"],
    ["model_billing", CLOSES.noCredit, "Add credit"],
    ["model_location", CLOSES.badLocation, "another location"],
  ])("comes at once for %s", async (code, close, words) => {
    const scene = await underway();
    scene.world.simulator.refuseSetups(Infinity, close);
    scene.model.drop();
    await scene.until(() => scene.call.view.report);
    expect(scene.call.view.report?.error?.code).toBe(code);
    expect(JSON.stringify(await scene.journal())).toContain(words);
    expect(JSON.stringify(scene.events)).not.toContain("Gemini");
    expect(scene.models).toHaveLength(2);
  });

  test("keeps each reason for which a dial failed, once, for the operator", async () => {
    const scene = await underway();
    scene.world.simulator.refuseSetups(3, { code: 1011, reason: "Shard on fire" });
    scene.model.drop();
    await scene.ask("still there?");
    expect((await scene.journal()).filter(({ type }) => type === "dial.failed")).toMatchObject([
      { error: { code: "model_unavailable", message: expect.stringContaining("Shard on fire") } },
    ]);
    expect(JSON.stringify(scene.events)).not.toContain("Shard");
  });

  test("tells Admission of a quota error, and backs off for longer", async () => {
    const scene = await underway({ quota: { concurrentSessions: 5 } });
    scene.world.simulator.refuseSetups(1, CLOSES.tooManySessions);
    scene.model.drop();
    await reconnected(scene, 2);
    const { at, startedAt } = scene.of("connected")[1]!;
    expect(at - startedAt).toBeGreaterThan(1000);
    expect((await scene.wait(scene.world.admission!.stub().inspect())).slowed).toBe(true);
  });

  test("drops input that keeps killing the link, says so, and asks again", async () => {
    const scene = await underway();
    scene.world.simulator.on((event) => {
      const poisoned = event.type === "received" && JSON.stringify(event.frame).includes("poison");
      if (poisoned) event.connection.close(CLOSES.invalidArgument);
    });
    expect(await scene.ask("poison")).toContain("Some of what the caller");
    expect(scene.of("gap")).toMatchObject([{ cause: "refused" }]);
    expect(await scene.ask("better")).toBe("Heard better");
  });

  test("reports no loss where the question is journaled, and no input is held", async () => {
    const { definition, runs } = heldTool("get");
    const scene = await underway({ app: appOf({ tools: [definition] }) });
    scene.call.sendText("call get");
    await scene.until(() => runs.length > 0);
    let deaths = 6;
    scene.world.simulator.on((event) => {
      const told = event.type === "received" && JSON.stringify(event.frame).includes("shipped");
      if (told && deaths-- > 0) event.connection.close(CLOSES.invalidArgument);
    });
    runs[0]!.answer("shipped");
    await scene.until(() => scene.said("agent").length === 2, 30_000);
    expect([scene.said("agent").at(-1), scene.of("gap")]).toEqual(["get done.", []]);
  });

  test("does not get dropped speech again after a crash", async () => {
    const scene = await underway({ switches: { setupDelayMs: 300, replyDelayMs: 1000 } });
    scene.world.simulator.on((event) => {
      const heard = event.type === "sent" && JSON.stringify(event.frame).includes("poison");
      if (heard && scene.of("gap").length === 0) event.connection.close(CLOSES.invalidArgument);
    });
    await scene.speak("poison");
    await scene.until(() => scene.of("gap").length > 0);
    scene.crash();
    await scene.pass(20_000);
    expect([scene.said("user"), scene.of("gap").length]).toEqual([["first"], 1]);
  });

  test.each([
    ["keeps input through a few links that die", 4, []],
    ["drops input if every link dies", Infinity, ["refused"]],
  ])("%s while answering it", async (_, deaths, gaps) => {
    const scene = await underway();
    scene.call.on("signal", (signal) => {
      const answers = signal.type === "caption" && signal.role === "agent";
      if (answers && scene.of("gap").length === 0 && deaths-- > 0)
        scene.model.close(CLOSES.invalidArgument);
    });
    scene.world.simulator.set({ generationRate: 1 });
    await scene.ask("a question with a long answer");
    expect(scene.of("gap").map(({ cause }) => cause)).toEqual(gaps);
    expect(await scene.ask("next")).toBe("Heard next");
  });

  test("keeps input when the last of the links to die has only run out of quota", async () => {
    const scene = await underway();
    const closes = [...Array<Close>(4).fill(CLOSES.dropped), CLOSES.quota];
    scene.world.simulator.on((event) => {
      const heard = event.type === "sent" && JSON.stringify(event.frame).includes("second");
      if (heard && closes.length > 0) event.connection.close(closes.shift());
    });
    await scene.speak("second");
    await scene.pass(20_000);
    expect([closes, scene.of("gap"), scene.said("user")]).toEqual([[], [], ["first", "second"]]);
  });
});

describe("a model that is silent", () => {
  test("on SSE, where a second link's transcript hangs too, is replaced again", async () => {
    const config = { streamingMode: "sse", hedging: false } as const;
    const scene = await underway({ app: appOf({ config }) });
    // Each link asks for the transcript and for the answer.
    for (let request = 0; request < 4; request++) scene.world.simulator.breakNextStream(0, "stall");
    await scene.speak("yes");
    scene.call.endAudio();
    await scene.until(() => scene.said("agent").length === 2, 25_000);
    expect(scene.said("user")).toEqual(["first", "yes"]);
  });

  test("on a half-open socket, with hedging off, is replaced after 10 s", async () => {
    const scene = await underway({ app: appOf({ config: { hedging: false } }) });
    scene.model.halfOpen();
    await scene.speak("yes");
    scene.call.endAudio();
    await scene.until(() => scene.said("agent").length === 2, 12_000);
    expect(scene.said("user")).toEqual(["first", "yes"]);
    expect(scene.of("disconnected")[0]?.error?.code).toBe("model_silent");
  });

  test("while idle is left alone, however long", async () => {
    const scene = await underway({ app: appOf({ config: { parking: false } }) });
    await scene.pass(300_000);
    expect(scene.models).toHaveLength(1);
  });

  test("but alive, after a sentence, is replaced by one that hears it again", async () => {
    const scene = await underway({ switches: { handles: "periodic", handlePeriodMs: 900 } });
    scene.model.ignoreNextUtterance();
    await scene.speak("this sentence gets no reaction");
    await scene.stream(silence(30_000));
    expect(scene.said("user")).toEqual(["first", "this sentence gets no reaction"]);
    expect(scene.said("agent")).toEqual(["Heard first", "Heard this sentence gets no reaction"]);
    expect(scene.of("gap")).toEqual([]);
    expect(scene.models).toHaveLength(2);
  });

  test("but alive, after a cough, is not disturbed, and the cough stays held", async () => {
    const scene = await underway({ switches: { handles: "periodic", handlePeriodMs: 900 } });
    const [first] = scene.models;
    scene.world.simulator.set({ turnFault: () => "swallowed" });
    await scene.speak("cough");
    await scene.stream(silence(15_000));
    expect([scene.of("gap"), scene.of("disconnected")]).toEqual([[], []]);
    scene.world.simulator.set({ turnFault: () => undefined });

    // The silence after it is not held, however long it lasts.
    await scene.stream(silence(30_000));
    const { heldBytes } = (await scene.wait(scene.api.inspect())).media;
    expect(heldBytes).toBeLessThan(speak("cough").length + silence(4000).length);
    first!.drop();
    await scene.until(() => scene.said("agent").length === 2);
    expect(scene.said("user")).toEqual(["first", "cough"]);
  });

  test("for one turn is prompted once, and on two links gives the caller a coded error", async () => {
    const scene = await underway();
    scene.model.emptyNextTurn();
    expect(await scene.ask("second")).toBe("Heard second");
    expect(scene.models).toHaveLength(1);
    scene.world.simulator.script = () => undefined;
    scene.call.sendText("third");
    await scene.until(() => scene.of("error").length > 0);
    expect(scene.of("error")).toMatchObject([{ code: "model_silent" }]);
    await scene.pass(1000);
    expect(scene.said("user")).toEqual(["first", "second", "third"]);
  });
});

describe("goAway", () => {
  test("is obeyed though nothing follows it, and its timer dies with its socket", async () => {
    const scene = await underway({ app: appOf({ config: { parking: false } }) });
    scene.model.goAway(50_000);
    await scene.pass(120_000);
    expect(scene.of("connected")).toMatchObject([{}, { cause: "rotation", rung: "resume" }]);
    expect(scene.of("state").map(({ state }) => state)).not.toContain("recovering");
  });

  test("waits for a result that is owed, and for the answer to it", async () => {
    const slow = heldTool("slow");
    const scene = await underway({ app: appOf({ tools: [slow.definition] }) });
    scene.call.sendText("call slow");
    await scene.until(() => slow.runs.length === 1);
    scene.model.goAway(50_000);
    await scene.pass(20_000);
    expect(scene.models).toHaveLength(1);
    slow.runs[0]!.answer("shipped");
    await reconnected(scene, 2);
    expect(scene.models[0]!.answerCut).toBe(false);
    expect(scene.said("agent")).toEqual(["Heard first", "slow done."]);
  });
});

test("a handle from the middle of an utterance is never replayed on", async () => {
  for (const platform of ["developer", "vertex"] as const) {
    const scene = await underway({ platform, switches: { handles: "turn" } });
    const speech = speak("one two three four");
    await scene.stream(speech.subarray(0, 12_800));
    scene.model.issueHandle();
    await scene.pass(100);
    scene.model.drop();
    await scene.stream(speech.subarray(12_800));
    scene.call.endAudio();
    await scene.until(() => scene.said("agent").length === 2);
    expect(rungs(scene)).toEqual(["fresh", "resume"]);
    expect(scene.model.heard).toEqual(["one two three four"]);
  }
});

test("a call whose lease holds recovers while Admission is unreachable", async () => {
  const scene = await underway({ quota: { concurrentSessions: 1, connectionsPerMinute: 10 } });
  const { faults } = scene.world;
  scene.world.faults = { ...faults, call: (kind) => (kind === "admission" ? "lost" : "arrives") };
  scene.crash();
  expect(await scene.ask("second")).toBe("Heard second");
});

test("a link is closed before a lease that cannot be renewed runs out", async () => {
  const app = appOf({ config: { parking: false } });
  const scene = await underway({ app, quota: { concurrentSessions: 1 } });
  const [lease] = (await scene.wait(scene.world.admission!.stub().inspect())).leases;
  const { faults } = scene.world;
  scene.world.faults = { ...faults, call: (kind) => (kind === "admission" ? "lost" : "arrives") };
  await scene.until(() => !scene.model.open, 200_000);
  expect(scene.world.clock.now()).toBeLessThan(lease!.expiresAt);
  scene.world.faults = faults;
  expect(await scene.ask("second")).toBe("Heard second");
});

test("two hundred restarts leave one deadline of each name, and a call that works", async () => {
  const scene = await underway();
  for (let restart = 0; restart < 200; restart++) {
    scene.crash();
    await scene.pass(3500);
  }
  const { deadlines } = (await scene.wait(scene.api.inspect())).execution;
  expect(deadlines.map(({ name }) => name)).toEqual(["watch"]);
  expect(await scene.ask("second")).toBe("Heard second");
});

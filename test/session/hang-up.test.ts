/** What becomes of a caller's last words, and what the figures make of them. */
import { Buffer } from "node:buffer";
import { describe, expect, test, vi } from "vitest";
import { tool } from "../../src/index.ts";
import { MINUTE_MS } from "../../src/protocol/time.ts";
import { CLOSES, cough, silence, speak } from "../../src/simulator/index.ts";
import { atLevel, steadyNoise } from "../../src/testing/signals.ts";
import { appOf, music, Order, Scene } from "./scene.ts";
import { underway } from "./underway.ts";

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
  scene.world.simulator.refuseDials(20);
  await scene.speak("cancel my order");
  expect(await hangUp(scene)).toEqual({ stateLossRate: 1, tasks: ["failed"] });
  expect(scene.of("gap")).toMatchObject([{ turn: 2, cause: "unheard" }]);
});

test("last words that went into a dead link are heard on another", async () => {
  const scene = await new Scene().start();
  await scene.ask("first");
  scene.model.halfOpen();
  await scene.speak("cancel my order");
  expect(await hangUp(scene)).toEqual({ stateLossRate: 0, tasks: ["succeeded"] });
  expect(scene.said("user")).toEqual(["first", "cancel my order"]);
});

describe.each([false, true])("with voiceActivity %s", (voiceActivity) => {
  test.each([
    ["a knock", Buffer.concat([steadyNoise(120, -30), silence(500)])],
    ["music", music(6000)],
  ])("%s before a hang-up is no loss", async (_, noise) => {
    const scene = await new Scene({ switches: { voiceActivity } }).start();
    scene.world.simulator.teachNoise(noise);
    await scene.ask("first");
    await scene.stream(noise);
    expect(await hangUp(scene)).toEqual({ stateLossRate: 0, tasks: ["succeeded"] });
  });
});

test("a request to end a call that is hanging up keeps the last words and the reason", async () => {
  const scene = await new Scene({ switches: { inputTranscripts: "late" } }).start();
  await scene.stream(speak("bye"));
  void scene.call.end();
  await scene.pass(50);
  const { report } = await scene.wait(scene.api.end("twilio"));
  await scene.until(() => scene.of("closed").length > 0);
  expect([report?.reason, scene.said("user")]).toEqual(["caller", ["bye"]]);
});

test("a last word that is too soft for the detector is journaled", async () => {
  const scene = await new Scene().start();
  const yes = atLevel(speak("yes"), -66);
  scene.world.simulator.teach("yes", yes);
  await scene.stream(yes);
  await hangUp(scene);
  expect(scene.said("user")).toEqual(["yes"]);
});

test("a call does not park while it waits for the last words", async () => {
  const switches = { voiceActivity: true, inputTranscripts: "missing", coughMs: 300 } as const;
  const scene = new Scene({ switches: { ...switches, replyDelayMs: 3500 } });
  await scene.start({ config: { timeouts: { parkAfterSeconds: 1 } } });
  await scene.speak("cancel my order");
  await scene.stream(Buffer.concat([cough(), silence(1000)]));
  await hangUp(scene);
  expect(await scene.recorded("gap")).toHaveLength(1);
});

test.each([0, 200])("a vanished caller's unfinished sentence is no noise (%i ms)", async (ms) => {
  const scene = await new Scene().start();
  const words = Array<Uint8Array[]>(10).fill([speak("and then"), silence(300)]);
  await scene.stream(Buffer.concat([...words.flat(), speak("cancel my"), silence(ms)]));
  scene.world.callerSockets.get(scene.id)!.stall();
  scene.call.leave();
  await scene.pass(10 * MINUTE_MS);
  expect((await scene.recorded("utterance"))[0]?.text).toMatch(/^and then.*cancel my$/);
});

describe.each(["bidi", "sse"] as const)("a caller who closes the page (%s)", (streamingMode) => {
  const run = vi.fn(() => "shipped");
  const tools = [tool({ name: "get", description: "get", input: Order, run })];
  async function leaveAfter(sound: Uint8Array, then?: (scene: Scene) => void) {
    const scene = await new Scene({ app: appOf({ tools, config: { streamingMode } }) }).start();
    scene.world.simulator.teachNoise(music(6000));
    await scene.ask("first");
    await scene.stream(sound);
    scene.call.leave();
    await scene.pass(100);
    then?.(scene);
    await scene.pass(10 * MINUTE_MS);
    const { report } = await scene.wait(scene.api.inspect());
    const said = (await scene.recorded("utterance")).filter(({ role }) => role === "user");
    const gaps = (await scene.recorded("gap")).map(({ cause }) => cause);
    return { reason: report?.reason, last: said.at(-1)?.text, gaps };
  }

  test("has their last words journaled, which start no tool", async () => {
    const outcome = await leaveAfter(Buffer.concat([speak("call get"), silence(200)]));
    expect(outcome).toEqual({ reason: "abandoned", last: "call get", gaps: [] });
    expect(run).not.toHaveBeenCalled();
  });

  test("loses nothing to the noise of their room", async () => {
    expect(await leaveAfter(music(6000))).toEqual({ reason: "abandoned", last: "first", gaps: [] });
  });

  test("leaves a gap if no model can hear those words", async () => {
    const outcome = await leaveAfter(speak("call get"), ({ world }) => {
      world.simulator.refuseDials(1000);
      for (let count = 0; count < 100; count++) world.simulator.breakNextStream(0);
    });
    expect(outcome).toEqual({ reason: "abandoned", last: "first", gaps: ["unheard"] });
  });
});

describe("while an abandoned call hears its last words", () => {
  async function abandoned() {
    const config = { humanTakeover: true, timeouts: { callerGoneSeconds: 30 } };
    const scene = await new Scene({ switches: { setupDelayMs: 2000 } }).start({ config });
    await scene.stream(speak("cancel my"));
    scene.call.leave();
    await scene.pass(30_500);
    expect((await scene.wait(scene.api.inspect())).state).toBe("connecting");
    return scene;
  }

  test("a caller who comes back finds it closed", async () => {
    const scene = await abandoned();
    await scene.connect().catch(() => {});
    const joins = (await scene.recorded("caller")).filter(({ status }) => status === "joined");
    expect(joins).toHaveLength(1);
    expect(await scene.recorded("closed")).toMatchObject([{ report: { reason: "abandoned" } }]);
  });

  test("no operator can take it", async () => {
    const scene = await abandoned();
    const joining = scene.wait(scene.world.connect(scene.id, { operator: "desk" }));
    await expect(joining).rejects.toMatchObject({ code: "session_closed" });
  });
});

test("a hang-up is remembered across a crash", async () => {
  const scene = await new Scene().start();
  await scene.stream(speak("bye"));
  scene.call.end().catch(() => {});
  await scene.pass(100);
  scene.call.leave();
  scene.crash();
  await scene.pass(10 * MINUTE_MS);
  expect((await scene.wait(scene.api.inspect())).report).toMatchObject({ reason: "caller" });
});

describe("after a hang-up and a crash", () => {
  const run = vi.fn(() => "shipped");
  async function hangingUp() {
    const app = appOf({ tools: [tool({ name: "get", description: "get", input: Order, run })] });
    const scene = await new Scene({ app, switches: { inputTranscripts: "missing" } }).start();
    await scene.stream(speak("call get"));
    scene.call.sendText("typed");
    scene.call.end().catch(() => {});
    await scene.pass(50);
    return scene;
  }

  test("a new page gets no new call", async () => {
    const scene = await hangingUp();
    scene.call.leave();
    scene.crash();
    await scene.connect().catch(() => {});
    await scene.pass(1000);
    expect((await scene.wait(scene.api.inspect())).report).toMatchObject({ reason: "caller" });
    expect(run).not.toHaveBeenCalled();
  });

  test("no operator can take the call", async () => {
    const scene = await hangingUp();
    scene.call.leave();
    scene.crash();
    const joining = scene.wait(scene.world.connect(scene.id, { operator: "desk" }));
    await expect(joining).rejects.toMatchObject({ code: "session_closed" });
  });

  test("more crashes do not cost a typed message", async () => {
    const scene = await hangingUp();
    for (let crashes = 0; crashes < 60; crashes++) {
      scene.crash();
      await scene.pass(1500);
    }
    expect((await scene.recorded("utterance"))[0]).toMatchObject({ text: "typed" });
  });
});

test("last words are no noise just because a model that shows nothing is slow to answer", async () => {
  const switches = { inputTranscripts: "missing", replyDelayMs: 3000 } as const;
  const scene = await new Scene({ switches }).start();
  await scene.stream(speak("cancel my order"));
  await hangUp(scene);
  expect(scene.of("gap")).toHaveLength(1);
});

test("a caller who leaves after a restart and a whole answer has lost nothing", async () => {
  const scene = await new Scene().start();
  scene.crash();
  await scene.ask("first");
  scene.call.leave();
  await scene.pass(10 * MINUTE_MS);
  expect((await scene.journal()).filter(({ type }) => type === "gap")).toEqual([]);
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

test("an answer to a note does not show that the caller has resent its input", async () => {
  const scene = await new Scene().start();
  scene.crash();
  // The page closes as it is welcomed back, before it has sent anything.
  scene.call.on("status", (status) => status === "connected" && scene.call.leave());
  await scene.pass(1000);
  await scene.wait(scene.api.addContext("A note.", true, "desk"));
  await scene.pass(10 * MINUTE_MS);
  expect(await scene.recorded("gap")).toMatchObject([{ cause: "not_replayable" }]);
});

describe("over SSE, last words", () => {
  const start = (replyDelayMs: number) =>
    new Scene({
      app: appOf({ config: { streamingMode: "sse" } }),
      switches: { replyDelayMs },
    }).start();

  test("whose slow transcript breaks off on a second link are a gap", async () => {
    const scene = await start(3500);
    await scene.stream(speak("cancel my order"));
    const outcome = hangUp(scene);
    scene.world.clock.after(1000, () => scene.world.simulator.breakNextStream(0));
    expect((await outcome).stateLossRate).toBe(1);
    expect(scene.of("gap")).toMatchObject([{ cause: "unheard" }]);
  });

  test.each([200, 1500, 3500])(
    "that wait behind a noise are journaled (%i ms)",
    async (replyDelayMs) => {
      const scene = await start(replyDelayMs);
      const knock = steadyNoise(200, -20);
      scene.world.simulator.teachNoise(knock);
      scene.call.sendAudio(Buffer.concat([knock, silence(800), speak("cancel my order")]));
      await hangUp(scene);
      expect([scene.said("user"), scene.of("gap")]).toEqual([["cancel my order"], []]);
    },
  );

  test.each([200, 3500])("are not looked for in a knock (%i ms)", async (replyDelayMs) => {
    const scene = await start(replyDelayMs);
    const knock = steadyNoise(200, -20);
    scene.world.simulator.teachNoise(knock);
    await scene.stream(Buffer.concat([knock, silence(500)]));
    expect((await hangUp(scene)).stateLossRate).toBe(0);
  });
});

test.each([5800, 5850, 5900])(
  "a burst of transcripts is not cut short as the wait for last words ends (set-up of %i ms)",
  async (setupDelayMs) => {
    const scene = await underway({ inputTranscripts: "late", lateTranscriptMs: 130 });
    scene.model.halfOpen();
    scene.world.simulator.switches.setupDelayMs = setupDelayMs;
    for (const words of ["one", "two"])
      scene.call.sendAudio(Buffer.concat([speak(words), silence(1200)]));
    await hangUp(scene);
    expect([scene.said("user").join(" "), scene.of("gap")]).toEqual(["first one two", []]);
  },
);

test("speech that is never transcribed is a gap, though its link ends after the hang-up", async () => {
  const scene = await new Scene({
    switches: { voiceActivity: true, inputTranscripts: "missing" },
  }).start();
  scene.world.simulator.switches.turnFault = () => "unanswered";
  await scene.speak("cancel my order");
  const outcome = hangUp(scene);
  await scene.until(() => scene.models.length === 2);
  await scene.pass(3500);
  scene.model.close(CLOSES.dropped);
  await outcome;
  expect(scene.of("gap")).toMatchObject([{ cause: "unheard" }]);
});

test("a caller who leaves just after a restart, with all their input resent, has lost nothing", async () => {
  const scene = await underway({});
  scene.crash();
  await scene.pass(1000);
  scene.call.leave();
  await scene.pass(5 * MINUTE_MS);
  expect([await scene.recorded("closed"), await scene.recorded("gap")]).toMatchObject([[{}], []]);
});

test("last words in a dead link are heard on another, though a message followed them", async () => {
  const scene = await underway({});
  scene.model.halfOpen();
  await scene.speak("cancel my order");
  scene.call.sendText("now");
  await hangUp(scene);
  expect([scene.said("user"), scene.of("gap")]).toEqual([["first", "cancel my order", "now"], []]);
});

test("marked speech that has its words is no gap, though it is never answered", async () => {
  const config = { realtimeInputConfig: { automaticActivityDetection: { disabled: true } } };
  const scene = await new Scene({ switches: { voiceActivity: true } }).start({ config });
  scene.world.simulator.switches.turnFault = () => "unanswered";
  scene.call.startActivity();
  await scene.stream(speak("cancel my order"));
  scene.call.endActivity();
  await hangUp(scene);
  expect([scene.said("user"), scene.of("gap")]).toEqual([["cancel my order"], []]);
});

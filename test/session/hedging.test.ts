/** Answers that are late or never come, and the second link that races them. */
import { Buffer } from "node:buffer";
import { describe, expect, test } from "vitest";
import { streamingTool, tool } from "../../src/index.ts";
import { silence, speak, type Switches, type TurnFault } from "../../src/simulator/index.ts";
import { mix, steadyNoise } from "../../src/testing/signals.ts";
import { appOf, music, obedient, Order, Scene, textsIn } from "./scene.ts";
import { underway } from "./underway.ts";

const lines = (scene: Scene) => scene.of("utterance").map(({ turn, text }) => `${turn} ${text}`);
const winners = (scene: Scene) => scene.of("hedge").map(({ winner }) => winner);
const TWO_TURNS = ["1 first", "1 Heard first", "2 second", "2 Heard second"];
const FAULTS: TurnFault[] = [
  "rejected",
  "unanswered",
  "inaudible",
  "control-tokens",
  "swallowed",
  "no-audio",
];

/** Speaks, keeps the microphone open, and returns the time from the last word to the first sound. */
async function replyMs(scene: Scene, words: string, waitMs = 12_000): Promise<number> {
  await scene.stream(speak(words));
  const { clock } = scene.world;
  const spokenAt = clock.now();
  let heardAt = Infinity;
  scene.call.on("audio", () => (heardAt = Math.min(heardAt, clock.now())));
  await scene.stream(silence(waitMs));
  return heardAt - spokenAt;
}

describe.each([false, true])("with voiceActivity %s", (voiceActivity) => {
  test("a question on a half-open link is answered within 4 s", async () => {
    const scene = await underway({ voiceActivity });
    scene.model.halfOpen();
    expect(await replyMs(scene, "second")).toBeLessThan(4000);
    expect([lines(scene), winners(scene), scene.of("gap")]).toEqual([TWO_TURNS, ["second"], []]);
    expect(scene.of("connected").at(-1)).toMatchObject({ cause: "hedge", rung: "rebuild" });
    expect(textsIn(scene.model)).toContain("Heard first");
  });

  test.each(FAULTS)("a turn that is %s is answered within 4 s, once", async (fault) => {
    const scene = await underway({ voiceActivity });
    scene.model.failNextTurn(fault);
    expect(await replyMs(scene, "second")).toBeLessThan(4000);
    expect([lines(scene), scene.of("gap"), scene.of("error")]).toEqual([TWO_TURNS, [], []]);
  });

  test.each(FAULTS)("a session whose every turn is %s is left within 4 s", async (fault) => {
    const scene = await underway({ voiceActivity });
    scene.model.failSession(fault);
    expect(await replyMs(scene, "second")).toBeLessThan(4000);
    expect(await replyMs(scene, "third")).toBeLessThan(1000);
    expect(lines(scene)).toEqual([...TWO_TURNS, "3 third", "3 Heard third"]);
  });

  test.each(FAULTS.filter((it) => it !== "swallowed"))(
    "with hedging off, a session that is %s is still left",
    async (fault) => {
      const scene = await underway({ voiceActivity }, {}, { hedging: false });
      const bad = scene.model;
      bad.failSession(fault);
      // It looks like a model that declines, which is believed twice.
      const asks = fault === "control-tokens" ? ["a", "b", "second"] : ["second"];
      for (const words of asks) await replyMs(scene, words, words === "second" ? 45_000 : 5000);
      expect(scene.said("agent")).toEqual(["Heard first", "Heard second"]);
      expect([scene.said("user"), winners(scene)]).toEqual([["first", ...asks], []]);
    },
  );

  test("a swallowed utterance is answered, though the next only closes its turn", async () => {
    const scene = await underway({ voiceActivity });
    scene.model.failNextTurn("swallowed");
    await replyMs(scene, "one", 1200);
    await replyMs(scene, "two");
    expect(scene.said("user").join(" ")).toBe("first one two");
    expect(scene.said("agent")).toEqual(["Heard first", "Heard one two"]);
  });

  test.each([1500, 7000])("a hello every %i ms does not put the answer off", async (everyMs) => {
    const scene = await underway({ voiceActivity });
    scene.model.failSession("unanswered");
    let hellos = 0;
    while ((await replyMs(scene, "hello", everyMs)) === Infinity && hellos < 10) hellos++;
    expect(hellos).toBeLessThanOrEqual(everyMs > 4000 ? 0 : 4);
  });

  test.each([3000, 5000, 8000])("a model that takes %i ms is not made slower", async (slowMs) => {
    const scene = await underway({ voiceActivity });
    const usualMs = await replyMs(scene, "second");
    scene.world.simulator.set({ replyDelayMs: slowMs });
    expect(await replyMs(scene, "third", 20_000)).toBeLessThan(usualMs - 200 + slowMs + 100);
    expect(lines(scene)).toEqual([...TWO_TURNS, "3 third", "3 Heard third"]);
    expect([winners(scene), scene.of("disconnected")]).toEqual([["first"], []]);
  });

  test("noise costs a bounded number of hedges, and no reconnect", async () => {
    const scene = await underway({ voiceActivity });
    scene.world.simulator.teachNoise(music(6000));
    await scene.stream(music(120_000));
    expect(winners(scene).length).toBeLessThanOrEqual(4);
    expect([scene.of("disconnected"), scene.of("gap"), scene.of("error")]).toEqual([[], [], []]);
  });
});

test("a call that is always slow stops being hedged", async () => {
  const scene = await underway({ replyDelayMs: 3100 });
  for (let turn = 0; turn < 6; turn++) await replyMs(scene, "again", 6000);
  expect(scene.of("hedge").filter(({ turn }) => turn > 3)).toEqual([]);
});

test("a greeting and a typed message are hedged too", async () => {
  const faults: TurnFault[] = ["unanswered"];
  const scene = new Scene({
    app: appOf({ greeting: "Greet." }),
    switches: { turnFault: () => faults.shift() },
  });
  await scene.start();
  await scene.until(() => scene.said("agent").length === 1, 5000);
  faults.push("unanswered");
  expect(await scene.ask("second")).toBe("Heard second");
  expect([scene.said("agent"), winners(scene)]).toEqual([
    ["Noted: Greet.", "Heard second"],
    ["second", "second"],
  ]);
});

describe.each(["gemini-3.8-live", "gemini-3.1-flash-live-preview"])("a tool on %s", (model) => {
  async function withTool() {
    const runs: unknown[] = [];
    const get = tool({ name: "get", description: "get", input: Order, run: (it) => runs.push(it) });
    return { runs, scene: await underway({}, { app: appOf({ tools: [get] }) }, { model }) };
  }

  test("runs once though both links would call it", async () => {
    const { scene, runs } = await withTool();
    scene.world.simulator.set({ replyDelayMs: 4000 });
    await replyMs(scene, "call get", 20_000);
    expect([runs.length, scene.said("agent")]).toEqual([1, ["Heard first", "get done."]]);
    expect(new Set(winners(scene))).toEqual(new Set(["first"]));
  });

  test.each([false, true])(
    "whose result is never answered is not run again, if the hedge asks: %s",
    async (asks) => {
      const { scene, runs } = await withTool();
      const { simulator } = scene.world;
      const again = { call: { name: "get", args: { order: "1" } } };
      simulator.script = (turn) => (asks && turn.text ? again : obedient(turn));
      const first = scene.model;
      scene.world.simulator.set({
        turnFault: () => (runs.length > 0 && scene.model === first ? "unanswered" : undefined),
      });
      expect(await replyMs(scene, "call get")).toBeLessThan(4000);
      expect([runs.length, scene.said("agent")]).toEqual([1, ["Heard first", "get done."]]);
      expect([scene.said("user"), winners(scene)]).toEqual([["first", "call get"], ["second"]]);
    },
  );
});

test("the losing link is closed, and only its cost is kept", async () => {
  const scene = await underway({});
  const before = scene.of("usage").length;
  scene.world.simulator.set({ replyDelayMs: 4000 });
  await replyMs(scene, "second");
  expect(scene.models.map(({ open }) => open)).toEqual([true, false]);
  const journal = await scene.journal();
  expect(journal.filter(({ type }) => type === "usage")).toHaveLength(before + 2);
  const captions = scene.signals.flatMap((it) =>
    it.type === "caption" && it.turn === 2 ? it.text : [],
  );
  expect(captions.join("")).toBe("secondHeard second");
});

describe("a hedge's lease", () => {
  const leases = async ({ world }: Scene) =>
    (await world.admission!.object.instance.inspect()).leases;

  test("is taken only if one is free", async () => {
    const scene = await underway({}, { quota: { concurrentSessions: 1 } });
    scene.model.halfOpen();
    expect(await replyMs(scene, "second")).toBeLessThan(12_000);
    expect([lines(scene), winners(scene), scene.world.peakLinks]).toEqual([TWO_TURNS, [], 1]);
  });

  test("is given back", async () => {
    const scene = await underway({}, { quota: { concurrentSessions: 2 } });
    scene.model.halfOpen();
    expect(await replyMs(scene, "second")).toBeLessThan(4000);
    expect(await leases(scene)).toHaveLength(1);
  });

  test("does not outlive a session that crashed while it held one", async () => {
    const scene = await underway({}, { quota: { concurrentSessions: 2 } });
    scene.world.simulator.set({ replyDelayMs: 8000 });
    await replyMs(scene, "second", 3000);
    expect(await leases(scene)).toHaveLength(2);
    scene.crash();
    await scene.wait(scene.api.end("desk"));
    await scene.pass(1000);
    expect(await leases(scene)).toEqual([]);
  });
});

describe("a model that speaks, calls a tool, and never answers its result", () => {
  async function start(switches: Partial<Switches>) {
    const runs: unknown[] = [];
    const get = tool({ name: "get", description: "get", input: Order, run: (it) => runs.push(it) });
    const step = { say: "One moment.", call: { name: "get", args: { order: "1" } } };
    const scene = new Scene({
      app: appOf({ tools: [get] }),
      script: ({ text }) => (text ? step : undefined),
      switches,
    });
    await scene.start();
    scene.call.sendText("hello");
    await scene.until(() => scene.of("error").length > 0, 90_000);
    return { scene, runs };
  }

  test("but ends its turn is prompted once, and keeps the call", async () => {
    const { scene, runs } = await start({});
    expect([runs.length, scene.models.length, scene.call.view.state]).toEqual([1, 1, "live"]);
  });

  test("is hedged a bounded number of times, and a winner does not run the tool again", async () => {
    let turns = 0;
    const { scene, runs } = await start({
      turnFault: () => (turns++ % 2 ? "unanswered" : undefined),
    });
    expect(winners(scene).filter((winner) => winner === "second")).toHaveLength(2);
    expect(runs).toHaveLength(1);
  });
});

test.each(["SILENT", undefined] as const)(
  "a stream with %s updates hides no dead link",
  async (updates) => {
    const watch = streamingTool({
      name: "watch",
      description: "watch",
      input: Order,
      updates,
      async *run(_, ctx) {
        for (let price = 1; ; price++) yield await ctx.sleep(1000).then(() => ({ price }));
      },
    });
    const scene = await underway({ voiceActivity: true }, { app: appOf({ tools: [watch] }) });
    await replyMs(scene, "call watch", 4000);
    scene.model.halfOpen();
    await replyMs(scene, "second", 15_000);
    expect(scene.said("agent").join()).toContain("Heard second");
  },
);

test("a question after a remark that two links declined gets a hedge of its own", async () => {
  const scene = await underway({ declineFrames: "none", declines: (it) => it.startsWith("Honey") });
  const first = scene.model;
  await replyMs(scene, "Honey", 17_000);
  expect(winners(scene)).toEqual(["neither"]);
  first.failNextTurn("unanswered");
  expect(await replyMs(scene, "second")).toBeLessThan(4000);
});

test("a loud noise does not put off the check of a question long after it", async () => {
  const scene = await underway({});
  const first = scene.model;
  await scene.stream(Buffer.concat([steadyNoise(600, -15), silence(25_000)]));
  first.halfOpen();
  expect(await replyMs(scene, "no")).toBeLessThan(4000);
});

test("a hedge that is silent too is prompted, long before the first link may be", async () => {
  const scene = await underway({});
  const faults: TurnFault[] = ["unanswered", "unanswered"];
  scene.world.simulator.set({ turnFault: () => faults.shift() });
  expect(await replyMs(scene, "second")).toBeLessThan(6000);
  expect(lines(scene)).toEqual(TWO_TURNS);
});

test("a hedge's safety refusal stands, and is explained at once", async () => {
  const scene = await underway({});
  scene.model.halfOpen();
  scene.world.simulator.script = ({ notes }) =>
    notes.length > 0 ? notes.join() : { refuse: "output" };
  expect(await replyMs(scene, "poison")).toBeLessThan(4000);
  expect(scene.said("agent").slice(1)).toEqual([expect.stringContaining("cannot help")]);
});

test("an unanswered message in music is answered within 4 s, once", async () => {
  const scene = await underway({});
  scene.world.simulator.teachNoise(music(6000));
  await scene.stream(music(6000));
  scene.models[0]!.failNextTurn("unanswered");
  scene.call.sendText("second");
  const before = scene.audioBytes;
  await scene.stream(music(3600));
  const heard = scene.audioBytes;
  await scene.stream(music(30_000));
  expect([heard > before, scene.audioBytes, scene.of("answer.cut")]).toEqual([true, heard, []]);
});

test("a hello on a link that died in mid-answer is answered within 4 s", async () => {
  const scene = await underway({ generationRate: 1 });
  await replyMs(scene, "an answer that takes a while to say", 1200);
  scene.model.halfOpen();
  await scene.stream(silence(1000));
  expect(await replyMs(scene, "hello")).toBeLessThan(4000);
});

test("a hedge's answer that crosses with its prompt is not played and then cut off", async () => {
  async function withSlowHedge() {
    const scene = await underway({});
    scene.model.halfOpen();
    scene.world.simulator.set({ replyDelayMs: 60_000 });
    await replyMs(scene, "second", 3000);
    scene.world.simulator.set({ replyDelayMs: 200 });
    return scene;
  }
  // A world replays exactly, so a first run shows when the prompt arrives.
  const trial = await withSlowHedge();
  let promptedAt = 0;
  trial.world.simulator.on((event) => {
    if (event.type === "received" && event.frame.clientContent)
      promptedAt ||= trial.world.clock.now();
  });
  await trial.stream(silence(3000));

  const scene = await withSlowHedge();
  const { clock } = scene.world;
  const inlineData = { mimeType: "audio/pcm", data: Buffer.alloc(4800, 9).toString("base64") };
  clock.after(promptedAt - 1 - clock.now(), () =>
    scene.model.sendRaw({ serverContent: { modelTurn: { parts: [{ inlineData }] } } }),
  );
  await scene.stream(silence(6000));
  expect([lines(scene), scene.of("answer.untranscribed")]).toEqual([TWO_TURNS, []]);
});

test("a hedge is kept if the microphone stops after the model has reported the end of speech", async () => {
  const scene = await underway({ voiceActivity: true, replyDelayMs: 1000 });
  await scene.stream(steadyNoise(20_000, -55));
  scene.model.failNextTurn("unanswered");
  await scene.stream(mix(Buffer.concat([speak("second"), silence(700)]), steadyNoise(3000, -55)));
  await scene.until(() => scene.said("agent").length === 2);
  expect(winners(scene)).toEqual(["second"]);
});

test("a hedge that thinks for long does not make a model's transcripts seem late", async () => {
  const scene = await underway({ replyDelayMs: 1500 });
  scene.model.halfOpen();
  await replyMs(scene, "second");
  scene.world.simulator.switches.replyDelayMs = 200;
  await scene.speak("third");
  await scene.stream(silence(1200));
  expect([winners(scene), scene.said("agent").at(-1)]).toEqual([["second"], "Heard third"]);
});

test("a question is not declined by a hedge that still waits for the end of it", async () => {
  const scene = await underway({ voiceActivity: true });
  scene.model.failNextTurn("unanswered");
  await scene.speak("second");
  scene.model.halfOpen();
  await scene.stream(speak("and then"));
  scene.world.callerSockets.get(scene.id)!.stall();
  await scene.pass(40_000);
  expect(scene.of("unanswered")).toEqual([]);
  expect(scene.said("agent")).toEqual(["Heard first", "Heard second and then"]);
});

test("a hedge that wins is not told again what its history holds", async () => {
  const scene = await underway({});
  scene.model.halfOpen();
  scene.call.sendText("second");
  await scene.pass(100);
  await scene.wait(scene.api.addContext("The shop shuts at six.", false, "desk"));
  await scene.pass(8000);
  expect(winners(scene)).toEqual(["second"]);
  expect(textsIn(scene.model).filter((text) => text.includes("shuts at six"))).toHaveLength(1);
});

test("a slow hedge over SSE answers once", async () => {
  const scene = await underway({}, {}, { streamingMode: "sse" });
  scene.world.simulator.switches.replyDelayMs = 7000;
  scene.world.simulator.breakNextStream(0, "stall");
  scene.call.sendText("second");
  await scene.pass(30_000);
  expect([winners(scene), lines(scene)]).toEqual([["second"], TWO_TURNS]);
});

/** What a model knows after it has been rebuilt or resumed. */
import { describe, expect, test } from "vitest";
import { action, streamingTool, tool } from "../../src/index.ts";
import { silence, speak } from "../../src/simulator/index.ts";
import { appOf, obedient, Order, Scene, textsIn } from "./scene.ts";

const CONTEXT = "The caller is a gold member.";

/** Drops the link, and returns all that the next model holds once it has answered. */
async function knownAfterDrop(scene: Scene): Promise<string> {
  scene.model.drop();
  await scene.ask("last");
  expect(scene.models).toHaveLength(2);
  return textsIn(scene.model).join("\n");
}

describe.each(["gemini-3.8-live", "gemini-2.5-flash-native-audio-latest"])("on %s", (model) => {
  const parts = { description: "It.", input: Order, run: () => "fine" };
  const tools = [
    tool({ name: "get", ...parts }),
    action({ name: "pay", object: () => "1", ...parts }),
  ];

  test.each([
    ["get", "drop"],
    ["pay", "drop"],
    ["get", "halfOpen"],
    ["pay", "halfOpen"],
  ] as const)(
    "a result of %s that a %s cut off is told once, and spoken of once",
    async (name, fault) => {
      const scene = await new Scene({ app: appOf({ tools }) }).start({ config: { model } });
      const first = scene.model;
      scene.world.simulator.script = (turn) => {
        if (turn.results.length > 0 && scene.model === first) first[fault]();
        return obedient(turn);
      };
      await scene.speak(`call ${name}`);
      await scene.stream(silence(20_000));
      expect(textsIn(scene.model).join().split("The earlier call")).toHaveLength(2);
      expect(scene.said("agent")).toEqual([`${name} done.`]);
    },
  );
});

test("a stream that is asked for again as its link dies is told of once", async () => {
  const watch = streamingTool({
    name: "watch",
    description: "It.",
    // Slow enough for the next link to have been dialled.
    input: Order.refine(() => scene.world.clock.sleep(500).then(() => true)),
    async *run(_, ctx) {
      yield await ctx.sleep(60_000).then(() => "over");
    },
  });
  const scene: Scene = new Scene({
    app: appOf({ tools: [watch] }),
    switches: { setupDelayMs: 1000 },
  });
  await scene.start();
  const call = { name: "watch", args: { order: "1" } };
  scene.world.simulator.script = () => (scene.models.length < 3 ? { call } : "Watching.");
  scene.call.sendText("watch it");
  await scene.until(() => scene.model.calls[0]?.state === "answered");
  scene.model.drop();
  await scene.until(() => scene.models[1]?.calls.length);
  await scene.pass(50);
  scene.model.drop();
  await scene.until(() => scene.said("agent").length === 1);
  expect(textsIn(scene.model).join().split("The earlier call")).toHaveLength(2);
});

describe("a rebuild", () => {
  const switches = { handles: "never" } as const;

  test("keeps as much of a read's result as the journal does", async () => {
    const result = `${"x".repeat(7900)} the end`;
    const get = tool({ name: "get", description: "get", input: Order, run: () => result });
    const scene = await new Scene({ app: appOf({ tools: [get] }), switches }).start();
    await scene.ask("call get");
    await scene.pass(1000);
    expect(await knownAfterDrop(scene)).toContain(result);
  });

  test("shortens a line that is longer than all its room, and keeps the talk before it", async () => {
    const scene = await new Scene({ switches }).start();
    await scene.ask("my name is Ada");
    await scene.answerTo(async () => {
      const { audioBytes } = scene;
      scene.call.sendText("read me the terms");
      await scene.until(() => scene.audioBytes > audioBytes);
      const text = "term ".repeat(18_000);
      scene.model.sendRaw({ serverContent: { outputTranscription: { text } } });
    });
    expect(scene.said("agent")[1]!.length).toBeGreaterThan(80_000);
    const known = await knownAfterDrop(scene);
    expect(known).toContain("my name is Ada");
    expect(known).toContain("term term");
    expect(known.length).toBeLessThan(82_000);
  });

  test.each([
    ["as the caller reports", 1000, "w00 w01 w02 w03 w04 w05…"],
    ["by the clock, if the caller does not", undefined, /^w00 .*w0[5-7]…$/],
    ["even if that is nothing", 0, /^…$/],
  ])("has what was played of an interrupted answer, %s", async (_, playedMs, heard) => {
    const words = Array.from({ length: 62 }, (_word, n) => `w${String(n).padStart(2, "0")}`);
    const scene = await new Scene({
      script: ({ text }) => (text === "go" ? words.join(" ") : "Fine."),
      switches: { ...switches, generationRate: 1000 },
    }).start();
    scene.call.sendText("go");
    await scene.until(() => scene.audioBytes > 0);
    await scene.pass(1000);
    await scene.stream(speak("no"));
    if (playedMs !== undefined) scene.call.played(1, playedMs);
    scene.call.endAudio();
    await scene.until(() => scene.said("agent").length === 2);
    await knownAfterDrop(scene);

    const [said, note] = scene.model.context.slice(2);
    expect(said).toMatchObject({ kind: "said", text: expect.stringMatching(heard) });
    expect(note).toMatchObject({
      text: expect.stringMatching(/^\[system\].* did not hear.* w61"$/),
    });
  });

  test("of a long call keeps context that is older than the talk it has room for", async () => {
    const scene = await new Scene({ script: () => "Fine.", switches }).start();
    await scene.wait(scene.api.addContext(CONTEXT, false, "crm"));
    for (let turn = 0; turn < 12; turn++) await scene.ask(`turn ${turn}: ${"x".repeat(10_000)}`);
    const known = await knownAfterDrop(scene);
    expect(known).not.toContain("turn 0:");
    expect(known).toContain("turn 11:");
    expect(known).toContain(CONTEXT);
  });

  test("keeps context that is older than thousands of events", async () => {
    const scene = await new Scene({ script: () => "Fine.", switches }).start();
    await scene.wait(scene.api.addContext(CONTEXT, false, "crm"));
    await scene.ask("first");
    const groundingChunks = [{ web: { uri: "https://example.com", title: "Example" } }];
    for (let n = 0; n < 5100; n++)
      scene.model.sendRaw({ serverContent: { groundingMetadata: { groundingChunks } } });
    await scene.ask("second");
    expect(scene.of("sources").length).toBeGreaterThan(5000);
    expect(await knownAfterDrop(scene)).toContain(CONTEXT);
  });
});

test.each(["developer", "vertex"] as const)(
  "on %s, context added between a turn's handle and its commit survives a drop",
  async (platform) => {
    const switches = { inputTranscripts: "late", lateTranscriptMs: 1500 } as const;
    const scene = await new Scene({ platform, script: () => "Ok.", switches }).start();
    const { simulator } = scene.world;
    await scene.pass(1000);
    const handles = simulator.handles.length;
    await scene.speak("first");
    await scene.until(() => simulator.handles.length > handles);
    await scene.pass(100);
    // The turn still waits for its transcript.
    expect(scene.said("agent")).toEqual([]);
    await scene.wait(scene.api.addContext(CONTEXT, false, "crm"));
    await scene.until(() => scene.said("agent").length === 1);
    await scene.pass(1000);
    expect((await knownAfterDrop(scene)).split(CONTEXT)).toHaveLength(2);
  },
);

test.each(["a drop", "a hedge"])("a typed question keeps its picture through %s", async (fault) => {
  const scene = await new Scene({
    script: ({ context }) => (context.some(({ kind }) => kind === "image") ? "A cat." : "Where?"),
    switches: { handles: "never" },
  }).start();
  scene.call.sendVideo("/9j/");
  await scene.pass(100);
  if (fault === "a drop") scene.model.drop();
  else scene.model.failNextTurn("unanswered");
  expect(await scene.ask("What is this?")).toBe("A cat.");
  expect(scene.models).toHaveLength(2);
});

test("a note waits for the answer to a message that crossed the last one", async () => {
  const config = { model: "gemini-2.5-flash-native-audio-latest" };
  const scene = await new Scene({ switches: { replyDelayMs: 700 } }).start({ config });
  scene.call.sendText("one");
  await scene.pass(600);
  scene.model.stopReading();
  scene.call.sendText("two");
  await scene.pass(150);
  scene.model.resumeReading();
  await scene.wait(scene.api.addContext("The shop shuts at six.", true, "desk"));
  await scene.pass(8000);
  const lines = scene.of("utterance").map(({ turn, text }) => `${turn} ${text}`);
  expect(lines.slice(0, 4)).toEqual(["1 one", "1 Heard one", "2 two", "2 Heard two"]);
  expect(lines[4]).toMatch(/^3 Noted/);
});

/** Real rooms, impatient callers, and models that do not keep to the usual order of frames. */
import { Buffer } from "node:buffer";
import { describe, expect, test } from "vitest";
import { type RunConfig, tool } from "../../src/index.ts";
import { hiss, silence, speak } from "../../src/simulator/index.ts";
import { appOf, heldTool, Order, Scene, textsIn } from "./scene.ts";

const get = tool({ name: "get", description: "get", input: Order, run: () => "shipped" });
const repeated = (times: number, ...pieces: Uint8Array[]) =>
  Buffer.concat(Array.from({ length: times }, () => pieces).flat());
const ROOMS = {
  "a steady noise": (seconds: number) => hiss(seconds * 1000),
  "a clatter": (seconds: number) => repeated(seconds, hiss(300), silence(700)),
};

const content = (serverContent: object) => ({ serverContent });
const words = (text: string) => content({ outputTranscription: { text } });
const heard = (text: string) => content({ inputTranscription: { text } });
const activity = (edge: string) => ({ voiceActivity: { type: `ACTIVITY_${edge}` } });
const inlineData = { mimeType: "audio/pcm", data: Buffer.alloc(4800, 9).toString("base64") };
const AUDIO = content({ modelTurn: { parts: [{ inlineData }] } });
const END = content({ turnComplete: true });
const CALL = { toolCall: { functionCalls: [{ id: "1", name: "get", args: { order: "1" } }] } };

/** The first model reads nothing, and sends only what the test gives it. */
async function puppet(config: RunConfig = {}) {
  const tools = [get, heldTool("slow").definition];
  const scene = await new Scene({ app: appOf({ tools }) }).start({ config });
  const { model } = scene;
  model.stopReading();
  const send = async (...frames: object[]) => {
    await scene.pass(100);
    for (const frame of frames) model.sendRaw(frame);
    await scene.pass(100);
  };
  return { scene, send };
}

test("an answer that stops in mid-sentence is flagged, and a whole one is not", async () => {
  const { scene, send } = await puppet();
  scene.call.sendText("one");
  await send(AUDIO, words("It is"), END);
  scene.call.sendText("two");
  await send(AUDIO, words("It is late."), content({ generationComplete: true }), END);
  await scene.pass(1000);
  const answers = scene.of("utterance").filter(({ role }) => role === "agent");
  expect(answers.map(({ truncated }) => truncated)).toEqual([true, undefined]);
});

describe.each(Object.entries(ROOMS))("in %s", (_, room) => {
  test("the caller is greeted", async () => {
    const app = appOf({ greeting: "Say hello." });
    const scene = new Scene({ app, switches: { setupDelayMs: 800 } });
    scene.id = await scene.wait(scene.world.createSession());
    await scene.connect();
    await scene.stream(room(15));
    expect(scene.said("agent")).toHaveLength(1);
  });

  test("a result that outlived its link is told", async () => {
    const { definition, runs } = heldTool("get");
    const scene = await new Scene({ app: appOf({ tools: [definition] }) }).start();
    scene.call.sendText("call get");
    await scene.until(() => runs.length === 1);
    await scene.stream(room(1));
    scene.model.drop();
    await scene.stream(room(1));
    runs[0]!.answer("shipped");
    await scene.stream(room(15));
    expect([scene.said("agent").length, scene.models.length]).toEqual([1, 2]);
  });

  test("an empty turn is prompted again", async () => {
    const scene = await new Scene({ switches: { voiceActivity: true } }).start();
    scene.model.emptyNextTurn();
    await scene.stream(Buffer.concat([speak("hello"), room(6)]));
    expect([scene.said("agent"), scene.models.length]).toEqual([["Heard hello"], 1]);
  });

  test("a link that dies with a question in it is replaced", async () => {
    const scene = await new Scene({ switches: { voiceActivity: true } }).start();
    await scene.stream(Buffer.concat([speak("hello"), hiss(600)]));
    scene.model.halfOpen();
    await scene.stream(room(16));
    expect(scene.said("agent")).toEqual(["Heard hello"]);
  });

  test("a link that died before the question is replaced", async () => {
    const scene = await new Scene({ switches: { voiceActivity: true } }).start();
    await scene.stream(Buffer.concat([speak("one"), room(3)]));
    scene.model.halfOpen();
    await scene.stream(Buffer.concat([speak("two"), room(40)]));
    expect(scene.said("agent")).toEqual(["Heard one", "Heard two"]);
  });

  test("a caller who says nothing for a long time keeps the call", async () => {
    const scene = await new Scene({ switches: { voiceActivity: true, handles: "setup" } }).start();
    await scene.stream(Buffer.concat([speak("one"), room(100), speak("two"), room(5)]));
    expect(scene.said("agent")).toEqual(["Heard one", "Heard two"]);
    // The link is checked every 30 s.
    expect(scene.models.length).toBeLessThanOrEqual(4);
  });
});

describe("a caller", () => {
  test.each(["speaks", "types"])("who %s again and again finds a dead link out", async (how) => {
    const scene = await new Scene().start();
    scene.model.halfOpen();
    for (let tries = 0; tries < 3; tries++) {
      if (how === "types") scene.call.sendText("are you there");
      else await scene.stream(speak("are you there"));
      await scene.stream(silence(5000));
    }
    expect(scene.call.view.transcript).toContainEqual(
      expect.objectContaining({ role: "agent", text: expect.stringContaining("are you there") }),
    );
    await scene.stream(silence(5000));
    expect(scene.said("user").join(" ")).toBe("are you there are you there are you there");
    expect(scene.said("agent")).not.toEqual([]);
  });

  test("whose long story spans two dropped links keeps the call", async () => {
    const scene = await new Scene({
      switches: { voiceActivity: true },
      script: () => "Ok",
    }).start();
    for (const phrases of [2, 50, 40]) {
      await scene.stream(repeated(phrases, speak("and so it went."), silence(400)));
      if (phrases !== 40) scene.model.drop();
    }
    await scene.stream(silence(4000));
    expect([scene.said("agent"), scene.models.length]).toEqual([["Ok"], 3]);
    expect(scene.said("user").join(" ").split("went")).toHaveLength(93);
  });

  test("who speaks, knocks the desk and types has the message journaled once", async () => {
    const { scene, send } = await puppet();
    await scene.speak("one");
    await send(heard("one"), { voiceActivity: { type: "ACTIVITY_END", audioOffset: "0.5s" } });
    await scene.stream(hiss(300));
    scene.call.endAudio();
    scene.call.sendText("two");
    await send(AUDIO, words("Ok"), END);
    await scene.pass(30_000);
    expect([scene.said("user"), scene.said("agent")]).toEqual([["one", "two"], ["Ok"]]);
    expect(scene.models).toHaveLength(1);
  });

  test.each([0, 100])("with %i ms of noise has nothing to repeat after a crash", async (ms) => {
    const scene = await new Scene().start();
    await scene.stream(Buffer.concat([speak("hello"), silence(5000), hiss(ms), silence(15_000)]));
    scene.crash();
    await scene.pass(5000);
    expect([scene.of("gap"), scene.said("agent")]).toEqual([[], ["Heard hello"]]);
  });

  test("whose loudspeaker echoes the answer is not asked to repeat it", async () => {
    const script = () => "An answer that takes a few seconds to say, from its start to its end.";
    const scene = await new Scene({ script, switches: { handles: "setup" } }).start();
    scene.call.sendText("hello");
    await scene.until(() => scene.audioBytes > 0);
    // The time that the sound takes to reach the loudspeaker and come back.
    await scene.pass(150);
    await scene.stream(Buffer.concat([repeated(3, hiss(700), silence(300)), silence(40_000)]));
    expect([scene.said("agent").length, scene.models.length]).toEqual([1, 1]);
  });

  test("too soft for local detection is not cut off, and has a turn of their own", async () => {
    const { scene, send } = await puppet();
    await scene.speak("one");
    await send(activity("START"), heard("one"), activity("END"));
    await scene.pass(500);
    await send(AUDIO, words("Sure?"), END);
    await send(activity("START"), heard("Yes."), activity("END"), AUDIO, words("Good."), END);
    await scene.stream(silence(12_000));
    await send(activity("START"));
    await scene.stream(silence(12_000));
    await send(heard("Thanks."), activity("END"), AUDIO, words("Bye."), END);
    await scene.pass(3000);
    const lines = scene.of("utterance").map(({ turn, text }) => `${turn} ${text}`);
    expect(lines).toEqual(["1 one", "1 Sure?", "2 Yes.", "2 Good.", "3 Thanks.", "3 Bye."]);
  });

  test("too soft to be held is asked again if the link dies", async () => {
    const { scene, send } = await puppet();
    await send(activity("START"));
    scene.model.drop();
    await scene.pass(3000);
    expect(scene.of("gap").map(({ cause }) => cause)).toEqual(["unheard"]);
  });
});

describe("with push-to-talk", () => {
  const config = { realtimeInputConfig: { automaticActivityDetection: { disabled: true } } };

  test("speech that begins just as a tool is called is still heard", async () => {
    const { scene, send } = await puppet(config);
    scene.call.sendText("one");
    scene.call.startActivity();
    await send(heard("zero"), CALL, AUDIO, END);
    await scene.pass(3000);
    await scene.stream(speak("two"));
    scene.call.endActivity();
    scene.model.drop();
    await scene.pass(5000);
    expect(scene.model.heard).toEqual(["two"]);
  });

  test("sound between presses is not missed after a crash", async () => {
    const scene = await new Scene().start({ config });
    await scene.stream(hiss(12_000));
    scene.crash();
    await scene.pass(5000);
    expect(scene.of("gap")).toEqual([]);
  });
});

describe("a model", () => {
  test("that chooses not to answer what it heard costs one link, and no words", async () => {
    const scene = await new Scene({
      script: ({ notes }) => (notes.length > 0 ? "Yes?" : []),
      switches: { replyDelayMs: 60_000 },
    }).start();
    await scene.speak("not you, the dog");
    scene.call.endAudio();
    await scene.until(() => scene.models[1]?.activity === "generating");
    scene.world.simulator.set({ replyDelayMs: 200 });
    await scene.pass(40_000);
    const outcome = [scene.said("user"), scene.said("agent"), scene.models.length];
    expect(outcome).toEqual([["not you, the dog"], ["Yes?"], 2]);
  });

  test.each([
    ["ends its turn at a call, and says nothing of the result", [CALL, END]],
    ["is interrupted, and never ends that turn", [AUDIO, content({ interrupted: true })]],
    ["promises more", [AUDIO, content({ turnComplete: true, interactionStatus: "IN_PROGRESS" })]],
  ])("that %s has its next answer played, and asked for once", async (_, frames) => {
    const { scene, send } = await puppet();
    scene.call.sendText("one");
    await send(...frames);
    await scene.pass(1500);
    scene.call.sendText("two");
    const before = scene.audioBytes;
    await send(AUDIO, words("About two"), END);
    await scene.pass(30_000);
    expect([scene.audioBytes - before, scene.models.length]).toEqual([4800, 1]);
    expect([scene.said("user"), scene.said("agent").at(-1)]).toEqual([["one", "two"], "About two"]);
  });

  test("that cancels its own call still owes the answer after a crash", async () => {
    const { scene, send } = await puppet();
    scene.call.sendText("one");
    await send({ toolCall: { functionCalls: [{ id: "1", name: "slow", args: { order: "1" } }] } });
    await send({ toolCallCancellation: { ids: ["1"] } }, content({ interrupted: true }), END);
    await scene.pass(2500);
    scene.crash();
    await scene.pass(5000);
    expect([scene.said("user"), scene.said("agent")]).toEqual([["one"], ["Heard one"]]);
  });

  test("that answers across a phrase of the next sentence leaves that phrase held", async () => {
    const { scene, send } = await puppet();
    await scene.speak("one");
    await send(heard("o"), heard("ne"));
    await scene.stream(Buffer.concat([speak("two "), silence(300)]));
    await send(AUDIO, words("Ok"), END);
    await scene.stream(speak("and a long ending, which is still being spoken after two seconds"));
    scene.model.drop();
    await scene.stream(silence(10_000));
    expect(scene.said("user").join(" ")).toMatch(/^one two and a long/);
  });

  test("that cannot be interrupted leaves a sentence held that began before its answer", async () => {
    const config = { realtimeInputConfig: { activityHandling: "NO_INTERRUPTION" } } as const;
    const { scene, send } = await puppet(config);
    scene.call.sendText("one");
    await scene.stream(Buffer.concat([speak("two "), silence(300)]));
    await send(AUDIO, words("Ok"), END);
    await scene.stream(Buffer.concat([speak("three"), silence(2500)]));
    await send({ serverContent: { generationComplete: true } });
    scene.model.drop();
    await scene.stream(silence(10_000));
    expect(scene.said("user")).toEqual(["one", "two three"]);
  });

  test("whose last words trail its turn is not taken for stalled", async () => {
    const { scene, send } = await puppet();
    scene.call.sendText("one");
    await send(AUDIO, words("Good"), END);
    await scene.pass(300);
    await send(words("bye"));
    await scene.pass(30_000);
    expect([scene.said("agent").join(""), scene.models.length]).toEqual(["Goodbye", 1]);
  });

  test("that waits on a background tool with its turn open is not taken for stalled", async () => {
    const { definition, runs } = heldTool("get", { background: "WHEN_IDLE" });
    const app = appOf({ tools: [definition] });
    const scene = await new Scene({ app, switches: { turnBoundaries: "filler" } }).start();
    scene.call.sendText("call get");
    await scene.pass(20_000);
    runs[0]!.answer("shipped");
    await scene.pass(5000);
    expect([scene.said("agent"), scene.models.length]).toEqual([["get done."], 1]);
  });

  test("that sends as many fragments as there were sounds has them joined as they came", async () => {
    const { scene, send } = await puppet();
    await scene.stream(repeated(3, hiss(300), silence(300)));
    await send(heard("My re"), heard("fund"), heard(" please"), AUDIO, END);
    await scene.pass(5000);
    expect(scene.said("user")).toEqual(["My refund please"]);
  });

  test("that is waiting for a read when the budget ends still says goodbye", async () => {
    const { definition } = heldTool("get");
    const scene = await new Scene({ app: appOf({ tools: [definition] }) }).start({
      config: { model: "gemini-2.5-flash-native-audio-latest", maxDurationSeconds: 5 },
    });
    scene.call.sendText("call get");
    await scene.until(() => scene.of("closed").length > 0);
    expect(scene.model.calls.map(({ state }) => state)).not.toContain("open");
    expect(textsIn(scene.model).join()).toContain("say goodbye");
    expect(scene.said("agent")).not.toEqual([]);
  });
});

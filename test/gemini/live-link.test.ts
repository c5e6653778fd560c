import { Buffer } from "node:buffer";
import { describe, expect, test } from "vitest";
import { checkModelOptions, type Credential } from "../../src/gemini/index.ts";
import { MODELS } from "../../src/gemini/models.ts";
import type { ModelOptions } from "../../src/protocol/model-options.ts";
import type { LinkSetup } from "../../src/protocol/model.ts";
import {
  defaultScript,
  type Script,
  silence,
  speak,
  transcribe,
} from "../../src/simulator/index.ts";
import { DEVELOPER, EXPRESS, GET_ORDER, KEY, Rig } from "./rig.ts";

const HISTORY: LinkSetup["start"] = {
  history: [
    { role: "model", text: "Hello." },
    { role: "user", text: "I am Ada." },
  ],
};
const FRAME = { mimeType: "image/jpeg", data: Uint8Array.of(0xff, 0xd8, 0xff) } as const;
const looksUp: Script = (turn) =>
  turn.text ? { call: { name: "get_order", args: { id: "7" } } } : defaultScript(turn);

const LIVE_MODELS = [...MODELS]
  .filter(([, { modes }]) => modes.includes("bidi"))
  .flatMap(([model, { platforms, thinkingLevel }]) =>
    platforms.map((platform) => {
      const options: ModelOptions =
        thinkingLevel === "always" ? { thinkingConfig: { thinkingLevel: "LOW" } } : {};
      const credential: Credential = { platform, apiKey: KEY };
      return { model, platform, credential, options };
    }),
  );

describe.each(LIVE_MODELS)("$model on $platform", ({ model, platform, credential, options }) => {
  test("takes a seed and a note in silence, then answers typed text in text", async () => {
    const rig = new Rig(credential);
    const call = await rig.ready({
      model,
      options: { ...options, responseModalities: ["TEXT"] },
      tools: [GET_ORDER, { ...GET_ORDER, name: "watch_order", blocking: false }],
      start: HISTORY,
    });
    call.link.tell("The shop is shut.", false);
    await rig.clock.advance(5000);
    expect(call.text("outputTranscript")).toBe("");
    expect(rig.connection.mentions("I am Ada.")).toBe(true);
    expect(rig.connection.mentions("shut")).toBe(rig.gateway.traits(model, options).silentNotes);

    call.type("ping");
    await call.next("turnComplete");
    expect(call.text("outputTranscript")).toMatch(/ping$/);
    expect(rig.connection.mentions("The shop is shut.")).toBe(true);
    expect(call.all("audio")).toEqual([]);
  });

  test("every option that passes the check is accepted at set-up", async () => {
    const choices: ModelOptions[] = [
      { proactivity: { proactiveAudio: true } },
      { proactivity: { proactiveAudio: false } },
      { proactivity: { proactiveAudio: true, proactiveVideo: true } },
      { enableAffectiveDialog: true },
      { enableAffectiveDialog: false, explicitVadSignal: false },
      { explicitVadSignal: true },
      { thinkingConfig: { thinkingLevel: "HIGH" } },
      { supportCfc: true, googleSearch: true },
      { contextWindowCompression: "late", sessionResumption: false },
      { contextWindowCompression: { triggerTokens: 1000 } },
      { speechConfig: { voiceConfig: { prebuiltVoiceConfig: { voiceName: "alloy" } } } },
      { speechConfig: { voiceConfig: { prebuiltVoiceConfig: { voiceName: "Kore" } } } },
      { temperature: 0, labels: { team: "care" }, translationConfig: { targetLanguageCode: "es" } },
    ];
    const passing = choices.filter((choice) => {
      try {
        checkModelOptions(model, { ...options, ...choice }, platform);
        return true;
      } catch {
        return false;
      }
    });
    expect(passing.length).toBeGreaterThan(4);
    const rig = new Rig(credential);
    for (const choice of passing) await rig.ready({ model, options: { ...options, ...choice } });
  });
});

test("a spoken turn comes back as audio, both transcripts and its usage", async () => {
  const rig = new Rig();
  const call = await rig.ready();
  call.play(speak("hello"));
  call.signal("audioStreamEnd");
  await call.next("turnComplete");

  expect(call.text("inputTranscript")).toBe("hello");
  expect(call.text("outputTranscript")).toBe("You said: hello");
  expect(transcribe(Buffer.concat(call.all("audio").map(({ pcm }) => pcm)))).toBe(
    call.text("outputTranscript"),
  );
  expect(call.all("usage")[0]?.usage.audioOut).toBeGreaterThan(0);
  expect(rig.connection.frames.received).toBe(1 + call.seq);
  expect(rig.urls.join()).not.toContain(KEY);
});

test.each([
  ["default", 102_236, 81_264],
  ["early", 91_750, 65_536],
  ["late", 111_411, 91_750],
  [{ triggerTokens: 9000 }, 9000, 4500],
] as const)("compression %j runs from %i to %i tokens", async (choice, trigger, target) => {
  const rig = new Rig();
  await rig.ready({ options: { contextWindowCompression: choice } });
  expect(rig.connection.setup?.contextWindowCompression).toEqual({
    triggerTokens: String(trigger),
    slidingWindow: { targetTokens: String(target) },
  });
});

test("signals of the other kind of speech detection are not sent", async () => {
  for (const disabled of [true, false]) {
    const rig = new Rig();
    const realtimeInputConfig = { automaticActivityDetection: { disabled } };
    const call = await rig.ready({ options: { realtimeInputConfig } });
    call.signal("activityStart");
    call.play(speak("hi"));
    call.signal("activityEnd");
    call.signal("audioStreamEnd");
    await call.next("turnComplete");
    expect(call.text("inputTranscript")).toBe("hi");
  }
});

describe("tools", () => {
  test.each(["unique", "absent"] as const)("a call whose id is %s is answered", async (callIds) => {
    const rig = new Rig(EXPRESS, { script: looksUp, switches: { callIds } });
    const call = await rig.ready({ tools: [GET_ORDER] });
    call.type("where is it?");
    const [asked] = (await call.next("toolCalls")).calls;
    expect(asked).toEqual({ id: expect.stringMatching(/./), name: "get_order", args: { id: "7" } });
    call.link.answer(asked!, { output: "shipped" });
    await call.next("turnComplete");
    expect(call.text("outputTranscript")).toContain("shipped");
  });

  test.each([
    ["gemini-3.8-live", true, "BLOCKING", undefined],
    ["gemini-3.8-live", false, "NON_BLOCKING", "SILENT"],
    ["gemini-3.1-flash-live-preview", false, "BLOCKING", undefined],
  ])("on %s, blocking: %s is %s, scheduled %s", async (model, blocking, behavior, scheduling) => {
    const rig = new Rig(DEVELOPER, { script: looksUp });
    const sent: unknown[] = [];
    rig.simulator.on((event) => {
      const answers = event.type === "received" && event.frame.toolResponse?.functionResponses;
      if (answers) sent.push(answers[0]?.scheduling);
    });
    const call = await rig.ready({ model, tools: [{ ...GET_ORDER, blocking }] });
    call.type("go");
    call.link.answer((await call.next("toolCalls")).calls[0]!, { output: 1 }, "SILENT");
    await rig.clock.advance(0);
    expect(rig.connection.setup?.tools?.[0]?.functionDeclarations?.[0]?.behavior).toBe(behavior);
    expect(sent).toEqual([scheduling]);
  });

  test("code and search sources pass through, and thoughts do not", async () => {
    const sources = [{ uri: "https://example.com/a", title: "A" }];
    const code = { source: "print(2)", output: "2" };
    const rig = new Rig(DEVELOPER, { script: () => ({ think: "hm", code, say: "Two", sources }) });
    const model = "gemini-2.5-flash-native-audio-latest";
    const call = await rig.ready({ model, options: { supportCfc: true, googleSearch: true } });
    call.type("1 + 1");
    await call.next("turnComplete");
    expect(rig.connection.setup?.tools).toEqual([{ codeExecution: {} }, { googleSearch: {} }]);
    expect(call.all("code").map((event) => event.code ?? event.result)).toEqual(["print(2)", "2"]);
    expect(call.all("sources")[0]?.sources).toEqual([{ url: "https://example.com/a", title: "A" }]);
    expect(call.text("outputTranscript")).toBe("Two");
  });
});

describe("positions", () => {
  const update = (index: number) => ({
    sessionResumptionUpdate: {
      newHandle: `at-${index}`,
      resumable: true,
      ...(index > 0 && { lastConsumedClientMessageIndex: String(index) }),
    },
  });

  test("on Vertex, replaying what follows a handle loses and doubles nothing", async () => {
    const rig = new Rig(EXPRESS, { switches: { handles: "never" } });
    const speech = speak("one two three");
    const first = await rig.ready({ start: HISTORY });
    first.play(speech.subarray(0, 640 * 4));
    first.link.sendVideo(FRAME);
    first.play(speech.subarray(640 * 4, 640 * 11));
    await rig.clock.advance(0);
    rig.connection.issueHandle();
    first.play(speech.subarray(640 * 11));
    const { handle, through } = await first.next("handle");
    expect(through).toBe(11);
    first.link.close();

    const second = await rig.ready({ start: { handle } });
    second.play(speech.subarray(640 * through!));
    second.signal("audioStreamEnd");
    await second.next("turnComplete");
    expect(rig.connection.heard).toEqual(["one two three"]);
  });

  test("a handle that lacks a seed or a note, or claims what was never sent, is not reported", async () => {
    const rig = new Rig(EXPRESS, { switches: { handles: "never" } });
    const call = await rig.ready({ start: HISTORY });
    call.seq = 40;
    call.play(silence(40));
    for (const index of [0, 1, 3]) rig.connection.sendRaw(update(index));
    await rig.clock.advance(0);
    call.link.tell("note", false);
    for (const index of [3, 4, 5]) rig.connection.sendRaw(update(index));
    await rig.clock.advance(0);
    expect(call.all("handle").map(({ handle, through }) => [handle, through])).toEqual([
      ["at-1", 0],
      ["at-3", 42],
      ["at-4", 42],
    ]);
  });

  test("old positions are forgotten, and never guessed", async () => {
    const rig = new Rig(EXPRESS, { switches: { handles: "never" } });
    const call = await rig.ready();
    for (let frame = 0; frame < 5000; frame++, call.seq++) call.play(silence(1));
    for (const index of [10, 4999]) rig.connection.sendRaw(update(index));
    expect(await call.next("handle")).toMatchObject({ handle: "at-4999", through: 9997 });
  });

  test("voice activity names the frames of the speech, but not after a resume", async () => {
    const rig = new Rig(DEVELOPER, { switches: { voiceActivity: true } });
    const activityIn = async (start: LinkSetup["start"]) => {
      const call = await rig.ready({ start });
      call.play(silence(200));
      call.play(speak("hello"));
      call.signal("audioStreamEnd");
      await call.next("turnComplete");
      const { handle } = await call.next("handle");
      call.link.close();
      return { handle, seqs: call.all("activity").map(({ seq }) => seq) };
    };
    const { handle, seqs } = await activityIn({ history: [] });
    expect(seqs).toEqual([11, 20]);
    expect((await activityIn({ handle })).seqs).toEqual([undefined, undefined]);
  });

  test("a handle that was not asked for is not reported", async () => {
    const rig = new Rig();
    const call = await rig.ready({ options: { sessionResumption: false } });
    await rig.clock.advance(1000);
    expect(rig.simulator.handles).not.toEqual([]);
    expect(call.all("handle")).toEqual([]);
  });
});

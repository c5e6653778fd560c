import { describe, expect, test } from "vitest";
import { defaultScript, silence, speak, textOf } from "../../src/simulator/index.ts";
import { DEVELOPER, EXPRESS } from "./rig.ts";
import { LONG, start } from "./sse-rig.ts";

test.each([DEVELOPER, EXPRESS])("on $platform, text streams, and is remembered", async (who) => {
  const history = [{ role: "user", text: "I am Ada." } as const];
  const { call, answers, remembered } = await start({}, { start: { history } }, who);
  call.link.tell("[system] The shop is shut.", false);
  call.type("count");
  await call.next("turnComplete");
  expect(call.text("outputTranscript")).toBe(`You said: I am Ada. count`);
  expect(call.all("outputTranscript").length).toBeGreaterThan(1);
  expect(call.all("usage")).toHaveLength(1);

  call.type("thanks");
  await call.next("turnComplete");
  expect(answers()).toHaveLength(2);
  expect(remembered()).toEqual([
    "I am Ada.",
    "[system] The shop is shut.",
    "count",
    "You said: I am Ada. count",
    "thanks",
  ]);
});

test("tools run from the whole answer, and their signatures go back", async () => {
  const { call, answers } = await start();
  call.type("orders");
  const { calls } = await call.next("toolCalls");
  expect(call.text("outputTranscript")).toBe("Looking.Wait.");
  expect(new Set(calls.map(({ id }) => id)).size).toBe(2);
  for (const asked of calls.toReversed()) call.link.answer(asked, { output: asked.args });
  await call.next("turnComplete");

  const [, model, responses] = answers()[1]!.request.contents;
  expect(model?.parts.map((part) => Object.keys(part).toSorted().join())).toEqual([
    "text",
    "functionCall,thoughtSignature",
    "functionCall",
    "text",
  ]);
  expect(responses?.parts.map((part) => part.functionResponse)).toEqual(
    ["1", "2"].map((id) => ({ name: "get_order", response: { output: { id } } })),
  );
  expect(call.all("turnComplete")).toHaveLength(1);
});

test.each(["error", "end"] as const)("a stream broken by an %s runs no tool", async (how) => {
  const { rig, call, answers } = await start();
  rig.simulator.breakNextStream(Infinity, how);
  call.type("orders");
  expect((await call.next("failed")).failure.next).toBe("retry");
  await rig.clock.advance(5000);
  expect(call.text("outputTranscript")).toBe("Looking.Wait.");
  expect(call.all("toolCalls")).toEqual([]);
  expect(call.events.at(-1)?.type).toBe("failed");
  expect(answers()).toHaveLength(1);
});

describe("new input", () => {
  test("cuts an answer, and the model remembers only what was shown", async () => {
    const { call, remembered } = await start();
    call.type("count");
    await call.next("outputTranscript");
    const shown = call.text("outputTranscript");
    call.type("stop");
    await call.next("interrupted");
    await call.next("generationComplete");
    expect(shown).not.toBe(LONG);
    expect(call.text("outputTranscript")).toBe(`${shown}You said: stop`);
    expect(remembered()).toEqual(["count", shown, "stop"]);
  });

  test("cancels the calls still open, and a late answer is ignored", async () => {
    const { call, answers } = await start();
    call.type("orders");
    const [first, second] = (await call.next("toolCalls")).calls;
    call.link.answer(first!, { output: "shipped" });
    call.type("never mind");
    call.link.answer(second!, { output: "late" });
    expect((await call.next("toolCancellation")).ids).toEqual([second!.id]);
    await call.next("generationComplete");
    expect(answers()).toHaveLength(2);
    expect(JSON.stringify(answers()[1]?.request.contents)).toMatch(/shipped.*is not known/);
  });

  test("waits its turn under NO_INTERRUPTION", async () => {
    const { call } = await start({ realtimeInputConfig: { activityHandling: "NO_INTERRUPTION" } });
    call.type("count");
    await call.next("outputTranscript");
    call.type("stop");
    await call.next("turnComplete");
    await call.next("turnComplete");
    expect(call.text("outputTranscript")).toBe(`${LONG}You said: stop`);
  });
});

test("under NO_INTERRUPTION, a message that comes while the model thinks is in its answer", async () => {
  const { rig, call } = await start({
    realtimeInputConfig: { activityHandling: "NO_INTERRUPTION" },
    thinkingConfig: { includeThoughts: true },
  });
  rig.simulator.script = ({ text }) => ({ think: LONG, say: `Heard ${text}.` });
  call.type("one");
  await call.next("working");
  call.type("two");
  await call.next("turnComplete");
  expect(call.text("outputTranscript")).toBe("Heard one two.");
});

describe("speech", () => {
  test.each(["silence", "audioStreamEnd", "activityEnd"] as const)(
    "ended by %s goes in as one audio part, is reported first, and is then kept as text",
    async (ending) => {
      const disabled = ending === "activityEnd";
      const { call, answers } = await start({
        realtimeInputConfig: { automaticActivityDetection: { disabled } },
      });
      call.play(silence(3000));
      call.signal("activityStart");
      call.play(speak("hello there"));
      if (ending === "silence") call.play(silence(720));
      else call.signal(ending);
      await call.next("turnComplete");
      expect(call.events.find((event) => "text" in event)?.type).toBe("inputTranscript");
      expect(call.text("inputTranscript")).toBe("hello there");
      expect(call.text("outputTranscript")).toBe("You said: hello there");

      call.type("bye");
      await call.next("turnComplete");
      const [spoken, later] = answers().map(({ request }) => request.contents[0]?.parts);
      expect(spoken?.map((part) => part.inlineData?.mimeType)).toEqual(["audio/wav"]);
      expect(spoken?.[0]?.inlineData?.data.length).toBeLessThan(72_000);
      expect(later).toEqual([{ text: "hello there" }]);
    },
  );

  test("that is talked over loses no words", async () => {
    const { call } = await start();
    for (const words of ["one", "two"]) {
      call.play(speak(words));
      call.signal("audioStreamEnd");
    }
    await call.next("generationComplete");
    expect(call.all("inputTranscript").map(({ text }) => text)).toEqual(["one", "two"]);
    expect(call.text("outputTranscript")).toBe("You said: one two");
  });
});

test("only the newest video frame is sent, and only once", async () => {
  const { call, answers } = await start();
  for (const size of [1, 2]) {
    call.link.sendVideo({ mimeType: "image/jpeg", data: new Uint8Array(size) });
  }
  for (const text of ["look", "again"]) {
    call.type(text);
    await call.next("turnComplete");
  }
  const sizes = answers().map(({ context }) =>
    context.flatMap((entry) => (entry.kind === "image" ? [entry.bytes] : [])),
  );
  expect(sizes).toEqual([[2], []]);
});

test("the oldest exchanges give way, whole, as the conversation grows", async () => {
  const { call, answers } = await start({ contextWindowCompression: { triggerTokens: 200 } });
  for (let round = 0; round < 6; round++) {
    call.type("orders");
    for (const asked of (await call.next("toolCalls")).calls)
      call.link.answer(asked, { output: 1 });
    await call.next("turnComplete");
  }
  expect(Math.max(...answers().map(({ request }) => request.contents.length))).toBe(7);
});

describe("a safety refusal", () => {
  async function refusing(refuse: "input" | "output") {
    const { rig, call } = await start();
    rig.simulator.script = (turn) => {
      const judged = refuse === "input" ? turn.context.map(textOf) : turn.text.split(" ");
      return judged.includes("unsafe") ? { refuse } : defaultScript(turn);
    };
    call.type("first");
    await call.next("turnComplete");
    return { rig, call };
  }

  test.each([
    ["input", "PROHIBITED_CONTENT"],
    ["output", "SAFETY"],
  ] as const)("of the %s ends its turn with %s, and touches no other", async (refuse, reason) => {
    const { call } = await refusing(refuse);
    call.type("unsafe");
    expect(await call.next("turnComplete")).toMatchObject({ more: false, reason });
    call.type("third");
    await call.next("turnComplete");
    expect(call.text("outputTranscript")).toBe("You said: firstYou said: third");

    call.type("unsafe");
    await call.next("turnComplete");
    call.link.tell("[system] Answer the caller's last message.", true);
    await call.next("turnComplete");
    expect(call.text("outputTranscript")).not.toMatch(/third.*third/);
  });

  test("to transcribe is not taken for noise", async () => {
    const { rig, call } = await refusing("input");
    rig.simulator.set({ transcriptions: "refuse" });
    call.play(speak("unsafe"));
    call.signal("audioStreamEnd");
    expect(await call.next("turnComplete")).toMatchObject({ reason: "PROHIBITED_CONTENT" });
    expect(call.text("inputTranscript")).toContain("blocked");
  });
});

/** How an SSE link finds the ends of speech in noise. */
import { describe, expect, test } from "vitest";
import { durationMs, INPUT_RATE } from "../../src/audio/pcm.ts";
import { silence, speak } from "../../src/simulator/index.ts";
import { atLevel, mix, steadyNoise } from "../../src/testing/signals.ts";
import {
  HAS_REAL_SPEECH,
  looped,
  realNoises,
  realUtterances,
  spokenAt,
} from "../speech/samples.ts";
import { FAN, inRoom, knocking, KNOCK, LONG } from "./sse-rig.ts";

describe("in a real room", () => {
  const HISS = steadyNoise(12_000, -66);
  const WHISPER = atLevel(speak("too soft to detect"), -66);

  test.each([
    [
      "over a fan",
      mix(Buffer.concat([silence(3000), atLevel(speak("hello there"), -26), silence(2500)]), FAN),
    ],
    ["at -50 dBFS", Buffer.concat([atLevel(speak("hello there"), -50), silence(2500)])],
  ])("speech %s is answered soon after its end", async (_, sound) => {
    const { call, stream } = await inRoom();
    await stream(sound);
    expect([call.text("inputTranscript"), call.text("outputTranscript")]).toEqual([
      "hello there",
      "You said: hello there",
    ]);
  });

  test("speech that the detector missed goes in with the next segment", async () => {
    const { rig, call, stream, answers } = await inRoom();
    rig.simulator.teach("whispered", WHISPER);
    await stream(Buffer.concat([WHISPER, silence(60_000), speak("aloud"), silence(2000)]));
    expect(call.text("inputTranscript")).toBe("whispered aloud");
    const [audio] = answers().at(-1)!.request.contents.at(-1)!.parts;
    expect(audio?.inlineData?.data.length).toBeLessThan(4 * 32_000);
  });

  test("the end of audio has missed speech transcribed, and names its last frame", async () => {
    const { rig, call, stream } = await inRoom();
    rig.simulator.teach("whispered", WHISPER);
    await stream(WHISPER);
    const last = call.seq;
    call.signal("audioStreamEnd");
    await stream(silence(1000));
    expect(call.text("outputTranscript")).toBe("You said: whispered");
    expect(call.all("activity").at(-1)).toMatchObject({ speaking: false, seq: last });
  });

  test("noise alone is no question, and a typed one is answered at once", async () => {
    const { call, stream, remembered } = await inRoom();
    await stream(FAN);
    call.signal("audioStreamEnd");
    await stream(FAN);
    expect(new Set(call.events.map(({ type }) => type))).toEqual(
      new Set(["activity", "utteranceEnded", "inputTranscript", "usage"]),
    );
    // Each sound is said to have had no words, so that nobody waits for them.
    expect(call.all("inputTranscript").map(({ text }) => text)).toEqual(
      call.all("utteranceEnded").map(() => ""),
    );
    call.type("hello");
    await stream(looped(FAN, 600));
    expect(call.text("outputTranscript")).toBe("You said: hello");
    expect(remembered()).toEqual(["hi", "You said: hi", "hello"]);
  });

  test.each([480, 580, 680, 780, 880])(
    "a soft onset %i ms into a pause stays with its word",
    async (pauseMs) => {
      const { rig, call, stream } = await inRoom();
      const word = Buffer.concat([atLevel(speak("do "), -66), atLevel(speak("not cancel"), -26)]);
      const sound = mix(
        Buffer.concat([silence(3000), KNOCK, silence(pauseMs), word, silence(2000)]),
        HISS,
      );
      const from = 3200 + pauseMs;
      rig.simulator.teach("do not cancel", sound, [
        [from, from + durationMs(word.length, INPUT_RATE)],
      ]);
      await stream(sound);
      // The knock is a sound with no words, unless the word follows it within one pause.
      const transcripts = call.all("inputTranscript").flatMap(({ text }) => text || []);
      expect(transcripts).toEqual(["do not cancel"]);
    },
  );

  test("a soft word just before the end of a pause stays with its sentence", async () => {
    const { rig, call, stream } = await inRoom();
    const [first, last] = [atLevel(speak("cancel it"), -26), atLevel(speak("not"), -66)];
    const voice = Buffer.concat([silence(3000), first, silence(560), last]);
    const sound = mix(Buffer.concat([voice, silence(3000)]), HISS);
    const end = durationMs(voice.length, INPUT_RATE);
    rig.simulator.teach("cancel not", sound, [
      [3000, 3000 + durationMs(first.length, INPUT_RATE)],
      [end - durationMs(last.length, INPUT_RATE), end],
    ]);
    await stream(sound);
    expect(call.text("outputTranscript")).toBe("You said: cancel not");
  });

  test("an answer that noise cut off is given again", async () => {
    const { rig, call, stream, remembered } = await inRoom();
    call.type("count");
    await rig.clock.runUntil(() => call.text("outputTranscript") !== "");
    const shown = call.text("outputTranscript");
    await stream(looped(FAN, 2000));
    expect(call.all("interrupted")).toHaveLength(1);
    expect(call.text("outputTranscript")).toBe(shown + LONG);
    expect(remembered()?.at(-1)).toBe("count");
  });

  describe("an answer that knocking keeps cutting off", () => {
    async function slowAnswer(question = "hello") {
      const room = await inRoom();
      room.rig.simulator.switches.replyDelayMs = 2500;
      room.call.type(question);
      return room;
    }

    test("is given although the knocking goes on", async () => {
      const { call, stream } = await slowAnswer();
      await stream(knocking(9800));
      expect(call.text("outputTranscript")).toBe("You said: hello");
    });

    test("is given although it takes longer than the quiet between two knocks", async () => {
      const { rig, call, stream } = await slowAnswer();
      rig.simulator.switches.replyDelayMs = 13_000;
      await stream(looped(Buffer.concat([KNOCK, silence(12_000)]), 60_000));
      expect(call.text("outputTranscript")).toBe("You said: hello");
    });

    test("calls its tools although the knocking goes on", async () => {
      const { call, stream } = await slowAnswer("orders");
      await stream(knocking(14_000));
      expect(call.all("toolCalls")).toHaveLength(1);
    });

    test("calls no tool while the caller is saying stop", async () => {
      const { call, stream } = await slowAnswer("orders");
      await stream(Buffer.concat([knocking(2800), silence(2200)]));
      await stream(Buffer.concat([speak("no, stop! ".repeat(8)), silence(8000)]));
      expect(call.text("inputTranscript")).toMatch(/^no, stop!/);
      expect(call.all("toolCalls")).toEqual([]);
    });

    test("still gives way to words", async () => {
      const { rig, call, stream } = await slowAnswer();
      await stream(Buffer.concat([knocking(2800), silence(2200)]));
      rig.simulator.switches.replyDelayMs = 100;
      await stream(Buffer.concat([speak("wait"), silence(4000)]));
      expect(call.text("outputTranscript")).toBe("You said: hello wait");
    });
  });

  test.each([
    ["the room has been quiet", silence(12_000)],
    ["the caller has spoken", Buffer.concat([speak("hello"), silence(2000)])],
  ])("speech stops an answer at once again when %s since the knocking", async (_, since) => {
    const { rig, call, stream } = await inRoom();
    await stream(Buffer.concat([knocking(2800), since]));
    call.events.length = 0;
    rig.simulator.switches.replyDelayMs = 1000;
    call.type("count");
    await stream(Buffer.concat([silence(300), speak("no, wait! ".repeat(6))]));
    expect(call.text("outputTranscript")).toBe("");
  });

  test("no later sound is reported while a transcript hangs, so that the link seems dead", async () => {
    const { rig, call, stream } = await inRoom();
    rig.simulator.breakNextStream(0, "stall");
    for (const words of ["one", "two"]) await stream(Buffer.concat([speak(words), silence(2000)]));
    expect(call.events).toMatchObject([
      { speaking: true },
      { type: "utteranceEnded" },
      { speaking: false },
    ]);
  });

  test("noise cancels no tool call, and words do", async () => {
    const { call, stream } = await inRoom();
    call.type("orders");
    await stream(Buffer.concat([silence(1000), looped(FAN, 4000)]));
    expect([call.all("toolCalls").length, call.all("toolCancellation").length]).toEqual([1, 0]);
    await stream(mix(Buffer.concat([speak("stop"), silence(3000)]), FAN));
    expect(call.all("toolCancellation")).toHaveLength(1);
  });

  test.skipIf(!HAS_REAL_SPEECH)(
    "real speech in steady noise is not cut at its pauses",
    async () => {
      const rain = (await realNoises())[0]!.pcm;
      for (const utterance of await realUtterances()) {
        const { rig, call, stream } = await inRoom();
        const sound = mix(
          Buffer.concat([silence(4000), spokenAt(utterance, -26), silence(2500)]),
          rain,
        );
        const spans = utterance.spansMs.map(([from, to]) => [from + 4000, to + 4000] as const);
        rig.simulator.teach(utterance.text, sound, spans);
        await stream(sound);
        // The start of the rain is a sound with no words.
        expect(
          call.all("inputTranscript").flatMap(({ text }) => text || []),
          utterance.name,
        ).toEqual([utterance.text]);
      }
    },
  );
});

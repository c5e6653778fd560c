/** How an SSE link orders a typed message and the sound that it is typed into. */
import { describe, expect, test } from "vitest";
import { durationMs, INPUT_RATE } from "../../src/audio/pcm.ts";
import { silence, speak } from "../../src/simulator/index.ts";
import { atLevel, mix, steadyNoise } from "../../src/testing/signals.ts";
import { bytesIn, looped } from "../speech/samples.ts";
import { FAN, inRoom, knocking } from "./sse-rig.ts";

const overFan = (...pieces: Uint8Array[]) => mix(Buffer.concat(pieces), looped(FAN, 30_000));
const soft = (words: string) => atLevel(speak(words), -26);

type Room = Awaited<ReturnType<typeof inRoom>>;

/** Streams the sound, and types each message when so many milliseconds of it have been sent. */
async function typeInto(
  { call, stream }: Room,
  sound: Uint8Array,
  ...messages: [number, string][]
) {
  let sent = 0;
  for (const [ms, text] of messages) {
    await stream(sound.subarray(sent, (sent = bytesIn(ms))));
    call.type(text);
  }
  await stream(sound.subarray(sent));
}

describe.each([
  ["a quiet room", silence(0)],
  ["a room that has been knocking", knocking(2800)],
])("in %s", (_room, before) => {
  test.each([
    ["plain", Buffer.concat([silence(3000), speak("where is my order"), silence(3000)])],
    ["soft", overFan(silence(3000), soft("where is my order"), silence(3000))],
  ])("%s speech and a message that is typed into it get one answer", async (_, sound) => {
    const room = await inRoom();
    await room.stream(before);
    await typeInto(room, sound, [3400, "1001"]);
    expect(room.call.text("inputTranscript")).toBe("where is my order");
    expect(room.call.text("outputTranscript")).toBe("You said: where is my order 1001");
    expect(room.call.all("generationComplete")).toHaveLength(1);
  });

  test("a message waits for the transcript of speech that has ended", async () => {
    const room = await inRoom();
    await room.stream(before);
    room.rig.simulator.switches.replyDelayMs = 1000;
    await typeInto(room, Buffer.concat([speak("my order"), silence(5000)]), [1300, "1001"]);
    expect(room.call.text("outputTranscript")).toBe("You said: my order 1001");
  });
});

describe("a faint sound that a message is typed into, and that had no words until then", () => {
  const HUM = steadyNoise(600, -29, { seed: 3 });
  const sound = overFan(silence(3000), HUM, soft("where is my order"), silence(8000));

  async function slowRoom() {
    const room = await inRoom();
    room.rig.simulator.teachNoise(HUM);
    room.rig.simulator.switches.replyDelayMs = 1000;
    return room;
  }

  test("keeps the speech that follows the message", async () => {
    const room = await slowRoom();
    await typeInto(room, sound, [3400, "hello"]);
    expect(room.call.text("inputTranscript")).toBe("where is my order");
    expect(room.remembered()?.join(" ")).toMatch(/hello.*where is my order$/);
  });

  test("holds the message up for one transcript only", async () => {
    const room = await slowRoom();
    await typeInto(room, overFan(silence(3000), HUM, silence(1200)), [3400, "hello"]);
    expect(room.call.text("outputTranscript")).toBe("You said: hello");
  });

  test("keeps the start of a word that comes just as its transcript does", async () => {
    const room = await slowRoom();
    const hum = steadyNoise(1300, -29, { seed: 3 });
    const words = atLevel(speak("do not cancel it, I have changed my mind"), -8);
    const late = overFan(silence(3000), hum, words, silence(8000));
    // A model hears no word in the first 240 ms alone.
    room.rig.simulator.teach("do not", late, [[4540, 4300 + durationMs(words.length, INPUT_RATE)]]);
    await typeInto(room, late, [3400, "hello"], [3700, "1001"]);
    const [audio] = room.answers().at(-1)!.request.contents.at(-1)!.parts;
    const start = late.subarray(bytesIn(4300), bytesIn(4540));
    expect(audio!.inlineData!.data.includes(Buffer.from(start))).toBe(true);
  });

  test("is heard before a second message", async () => {
    const room = await slowRoom();
    await typeInto(room, sound, [3400, "hello"], [4000, "1001"]);
    expect(room.call.text("outputTranscript")).toBe("You said: where is my order hello 1001");
  });
});

test("a message waits for a soft caller who goes on through short pauses", async () => {
  const room = await inRoom();
  const phrases = Array.from({ length: 5 }, () => [soft("cancel my order "), silence(400)]);
  const sound = overFan(silence(3000), ...phrases.flat(), soft("but not yet"), silence(3000));
  await typeInto(room, sound, [3400, "1001"]);
  expect(room.call.text("outputTranscript")).toMatch(/^You said: cancel .* but not yet 1001$/);
  expect(room.call.all("turnComplete")).toHaveLength(1);
});

test("the answer to soft speech and a message is requested beside the transcript", async () => {
  const room = await inRoom();
  room.rig.simulator.switches.replyDelayMs = 1500;
  await typeInto(room, overFan(silence(3000), soft("where is my order"), silence(3800)), [
    3400,
    "1001",
  ]);
  expect(room.call.text("outputTranscript")).toBe("You said: where is my order 1001");
});

test("speech after a typed message is not cut when the room has been learnt", async () => {
  const { call, stream } = await inRoom();
  // The microphone opens on a fan, which passes for speech during its first second.
  await stream(FAN.subarray(0, 25_600));
  call.type("typed");
  await stream(mix(Buffer.concat([atLevel(speak("hello there"), -26), silence(4000)]), FAN));
  expect(call.all("inputTranscript").map(({ text }) => text)).toEqual(["hello there"]);
  expect(call.all("generationComplete")).toHaveLength(1);
});

test("a message is answered while a noise before it is being transcribed", async () => {
  const { rig, call, stream } = await inRoom();
  rig.simulator.switches.replyDelayMs = 2000;
  await stream(FAN.subarray(0, 48_000));
  call.type("hello");
  await stream(FAN.subarray(48_000, 160_000));
  expect(call.text("outputTranscript")).toBe("You said: hello");
});

test("a message typed as the microphone opens on music is answered at its next pause", async () => {
  const { rig, call, stream } = await inRoom();
  const music = looped(Buffer.concat([steadyNoise(200, -35), steadyNoise(400, -50)]), 3000);
  rig.simulator.teachNoise(music);
  await stream(music.subarray(0, 16_000));
  call.type("typed");
  await stream(music.subarray(16_000));
  expect(call.text("outputTranscript")).toBe("You said: typed");
});

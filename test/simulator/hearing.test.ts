import { Buffer } from "node:buffer";
import { describe, expect, it } from "vitest";
import { silence, speak, transcribe } from "../../src/simulator/index.ts";
import {
  atLevel,
  dcOffset,
  fromTelephone,
  mix,
  steadyNoise,
  toTelephone,
} from "../../src/testing/signals.ts";
import { seededRandom } from "../../src/testing/virtual-clock.ts";
import { rig } from "./client.ts";

const WORDS = "Refund order 1001, 请 — ok?";
const join = (...parts: Uint8Array[]) => Uint8Array.from(Buffer.concat(parts));
const cut = (pcm: Uint8Array, fromMs: number, toMs = Infinity) =>
  pcm.subarray(fromMs * 32, toMs * 32);

async function heardIn(pcm: Uint8Array, { connect, settle } = rig()): Promise<string[]> {
  const client = await connect();
  client.stream(pcm);
  await settle();
  return client.connection.heard;
}

describe.each([-26, -40, -50])("coded speech at %i dBFS", (dbfs) => {
  const speech = atLevel(speak(WORDS), dbfs);

  it.each(["white", "fan"] as const)("is read over %s noise at 10 dB SNR", async (kind) => {
    for (let seed = 1; seed <= 10; seed++) {
      const spoken = join(silence((seed - 1) * 33.3), speech, silence(700));
      const pcm = mix(spoken, steadyNoise(3000, dbfs - 10, { kind, seed }));
      expect(await heardIn(pcm)).toEqual([WORDS]);
      expect(await heardIn(fromTelephone(toTelephone(pcm)))).toEqual([WORDS]);
    }
  });

  it("is read in silence, and over a DC offset", async () => {
    const pcm = join(silence(100), speech, silence(700));
    expect(await heardIn(pcm)).toEqual([WORDS]);
    expect(await heardIn(mix(pcm, dcOffset(20)))).toEqual([WORDS]);
  });

  it("shows 20 ms that are lost or doubled in noise", () => {
    const pcm = mix(speech, steadyNoise(2000, dbfs - 10));
    for (let atMs = 0; atMs < 300; atMs += 3) {
      const lost = join(cut(pcm, 0, atMs), cut(pcm, atMs + 20));
      const doubled = join(cut(pcm, 0, atMs + 20), cut(pcm, atMs));
      expect(transcribe(lost, 16_000)).not.toBe(WORDS);
      expect(transcribe(doubled, 16_000)).not.toBe(WORDS);
    }
  });
});

it.each([
  ["white noise at -40 dBFS", steadyNoise(20_000, -40)],
  ["white noise at -30 dBFS", steadyNoise(20_000, -30)],
  ["a fan at -40 dBFS", steadyNoise(20_000, -40, { kind: "fan" })],
  ["a fan at -30 dBFS", steadyNoise(20_000, -30, { kind: "fan" })],
  ["a DC offset", dcOffset(20_000)],
])("%s is no speech, and holds up no answer", async (_, noise) => {
  const { connect, settle } = rig({ switches: { voiceActivity: true } });
  const client = await connect();
  client.stream(join(noise, silence(333), noise));
  client.type("hello");
  await settle();
  expect(client.frames.filter((frame) => frame.voiceActivity)).toEqual([]);
  expect(client.said).toBe("You said: hello");
});

describe("a taught recording", () => {
  const TEXT = "where is my order";
  const room = steadyNoise(3000, -20, { seed: 2 });
  const voice = (ms: number, seed: number) => steadyNoise(ms, -50, { kind: "fan", seed });
  // Nothing but its samples tells this speech from its room.
  const pcm = mix(
    join(silence(300), voice(400, 3), silence(200), voice(500, 4), silence(700)),
    room,
  );
  const SPANS = [
    [300, 700],
    [900, 1400],
  ] as const;

  function taught(options?: Parameters<typeof rig>[0]) {
    const scene = rig(options);
    scene.simulator.teachNoise(room);
    scene.simulator.teach("something else", mix(join(silence(250), voice(900, 5)), room), [
      [250, 1150],
    ]);
    scene.simulator.teach(TEXT, pcm, SPANS);
    return scene;
  }

  it.each([9, 999])("is heard in frames of up to %i bytes", async (most) => {
    const { connect, settle } = taught();
    const client = await connect();
    const random = seededRandom(most);
    const all = join(room, pcm, room);
    for (let at = 0; at < all.length;) client.stream(all.subarray(at, (at += random.int(1, most))));
    await settle();
    expect(client.connection.heard).toEqual([TEXT]);
  });

  it.each([
    ["its start is missing", cut(pcm, 320)],
    ["its first span is missing", cut(pcm, 800)],
    ["its end is missing", join(cut(pcm, 0, 1380), cut(pcm, 1400))],
    ["its last span is missing", join(cut(pcm, 0, 800), room)],
    ["20 ms are missing", join(cut(pcm, 0, 500), cut(pcm, 520))],
    ["20 ms are doubled", join(cut(pcm, 0, 520), cut(pcm, 500))],
    ["it starts again", join(cut(pcm, 0, 800), pcm)],
  ])("is damaged if %s", async (_, damaged) => {
    expect(await heardIn(damaged, taught())).toEqual([expect.stringContaining("\uFFFD")]);
  });

  it("needs none of the sound outside its spans", async () => {
    const speech = join(cut(pcm, 300, 700), cut(pcm, 900, 1400), silence(600));
    expect(await heardIn(speech, taught())).toEqual([TEXT]);
    expect(await heardIn(join(speech, speech), taught())).toEqual([TEXT, TEXT]);
  });

  it("shares its words among phrases that a long pause parts", async () => {
    const scene = rig();
    const phrases = join(voice(400, 3), silence(900), voice(400, 4), silence(600));
    scene.simulator.teach(TEXT, phrases, [
      [0, 400],
      [1300, 1700],
    ]);
    expect(await heardIn(phrases, scene)).toEqual(["where is", "my order"]);
  });

  it("interrupts, reports activity, and is transcribed in fragments", async () => {
    const { connect, clock, settle } = taught({
      switches: { voiceActivity: true, inputTranscripts: "fragments" },
    });
    const client = await connect();
    client.type("a question with a long answer");
    await clock.advance(400);
    client.stream(pcm);
    await settle();
    expect(client.marks).toContain("interrupted");
    expect(client.frames.filter((frame) => frame.voiceActivity)).toHaveLength(2);
    expect(client.transcripts("inputTranscription")).toEqual(["where i", "s my or", "der"]);
  });

  it("goes on across a resume", async () => {
    const { connect, resume, settle } = taught();
    const first = await connect({ sessionResumption: {} });
    first.stream(cut(pcm, 0, 500));
    await settle();
    first.connection.issueHandle();
    first.stream(cut(pcm, 500, 1000));
    await settle();
    const second = await resume(first);
    second.stream(cut(pcm, 500));
    await settle();
    expect(second.connection.heard).toEqual([TEXT]);
  });

  it("is heard over a telephone that carried other sound before", async () => {
    const scene = rig();
    const line = toTelephone(join(voice(500, 6), silence(700)));
    scene.simulator.teach(TEXT, fromTelephone(line), [[0, 510]]);
    const before = toTelephone(steadyNoise(200, -45));
    expect(await heardIn(fromTelephone(join(before, line)), scene)).toEqual([TEXT]);
  });

  it("is heard in an SSE request", async () => {
    const { simulator, post } = taught();
    const parts = [pcm, cut(pcm, 0, 1200), room].map((audio) => ({
      inlineData: { mimeType: "audio/pcm;rate=16000", data: Buffer.from(audio).toString("base64") },
    }));
    await post({ contents: [{ role: "user", parts }] });
    expect(simulator.generations[0]?.context).toMatchObject([
      { text: TEXT },
      { text: expect.stringMatching(/^where is.*\uFFFD$/) },
      { text: "" },
    ]);
  });

  it("is refused with a span that holds no sound", () => {
    expect(() => rig().simulator.teach(TEXT, pcm, [[5000, 6000]])).toThrow(/5000–6000 ms/);
  });
});

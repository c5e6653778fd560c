import { beforeEach, describe, expect, test } from "vitest";
import type { Call, CallState } from "../../src/client/call.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { silence, speak } from "../../src/simulator/speech.ts";
import { atLevel, mix, steadyNoise } from "../../src/testing/signals.ts";
import { seededRandom } from "../../src/testing/virtual-clock.ts";
import {
  bytesIn,
  HAS_REAL_SPEECH,
  looped,
  msOf,
  realNoises,
  realUtterances,
  spokenAt,
} from "../speech/samples.ts";
import { chatter, ScriptedServer } from "./scripted-server.ts";

let server: ScriptedServer;
let call: Call;
beforeEach(async () => {
  server = new ScriptedServer();
  call = await server.connect();
});

const text = (seq: number, typed: string) => ({ type: "text", seq, text: typed });
const skips = () => server.last.said.filter(({ type }) => type === "skip");
const say = (...texts: string[]) => texts.forEach((typed) => call.sendText(typed));
const FAN = steadyNoise(10_000, -36, { kind: "fan" });
const fan = (ms: number) => looped(FAN, ms);
const words = (dbfs: number) => Buffer.from(atLevel(speak("hello there"), dbfs));
/** Audible, and too soft to pass for speech. */
const WHISPER = words(-66);

async function play(...sounds: Uint8Array[]): Promise<void> {
  for (const pcm of sounds) call.sendAudio(pcm);
  await server.settle();
}

async function park(): Promise<void> {
  await server.settle();
  server.last.park();
  await server.settle();
  const { received } = server.last;
  server.onHello = (peer) => peer.welcome({ received, committed: received });
}

describe("held input", () => {
  test("a reconnect sends what follows `received`, and a crash what follows `committed`", async () => {
    say("a", "b", "c");
    call.endAudio();
    const end = { type: "audioStreamEnd", seq: 4 };
    expect((await server.redial({ received: 2, committed: 1 })).said).toEqual([text(3, "c"), end]);
    const afterCrash = await server.redial({ received: 1, committed: 1 });
    expect(afterCrash.said).toEqual([text(2, "b"), text(3, "c"), end]);
  });

  test.each([1, 0])(
    "a server back at %i is not told that what it committed is lost",
    async (received) => {
      say("a");
      call.sendAudio(chatter(300));
      await server.settle();
      server.last.ack(4);
      say("b");
      const peer = await server.redial({ received, committed: received });
      expect(peer.said).toEqual([{ type: "skip", seq: 4, lost: false }, text(5, "b")]);
    },
  );

  test("a new stream drops what was sent, and numbers the rest from 1", async () => {
    say("sent");
    await server.down();
    say("unsent");
    expect((await server.up({ newStream: true })).said).toEqual([text(1, "unsent")]);
  });

  test("when too much is held, silence goes and speech stays", async () => {
    await server.down();
    const [first, second] = [chatter(1000, 1), chatter(1000, 1e6)];
    for (const pcm of [first, silence(200_000), second]) call.sendAudio(pcm);
    const { audio } = await server.up();
    expect(audio.length).toBeLessThanOrEqual(LIMITS.heldInputBytes);
    expect([audio.indexOf(first), audio.length - audio.indexOf(second)]).toEqual([
      0,
      second.length,
    ]);
    expect(skips()).toMatchObject([{ lost: false }]);
  });

  test("when speech alone is too much, the oldest goes and the server is told", async () => {
    await server.down();
    const speech = chatter(130_000);
    call.sendAudio(speech);
    const { audio } = await server.up();
    expect(audio.length).toBeLessThanOrEqual(LIMITS.heldInputBytes);
    expect(audio.length).toBeGreaterThan(LIMITS.heldInputBytes * 0.9);
    expect(audio.equals(speech.subarray(-audio.length))).toBe(true);
    expect(skips()).toMatchObject([{ lost: true }]);
  });

  test("soft sound outlasts silence when too much is held", async () => {
    await server.down();
    await play(WHISPER, silence(200_000));
    expect((await server.up()).audio.indexOf(WHISPER)).toBe(0);
  });

  test.each([
    { what: "steady noise", sound: fan(130_000), lost: false },
    {
      what: "soft speech",
      sound: Buffer.concat([words(-50), silence(2500), fan(130_000)]),
      lost: true,
    },
  ])("after an overflow of $what, lost is $lost", async ({ sound, lost }) => {
    await server.down();
    await play(sound);
    await server.up();
    expect(skips()).toMatchObject([{ lost }]);
  });

  test("speech that overflowed is not lost once the session has committed it", async () => {
    await play(chatter(130_000));
    server.last.ack(server.last.received);
    await server.redial();
    expect(skips()).toMatchObject([{ lost: false }]);
  });

  test("a state that 0.1.0 saved is restored, with the soft speech that it called silent", async () => {
    call.leave();
    const inputs = [
      { type: "audio", seq: 1, pcm: words(-20), silent: false },
      { type: "audio", seq: 2, pcm: words(-50), silent: true },
    ];
    const held = { inputs, lastSeq: 2, lastSent: 0, lastSpeechForgotten: 0 };
    call = await server.connect({ restore: { stream: "old", held } as unknown as CallState });
    await server.down();
    await play(silence(200_000));
    const { audio } = await server.up();
    expect(audio.indexOf(Buffer.concat(inputs.map(({ pcm }) => pcm)))).toBe(0);
  });

  test("another page goes on from a saved state", async () => {
    say("a", "b");
    await server.settle();
    call.leave();
    server.onHello = (peer) => peer.welcome({ received: 1 });
    call = await server.connect({ restore: structuredClone(call.save()) });
    say("c");
    await server.settle();
    const [hello] = server.peers[0]!.frames;
    expect(server.last.frames).toEqual([hello, text(2, "b"), { type: "ping" }, text(3, "c")]);
  });

  test.each([1, 2, 3, 4, 5])("drops and crashes lose and double no byte, seed %i", async (seed) => {
    const random = seededRandom(seed);
    const speech = chatter(4000, seed);
    const reused = Buffer.alloc(5000);
    const heard: Uint8Array[] = [];
    let committed = 0;
    const absorb = () => {
      for (const frame of server.last.said) if ("pcm" in frame) heard[frame.seq - 1] = frame.pcm;
    };
    for (let at = 0; at < speech.length;) {
      const length = speech.copy(reused, 1, at, at + random.int(1, 4999));
      at += length;
      call.sendAudio(reused.subarray(1, 1 + length));
      reused.fill(0);
      if (!random.chance(0.3)) continue;
      await server.settle();
      absorb();
      heard.length = random.int(committed, heard.length);
      committed = random.int(committed, heard.length);
      await server.redial({ received: heard.length, committed });
    }
    // The last piece may be waiting for a batch.
    await server.clock.advance(50);
    absorb();
    expect(Buffer.concat(heard).equals(speech)).toBe(true);
  });
});

describe("limits", () => {
  test("four minutes in one buffer arrive whole", async () => {
    const speech = chatter(240_000);
    call.sendAudio(speech);
    await server.settle();
    expect(server.last.audio.equals(speech)).toBe(true);
  });

  test("more frames than a burst allows are paced", async () => {
    call = await server.connect({ batching: false });
    const sample = chatter(1);
    for (let round = 0; round < 2; round++) {
      for (let i = 0; i < 11_000; i++) call.sendAudio(sample);
      await server.clock.runUntil(() => server.last.received === 11_000 * (round + 1));
    }
    expect(skips()).toEqual([]);
  });

  test("bad input is refused before it can cost the socket", () => {
    expect(() => call.sendText(" ")).toThrow("some text");
    expect(() => call.sendText("a".repeat(LIMITS.textChars + 1))).toThrow("at most");
    expect(() => call.sendAudio(new ArrayBuffer(LIMITS.burstBytes))).toThrow("at most");
    expect(() => call.sendAudio(JSON.parse('"audio"'))).toThrow("PCM16");
    expect(() => call.sendVideo("A".repeat(LIMITS.jsonFrameBytes))).toThrow("at most");
  });

  test("pictures are not held", async () => {
    await server.down();
    call.sendVideo("AAAA");
    await server.up();
    call.sendVideo("BBBB");
    await server.settle();
    expect(server.last.said).toEqual([{ type: "video", mimeType: "image/jpeg", data: "BBBB" }]);
  });
});

describe("parking", () => {
  test("silence is held back, and words wake the call with their soft start", async () => {
    server.last.park();
    await server.settle();
    call.sendAudio(silence(60_000));
    call.endAudio();
    await server.clock.advance(600_000);
    expect([call.status, server.peers.length, server.clientTimers]).toEqual(["parked", 1, 0]);

    await play(silence(5000), WHISPER, words(-50));
    expect(server.last.audio.equals(Buffer.concat([silence(500), WHISPER, words(-50)]))).toBe(true);
  });

  test("speech that did not wake it is sent with what does, across any silence", async () => {
    await park();
    await play(WHISPER, silence(200_000), silence(200_000));
    expect(call.status).toBe("parked");
    await play(words(-26));
    const { audio } = server.last;
    expect([audio.indexOf(WHISPER), audio.includes(words(-26))]).toEqual([0, true]);
    expect(msOf(audio)).toBeLessThan(2600);
  });

  test("the end of audio wakes it if anything was audible", async () => {
    await park();
    await play(WHISPER);
    call.endAudio();
    await server.settle();
    expect(server.last.audio.equals(WHISPER)).toBe(true);
    expect(server.last.said.at(-1)?.type).toBe("audioStreamEnd");
  });

  test("a microphone that opens only for speech wakes it, however the detector rates that", async () => {
    // With no pause to learn the room from, the detector takes an even voice for it.
    const voice = fan(300);
    await play(fan(3000));
    await park();
    await server.clock.advance(5000);
    await play(voice);
    expect(server.peers.length).toBe(2);
    expect(server.last.audio.includes(Buffer.from(voice))).toBe(true);
  });

  test("it stays parked in steady noise, and wakes with the newest 30 s", async () => {
    await play(fan(5000));
    await park();
    await play(fan(200_000));
    expect([call.status, server.peers.length]).toEqual(["parked", 1]);
    const speech = mix(words(-26), FAN);
    await play(speech);
    expect(server.last.audio.equals(Buffer.concat([fan(30_000), speech]))).toBe(true);
    expect(skips()).toMatchObject([{ lost: false }]);
  });

  test("noise that was never committed counts towards the 30 s, and speech does not", async () => {
    say("typed");
    await play(words(-26), silence(2560), fan(100_000));
    server.last.send({ type: "ack", received: server.last.received, committed: 0 });
    server.last.send({ type: "bye", reason: "parked" });
    await server.settle();
    await play(fan(10_000));
    say("again");
    await server.settle();
    const { audio, said } = server.last;
    expect(said[0]).toEqual(text(1, "typed"));
    expect([audio.indexOf(words(-26)), audio.includes(fan(30_000))]).toEqual([0, true]);
    expect(msOf(audio)).toBeLessThan(31_000);
    expect(skips()).toMatchObject([{ lost: false }]);
  });

  test.skipIf(!HAS_REAL_SPEECH)("real speech wakes it whole, soft or in noise", async () => {
    const [rain] = await realNoises();
    for (const utterance of await realUtterances()) {
      const noisy = mix(spokenAt(utterance, -26), rain!.pcm);
      for (const [room, speech] of [
        [silence(3000), spokenAt(utterance, -50)],
        [looped(rain!.pcm, 3000), noisy],
      ] as const) {
        await play(room);
        await park();
        await play(room);
        expect(call.status).toBe("parked");
        await play(speech);
        const [start, end] = [utterance.spansMs[0]![0], utterance.spansMs.at(-1)![1]];
        const spoken = Buffer.from(speech.subarray(bytesIn(start), bytesIn(end)));
        expect(server.last.audio.includes(spoken), utterance.name).toBe(true);
      }
    }
  });

  test("a message wakes it", async () => {
    server.last.park();
    await server.settle();
    say("hello");
    await server.settle();
    expect(server.peers[1]!.said).toEqual([text(1, "hello")]);
  });

  test("words that crossed the farewell wake it at once", async () => {
    server.last.park();
    say("wait");
    await server.settle();
    expect(server.peers[1]!.said).toEqual([text(1, "wait")]);
  });
});

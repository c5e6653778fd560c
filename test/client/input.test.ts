import { beforeEach, describe, expect, test } from "vitest";
import type { Call } from "../../src/client/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { silence } from "../../src/simulator/speech.ts";
import { seededRandom } from "../../src/testing/virtual-clock.ts";
import { noise, ScriptedServer } from "./scripted-server.ts";

let server: ScriptedServer;
let call: Call;
beforeEach(async () => {
  server = new ScriptedServer();
  call = await server.connect();
});

const text = (seq: number, words: string) => ({ type: "text", seq, text: words });
const skips = () => server.last.said.filter(({ type }) => type === "skip");
const say = (...texts: string[]) => texts.forEach((words) => call.sendText(words));

describe("held input", () => {
  test("a reconnect sends what follows `received`, and a crash what follows `committed`", async () => {
    say("a", "b", "c");
    call.endAudio();
    const end = { type: "audioStreamEnd", seq: 4 };
    expect((await server.redial({ received: 2, committed: 1 })).said).toEqual([text(3, "c"), end]);
    const afterCrash = await server.redial({ received: 1, committed: 1 });
    expect(afterCrash.said).toEqual([text(2, "b"), text(3, "c"), end]);
  });

  test.each([
    { received: 1, lost: false },
    { received: 0, lost: true },
  ])("a server back at $received is told that lost is $lost", async ({ received, lost }) => {
    say("a");
    call.sendAudio(silence(300));
    await server.settle();
    server.last.ack(4);
    say("b");
    const peer = await server.redial({ received, committed: received });
    expect(peer.said).toEqual([{ type: "skip", seq: 4, lost }, text(5, "b")]);
  });

  test("a new stream drops what was sent, and numbers the rest from 1", async () => {
    say("sent");
    await server.down();
    say("unsent");
    expect((await server.up({ newStream: true })).said).toEqual([text(1, "unsent")]);
  });

  test("when too much is held, silence goes and speech stays", async () => {
    await server.down();
    const [first, second] = [noise(1000, 1), noise(1000, 1e6)];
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
    const speech = noise(130_000);
    call.sendAudio(speech);
    const { audio } = await server.up();
    expect(audio.length).toBeLessThanOrEqual(LIMITS.heldInputBytes);
    expect(audio.length).toBeGreaterThan(LIMITS.heldInputBytes * 0.9);
    expect(audio.equals(speech.subarray(-audio.length))).toBe(true);
    expect(skips()).toMatchObject([{ lost: true }]);
  });

  test("another page goes on from a saved state", async () => {
    say("a", "b");
    await server.settle();
    call.leave();
    server.onHello = (peer) => peer.welcome({ received: 1 });
    call = await server.connect({ restore: structuredClone(call.save()) });
    say("c");
    await server.settle();
    expect(server.last.frames).toEqual([server.peers[0]!.frames[0], text(2, "b"), text(3, "c")]);
  });

  test.each([1, 2, 3, 4, 5])("drops and crashes lose and double no byte, seed %i", async (seed) => {
    const random = seededRandom(seed);
    const speech = noise(4000, seed);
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
    await server.settle();
    absorb();
    expect(Buffer.concat(heard).equals(speech)).toBe(true);
  });
});

describe("limits", () => {
  test("four minutes in one buffer arrive whole", async () => {
    const speech = noise(240_000);
    call.sendAudio(speech);
    await server.settle();
    expect(server.last.audio.equals(speech)).toBe(true);
  });

  test("more frames than a burst allows are paced", async () => {
    const sample = noise(1);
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

    const softStart = Buffer.from(new Int16Array(4800).fill(40).buffer);
    const word = noise(300);
    for (const pcm of [silence(5000), softStart, word]) call.sendAudio(pcm);
    await server.settle();
    expect(server.last.audio.equals(Buffer.concat([silence(200), softStart, word]))).toBe(true);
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

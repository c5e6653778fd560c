import { Buffer } from "node:buffer";
import { describe, expect, it } from "vitest";
import { mulawToPcm, pcmToMulaw } from "../../src/audio/mulaw.ts";
import { floatToPcm, pcmToFloat } from "../../src/audio/pcm.ts";
import { Resampler } from "../../src/audio/resampler.ts";
import { silence, speak, transcribe } from "../../src/simulator/index.ts";
import { seededRandom } from "../../src/testing/virtual-clock.ts";
import { FRAME_BYTES, rig } from "./client.ts";

const WORDS = "Refund order 1001, 请 — ok?";
const join = (...parts: Uint8Array[]) => Uint8Array.from(Buffer.concat(parts));
const resample = (pcm: Uint8Array, from: number, to: number) =>
  floatToPcm(new Resampler(from, to).push(pcmToFloat(pcm)));

function amplify(pcm: Uint8Array, gain: number): Uint8Array {
  return new Uint8Array(new Int16Array(join(pcm).buffer).map((sample) => sample * gain).buffer);
}

describe("coded speech", () => {
  it("survives a telephone line and a browser, at any alignment and gain", () => {
    const random = seededRandom(7);
    for (let run = 0; run < 20; run++) {
      const spoken = join(new Uint8Array(2 * random.int(0, 400)), speak(WORDS), silence(50));
      const pcm = amplify(spoken, 0.1 + 3 * random.next());
      const phone = mulawToPcm(pcmToMulaw(resample(pcm, 16_000, 8000)));
      const browser = resample(pcm, 16_000, 48_000);
      expect(transcribe(phone, 8000)).toBe(WORDS);
      expect(transcribe(resample(phone, 8000, 16_000), 16_000)).toBe(WORDS);
      expect(transcribe(browser, 48_000)).toBe(WORDS);
      expect(transcribe(resample(browser, 48_000, 16_000), 16_000)).toBe(WORDS);
    }
  });

  it("shows 20 ms that are lost, doubled or swapped, wherever they fall", () => {
    const pcm = speak("all good");
    for (let at = 0; at + 2 * FRAME_BYTES <= pcm.length; at += 34) {
      const [before, rest] = [pcm.subarray(0, at), pcm.subarray(at + 2 * FRAME_BYTES)];
      const first = pcm.subarray(at, at + FRAME_BYTES);
      const second = pcm.subarray(at + FRAME_BYTES, at + 2 * FRAME_BYTES);
      for (const middle of [[second], [first, first, second], [second, first]]) {
        expect(transcribe(join(before, ...middle, rest), 16_000)).not.toBe("all good");
      }
    }
  });

  it("is heard whatever the chunking, even in the middle of a sample", async () => {
    const { connect, settle } = rig();
    const client = await connect();
    const random = seededRandom(3);
    const pcm = join(speak(WORDS), silence(600));
    for (let at = 0; at < pcm.length;) client.stream(pcm.subarray(at, (at += random.int(1, 999))));
    await settle();
    expect(client.connection.heard).toEqual([WORDS]);
    expect(transcribe(client.audio)).toBe(`You said: ${WORDS}`);
  });

  it("takes other loud sound for a voice that it cannot understand", async () => {
    const { connect, settle } = rig();
    const client = await connect();
    const hum = Int16Array.from({ length: 8000 }, (_, n) => 5000 * Math.sin(n / 4));
    for (const sound of [seededRandom(5).bytes(16_000), new Uint8Array(hum.buffer)]) {
      client.stream(join(sound, silence(600)));
      await settle();
    }
    expect(client.said.match(/cannot understand a real voice/g)).toHaveLength(2);
  });
});

/** One stream against a real Session, on a virtual clock. */
import { Buffer } from "node:buffer";
import { describe, expect, it, onTestFinished } from "vitest";
import { mulawToPcm, pcmToMulaw } from "../../src/audio/mulaw.ts";
import { floatToPcm, pcmToFloat } from "../../src/audio/pcm.ts";
import { Resampler } from "../../src/audio/resampler.ts";
import { agent, defineApp, tool } from "../../src/index.ts";
import { KeyToneFilter } from "../../src/phone/key-tones.ts";
import { serveStream } from "../../src/phone/phone-caller.ts";
import { createPasses } from "../../src/phone/passes.ts";
import { WAITING_CALL_MS } from "../../src/protocol/ledger-api.ts";
import type { RunConfig } from "../../src/protocol/run-config.ts";
import { type Script, silence, socketPair, speak } from "../../src/simulator/index.ts";
import { atLevel, fromTelephone, steadyNoise, toTelephone } from "../../src/testing/signals.ts";
import { keyTone } from "../../src/testing/twilio-peer.ts";
import { World } from "../../src/testing/world/world.ts";

const expert = agent({ name: "expert", instruction: "Know." });
const slow = tool({
  name: "slow",
  description: "Never ends in time.",
  timeoutMs: 7000,
  run: () => new Promise(() => {}),
});
const desk = agent({ name: "desk", instruction: "Help.", tools: [slow], handoffs: [expert] });
const app = defineApp({ agents: [desk, expert] });
const onTheLine = (text: string) => new Resampler(16_000, 8000).push(pcmToFloat(speak(text)));
const media = (payload: string) => JSON.stringify({ event: "media", media: { payload } });
const SILENCE = media(Buffer.alloc(160, 0xff).toString("base64"));

function newWorld(script?: Script) {
  const world = new World({ app, script, quota: { concurrentSessions: 1 } });
  onTestFinished(() => world.close());
  return world;
}

async function ring(world: World, config?: RunConfig) {
  const sessionId = await world.clock.wait(world.createSession({ config, channel: "phone" }));
  return openStream(world, sessionId, "MZ1");
}

async function openStream(world: World, sessionId: string, streamSid: string, redial?: "true") {
  const { clock, log } = world;
  const host = world.session(sessionId);
  const [twilio, ours] = socketPair(clock);
  const passes = createPasses(["secret"], clock);
  const call = { tenantId: "acme", sessionId, callId: "CA1" };
  const stream = {
    sessionId,
    received: [] as { event: string; mark?: object; media?: { payload: string } }[],
    closedWith: undefined as string | undefined,
    send: (data: string | Uint8Array) => twilio.send(data),
    view: () => clock.wait(host.stub().inspect()),
    events: async () => (await clock.wait(host.stub().events({ after: 0, limit: 100 }))).events,
    end: () => clock.wait(host.stub().end("test")),
    count: (name: string) => stream.received.filter(({ event }) => event === name).length,
    async listen(ms: number) {
      for (let passedMs = 0; passedMs < ms; passedMs += 20) {
        twilio.send(SILENCE);
        await clock.advance(20);
      }
    },
    async play(pcm: Uint8Array) {
      const mulaw = Buffer.from(toTelephone(pcm));
      for (let at = 0; at < mulaw.length; at += 160) {
        twilio.send(media(mulaw.toString("base64", at, at + 160)));
        await clock.advance(20);
      }
    },
    async say(text: string) {
      twilio.send(media(Buffer.from(pcmToMulaw(floatToPcm(onTheLine(text)))).toString("base64")));
      await stream.listen(1500);
    },
  };
  twilio.listen({
    message: (data) => stream.received.push(JSON.parse(data as string)),
    closed: (_, reason) => (stream.closedWith = reason),
  });
  const options = { ...call, canTransfer: true, clock, log, passes };
  await host.object.call((session) => serveStream(session, ours, options));
  const mediaFormat = { encoding: "audio/x-mulaw", sampleRate: 8000, channels: 1 };
  const customParameters = { pass: passes.issue(call), redial };
  const start = { streamSid, callSid: "CA1", customParameters, mediaFormat };
  twilio.send(JSON.stringify({ event: "start", start }));
  await stream.listen(100);
  return stream;
}

it("journals a gap for a first stream that never reached the session", async () => {
  const world = newWorld();
  const sessionId = await world.clock.wait(world.createSession({}));
  const redialled = await openStream(world, sessionId, "MZ2", "true");
  expect(await redialled.events()).toContainEqual(
    expect.objectContaining({ type: "gap", cause: "not_replayable" }),
  );
});

it("keeps the last word of a caller who hangs up on it", async () => {
  const stream = await ring(newWorld());
  await stream.play(speak("bye now"));
  stream.send(JSON.stringify({ event: "stop" }));
  await stream.listen(3500);
  expect(await stream.events()).toContainEqual(
    expect.objectContaining({ role: "user", text: "bye now" }),
  );
});

it("keeps the words of a line that dies in mid-sentence, and a gap for the rest", async () => {
  const world = newWorld();
  const stream = await ring(world);
  await stream.play(speak("cancel my"));
  await world.clock.advance(200_000);
  const events = await stream.events();
  expect(events).toContainEqual(
    expect.objectContaining({ role: "user", text: expect.stringMatching(/^cancel m/) }),
  );
  expect(events).toContainEqual(expect.objectContaining({ type: "gap", cause: "not_replayable" }));
});

describe("a caller who waits for a tool", () => {
  const script: Script = ({ results }) =>
    results.length > 0 ? "Done." : { call: { name: "slow" } };

  async function untilCue() {
    const world = newWorld(script);
    const stream = await ring(world);
    await stream.say("go");
    await stream.listen(1600);
    expect(stream.received.map(({ event }) => event)).toEqual(["media"]);
    return stream;
  }

  it("hears a cue that is cleared before the answer, and whose echo interrupts nothing", async () => {
    const stream = await untilCue();
    const cue = pcmToFloat(mulawToPcm(Buffer.from(stream.received[0]!.media!.payload, "base64")));
    const echo = floatToPcm(
      new Resampler(8000, 16_000).push(cue.map((it) => it * 10 ** (-25 / 20))),
    );
    await stream.play(echo);
    await stream.listen(4000);
    const sent = stream.received.map(({ event }) => event);
    expect(sent.slice(0, 5)).toEqual(["media", "media", "media", "clear", "media"]);
    expect(stream.count("clear")).toBe(1);
    const events = await stream.events();
    expect(events).toContainEqual(expect.objectContaining({ type: "tool", status: "failed" }));
    expect(events.filter(({ type }) => type === "playback")).toEqual([]);
  });

  it("is heard over the cue, which stops at once", async () => {
    const stream = await untilCue();
    const words = speak("no wait");
    await stream.play(words.subarray(0, 1280));
    expect(stream.received[1]).toMatchObject({ event: "clear" });
    await stream.play(words.subarray(1280));
    await stream.listen(1000);
    await stream.end();
    expect(await stream.events()).toContainEqual(expect.objectContaining({ text: "no wait" }));
  });
});

describe("a caller who waits in line", () => {
  it("hears hold audio until the call starts", async () => {
    const world = newWorld();
    const [first, second] = [await ring(world), await ring(world)];
    await second.listen(4500);
    expect([first.count("media"), second.count("media")]).toEqual([0, 2]);
    await first.end();
    await second.listen(5000);
    expect(second.received.map(({ event }) => event)).toEqual(["media", "media", "clear"]);
    expect(await second.view()).toMatchObject({ state: "live" });
  });

  it.each([
    ["speech", Buffer.concat([atLevel(speak("hello?"), -50), silence(500)]), 1],
    ["steady noise", steadyNoise(5000, -36, { kind: "fan" }), 0],
  ])("is asked to repeat only speech (%s)", async (_, sound, gaps) => {
    const world = newWorld();
    const [first, second] = [await ring(world), await ring(world)];
    await second.play(sound);
    await first.end();
    await second.listen(5000);
    expect((await second.events()).filter(({ type }) => type === "gap")).toHaveLength(gaps);
  });

  it("is transferred when the wait is too long", async () => {
    const world = newWorld();
    await ring(world);
    const waiting = await ring(world, { timeouts: { queueSeconds: 3 } });
    await waiting.listen(WAITING_CALL_MS + 1000);
    expect(waiting.closedWith).toBe("closed");
    expect((await waiting.view()).report).toMatchObject({
      reason: "transferred",
      error: { code: "wait_exceeded" },
    });
  });
});

it.each([
  ["binary", [new Uint8Array(8)], "malformed_frame"],
  ["no JSON", ["{"], "malformed_frame"],
  ["null", ["null"], "malformed_frame"],
  ["no base64", [media("%%")], "malformed_frame"],
  ["no key", ['{"event":"dtmf","dtmf":{"digit":"12"}}'], "malformed_frame"],
  ["eleven seconds of sound", [media("////".repeat(29_334))], "frame_too_large"],
  ["a flood", Array<string>(21_000).fill('{"event":"connected"}'), "flooding"],
  ["an event from the future", ['{"event":"hologram"}'], undefined],
])("answers %s, and leaves the session open", async (_, frames, code) => {
  const stream = await ring(newWorld());
  for (const frame of frames) stream.send(frame);
  await stream.listen(100);
  expect(stream.closedWith).toBe(code);
  expect(await stream.view()).toMatchObject({ state: "live" });
});

it("drops a stream that has gone quiet", async () => {
  const world = newWorld();
  const stream = await ring(world);
  await world.clock.advance(10_000);
  expect(stream.closedWith).toBe("dropped");
  expect(await stream.view()).toMatchObject({ transport: { caller: null } });
});

it.each([true, false])("closes after the last words (marks return: %s)", async (returned) => {
  const stream = await ring(newWorld());
  await stream.say("hello");
  await stream.end();
  await stream.listen(500);
  expect(stream.closedWith).toBeUndefined();
  if (returned) stream.send(JSON.stringify(stream.received.findLast(({ mark }) => mark)));
  await stream.listen(returned ? 40 : 3000);
  expect(stream.closedWith).toBe("closed");
});

it("answers a question that was still owed when its stream was replaced", async () => {
  const transfer = { call: { name: "transfer_to_agent", args: { agent_name: "expert" } } };
  const told: string[] = [];
  const world = newWorld(({ tools, text, notes }) => {
    told.push(...notes);
    return tools.includes(transfer.call.name) ? transfer : text;
  });
  const first = await ring(world);
  world.simulator.set({ setupDelayMs: 2000 });
  for (const digit of "42#") first.send(JSON.stringify({ event: "dtmf", dtmf: { digit } }));
  await first.listen(1000);
  const second = await openStream(world, first.sessionId, "MZ2");
  await second.listen(4000);
  const answer = expect.objectContaining({ name: "expert", text: "Keyed in: 42" });
  expect(await second.events()).toContainEqual(answer);
  expect(told.join()).toMatch(/Answer the caller.*was lost/);
});

it("leaves it to the model to tell speech from clatter, even if the app marks speech itself", async () => {
  const config = { realtimeInputConfig: { automaticActivityDetection: { disabled: true } } };
  const world = newWorld();
  const knock = Buffer.concat([silence(1100), steadyNoise(200, -35)]);
  const clatter = Buffer.concat(Array<Uint8Array>(8).fill(knock));
  world.simulator.teachNoise(fromTelephone(toTelephone(clatter)));
  const stream = await ring(world, config);
  await stream.play(Buffer.concat([speak("a question with a long answer"), clatter]));
  const answers = (await stream.events()).filter((it) => "role" in it && it.role === "agent");
  expect(answers).toMatchObject([{ text: "You said: a question with a long answer" }]);
  expect(answers[0]).not.toHaveProperty("interrupted");
});

describe("the filter of key tones", () => {
  function filtered(samples: Float32Array, leadSamples: number): number[] {
    const filter = new KeyToneFilter();
    const input = [...new Float32Array(leadSamples), ...samples, ...new Float32Array(400)];
    const output: number[] = [];
    while (input.length > 0) output.push(...filter.push(Float32Array.from(input.splice(0, 160))));
    return output.slice(160 + leadSamples, 160 + leadSamples + samples.length);
  }

  it("leaves nothing of any key, however short, soft and misaligned", () => {
    for (const key of "0123456789*#") {
      for (let lead = 0; lead < 80; lead += 7) {
        const tone = keyTone(key, 40).map((sample) => (lead % 2 ? sample : sample / 20));
        expect(filtered(tone, lead).filter((sample) => sample !== 0)).toEqual([]);
      }
    }
  });

  it("leaves speech as it is", () => {
    const speech = onTheLine("The quick brown fox jumps over the lazy dog, 0123456789.");
    for (let lead = 0; lead < 80; lead += 7) {
      const changed = filtered(speech, lead).filter((sample, index) => sample !== speech[index]);
      expect(changed).toHaveLength(0);
    }
  });
});

it("journals one gap for a crash, though speech from an earlier stream was still held", async () => {
  const world = newWorld(() => undefined);
  const first = await ring(world);
  await first.play(speak("cancel my order"));
  await openStream(world, first.sessionId, "MZ2", "true");
  world.session(first.sessionId).crash();
  const third = await openStream(world, first.sessionId, "MZ3", "true");
  expect((await third.events()).filter(({ type }) => type === "gap")).toHaveLength(2);
});

import { createServer } from "node:http";
import { join } from "node:path";
import { build } from "esbuild";
import type { Page } from "playwright-core";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { floatToPcm, OUTPUT_RATE } from "../../src/audio/pcm.ts";
import { Resampler } from "../../src/audio/resampler.ts";
import type { VoiceOptions } from "../../src/client/index.ts";
import { transcribe } from "../../src/simulator/index.ts";
import { startStack } from "../../src/local/stack.ts";
import { listen } from "../../src/testing/drills/network.ts";
import { launch, spoken, WAIT } from "./chromium.ts";
import type { Site } from "./site.ts";

declare const site: Site;

const RATE_HZ = 44_100;
const SENTENCE = "Good morning";
const LONG = "and so on ".repeat(40);

const { outputFiles } = await build({
  entryPoints: [join(import.meta.dirname, "site.ts")],
  conditions: ["holdline-source"],
  bundle: true,
  write: false,
});
const server = createServer(({ url }, response) => {
  const isScript = url === "/site.js";
  response.setHeader("content-type", isScript ? "text/javascript" : "text/html");
  response.end(isScript ? outputFiles[0]!.text : '<body><script src="/site.js"></script>');
});
const siteUrl = `http://${await listen(server)}`;

const [stack, browser] = await Promise.all([
  startStack({ simulator: { script: ({ text }) => text, switches: { generationRate: 50 } } }),
  launch(RATE_HZ, SENTENCE),
]);
afterAll(async () => {
  await Promise.all([stack.stop(), browser.close()]);
  server.close();
});

const poll = <Value>(page: Page, read: () => Value) => expect.poll(() => page.evaluate(read), WAIT);
const heard = () =>
  site.call.view.transcript.filter(({ role }) => role === "user").map(({ text }) => text);
const problem = () => site.voice.view.problem?.code;

async function joined(options?: VoiceOptions, request?: Parameters<typeof stack.createSession>[0]) {
  const [page, session] = await Promise.all([browser.open(siteUrl), stack.createSession(request)]);
  await page.evaluate((args) => site.join(args.session, args.options), { session, options });
  return { page, session };
}

async function answerAtLength(page: Page): Promise<void> {
  await page.evaluate((text) => site.call.sendText(text), LONG);
  await poll(page, () => site.voice.levels().agent).toBeGreaterThan(0);
}

test("audio that comes far faster than real time plays without a gap or a click", async () => {
  const { page } = await joined();
  await page.evaluate(() => site.record());
  await page.evaluate(() => site.call.sendText("Every chunk must meet the next."));
  await poll(page, () => probe.sent).toContain("played");
  // The recorder gets its samples a moment after they have played.
  const recorded = await page.evaluate(() => site.recorded.length);
  await poll(page, () => site.recorded.length).toBeGreaterThan(recorded + 8192);
  const samples = Float32Array.from(await page.evaluate(() => site.recorded));
  const pcm = floatToPcm(new Resampler(RATE_HZ, OUTPUT_RATE).push(samples));
  expect(transcribe(pcm)).toBe("Every chunk must meet the next.");
  // The voice's highest tone moves 0.0134 from one sample to the next.
  const steps = samples.subarray(1).map((sample, i) => Math.abs(sample - samples[i]!));
  expect(steps.reduce((a, b) => Math.max(a, b))).toBeLessThan(0.015);
});

test("a barge-in drops the queued audio before the page hears of it", async () => {
  const { page } = await joined();
  await answerAtLength(page);
  const speaking = await page.evaluate(() => {
    site.call.sendText("Oh");
    return new Promise((resolve) =>
      site.call.on(
        "signal",
        ({ type }) => type === "interrupted" && resolve(site.voice.view.speaking),
      ),
    );
  });
  expect(speaking).toBe(false);
  await poll(page, () => probe.sent.filter((type) => type === "played").length).toBe(2);
  // The first answer had many seconds left, and would still be heard.
  const { agent } = await page.evaluate(async () => {
    await site.record();
    while (site.recorded.length < 4096) await new Promise(requestAnimationFrame);
    return site.voice.levels();
  });
  expect(agent).toBe(0);
});

test("an answer that replaces a cut one is counted from its own start", async () => {
  const text = "and so on ".repeat(6);
  stack.simulator.set({ generationRate: 1 });
  onTestFinished(() => stack.simulator.set({ generationRate: 50 }));
  const { page } = await joined();
  const reports = await page.evaluateHandle(() => {
    const all: { turn: number; ms: number }[] = [];
    site.call.played = (turn, ms) => void all.push({ turn, ms });
    return all;
  });
  await page.evaluate((words) => site.call.sendText(words), text);
  await poll(page, () => site.call.view.transcript.at(-1)).toMatchObject({
    role: "agent",
    text: expect.stringContaining("and so on and so on"),
  });
  stack.simulator.connections.at(-1)!.drop();
  await expect.poll(() => reports.jsonValue(), WAIT).toHaveLength(2);
  const [cut, next] = await reports.jsonValue();
  expect([next!.turn, cut!.ms > 200]).toEqual([cut!.turn, true]);
  // The simulator says a character in 40 ms.
  expect(Math.abs(next!.ms - text.length * 40)).toBeLessThan(200);
});

test("a long recovery has a cue, which is not the agent's voice and ends with the wait", async () => {
  const calls = await Promise.all([joined(), joined({ cue: false }), joined({ halfDuplex: true })]);
  const pages = calls.map(({ page }) => page);
  for (const page of pages) {
    await poll(page, () => site.call.view.state).toBe("live");
    await page.evaluate(() =>
      site.call.on("signal", (it) => it.type === "cue" && (document.title = String(it.playing))),
    );
  }
  stack.simulator.refuseDials();
  onTestFinished(() => stack.simulator.refuseDials(0));
  for (const link of stack.simulator.connections) if (link.open) link.drop();
  for (const page of pages) await poll(page, () => document.title).toBe("true");
  const sound = () => [probe.loops, site.voice.view.speaking, probe.sent.includes("played")];
  expect(await Promise.all(pages.map((page) => page.evaluate(sound)))).toEqual([
    [1, false, false],
    [0, false, false],
    [0, false, false],
  ]);
  stack.simulator.refuseDials(0);
  await poll(pages[0]!, () => probe.loops).toBe(0);
});

test("mute ends the audio stream, and ending the call frees the microphone", async () => {
  const { page } = await joined();
  await page.evaluate(() => site.voice.startMicrophone());
  await poll(page, heard).toEqual([SENTENCE]);
  await page.evaluate(() => site.voice.mute());
  expect(await page.evaluate(() => probe.sent)).toContain("audioStreamEnd");
  await page.evaluate(() => site.call.end());
  expect(await page.evaluate(() => probe.tracks.map((track) => track.readyState))).toEqual([
    "ended",
  ]);
});

test("push-to-talk brackets speech when the session asks for that", async () => {
  const realtimeInputConfig = { automaticActivityDetection: { disabled: true } };
  const { page } = await joined({}, { config: { realtimeInputConfig } });
  await page.evaluate(async () => {
    site.voice.mute();
    await site.voice.startMicrophone();
    site.voice.talk(true);
  });
  await spoken(page);
  await page.evaluate(() => site.voice.talk(false));
  await poll(page, heard).toEqual([SENTENCE]);
  const marks = await page.evaluate(() => probe.sent.filter((type) => type.startsWith("activity")));
  expect(marks).toEqual(["activityStart", "activityEnd"]);
});

test("half-duplex sends no sound while the agent is heard", async () => {
  const { page } = await joined({ halfDuplex: true });
  await answerAtLength(page);
  await page.evaluate(() => site.voice.startMicrophone());
  await spoken(page);
  expect(await page.evaluate(() => [probe.sentSound, site.voice.view.speaking])).toEqual([0, true]);
});

test("a microphone can be chosen, and one that is unplugged gives way to the default", async () => {
  const { page } = await joined();
  await page.evaluate(() => site.voice.startMicrophone());
  await poll(page, () => site.voice.view.devices.length).toBeGreaterThan(1);
  const chosen = await page.evaluate(async () => {
    const { deviceId } = site.voice.view.devices.findLast(({ kind }) => kind === "audioinput")!;
    await site.voice.startMicrophone(deviceId);
    return deviceId;
  });
  await poll(page, () => site.voice.view.microphone).toBe(chosen);
  await page.evaluate(() => probe.tracks[1]!.dispatchEvent(new Event("ended")));
  await poll(page, () => site.voice.view.microphone).toBe("default");
  await poll(page, () => probe.tracks.map((t) => t.readyState)).toEqual(["ended", "ended", "live"]);
  await page.evaluate(() => site.voice.startMicrophone("none such").catch(() => {}));
  await poll(page, problem).toBe("device_unavailable");
});

test("the camera's pictures reach the model, and a dead microphone is reported", async () => {
  const { page } = await joined();
  const pictures: unknown[] = [];
  onTestFinished(
    stack.simulator.on((event) => {
      const video = event.type === "received" && event.frame.realtimeInput?.video;
      if (video) pictures.push(video);
    }),
  );
  await page.evaluate(async () => {
    await site.voice.startMicrophone();
    probe.tracks[0]!.enabled = false;
    await site.voice.startVideo();
  });
  await poll(page, problem).toBe("microphone_silent");
  await expect.poll(() => pictures[0], WAIT).toMatchObject({ mimeType: "image/jpeg" });
});

test("blocked sound is reported, and a click mends it", async () => {
  const session = await stack.createSession();
  const page = await browser.open(siteUrl);
  // Whatever Playwright evaluates counts as a gesture, so the page must do this by itself.
  await page.addInitScript((given) => {
    addEventListener("load", async () => {
      await site.join(given);
      site.voice.on("problem", ({ code }) => console.log(code));
      site.call.sendText("Hello");
    });
  }, session);
  const reported = page.waitForEvent("console", (line) => line.text() === "autoplay_blocked");
  await page.goto(siteUrl.replace("127.0.0.1", "localhost"));
  await reported;
  await page.mouse.click(10, 10);
  await poll(page, problem).toBeUndefined();
  await poll(page, () => probe.sent).toContain("played");
});

test("a second tab takes the call, and the first lets go of it", async () => {
  const { page, session } = await joined();
  await page.evaluate(() => site.voice.startMicrophone());
  await poll(page, heard).toEqual([SENTENCE]);
  const second = await page.context().newPage();
  await second.goto(siteUrl);
  await second.evaluate(
    (given) => site.join(given).then(() => site.call.sendText("Here")),
    session,
  );
  await poll(second, heard).toEqual([SENTENCE, "Here"]);
  await poll(page, () => [site.call.view.error?.code, probe.tracks[0]!.readyState]).toEqual([
    "superseded",
    "ended",
  ]);
});

test("useCall dials once under Strict Mode, and picks the call up when mounted again", async () => {
  const [page, session] = await Promise.all([browser.open(siteUrl), stack.createSession()]);
  const lines = () => expect.poll(() => page.locator("p").allTextContents(), WAIT);
  await page.evaluate((given) => site.render(given), session);
  await poll(page, () => site.hook?.status).toBe("connected");
  await page.evaluate(() => site.hook!.call!.sendText("One"));
  await lines().toEqual(["One", "One"]);
  await page.evaluate((given) => site.render({ ...given }), session);
  expect(await page.evaluate(() => probe.sent.filter((type) => type === "hello"))).toHaveLength(1);

  await page.evaluate(() => {
    probe.losing = true;
    site.hook!.call!.sendText("Two");
    site.render();
  });
  await lines().toEqual([]);
  await page.evaluate((given) => {
    probe.losing = false;
    site.render(given);
  }, session);
  await lines().toEqual(["One", "One", "Two", "Two"]);

  await page.evaluate(
    (given) => site.render({ ...given, url: `${given.url}?`, token: "bad" }),
    session,
  );
  await poll(page, () => site.hook?.error?.code).toBe("unauthorized");
});

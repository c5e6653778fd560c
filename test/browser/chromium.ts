import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { floatToPcm, INPUT_RATE, pcmToFloat } from "../../src/audio/pcm.ts";
import { Resampler } from "../../src/audio/resampler.ts";
import { wavHeader } from "../../src/audio/wav.ts";
import { silence, speak } from "../../src/simulator/index.ts";
import { installProbe } from "./probe.ts";

export const WAIT = { timeout: 20_000 };

export interface Chromium {
  /** A page that is closed after the test, and fails it by throwing or by breaking its CSP. */
  open(url: string, options?: BrowserContextOptions): Promise<Page>;
  close(): Promise<void>;
}

/** A browser whose microphone says `sentence` once, each time that it is opened. */
export async function launch(rateHz: number, sentence: string): Promise<Chromium> {
  const folder = mkdtempSync(join(tmpdir(), "holdline-browser-"));
  const wav = join(folder, "microphone.wav");
  const speech = Buffer.concat([silence(700), speak(sentence), silence(500)]);
  const pcm = floatToPcm(new Resampler(INPUT_RATE, rateHz).push(pcmToFloat(speech)));
  writeFileSync(wav, Buffer.concat([wavHeader(pcm.length, rateHz), pcm]));
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--autoplay-policy=document-user-activation-required",
      "--use-fake-device-for-media-stream",
      `--use-file-for-fake-audio-capture=${wav}%noloop`,
    ],
  });
  return {
    async open(url, options) {
      const context = await browser.newContext({
        permissions: ["microphone", "camera"],
        ...options,
      });
      await context.addInitScript(installProbe, rateHz);
      const page = await context.newPage();
      const faults: string[] = [];
      let underran = false;
      onTestFinished(async ({ task }) => {
        const failed = task.result?.state === "fail";
        // The assertion alone seldom says how far the call had got.
        if (failed) console.error(await page.locator("body").innerText());
        await context.close();
        expect(faults).toEqual([]);
        // The page was given damaged speech. `vitest.config.ts` retries on this error alone.
        if (failed && underran) throw new Error("Chromium's microphone underran.");
      });
      context.setDefaultTimeout(WAIT.timeout);
      context.on("weberror", (error) => faults.push(String(error.error())));
      context.on("console", (line) => {
        if (/Security Policy/.test(line.text())) faults.push(line.text());
        underran ||= line.text() === "microphone underrun";
      });
      await page.goto(url);
      return page;
    },
    async close() {
      await browser.close();
      rmSync(folder, { recursive: true });
    },
  };
}

/** Resolves once the microphone has said its sentence. */
export async function spoken(page: Page): Promise<void> {
  const done = () => page.evaluate(() => probe.voicedFrames > 0 && probe.quietFrames > 40);
  await expect.poll(done, WAIT).toBe(true);
}

function findChromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const path = process.env.CHROMIUM ?? folders.map((f) => join(f, "chromium")).find(existsSync);
  if (!path) throw new Error("Put `chromium` on PATH, or name a browser in CHROMIUM.");
  return path;
}

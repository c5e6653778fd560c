/** The resampler against sox, which makes the sound, converts it too, and measures the result. */
import { execFileSync, spawnSync } from "node:child_process";
import { expect, it } from "vitest";
import { Resampler } from "../../src/audio/resampler.ts";

const raw = (rate: number) => `-t f32 -c 1 -r ${rate} -`;

function sox(args: string, input?: Float32Array): Float32Array {
  const output = execFileSync("sox", ["-V1", ...args.split(" ")], { input });
  return new Float32Array(new Uint8Array(output).buffer);
}

/** In dB below full scale, of two seconds less their ends, where filters settle. */
function level(samples: Float32Array, rate: number, filter = ""): number {
  const args = `${raw(rate)} -n ${filter} trim 0.1 1.8 stats`.split(/ +/);
  const { stderr } = spawnSync("sox", args, { input: samples, encoding: "utf8" });
  return Number(/RMS lev dB +(\S+)/.exec(stderr)?.[1]?.replace("inf", "Infinity"));
}

const sweep = (rate: number, fromHz: number, toHz: number) =>
  sox(`-r ${rate} -n ${raw(rate)} synth 2 sine ${fromHz}:${toHz} gain -6`);

it.each([
  [24_000, 8000],
  [8000, 16_000],
])("%i to %i Hz gives sox's samples across the telephone's band", (from, to) => {
  const input = sweep(from, 100, 3400);
  const lag = (30 * to) / 8000;
  const ours = new Resampler(from, to).push(input).subarray(lag);
  const theirs = sox(`${raw(from)} ${raw(to)} rate -v`, input);
  const difference = ours.map((sample, index) => sample - theirs[index]!);
  expect(level(difference, to) - level(theirs, to)).toBeLessThan(-60);
});

it("keeps aliases 60 dB down on the way to the telephone", () => {
  const input = sweep(24_000, 4000, 11_900);
  const output = new Resampler(24_000, 8000).push(input);
  expect(level(output, 8000) - level(input, 24_000)).toBeLessThan(-60);
});

it("keeps images 60 dB down on the way from it", () => {
  const input = sweep(8000, 100, 3900);
  const output = new Resampler(8000, 16_000).push(input);
  expect(level(output, 16_000, "sinc -t 100 4050") - level(input, 8000)).toBeLessThan(-60);
});

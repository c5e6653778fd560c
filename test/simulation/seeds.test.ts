import { expect, test } from "vitest";
import { simulate } from "../../src/testing/simulation/run.ts";

const SEEDS = 300;

test(`${SEEDS} fault schedules break no promise, and reach the rare branches`, async () => {
  const reached = new Set<string>();
  const broken: string[] = [];
  for (let seed = 1; seed <= SEEDS; seed++) {
    const outcome = await simulate(seed);
    broken.push(...outcome.violations.map((violation) => `seed ${seed}: ${violation}`));
    for (const branch of outcome.reached) reached.add(branch);
  }
  expect(broken).toEqual([]);
  expect([...reached]).toEqual(
    expect.arrayContaining([
      "failure: resume",
      "failure: rebuild",
      "restart: resume",
      "rotation: resume",
      "wake: resume",
      "action retried",
      "action: withdrawn",
      "action: handed_over",
      "outcome: compensated",
      "outcome: escalated",
    ]),
  );
}, 120_000);

test("a seed replays exactly", async () => {
  for (const seed of [3, 57, 1009]) {
    const [first, second] = [await simulate(seed), await simulate(seed)];
    expect(first.timeline().length).toBeGreaterThan(10);
    expect(second.timeline()).toEqual(first.timeline());
  }
});

import { expect, it } from "vitest";
import plan from "../../examples/support/local/drills.ts";
import type { DrillPlan } from "../../src/testing/drills/plan.ts";
import { asJson } from "../../src/testing/drills/report.ts";
import { runDrills } from "../../src/testing/drills/run.ts";

const config = "wrangler.toml";

it("survives kill -9 at each step of a handoff, and passes no drill that it should not", async () => {
  const { userId, handoff, write } = plan as unknown as DrillPlan;
  const doubling: DrillPlan["write"] = {
    ...write!,
    effects: async (...given) => 2 * (await write!.effects(...given)),
  };
  const names = ["lost-response", "killed-handoff"];
  const report = await runDrills({ config, names, plan: { userId, handoff, write: doubling } });
  expect(asJson(report)).toMatchObject({
    drills: [
      { name: "lost-response", passed: false, problems: ["The destination has 2 effects."] },
      { name: "killed-handoff", passed: true },
    ],
    metrics: { duplicateEffectRate: 1, recoverySuccessRate: 1, stateLossRate: 0 },
  });
});

it("skips a drill whose facts the project has not given, and says which", async () => {
  const report = await runDrills({ config, names: ["end-with-work"], plan: { reads: [] } });
  expect(asJson(report).drills).toEqual([
    {
      name: "end-with-work",
      passed: false,
      skipped: "local/drills.ts has no reads or write or firstStep.",
    },
  ]);
});

it("names the drills when asked for one that does not exist", async () => {
  await expect(runDrills({ config, names: ["fire"] })).rejects.toThrow(
    /no drill "fire".*one-record/,
  );
});

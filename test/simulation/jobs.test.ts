import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

function sweep(jobs: number) {
  const options = `--from 7 --seeds 5 --timeline --json --jobs ${jobs}`.split(" ");
  const args = ["--disable-warning=ExperimentalWarning", "scripts/simulate.ts", ...options];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  // Progress is reported by the wall clock.
  return { status, stdout, stderr: stderr.replaceAll(/^\d+ of \d+ runs.*\n/gm, "") };
}

test("a sweep prints the same on two threads as on one", () => {
  const shared = sweep(2);
  expect(shared.stderr.match(/(?<=Replay it: .* --from )\d+/g)?.join()).toBe("7,8,9,10,11");
  expect(JSON.parse(shared.stdout)).toMatchObject({ runs: 5 });
  expect(shared).toEqual(sweep(1));
}, 60_000);

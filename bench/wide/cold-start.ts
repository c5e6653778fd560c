import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { elapsedMs, figure, inTurn, median } from "../rig/figures.ts";
import { BENCH, INSTANT, type Measure, withOwnStack } from "../rig/rig.ts";
import { openingMs } from "./conversation.ts";
import { medianOf } from "./growth.ts";

export const coldStart: Measure = () =>
  withOwnStack({}, async (stack) => {
    stack.simulator.set(INSTANT);
    await stack.apiKey();
    const starts = await inTurn(3, async () => ({
      bootMs: await elapsedMs(() => stack.killWorkerd()),
      extraMs: (await openingMs(stack)) - (await openingMs(stack)),
    }));
    return [
      figure(
        "cold start: workerd loads both Workers (ms)",
        median(starts.map(({ bootMs }) => bootMs)),
      ),
      figure(
        "cold start: the first call, over the second (ms)",
        median(starts.map(({ extraMs }) => extraMs)),
      ),
      await medianOf("cold start: Node imports the built client", importMs, 3),
    ];
  });

async function importMs(): Promise<number> {
  const code = `const from = performance.now(); await import("holdline/client"); console.log(performance.now() - from);`;
  const options = { cwd: BENCH, timeout: 30_000 };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--input-type=module", "-e", code],
    options,
  );
  return parseFloat(stdout);
}

/** Runs seeded fault schedules against the real rules, and reports any broken promise. */
import { Command, InvalidArgumentError } from "commander";
import { runSeeds } from "./simulate/sweep.ts";

const SHOWN_FAILURES = 3;
const TIMELINE_LINES = 80;

function count(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

function positive(text: string): number {
  if (count(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give 1 or more.");
}

const { seeds, from, jobs, json, timeline } = new Command("npm run simulate --")
  .option("--seeds <n>", "how many seeds to run", count, 1000)
  .option("--from <seed>", "the first seed", count, 1)
  .option("--jobs <n>", "how many threads share the seeds", positive, 1)
  .option("--timeline", "print the whole timeline of every run")
  .option("--json", "print the result as JSON")
  .parse()
  .opts<{ seeds: number; from: number; jobs: number; json?: true; timeline?: true }>();

const failures: { seed: number; violations: string[] }[] = [];
const reached = new Map<string, number>();
const kinds = new Map<string, number[]>();
const utterances = { total: 0, judged: 0 };
let progressAt = performance.now();

for await (const outcome of runSeeds({ from, seeds, jobs, everyTimeline: timeline ?? false })) {
  const { seed, violations } = outcome;
  for (const branch of outcome.reached) reached.set(branch, (reached.get(branch) ?? 0) + 1);
  utterances.total += outcome.utterances.total;
  utterances.judged += outcome.utterances.judged;
  // What follows the kind, in brackets, is particular to the run.
  for (const kind of new Set(violations.map((violation) => violation.split(" (")[0]!))) {
    if (!kinds.has(kind)) kinds.set(kind, []);
    kinds.get(kind)!.push(seed);
  }
  if (violations.length > 0) {
    failures.push({ seed, violations });
    console.error(`seed ${seed}: ${violations.join("; ")}`);
  }
  if (timeline || (violations.length > 0 && failures.length <= SHOWN_FAILURES && !json)) {
    console.error(outcome.timeline.slice(0, timeline ? Infinity : TIMELINE_LINES).join("\n"));
    console.error(`Replay it: npm run simulate -- --from ${seed} --seeds 1 --timeline\n`);
  }
  if (performance.now() - progressAt > 10_000) {
    progressAt = performance.now();
    console.error(`${seed - from + 1} of ${seeds} runs, ${failures.length} failed`);
  }
}

const branches = [...reached].toSorted(([a], [b]) => a.localeCompare(b));
if (json) {
  const result = { runs: seeds, violations: failures.length, failures, utterances };
  console.log(JSON.stringify({ ...result, reached: Object.fromEntries(branches) }));
} else {
  for (const [branch, runs] of branches) console.log(`${String(runs).padStart(7)}  ${branch}`);
  for (const [kind, failed] of [...kinds].toSorted(([, a], [, b]) => b.length - a.length)) {
    console.log(
      `${String(failed.length).padStart(7)}  ${kind}, as in ${failed.slice(0, 5).join(", ")}`,
    );
  }
  const share = ((100 * utterances.judged) / utterances.total).toFixed(1);
  console.log(`${utterances.total} utterances, ${share}% judged; the rest never reached a session`);
  console.log(`${seeds} runs, ${failures.length} with a broken promise`);
}
process.exitCode = failures.length > 0 ? 1 : 0;

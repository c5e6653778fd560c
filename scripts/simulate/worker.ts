/** One thread of a sweep. It runs every `jobs`th seed, and posts each result. */
import { parentPort, workerData } from "node:worker_threads";
import { simulate } from "../../src/testing/simulation/run.ts";

export interface Sweep {
  from: number;
  seeds: number;
  jobs: number;
  /** Otherwise only a run that broke a promise has its timeline written out. */
  everyTimeline: boolean;
}

export interface SeedResult {
  seed: number;
  violations: string[];
  reached: Set<string>;
  utterances: { total: number; judged: number };
  timeline: string[];
}

const { from, seeds, jobs, everyTimeline, job } = workerData as Sweep & { job: number };

for (let seed = from + job; seed < from + seeds; seed += jobs) {
  const outcome = await simulate(seed).catch((error: unknown) => ({
    violations: [`the run itself failed: ${error instanceof Error ? error.stack : String(error)}`],
    reached: new Set<string>(),
    utterances: { total: 0, judged: 0 },
    timeline: (): string[] => [],
  }));
  const timeline = everyTimeline || outcome.violations.length > 0 ? outcome.timeline() : [];
  parentPort!.postMessage({ ...outcome, seed, timeline } satisfies SeedResult);
}

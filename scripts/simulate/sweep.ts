/** Deals seeds out to threads in turn, and reads their results back in the order of the seeds. */
import { on } from "node:events";
import { Worker } from "node:worker_threads";
import type { SeedResult, Sweep } from "./worker.ts";

export async function* runSeeds(sweep: Sweep): AsyncIterable<SeedResult> {
  const { from, seeds, jobs } = sweep;
  const workers = Array.from({ length: Math.min(jobs, seeds) }, (_, job) => {
    const workerData = { ...sweep, job };
    return new Worker(new URL("worker.ts", import.meta.url), { workerData });
  });
  const inboxes = workers.map((worker) => on(worker, "message", { close: ["exit"] }));
  try {
    for (let index = 0; index < seeds; index++) {
      const message = await inboxes[index % jobs]!.next();
      if (message.done) throw new Error(`Seed ${from + index} never finished.`);
      yield message.value[0] as SeedResult;
    }
  } finally {
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
}

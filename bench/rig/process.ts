/** What Linux has counted for a process. */
import { readdirSync, readFileSync } from "node:fs";
import { sum } from "./figures.ts";

/** User and system time of all threads. `stat` has the same, but only in ticks of 10 ms. */
export function cpuMs(pid: number): number {
  const tasks = `/proc/${pid}/task`;
  const stats = readdirSync(tasks).map((id) => readFileSync(`${tasks}/${id}/schedstat`, "utf8"));
  return sum(stats.map((stat) => parseInt(stat))) / 1e6;
}

import type { DrillReport } from "./run.ts";

type Metrics = DrillReport["metrics"];

const percent = (rate: number) => `${Number((rate * 100).toFixed(1))}%`;

const FIGURES: Record<keyof Metrics, [label: string, format: (value: number) => string]> = {
  recoverySuccessRate: ["Recovery success rate", percent],
  duplicateEffectRate: ["Duplicate effect rate", percent],
  stateLossRate: ["State loss rate", percent],
  orphanTasks: ["Orphan tasks", String],
  humanTakeoverRate: ["Human takeover rate", percent],
  costPerSuccessfulTaskUsd: [
    "Cost per successful task",
    (usd) => `$${usd.toFixed(5)} (simulated tokens)`,
  ],
};

/** A drill that did not pass says why, under `skipped` or `problems`. */
export function asJson({ drills, metrics }: DrillReport) {
  const rows = drills.map(({ name, outcome, lines }) => ({
    name,
    passed: outcome === "passed",
    ...(outcome === "skipped" && { skipped: lines[0] }),
    ...(outcome === "failed" && { problems: lines }),
  }));
  return { drills: rows, metrics };
}

export function asLines({ drills, metrics }: DrillReport): string[] {
  const rows = drills.flatMap(({ name, title, outcome, lines, seconds }) => [
    `${(outcome === "failed" ? "FAILED" : outcome).padEnd(9)}${name.padEnd(21)}${title.padEnd(37)}${seconds.toFixed(1).padStart(5)} s`,
    ...lines.map((line) => `${" ".repeat(9)}${line}`),
  ]);
  const figures = Object.entries(FIGURES).map(([name, [label, format]]) => {
    const value = metrics[name as keyof Metrics];
    return `${label.padEnd(30)}${value === null ? "not measured" : format(value)}`;
  });
  const counts = Map.groupBy(drills, ({ outcome }) => outcome);
  const total = [...counts].map(([outcome, { length }]) => `${length} ${outcome}`).join(", ");
  return ["", ...rows, "", ...figures, "", `${total}.`];
}

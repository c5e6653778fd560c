import { Figures, type Overview, Totals } from "../protocol/directory-records.ts";
import { SECOND_MS } from "../protocol/time.ts";
import { FIGURES } from "./figures.ts";

/** These can fall, as when a task is opened again, so they are no counters. */
const GAUGES: (keyof Totals)[] = ["successfulTasks"];

interface Metric {
  name: string;
  type: "counter" | "gauge";
  help: string;
  /** Label values are our own words, which need no escaping. */
  samples: [labels: string, value: number | null][];
}

/** Prometheus's text format. A figure with nothing to divide by has no sample. */
export function prometheusText(tenantId: string, overview: Overview, allTime: Totals): string {
  const gauge = (name: string, help: string, samples: Metric["samples"]): Metric => ({
    name,
    type: "gauge",
    help,
    samples,
  });
  const by = (label: string, values: Record<string, number>): Metric["samples"] =>
    Object.entries(values).map(([name, value]) => [`,${label}="${name}"`, value]);

  const metrics = [
    ...Figures.keyof().options.map((name) =>
      gauge(name, FIGURES[name].meaning, [["", overview.figures[name]]]),
    ),
    ...Totals.keyof().options.map((name): Metric => ({
      name,
      type: GAUGES.includes(name) ? "gauge" : "counter",
      help: "Since the tenant was created.",
      samples: [["", allTime[name]]],
    })),
    gauge("openSessions", "Sessions in each state.", by("state", overview.openSessions)),
    gauge("inbox", "What waits for an operator.", by("kind", overview.inbox)),
    gauge("brake", "1 while the brake is applied.", [["", Number(overview.brake.brake !== "off")]]),
    gauge("spentTodayUsd", "Since midnight UTC.", [["", overview.spentTodayUsd]]),
  ];
  return metrics.map((metric) => render(tenantId, metric)).join("");
}

function render(tenantId: string, { name, type, help, samples }: Metric): string {
  const unit = name.endsWith("Ms") ? SECOND_MS : 1;
  const words = name.replace(/Ms$/, "Seconds").replaceAll(/[A-Z]/g, "_$&").toLowerCase();
  const full = `holdline_${words}${type === "counter" ? "_total" : ""}`;
  const lines = samples.map(([labels, value]) =>
    value === null ? "" : `${full}{tenant="${tenantId}"${labels}} ${value / unit}\n`,
  );
  return `# HELP ${full} ${help}\n# TYPE ${full} ${type}\n${lines.join("")}`;
}

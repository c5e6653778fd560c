import { Command } from "commander";
import { printable, printJson, progress } from "./output.ts";
import { configOption, ledgerConfigOption, type ProjectOptions } from "./project.ts";

interface Options extends ProjectOptions {
  basePath: string;
  json?: boolean;
}

export const drillCommand = new Command("drill")
  .description("Break this project's Workers in six ways, in local workerd, and judge the results.")
  .argument("[drills...]", "the drills to run (default: all)")
  .addOption(configOption())
  .addOption(ledgerConfigOption())
  .option("--base-path <path>", "where your app mounts Holdline's routes", "")
  .option("--json", "print the result as JSON")
  .action(drill);

async function drill(names: string[], { json, ...options }: Options): Promise<void> {
  // Loaded here, so that other commands start without Miniflare.
  const { runDrills } = await import("../testing/drills/run.ts");
  const { asJson, asLines } = await import("../testing/drills/report.ts");
  const report = await runDrills({ ...options, names, onProgress: progress });
  if (json) printJson(asJson(report));
  else console.log(asLines(report).map(printable).join("\n"));
  if (report.drills.some(({ outcome }) => outcome === "failed")) process.exitCode = 1;
}

/**
 * Shows that the checks can fail. It takes one safeguard at a time out of a temporary copy of the
 * source, and a drill or the simulation must notice. The product has no switch for any of this.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Argument, Command } from "commander";
import { simulate } from "../src/testing/simulation/run.ts";
import { type Edit, type Removal, REMOVALS } from "./safeguards/removals.ts";

const ROOT = join(import.meta.dirname, "..");
const COPIED = ["src", "durable-objects", "examples", "scripts", "package.json", "tsconfig.json"];
const CONFIGS = ["wrangler.toml", "wrangler.ledger.toml"];
const MAX_SEEDS = 3000;
const TIMEOUT_MS = 300_000;
const SIDE_BY_SIDE = 2;

function edited(folder: string, { file, find, put }: Edit): string {
  const parts = readFileSync(join(folder, file), "utf8").split(find);
  if (parts.length === 2) return parts.join(put);
  throw new Error(`${file} has "${find}" ${parts.length - 1} times. Mend the removal.`);
}

/** What Node prints, until it exits or the reader has seen enough. */
async function* linesOf(folder: string, args: string[]): AsyncIterable<string> {
  const child = spawn(process.execPath, ["--conditions=holdline-source", ...args], {
    cwd: folder,
    stdio: ["ignore", "ignore", "pipe"],
    timeout: TIMEOUT_MS,
  });
  const exited = once(child, "exit");
  try {
    yield* createInterface(child.stderr);
  } finally {
    child.kill();
    await exited;
  }
}

async function bySimulation(folder: string, { symptom }: Removal): Promise<string> {
  const args = ["scripts/simulate.ts", "--json", "--seeds", String(MAX_SEEDS)];
  for await (const line of linesOf(folder, args)) {
    const [, seed, violations = ""] = /^seed (\d+): (.*)/.exec(line) ?? [];
    const caught = violations.split("; ").find((violation) => seed && symptom.test(violation));
    // A seed that fails with the safeguard in place shows nothing.
    if (caught && (await simulate(Number(seed))).violations.length === 0) {
      return `seed ${seed}: ${caught}`;
    }
  }
  throw new Error(`No seed up to ${MAX_SEEDS} reported ${symptom}.`);
}

async function byDrill(folder: string, drill: string, { symptom }: Removal): Promise<string> {
  const printed: string[] = [];
  for await (const line of linesOf(folder, ["src/cli/main.ts", "drill", drill])) printed.push(line);
  const caught = printed.find((line) => line.startsWith("  ✗ ") && symptom.test(line));
  if (caught) return `drill ${drill}: ${caught.slice(4)}`;
  throw new Error(`The drill did not report ${symptom}. It printed:\n${printed.join("\n")}`);
}

async function catchOf(removal: Removal): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "holdline-safeguard-"));
  try {
    for (const path of [...COPIED, ...CONFIGS]) {
      cpSync(join(ROOT, path), join(folder, path), { recursive: true });
    }
    symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
    for (const edit of removal.edits) writeFileSync(join(folder, edit.file), edited(folder, edit));
    const { drill } = removal;
    return await (drill ? byDrill(folder, drill, removal) : bySimulation(folder, removal));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const names = REMOVALS.map(({ name }) => name);
const { args } = new Command("npm run safeguards --")
  .addArgument(new Argument("[safeguards...]", "all by default").choices(names))
  .parse();
const chosen = REMOVALS.filter(({ name }) => args.length === 0 || args.includes(name));
const queue = chosen.values();
let caught = 0;

async function work(): Promise<void> {
  for (const removal of queue) {
    const name = removal.name.padEnd(22);
    try {
      console.log(`caught  ${name} ${await catchOf(removal)}`);
      caught++;
    } catch (error) {
      console.log(`FAILED  ${name} ${(error as Error).message}`);
    }
  }
}

await Promise.all(Array.from({ length: SIDE_BY_SIDE }, work));
console.log(`${caught} of ${chosen.length} removals were caught.`);
process.exitCode = caught === chosen.length ? 0 : 1;

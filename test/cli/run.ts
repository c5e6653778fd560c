import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

const MAIN = join(import.meta.dirname, "../../src/cli/main.ts");

interface Outcome {
  code: number;
  stdout: string;
  stderr: string;
}

/** A folder for one test file. Call it at the top level. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "holdline-cli-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Runs the command line with no variables but `env`, so that it finds no real key. */
export function holdline(
  cwd: string,
  args: string[],
  { env = {}, stdin = "" }: { env?: Record<string, string>; stdin?: string } = {},
): Promise<Outcome> {
  return new Promise((resolve) => {
    const child = execFile(
      process.execPath,
      ["--conditions=holdline-source", MAIN, ...args],
      { cwd, env },
      (_, stdout, stderr) => resolve({ code: child.exitCode ?? -1, stdout, stderr }),
    );
    child.stdin?.end(stdin);
  });
}

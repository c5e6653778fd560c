import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const ROOT = join(import.meta.dirname, "../..");
const ORDER = "holdline(imports)";
const CIRCLE = "import(no-cycle)";

/** Lints a project of `files` with this project's settings, and gives the files that `rule` refuses. */
function refused(rule: string, files: Record<string, string>): string[] {
  const project = mkdtempSync(join(tmpdir(), "holdline-lint-"));
  onTestFinished(() => rmSync(project, { recursive: true }));
  for (const path of [".oxlintrc.json", "scripts/import-rules.ts"]) {
    cpSync(join(ROOT, path), join(project, path));
  }
  for (const [path, text] of Object.entries({ ...files, "package.json": '{"type":"module"}' })) {
    mkdirSync(dirname(join(project, path)), { recursive: true });
    writeFileSync(join(project, path), text);
  }
  const oxlint = join(ROOT, "node_modules/oxlint/bin/oxlint");
  const run = spawnSync(process.execPath, [oxlint, "--format=json"], {
    cwd: project,
    encoding: "utf8",
  });
  const report = JSON.parse(run.stdout) as { diagnostics: { code: string; filename: string }[] };
  const found = report.diagnostics.filter(({ code }) => code === rule);
  if (found.length > 0) expect(run.status).toBe(1);
  return found.map(({ filename }) => filename).sort();
}

const value = (path: string) => `import { a } from "${path}"; export const b = a;`;
const type = (path: string) => `import type { A } from "${path}"; export type B = A;`;

test("imports against the rules are refused, however they are written", () => {
  const files = {
    "src/protocol/up.ts": value("../audio/a.ts"),
    "src/protocol/type.ts": type("../session/a.ts"),
    "src/protocol/export.ts": 'export { a } from "../audio/a.ts";',
    "src/protocol/export-all.ts": 'export * from "../audio/a.ts";',
    "src/protocol/lazy.ts": 'export const a = import("../audio/a.ts");',
    "src/protocol/inline.ts": 'export type A = import("../audio/a.ts").A;',
    "src/ledger/hidden.ts": 'export type A = import("./a.ts").A;',
    "src/ledger/same-row.ts": value("../session/a.ts"),
    "src/session/same-row.ts": value("../ledger/a.ts"),
    "src/cli/outside.ts": value("../../test/a.ts"),
    "src/http/runtime.ts": value("cloudflare:workers"),
    "src/testing/package.ts": value("holdline/client"),
    "src/unlisted/a.ts": value("../protocol/a.ts"),
    "src/define/model.ts": type("../gemini/a.ts"),
    "src/session/link/model.ts": value("../../gemini/a.ts"),
    "src/session/sdk.ts": type("@google/genai"),
    "src/session/entry.ts": value("../index.ts"),
    "src/index.ts": value("./gemini/index.ts"),
    "src/session/turns/sibling.ts": type("../link/a.ts"),
    "src/session/turns/store.ts": value("../store/a.ts"),
    "src/session/turns/input.ts": value("../input/a.ts"),
    "src/session/tools/deep/top.ts": type("../../dispatch.ts"),
    "durable-objects/local.ts": value("../src/testing/a.ts"),
    "examples/support/inside.ts": value("../../src/index.ts"),
  };
  expect(refused(ORDER, files)).toEqual(Object.keys(files).sort());
});

test("imports within the rules pass", () => {
  const files = {
    "src/cli/down.ts": value("../protocol/a.ts"),
    "src/cli/library.ts": value("zod"),
    "src/testing/kit/entry.ts": value("../../index.ts"),
    "src/index.ts": value("./gemini/catalog.ts"),
    "src/session/dispatch.ts": value("./turns/a.ts"),
    "src/session/turns/own.ts": value("./a.ts"),
    "src/session/turns/store.ts": type("../store/a.ts"),
    "src/session/turns/input.ts": type("../input/a.ts"),
    "src/session/turns/timing.ts": value("../timing.ts"),
    "src/session/turns/ports.ts": value("../ports.ts"),
    "src/session/turns/lifecycle.ts": value("../lifecycle.ts"),
    "src/session/turns/audio.ts": value("../../audio/a.ts"),
    "durable-objects/runtime.ts": value("cloudflare:workers"),
    "examples/support/named.ts": value("holdline"),
  };
  expect(refused(ORDER, files)).toEqual([]);
});

test.each([
  ["a value", value("./a.ts")],
  ["a type", type("./a.ts")],
  ["an inline type", 'import { type A } from "./a.ts"; export type B = A;'],
  ["an exported type", 'export type { A } from "./a.ts";'],
])("a circle that is closed by %s is refused", (_, closing) => {
  const files = {
    "src/ledger/a.ts": type("./b.ts"),
    "src/ledger/b.ts": type("./c.ts"),
    "src/ledger/c.ts": closing,
  };
  expect(refused(CIRCLE, files)).toEqual(Object.keys(files));
});

/**
 * Does what a newcomer does, in an empty folder outside the checkout: once with the tarball from
 * `npm pack`, and once with a git URL. Name `tarball` or `git` to run only that one.
 */
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const STEP_TIMEOUT_MS = 10 * 60_000;
const CHECKOUT = dirname(import.meta.dirname);
const HOLDLINE = "node_modules/.bin/holdline";

/** A declaration that does not resolve becomes `any` in silence, which this would not accept. */
const TYPED_ENTRY_POINTS = `
import { agent } from "holdline";
import { connect } from "holdline/client";
import { createGateway } from "holdline/durable-objects";
import { useCall } from "holdline/react";
import { testWorld } from "holdline/testing";

type Instance<Class> = Class extends new (...args: never) => infer Made ? Made : never;
type Known<Value> = 0 extends 1 & Value ? never : true;
export const typed: [
  Known<ReturnType<typeof agent>["name"]>,
  Known<Awaited<ReturnType<typeof connect>>["view"]>,
  Known<Instance<ReturnType<typeof createGateway>["Session"]>>,
  Known<ReturnType<typeof useCall>>,
  Known<ReturnType<typeof testWorld>["simulator"]>,
] = [true, true, true, true, true];
`;

/** This Node, but none of the checkout's other programs, and no key that could be spent. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(GEMINI|GOOGLE|HOLDLINE)_/.test(name)),
  ),
  PATH: [dirname(process.execPath), ...(process.env.PATH ?? "").split(delimiter)]
    .filter((folder) => !folder.endsWith(join("node_modules", ".bin")))
    .join(delimiter),
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_HIDE_BANNER: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_prefer_offline: "true",
};

function run(cwd: string, program: string, ...args: string[]): string {
  console.log(`  ${program} ${args.join(" ")}`);
  return execFileSync(program, args, { cwd, env, encoding: "utf8", timeout: STEP_TIMEOUT_MS });
}

function tarball(scratch: string): string {
  const name = run(CHECKOUT, "npm", "pack", "--silent", "--pack-destination", scratch);
  return join(scratch, name.trim());
}

/** A repository of the files as they stand, so that uncommitted work is checked too. */
function git(scratch: string): string {
  const repository = join(scratch, "holdline.git");
  const tree = [`--git-dir=${repository}`, `--work-tree=${CHECKOUT}`];
  const author = ["-c", "user.name=check", "-c", "user.email=check@example.invalid"];
  run(scratch, "git", "init", "--quiet", "--bare", repository);
  run(CHECKOUT, "git", ...tree, "add", "--all");
  run(CHECKOUT, "git", ...tree, ...author, "commit", "--quiet", "--no-gpg-sign", "-m", "Check");
  return `git+${pathToFileURL(repository).href}`;
}

async function checkPage(url: string): Promise<void> {
  const page = await fetch(url);
  assert.equal(page.status, 200, new URL(url).pathname);
  const script = /<script[^>]* src="([^"]+)"/.exec(await page.text())?.[1];
  assert.ok(script, `${page.url} has no script`);
  const { headers } = await fetch(new URL(script, page.url));
  assert.match(headers.get("content-type") ?? "", /javascript/, script);
}

async function checkRunning(project: string): Promise<void> {
  const args = ["dev", "--json", "--port", "0"];
  const dev = spawn(HOLDLINE, args, {
    cwd: project,
    env,
    stdio: ["ignore", "pipe", "inherit"],
    timeout: STEP_TIMEOUT_MS,
  });
  const exited = once(dev, "exit");
  try {
    const { value: ready } = await createInterface(dev.stdout)[Symbol.asyncIterator]().next();
    assert.ok(ready, "holdline dev ended before it was ready");
    const { url, consoleUrl } = JSON.parse(ready) as { url: string; consoleUrl: string };
    const said = run(project, HOLDLINE, "talk", "Book a table for Friday", "Is Friday free?");
    assert.match(said, /Your table is booked.*11 tables are free/s);
    assert.match(run(project, HOLDLINE, "inspect", "latest"), /book_table succeeded/);
    assert.match(run(project, HOLDLINE, "doctor"), /ok +ledger +dead-letter queue/);
    await checkPage(url);
    await checkPage(consoleUrl);
  } finally {
    dev.kill();
    await exited;
  }
}

async function checkProject(project: string, source: string): Promise<void> {
  mkdirSync(project);
  run(project, "npm", "install", "--prefix", ".", source);
  run(project, HOLDLINE, "init");
  run(project, "npm", "install");
  writeFileSync(join(project, "src/entry-points.ts"), TYPED_ENTRY_POINTS);
  run(project, "npm", "run", "typecheck");
  assert.match(run(project, "npm", "test", "--", "--test-reporter=tap"), /^# pass [1-9]/m);
  await checkRunning(project);

  mkdirSync(join(project, ".secrets"));
  writeFileSync(join(project, ".secrets/gateway.json"), '{ "GEMINI_API_KEY": "not-a-key" }');
  run(project, HOLDLINE, "secrets");
  run(project, "npm", "run", "deploy", "--", "--secrets", "--dry-run", "--outdir", "bundles");
  console.log(run(project, "node", join(CHECKOUT, "scripts/check-bundles.ts"), "bundles"));
}

const sources = [tarball, git].filter(({ name }) => (process.argv[2] ?? name) === name);
assert.ok(sources.length > 0, "Name tarball, git or nothing.");
const scratch = mkdtempSync(join(tmpdir(), "holdline-package-"));
try {
  for (const source of sources) {
    console.log(`From ${source.name}:`);
    await checkProject(join(scratch, `from-${source.name}`), source(scratch));
  }
} finally {
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}

// @ts-check
// Plain JavaScript, because it runs on a Node that may be too old to read TypeScript.
// npm scripts look in node_modules/.bin first, so a link there upgrades every script.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
if (major > 22 || (major === 22 && minor >= 19)) process.exit(0);

const prefix = resolve("node_modules/.cache/node");
const node = resolve(prefix, "bin/node");
if (!existsSync(node)) {
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "-c", "conda-forge", "nodejs=24"];
  if (spawnSync("micromamba", args, { stdio: ["ignore", 2, 2] }).status !== 0) {
    console.error(
      `Holdline needs Node 22.19 or later, and this is ${process.version}. ` +
        "Install Node 24 from https://nodejs.org and run npm ci again.",
    );
    process.exit(1);
  }
}

const link = resolve("node_modules/.bin/node");
mkdirSync(resolve("node_modules/.bin"), { recursive: true });
rmSync(link, { force: true });
symlinkSync(node, link);

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";

export interface Manifest {
  version?: string;
  main?: string;
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
  allowScripts?: Record<string, boolean>;
  engines?: { node: string };
}

export function readManifest(path: string): Manifest {
  return JSON.parse(readFileSync(path, "utf8")) as Manifest;
}

const path = createRequire(import.meta.url).resolve("holdline/package.json");

export const PACKAGE_ROOT = dirname(path);
export const PACKAGE = readManifest(path) as Required<Manifest>;

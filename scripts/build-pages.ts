/**
 * Bundles each page of src/console into `assets.generated.ts` beside it, for a Worker to import.
 * There is one module a page, so that a Worker carries only the pages that it serves.
 */
import { readFileSync, writeFileSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { build } from "esbuild";
import { WORKLET_SOURCE } from "../src/client/media/microphone.ts";
import type { PageAssets } from "../src/console/shared/serve-page.ts";

/** A page is a folder with `index.html`, `main.tsx` and `main.css`. Its files go under `assets`. */
const PAGES = [
  { folder: "call", path: "/", assets: "/assets" },
  { folder: "operator", path: "/console", assets: "/console" },
];

const CONSOLE = join(import.meta.dirname, "../src/console");
const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

for (const page of PAGES) {
  const folder = join(CONSOLE, page.folder);
  const { outputFiles } = await build({
    entryPoints: [join(folder, "main.tsx"), join(folder, "main.css")],
    outdir: folder,
    write: false,
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome111", "firefox115", "safari16.4"],
    jsx: "automatic",
    jsxImportSource: "preact",
    // `useCall` needs only hooks that Preact has too.
    alias: { react: "preact/hooks" },
  });
  const files = [
    ...outputFiles,
    { path: "worklet.js", text: WORKLET_SOURCE },
    { path: "icon.svg", text: readFileSync(join(CONSOLE, "shared/icon.svg"), "utf8") },
  ];
  const assets: PageAssets = {
    [page.path]: { type: TYPES[".html"]!, body: readFileSync(join(folder, "index.html"), "utf8") },
  };
  for (const { path, text } of files) {
    assets[`${page.assets}/${basename(path)}`] = { type: TYPES[extname(path)]!, body: text };
  }
  writeFileSync(
    join(folder, "assets.generated.ts"),
    `// Written by scripts/build-pages.ts.
import type { PageAssets } from "../shared/serve-page.ts";

export const assets: PageAssets = ${JSON.stringify(assets, null, 2)};
`,
  );
}

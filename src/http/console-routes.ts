/** The console's files. They hold no data, so they need no key: the page signs in to the API. */
import { Hono } from "hono";
import { assets } from "../console/operator/assets.generated.ts";
import { servePage } from "../console/shared/serve-page.ts";

export function consoleRoutes(): Hono {
  const routes = new Hono();
  for (const path of Object.keys(assets)) routes.get(path, () => servePage(assets, path)!);
  // The page finds its files and the API by relative paths, which a trailing slash would move.
  return routes.get("/console/", (context) => context.redirect("../console"));
}

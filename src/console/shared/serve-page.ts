/** A page's files, by the path that each is served at. */
export type PageAssets = Record<string, { type: string; body: string }>;

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; media-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

/** Undefined if the page has no file at `pathname`. */
export function servePage(assets: PageAssets, pathname: string): Response | undefined {
  const asset = assets[pathname];
  return asset && new Response(asset.body, { headers: { ...HEADERS, "content-type": asset.type } });
}

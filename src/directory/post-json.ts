import type { Clock, Fetch } from "../protocol/ports.ts";

/** Posts JSON and reads only the status. It follows no redirect, which would pass on the headers. */
export async function postJson(
  { clock, fetch }: { clock: Clock; fetch: Fetch },
  url: string,
  request: { json: string; headers?: Record<string, string>; timeoutMs: number },
): Promise<{ ok: boolean; status: number }> {
  const headers = new Headers(request.headers);
  headers.set("content-type", "application/json");
  const abort = new AbortController();
  const cancel = clock.after(request.timeoutMs, () => abort.abort());
  try {
    const { ok, status, body } = await fetch(url, {
      method: "POST",
      headers,
      body: request.json,
      redirect: "manual",
      signal: abort.signal,
    });
    await body?.cancel();
    return { ok, status };
  } finally {
    cancel();
  }
}

/** `ctx.fetch`. It is a guard against mistakes and no sandbox: the global `fetch` is still there. */
import { HoldlineError } from "../protocol/errors.ts";
import type { Fetch } from "../protocol/ports.ts";
import type { Env, WorkLimits } from "./types.ts";

const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 5;
/** A credential can have any header's name, so only these follow a redirect to another origin. */
const HARMLESS_HEADERS = ["accept", "accept-language", "content-type", "user-agent"];

interface Hop {
  url: URL;
  method: string;
  headers: Headers;
  body: ArrayBuffer | undefined;
}

export function guardedFetch(
  ports: { fetch: Fetch; env: Env },
  limits: WorkLimits,
  taskSignal: AbortSignal,
): Fetch {
  const spendRequests = budget(limits.maxRequests, "requests (maxRequests)");
  const spendBytes = budget(limits.maxBytes, "bytes (maxBytes)");

  function send({ url, method, headers, body }: Hop, signal: AbortSignal): Promise<Response> {
    signal.throwIfAborted();
    const { fetch, env } = ports;
    checkHost(url, typeof limits.hosts === "function" ? limits.hosts(env) : limits.hosts);
    spendRequests(1);
    spendBytes(body?.byteLength ?? 0);
    return fetch(url.href, { method, headers, body, signal, redirect: "manual" });
  }

  return async (input, init) => {
    taskSignal.throwIfAborted();
    const request = new Request(input, init);
    const ownSignal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
    const signal = ownSignal ? AbortSignal.any([taskSignal, ownSignal]) : taskSignal;
    // Held whole, since a redirect sends it again.
    const upload = metered(request.body, budget(limits.maxBytes, "bytes (maxBytes)"), signal);
    const body = upload ? await new Response(upload).arrayBuffer() : undefined;
    const { method, headers } = request;
    let hop: Hop = { url: new URL(request.url), method, headers, body };
    for (let redirects = 0; ; redirects++) {
      const response = await send(hop, signal);
      const location = response.headers.get("location");
      if (
        !location ||
        !REDIRECT_STATUSES.includes(response.status) ||
        request.redirect === "manual"
      ) {
        if (!response.body) return response;
        const counted = new Response(metered(response.body, spendBytes, signal), response);
        return Object.defineProperty(counted, "url", { value: hop.url.href });
      }
      await response.body?.cancel();
      if (redirects === MAX_REDIRECTS || request.redirect === "error") {
        throw new HoldlineError("tool_failed", `${hop.url.host} redirected too often.`);
      }
      hop = follow(hop, response.status, new URL(location, hop.url));
    }
  };
}

function budget(limit: number, unit: string): (amount: number) => void {
  let spent = 0;
  return (amount) => {
    spent += amount;
    if (spent <= limit) return;
    throw new HoldlineError("task_budget_exceeded", `The task may use at most ${limit} ${unit}.`);
  };
}

function metered(
  body: ReadableStream<Uint8Array> | null,
  spend: (bytes: number) => void,
  signal: AbortSignal,
): ReadableStream<Uint8Array> | undefined {
  const reader = body?.getReader();
  if (!reader) return undefined;
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await reader.read();
      if (done) return controller.close();
      try {
        signal.throwIfAborted();
        spend(value.byteLength);
        controller.enqueue(value);
      } catch (error) {
        controller.error(error);
        await reader.cancel();
      }
    },
    cancel: (reason) => reader.cancel(reason),
  });
}

/** An entry is a host with its port, `*.` and a domain, or a URL that stands for its origin. */
function checkHost(url: URL, hosts: readonly string[]): void {
  const matches = (entry: string) => {
    if (entry.includes("://")) return URL.parse(entry)?.origin === url.origin;
    const host = entry.toLowerCase();
    return host.startsWith("*.") ? url.host.endsWith(host.slice(1)) : url.host === host;
  };
  if (/^https?:$/.test(url.protocol) && hosts.some(matches)) return;
  const message = `The tool may not reach ${url.protocol}//${url.host}. List it in the tool's hosts.`;
  throw new HoldlineError("host_not_allowed", message);
}

function follow(from: Hop, status: number, url: URL): Hop {
  const sameOrigin = url.origin === from.url.origin;
  const headers = new Headers(
    [...from.headers].filter(([name]) => sameOrigin || HARMLESS_HEADERS.includes(name)),
  );
  const becomesGet =
    status === 303 ? from.method !== "HEAD" : status < 303 && from.method === "POST";
  if (!becomesGet) return { ...from, url, headers };
  headers.delete("content-type");
  headers.delete("content-length");
  return { url, method: "GET", headers, body: undefined };
}

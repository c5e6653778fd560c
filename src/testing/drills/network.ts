/**
 * The network between the Workers and everything else: an HTTP proxy on the loopback interface. A
 * request passes untouched unless somebody is waiting for it, so any backend can be made to fail
 * without knowing.
 */
import type { Buffer } from "node:buffer";
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import * as net from "node:net";
import { buffer } from "node:stream/consumers";
import * as tls from "node:tls";

export const LOOPBACK = "127.0.0.1";

/** Resolves to the server's host and port. */
export async function listen(server: net.Server): Promise<string> {
  await once(server.listen(0, LOOPBACK), "listening");
  return `${LOOPBACK}:${(server.address() as net.AddressInfo).port}`;
}

/** Joins two sockets, so that each ends with the other. */
export function splice(near: net.Socket, far: net.Socket): void {
  for (const [from, to] of [
    [near, far],
    [far, near],
  ] as const) {
    from.setNoDelay().pipe(to);
    from.on("error", () => to.destroy()).on("close", () => to.destroySoon());
  }
}

/** One request, stopped on its way. */
export class Exchange {
  readonly url: URL;
  readonly method: string;
  readonly headers: http.IncomingHttpHeaders;
  readonly body: Buffer;
  readonly #response: http.ServerResponse;
  #delivery: Promise<{ head: http.IncomingMessage; body: Buffer }> | undefined;

  constructor(request: http.IncomingMessage, body: Buffer, response: http.ServerResponse) {
    this.url = new URL(request.url ?? "");
    this.method = request.method ?? "GET";
    this.headers = { ...request.headers, host: this.url.host };
    this.body = body;
    this.#response = response;
  }

  /** Whether its sender is still waiting. */
  get open(): boolean {
    return !this.#response.closed;
  }

  /** Lets it reach its destination, once, and keeps the response back. */
  deliver(): Promise<{ head: http.IncomingMessage; body: Buffer }> {
    const send = async () => {
      const { request } = this.url.protocol === "https:" ? https : http;
      const sent = request(this.url, { method: this.method, headers: this.headers, agent: false });
      const [head] = (await once(sent.end(this.body), "response")) as [http.IncomingMessage];
      return { head, body: await buffer(head) };
    };
    return (this.#delivery ??= send());
  }

  /** Lets it through, and its response back. */
  async pass(): Promise<void> {
    try {
      const { head, body } = await this.deliver();
      this.#response.writeHead(head.statusCode!, head.headers).end(body);
    } catch {
      this.drop();
    }
  }

  /** Answers in the destination's place. */
  reply(status: number, body: unknown = {}): void {
    const headers = { "content-type": "application/json", connection: "close" };
    this.#response.writeHead(status, headers).end(JSON.stringify(body));
  }

  /** Cuts the sender's connection. */
  drop(): void {
    this.#response.destroy();
  }
}

interface Rule {
  matches(exchange: Exchange): boolean;
  take(exchange: Exchange): void;
}

export class Network {
  readonly #rules = new Set<Rule>();
  // workerd names the host in the request line alone.
  readonly #server = http.createServer({ requireHostHeader: false }, (request, response) => {
    this.#route(request, response).catch(() => response.destroy());
  });

  constructor() {
    this.#server.on("upgrade", (request, near) => tunnel(request, near as net.Socket));
  }

  /** Resolves to the address to give `startStack` as its `proxy`. */
  listen(): Promise<string> {
    return listen(this.#server);
  }

  /** Hands over every request that matches, until cancelled. The oldest rule wins. */
  intercept(matches: Rule["matches"], take: Rule["take"]): () => void {
    const rule = { matches, take };
    this.#rules.add(rule);
    return () => void this.#rules.delete(rule);
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #route(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const exchange = new Exchange(request, await buffer(request), response);
    const rule = this.#rules.values().find((it) => it.matches(exchange));
    if (rule) rule.take(exchange);
    else await exchange.pass();
  }
}

function tunnel(request: http.IncomingMessage, near: net.Socket): void {
  const url = new URL(request.url ?? "");
  const { protocol, hostname: host, port, pathname, search } = url;
  const far =
    protocol === "https:"
      ? tls.connect({ host, servername: host, port: Number(port || 443) })
      : net.connect({ host, port: Number(port || 80) });
  const headers = Object.entries({ ...request.headers, host: url.host }).map(
    ([name, value]) => `${name}: ${String(value)}\r\n`,
  );
  far.write(`GET ${pathname}${search} HTTP/1.1\r\n${headers.join("")}\r\n`);
  splice(near, far);
}

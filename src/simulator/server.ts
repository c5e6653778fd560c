/** Puts a simulator on a real port of the loopback interface. */
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { createServer, STATUS_CODES, type IncomingMessage, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { WebSocketServer, type WebSocket } from "ws";
import { CLOSES } from "./closes.ts";
import { Simulator, type SimulatorOptions } from "./simulator.ts";
import type { Peer } from "./wire.ts";

export interface SimulatorServer {
  simulator: Simulator;
  /** The base URL of both platforms. The OAuth endpoint is `/token` under it. */
  url: string;
  close(): Promise<void>;
}

const HOST = "127.0.0.1";

function peerOf(socket: WebSocket): Peer {
  // `ws` follows every error with a close, which is what the simulator acts on.
  socket.on("error", () => {});
  return {
    listen(listener) {
      socket.on("message", (data: Buffer) => listener.message(data));
      socket.on("close", (code, reason) => listener.closed(code, reason.toString()));
    },
    send: (data) => socket.send(data),
    close(code, reason) {
      socket.resume();
      if (code === CLOSES.dropped.code) socket.terminate();
      else socket.close(code, reason);
    },
    bufferedBytes: () => socket.bufferedAmount,
    setReading: (reading) => (reading ? socket.resume() : socket.pause()),
  };
}

function headersOf(request: IncomingMessage): Record<string, string> {
  return Object.fromEntries(
    Object.entries(request.headers).map(([name, value]) => [name, String(value)]),
  );
}

async function respond(
  simulator: Simulator,
  url: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const answer = await simulator.fetch(url, {
    method: request.method,
    headers: headersOf(request),
    body: request.method === "POST" ? await buffer(request) : undefined,
    signal: gone.signal,
  });
  response.writeHead(answer.status, Object.fromEntries(answer.headers)).flushHeaders();
  for await (const chunk of answer.body ?? []) response.write(chunk);
  response.end();
}

export async function startSimulator(
  options: SimulatorOptions & { port?: number } = {},
): Promise<SimulatorServer> {
  const simulator = new Simulator(options);
  const sockets = new WebSocketServer({ noServer: true });
  const server = createServer();
  await once(server.listen(options.port ?? 0, HOST), "listening");
  const address = server.address();
  const url = `http://${HOST}:${typeof address === "object" ? address?.port : address}`;
  // Joined as text: resolving the SDK's "//ws/…" against a base would read "ws" as a host.
  const urlOf = (request: IncomingMessage) =>
    url + (request.url?.startsWith("/") ? request.url : "/");

  server.on("request", (request, response) => {
    respond(simulator, urlOf(request), request, response).catch(() => response.destroy());
  });
  server.on("upgrade", (request, tcp, head) => {
    const upgrade = simulator.accept(urlOf(request), headersOf(request));
    if ("attach" in upgrade) {
      return sockets.handleUpgrade(request, tcp, head, (socket) => upgrade.attach(peerOf(socket)));
    }
    const { status, body } = upgrade;
    tcp.on("error", () => tcp.destroy());
    tcp.end(
      `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
    );
  });

  async function close(): Promise<void> {
    for (const connection of simulator.connections) connection.drop();
    for (const socket of sockets.clients) socket.terminate();
    const closed = once(server.close(), "close");
    server.closeAllConnections();
    await closed;
  }
  return { simulator, url, close };
}

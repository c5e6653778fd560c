import { text } from "node:stream/consumers";
import { WebSocket } from "ws";
import { socketOf } from "../../client/web-socket.ts";
import type { Dial } from "../../protocol/ports.ts";

const CLOSE_TIMEOUT_MS = 1000;

/** The `Dial` port in Node. */
export const dial: Dial = (url, headers, signal) =>
  new Promise((resolve, reject) => {
    const webSocket = new WebSocket(url.replace(/^http/, "ws"), { headers });
    const socket = socketOf(webSocket);
    const close = (code: number, reason: string) => {
      socket.close(code, reason);
      setTimeout(() => webSocket.terminate(), CLOSE_TIMEOUT_MS).unref();
    };
    signal.addEventListener("abort", () => webSocket.terminate());
    webSocket.on("error", reject);
    webSocket.on("open", () => resolve({ socket: { ...socket, close } }));
    webSocket.on("unexpected-response", (_, response) => {
      text(response)
        .then((body) => resolve({ status: response.statusCode ?? 500, body }), reject)
        .finally(() => webSocket.terminate());
    });
  });

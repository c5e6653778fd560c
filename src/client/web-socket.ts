import type { Socket } from "../protocol/ports.ts";

/** What a browser's WebSocket and that of `ws` have in common. */
interface WebSocketLike {
  binaryType: string;
  readonly readyState: number;
  readonly bufferedAmount: number;
  send(data: string | ArrayBufferView | ArrayBufferLike | Blob): void;
  close(code: number, reason: string): void;
  addEventListener(type: "open" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(
    type: "close",
    listener: (event: { code: number; reason: string }) => void,
  ): void;
}

const CONNECTING = 0;
const OPEN = 1;

export function socketOf(webSocket: WebSocketLike): Socket {
  const waiting: (string | Uint8Array)[] = [];
  webSocket.binaryType = "arraybuffer";
  webSocket.addEventListener("open", () => waiting.splice(0).forEach((d) => webSocket.send(d)));
  return {
    listen(listener) {
      webSocket.addEventListener("message", ({ data }) =>
        listener.message(data instanceof ArrayBuffer ? new Uint8Array(data) : String(data)),
      );
      webSocket.addEventListener("error", () => listener.closed(1006, ""));
      webSocket.addEventListener("close", ({ code, reason }) => listener.closed(code, reason));
    },
    send(data) {
      if (webSocket.readyState === CONNECTING) waiting.push(data);
      else if (webSocket.readyState === OPEN) webSocket.send(data);
    },
    close: (code, reason) => webSocket.close(code, reason),
    bufferedBytes: () => webSocket.bufferedAmount,
  };
}

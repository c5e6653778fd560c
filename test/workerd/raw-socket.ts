import { once } from "node:events";
import { WebSocket } from "ws";
import {
  type ServerFrame,
  SUBPROTOCOL,
  TOKEN_SUBPROTOCOL_PREFIX,
} from "../../src/protocol/frames.ts";

/** Dials as a page of `origin` would, or else with a bearer header, and returns the first answer. */
export async function firstFrame(
  url: string,
  token: string,
  origin?: string,
): Promise<ServerFrame> {
  const socket = origin
    ? new WebSocket(url, [SUBPROTOCOL, TOKEN_SUBPROTOCOL_PREFIX + token], { origin })
    : new WebSocket(url, { headers: { authorization: `Bearer ${token}` } });
  socket.on("open", () => socket.send(JSON.stringify({ type: "hello", cursor: 0, stream: "raw" })));
  const [frame] = await once(socket, "message");
  socket.close();
  return JSON.parse(String(frame)) as ServerFrame;
}

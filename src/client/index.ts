/** `holdline/client` in a browser, or wherever else there is a global WebSocket. */
import { errorBody } from "../protocol/errors.ts";
import type { Socket } from "../protocol/ports.ts";
import type { Call } from "./call.ts";
import { type ConnectOptions, openCall } from "./core.ts";
import { followPage, forget, savedState } from "./page.ts";
import { socketOf } from "./web-socket.ts";

export { HoldlineError } from "../protocol/errors.ts";
export type { ErrorBody, ErrorCode } from "../protocol/errors.ts";
export type {
  EventOf,
  FinalReport,
  SessionEvent,
  SessionState,
  Signal,
} from "../protocol/events.ts";
export type { Call, CallEvents } from "./call.ts";
export type { OpenSocket } from "./connection.ts";
export type { ConnectOptions } from "./core.ts";
export type { TranscriptLine } from "./transcript.ts";
export type { CallReceipt, CallStatus, CallView, Confirmation } from "./view.ts";

export { WORKLET_SOURCE } from "./media/microphone.ts";
export { Voice, type VoiceOptions, type VoiceView } from "./media/voice.ts";
export { lastCall } from "./page.ts";

/** Joins a session. Resolves once it has answered, or rejects with a `HoldlineError`. */
export async function connect(options: ConnectOptions): Promise<Call> {
  if (typeof document === "undefined") return openCall(options, openSocket);
  const { url, signal } = options;
  try {
    const call = await openCall({ restore: savedState(url), ...options }, openSocket);
    followPage(call, url);
    return call;
  } catch (error) {
    if (!signal?.aborted && errorBody(error).code !== "unavailable") forget(url);
    throw error;
  }
}

function openSocket(url: string, protocols: string[]): Socket {
  return socketOf(new WebSocket(url, protocols));
}

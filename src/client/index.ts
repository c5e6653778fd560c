/** `holdline/client` in a browser, or wherever else there is a global WebSocket. */
import type { Call } from "./call.ts";
import { type ConnectOptions, openCall } from "./core.ts";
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

/** Joins a session. Resolves once it has answered, or rejects with a `HoldlineError`. */
export function connect(options: ConnectOptions): Promise<Call> {
  return openCall(options, (url, protocols) => socketOf(new WebSocket(url, protocols)));
}

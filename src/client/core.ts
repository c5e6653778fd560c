/** What `holdline/client` is in every runtime. */
import { HoldlineError } from "../protocol/errors.ts";
import { systemRandom } from "../protocol/ids.ts";
import { systemClock } from "../protocol/time.ts";
import { Call, type CallOptions } from "./call.ts";
import type { OpenSocket } from "./connection.ts";

export type ConnectOptions = Pick<CallOptions, "url" | "token"> & Partial<CallOptions>;

export async function openCall(options: ConnectOptions, openSocket: OpenSocket): Promise<Call> {
  if (!/^(ws|http)s?:/.test(options.url) || !URL.canParse(options.url)) {
    throw new HoldlineError("invalid_request", "`url` must be the absolute URL of a session.");
  }
  // It travels as a subprotocol, and a WebSocket that is given a bad one quotes it in its error.
  if (!/^[\w.~+-]+$/.test(options.token ?? "")) {
    throw new HoldlineError("unauthorized", "`token` must be the token of that session.");
  }
  return Call.open({
    ...options,
    url: options.url.replace(/^http/, "ws"),
    openSocket: options.openSocket ?? openSocket,
    clock: options.clock ?? systemClock,
    random: options.random ?? systemRandom,
  });
}

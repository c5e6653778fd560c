/**
 * One disposable socket after another. An outage begins when a socket is lost, and is over once a
 * later one has lasted or done work: a server that welcomes and then drops us is still backed off from.
 */
import { type ErrorBody, HoldlineError } from "../protocol/errors.ts";
import {
  type ClientFrame,
  type Hello,
  PING_INTERVAL_MS,
  type ServerFrame,
  SILENT_INTERVALS,
  SUBPROTOCOL,
  TOKEN_SUBPROTOCOL_PREFIX,
} from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Clock, Random, Socket } from "../protocol/ports.ts";
import { backoffMs, Timer } from "../protocol/time.ts";

/** Returns at once. What is sent before the socket opens waits; a failure to open is a `closed`. */
export type OpenSocket = (url: string, protocols: string[]) => Socket;

export interface ConnectionOptions {
  url: string;
  token: string;
  /** Asked for a new token when the last one has expired, as it may while a call is parked. */
  getToken?: () => Promise<string>;
  /** How long the first connection may take. Default: 10 s. */
  connectTimeoutMs?: number;
  /** How long to redial after a drop. Default: 2 minutes. */
  reconnectTimeoutMs?: number;
  openSocket: OpenSocket;
  clock: Clock;
  random: Random;
}

interface ConnectionListener {
  hello(): Hello;
  frame(frame: ServerFrame): void;
  audio(pcm: Uint8Array): void;
  dropped(): void;
  /** Nothing follows. */
  failed(error: HoldlineError): void;
}

const FIRST_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 2000;
const LASTED_MS = 1000;
/** The share of the server's flood limits that we use: a network delivers in bunches. */
const PACE = 0.75;
export const BURST_BYTES = LIMITS.burstBytes * PACE;
const BURST_MS = (1000 * LIMITS.burstBytes) / LIMITS.bytesPerSecond;

export class Connection {
  token: string;
  readonly #options: ConnectionOptions;
  readonly #listener: ConnectionListener;
  /** The next ping, or the next dial. */
  readonly #timer: Timer;
  readonly #outage: Timer;
  #socket: Socket | undefined;
  /** Changes whenever a socket is given up, to fence whatever still refers to it. */
  #attempt = 0;
  #retries = 0;
  #silentIntervals = 0;
  #welcomedAt: number | undefined;
  #everWelcomed = false;
  #resending = false;
  #downSince: number | undefined;
  #token: "usable" | "expired" | "fetched" = "usable";
  /** When all that was sent so far would have been sent, at the steady pace. */
  #pacedUntil = 0;

  constructor(options: ConnectionOptions, listener: ConnectionListener) {
    this.token = options.token;
    this.#options = options;
    this.#listener = listener;
    this.#timer = new Timer(options.clock);
    this.#outage = new Timer(options.clock);
  }

  get welcomed(): boolean {
    return this.#welcomedAt !== undefined;
  }

  /** How long until more may be sent. */
  get waitMs(): number {
    return this.#pacedUntil - BURST_MS - this.#options.clock.now();
  }

  get bufferedBytes(): number {
    return this.#socket?.bufferedBytes() ?? 0;
  }

  /** Dials now, in place of any socket or wait. */
  open(): void {
    this.#release();
    this.#bound();
    this.#dial();
  }

  close(): void {
    this.#release();
    this.#outage.stop();
    this.progressed();
  }

  /** The socket did work, so its loss would begin a new outage. */
  progressed(): void {
    this.#retries = 0;
    this.#downSince = undefined;
  }

  /** All held input has been sent. A session that has restarted learns from a ping that it has all. */
  caughtUp(): void {
    if (!this.#resending) return;
    this.#resending = false;
    this.send({ type: "ping" });
  }

  send(frame: ClientFrame | Uint8Array): void {
    const data = frame instanceof Uint8Array ? frame : JSON.stringify(frame);
    // A character takes up to three bytes on the wire, and a character of base64 takes one.
    const bytes = "text" in frame ? data.length * 3 : data.length;
    const seconds = Math.max(1 / LIMITS.framesPerSecond, bytes / LIMITS.bytesPerSecond);
    const from = Math.max(this.#pacedUntil, this.#options.clock.now());
    this.#pacedUntil = from + (1000 * seconds) / PACE;
    this.#socket?.send(data);
  }

  #bound(): void {
    const { clock, connectTimeoutMs = 10_000, reconnectTimeoutMs = 120_000 } = this.#options;
    const timeoutMs = this.#everWelcomed ? reconnectTimeoutMs : connectTimeoutMs;
    this.#downSince ??= clock.now();
    this.#outage.start(this.#downSince + timeoutMs - clock.now(), () => {
      const message = `Could not reach ${new URL(this.#options.url).host} in time.`;
      this.#listener.failed(new HoldlineError("unavailable", message));
    });
  }

  #dial(): void {
    const attempt = this.#attempt;
    const current = () => attempt === this.#attempt;
    if (this.#token === "expired") {
      void this.#fetchToken(current);
      return;
    }
    const { url, openSocket } = this.#options;
    this.#socket = openSocket(url, [SUBPROTOCOL, TOKEN_SUBPROTOCOL_PREFIX + this.token]);
    this.#silentIntervals = this.#pacedUntil = 0;
    this.#watch();
    this.#socket.listen({
      message: (data) => current() && this.#receive(data),
      closed: () => current() && this.#drop(),
    });
    if (current()) this.send({ type: "hello", ...this.#listener.hello() });
  }

  async #fetchToken(current: () => boolean): Promise<void> {
    try {
      const token = await this.#options.getToken!();
      if (!current()) return;
      this.token = token;
      this.#token = "fetched";
      this.#dial();
    } catch {
      // The user's server is behind the same network as ours.
      if (current()) this.#drop();
    }
  }

  #watch(): void {
    this.#timer.start(PING_INTERVAL_MS, () => {
      if (++this.#silentIntervals >= SILENT_INTERVALS) return this.#drop();
      this.#watch();
      if (this.welcomed) this.send({ type: "ping" });
    });
  }

  #receive(data: string | Uint8Array): void {
    this.#silentIntervals = 0;
    if (typeof data !== "string") return this.#listener.audio(data);
    const frame = parse(data);
    if (frame.type === "bye" && frame.reason === "refused") return this.#refused(frame.error);
    if (frame.type === "token") this.token = frame.token;
    if (frame.type === "welcome") {
      this.#welcomedAt = this.#options.clock.now();
      this.#everWelcomed = true;
      this.#resending = !frame.newStream;
      this.#token = "usable";
      this.#outage.stop();
    }
    this.#listener.frame(frame);
  }

  #refused({ code, message, retryAfterMs }: ErrorBody): void {
    const renewable =
      code === "token_expired" && this.#token === "usable" && this.#options.getToken;
    if (renewable) this.#token = "expired";
    if (renewable || code === "slow_consumer" || code === "unavailable") this.#drop();
    else if (code === "rate_limited") this.#drop(retryAfterMs);
    else this.#listener.failed(new HoldlineError(code, message));
  }

  #drop(atLeastMs = 0): void {
    const { random } = this.#options;
    this.#release();
    this.#bound();
    const retry = this.#retries++;
    const delayMs = retry && backoffMs(random, retry - 1, FIRST_BACKOFF_MS, MAX_BACKOFF_MS);
    this.#timer.start(Math.max(delayMs, atLeastMs), () => this.#dial());
    this.#listener.dropped();
  }

  #release(): void {
    const lastedMs = this.#options.clock.now() - (this.#welcomedAt ?? Infinity);
    if (lastedMs >= LASTED_MS) this.progressed();
    this.#attempt++;
    this.#timer.stop();
    this.#socket?.close(1000, "");
    this.#socket = this.#welcomedAt = undefined;
  }
}

function parse(text: string): ServerFrame {
  try {
    const frame: ServerFrame = JSON.parse(text);
    if (frame.type) return frame;
  } catch {
    // Refused below.
  }
  const message = "The server does not speak Holdline's protocol.";
  return { type: "bye", reason: "refused", error: { code: "malformed_frame", message } };
}

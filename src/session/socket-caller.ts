/** Speaks the wire protocol of `protocol/frames.ts` on one socket. */
import { Buffer } from "node:buffer";
import type { Caller, Line } from "../protocol/caller.ts";
import { errorBody, HoldlineError } from "../protocol/errors.ts";
import type { SessionEvent, Signal } from "../protocol/events.ts";
import {
  type ClientFrame,
  type Farewell,
  type Marks,
  PING_INTERVAL_MS,
  type ServerFrame,
  SILENT_INTERVALS,
  TOKEN_LIFETIME_MS,
  type Welcome,
} from "../protocol/frames.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Clock, Socket } from "../protocol/ports.ts";
import { Timer } from "../protocol/time.ts";
import { Allowance } from "./allowance.ts";
import { decodeAudioFrame, decodeJsonFrame } from "./client-frames.ts";
import type { Session } from "./session.ts";

/** Often enough that a token always outlasts parking. */
const RENEW_TOKEN_AFTER_MS = 45_000;
const CHECK_BACKLOG_EVERY_BYTES = 256_000;

interface SocketOptions {
  clock: Clock;
  role: "caller" | "operator";
  /** An operator's name, for the journal. */
  name?: string;
  tokenExpiresAt: number;
  mintToken(): Promise<{ token: string; expiresAt: number }>;
}

export function serveSocket(session: Session, socket: Socket, options: SocketOptions): void {
  const caller = new SocketCaller(session, socket, options);
  socket.listen({ message: (data) => caller.receive(data), closed: () => caller.drop() });
}

class SocketCaller implements Caller {
  readonly kind = "socket";
  readonly replays = true;
  readonly #session: Session;
  readonly #socket: Socket;
  readonly #options: SocketOptions;
  readonly #allowance: Allowance;
  readonly #pulse: Timer;
  #line: Line | undefined;
  #open = true;
  #silentIntervals = 0;
  #uncheckedBytes = 0;
  #tokenExpiresAt: number;

  constructor(session: Session, socket: Socket, options: SocketOptions) {
    this.#session = session;
    this.#socket = socket;
    this.#options = options;
    this.#allowance = new Allowance(options.clock);
    this.#pulse = new Timer(options.clock);
    this.#tokenExpiresAt = options.tokenExpiresAt;
    this.#pulse.start(PING_INTERVAL_MS, () => this.#beat());
  }

  receive(data: string | Uint8Array): void {
    if (!this.#open) return;
    this.#silentIntervals = 0;
    try {
      if (typeof data === "string") this.#obey(decodeJsonFrame(data));
      else this.#greeted().input(decodeAudioFrame(data));
      this.#allowance.spend(data.length);
    } catch (error) {
      // Any other error is ours, and a dropped socket tells the client to try again.
      if (error instanceof HoldlineError) this.#refuse(error);
      else this.drop();
    }
  }

  drop(): void {
    if (!this.#open) return;
    this.#shut(1011, "dropped");
    this.#line?.dropped();
  }

  welcome(welcome: Welcome, line: Line): void {
    this.#line = line;
    this.#send({ type: "welcome", ...welcome });
    this.#renewToken();
  }

  event(event: SessionEvent): void {
    this.#send({ type: "event", event });
  }

  synced(cursor: number): void {
    this.#send({ type: "synced", cursor });
  }

  audio(pcm: Uint8Array): void {
    this.#write(pcm);
  }

  signal(signal: Signal): void {
    this.#send(signal);
  }

  acknowledge(marks: Marks): void {
    this.#send({ type: "ack", ...marks });
  }

  backlogBytes(): number {
    return this.#socket.bufferedBytes();
  }

  close(farewell: Farewell): void {
    if (!this.#open) return;
    this.#socket.send(JSON.stringify({ type: "bye", ...farewell } satisfies ServerFrame));
    if (farewell.reason === "refused") this.#shut(1008, farewell.error.code);
    else this.#shut(1000, farewell.reason);
  }

  #obey(frame: ClientFrame): void {
    if (frame.type === "hello") {
      if (this.#line) throw new HoldlineError("malformed_frame", "Send hello only once.");
      const { role, name = "operator" } = this.#options;
      if (role === "caller") return this.#session.attach(this, frame);
      return this.#session.attachOperator(this, frame, name);
    }
    const line = this.#greeted();
    switch (frame.type) {
      case "skip":
        return line.skip(frame.seq, frame.lost);
      case "video":
        return line.video({ mimeType: frame.mimeType, data: Buffer.from(frame.data, "base64") });
      case "played":
        return line.played(frame.turn, frame.ms);
      case "confirm":
        return line.confirm(frame.approvalId, frame.approved);
      case "ping":
        return line.ping();
      case "end":
        return line.end();
      default:
        return line.input(frame);
    }
  }

  #greeted(): Line {
    if (this.#line) return this.#line;
    throw new HoldlineError("malformed_frame", "The first frame must be hello.");
  }

  #refuse(error: HoldlineError): void {
    this.close({ reason: "refused", error: errorBody(error) });
    this.#line?.dropped();
  }

  #beat(): void {
    this.#silentIntervals += 1;
    if (this.#silentIntervals > SILENT_INTERVALS) return this.drop();
    this.#renewToken();
    this.#pulse.start(PING_INTERVAL_MS, () => this.#beat());
  }

  #renewToken(): void {
    const leftMs = this.#tokenExpiresAt - this.#options.clock.now();
    if (!this.#line || leftMs > TOKEN_LIFETIME_MS - RENEW_TOKEN_AFTER_MS) return;
    this.#options.mintToken().then(
      (token) => {
        this.#tokenExpiresAt = token.expiresAt;
        this.#send({ type: "token", ...token });
      },
      // The next beat tries again.
      () => undefined,
    );
  }

  #send(frame: ServerFrame): void {
    this.#write(JSON.stringify(frame));
  }

  #write(data: string | Uint8Array): void {
    if (!this.#open) return;
    this.#socket.send(data);
    this.#uncheckedBytes += data.length;
    if (this.#uncheckedBytes < CHECK_BACKLOG_EVERY_BYTES) return;
    this.#uncheckedBytes = 0;
    if (this.backlogBytes() <= LIMITS.unreadBytes) return;
    const message = `More than ${LIMITS.unreadBytes} bytes were left unread.`;
    this.close({ reason: "refused", error: { code: "slow_consumer", message } });
    // The session is in the middle of sending, and hears of it afterwards.
    this.#options.clock.after(0, () => this.#line?.dropped());
  }

  #shut(code: number, reason: string): void {
    this.#open = false;
    this.#pulse.stop();
    this.#socket.close(code, reason);
  }
}

import { type Call, connect, type ConnectOptions } from "../../src/client/index.ts";
import type { ErrorCode } from "../../src/protocol/errors.ts";
import type { EventBody, FinalReport } from "../../src/protocol/events.ts";
import type { ClientFrame, ServerFrame, Welcome } from "../../src/protocol/frames.ts";
import type { NumberedInput } from "../../src/protocol/model.ts";
import type { Clock, Socket } from "../../src/protocol/ports.ts";
import { RateLimit } from "../../src/session/callers/rate-limit.ts";
import { decodeAudioFrame, decodeJsonFrame } from "../../src/session/callers/client-frames.ts";
import { socketPair } from "../../src/simulator/pipe.ts";
import { seededRandom, VirtualClock } from "../../src/testing/virtual-clock.ts";

export const REPORT: FinalReport = { reason: "caller", tasks: [], orphans: 0, costUsd: 0 };

type Frame = ClientFrame | NumberedInput;

/** The server's end of one socket. It holds the client to the real decoder and flood limits. */
class Peer {
  readonly frames: Frame[] = [];
  readonly token: string;
  readonly dialledAt: number;
  /** False makes the socket half-open. */
  answers = true;
  received = 0;
  readonly #socket: Socket;

  constructor(server: ScriptedServer, socket: Socket, protocols: string[]) {
    const allowance = new RateLimit(server.clock);
    this.token = protocols[1]!.replace("token.", "");
    this.dialledAt = server.clock.now();
    this.#socket = socket;
    socket.listen({
      closed: () => {},
      message: (data) => {
        allowance.spend(data.length);
        const frame = typeof data === "string" ? decodeJsonFrame(data) : decodeAudioFrame(data);
        this.frames.push(frame);
        if (frame.type === "hello") server.onHello(this);
        if (frame.type === "ping" && this.answers) this.ack(0);
        if (!("seq" in frame)) return;
        if (frame.type !== "skip" && frame.seq !== this.received + 1) {
          throw new Error(`Input ${frame.seq} came after ${this.received}.`);
        }
        this.received = frame.seq;
      },
    });
  }

  /** Everything but `hello` and pings. */
  get said(): Frame[] {
    return this.frames.filter(({ type }) => type !== "hello" && type !== "ping");
  }

  get audio(): Buffer {
    return Buffer.concat(this.frames.flatMap((frame) => ("pcm" in frame ? [frame.pcm] : [])));
  }

  send(frame: ServerFrame | Uint8Array | string): void {
    const raw = frame instanceof Uint8Array || typeof frame === "string";
    this.#socket.send(raw ? frame : JSON.stringify(frame));
  }

  welcome(welcome: Partial<Welcome> = {}): void {
    const session = { sessionId: "ses_1", state: "live", agent: "support" } as const;
    const marks = { received: 0, committed: 0, newStream: false, manualActivity: false };
    this.received = welcome.received ?? 0;
    this.send({ type: "welcome", ...session, ...marks, ...welcome });
  }

  event(seq: number, body: EventBody): void {
    this.send({ type: "event", event: { ...body, seq, at: 0 } });
  }

  ack(committed: number): void {
    this.send({ type: "ack", received: this.received, committed });
  }

  refuse(code: ErrorCode): void {
    this.send({ type: "bye", reason: "refused", error: { code, message: code } });
    this.drop();
  }

  park(): void {
    this.ack(this.received);
    this.send({ type: "bye", reason: "parked" });
    this.drop();
  }

  finish(): void {
    this.event(1000, { type: "closed", report: REPORT });
    this.send({ type: "bye", reason: "closed" });
    this.drop();
  }

  drop(): void {
    this.#socket.close(1006, "");
  }
}

export class ScriptedServer {
  readonly clock = new VirtualClock();
  readonly peers: Peer[] = [];
  onHello = (peer: Peer) => peer.welcome();
  readonly #clientTimers = new Set<object>();

  get last(): Peer {
    return this.peers.at(-1)!;
  }

  /** Timers of the client's that have neither fired nor been cancelled. */
  get clientTimers(): number {
    return this.#clientTimers.size;
  }

  async connect(options: Partial<ConnectOptions> = {}): Promise<Call> {
    return this.clock.wait(this.dial(options));
  }

  dial(options: Partial<ConnectOptions> = {}): Promise<Call> {
    return connect({
      url: "wss://holdline.test/socket",
      token: "first",
      clock: this.#countingClock(),
      random: seededRandom(1),
      openSocket: (_, protocols) => {
        const [near, far] = socketPair(this.clock);
        this.peers.push(new Peer(this, far, protocols));
        return near;
      },
      ...options,
    });
  }

  settle(): Promise<void> {
    return this.clock.advance(0);
  }

  /** Drops the socket, and welcomes the next one with `welcome`. */
  async redial(welcome: Partial<Welcome> = {}): Promise<Peer> {
    await this.down();
    return this.up(welcome);
  }

  async down(): Promise<void> {
    await this.settle();
    this.onHello = (peer) => peer.drop();
    this.last.drop();
    await this.settle();
  }

  async up(welcome: Partial<Welcome> = {}): Promise<Peer> {
    let welcomed = false;
    this.onHello = (peer) => {
      peer.welcome(welcome);
      welcomed = true;
    };
    await this.clock.runUntil(() => welcomed);
    await this.settle();
    return this.last;
  }

  #countingClock(): Clock {
    return {
      now: () => this.clock.now(),
      after: (delayMs, task) => {
        const cancel = this.clock.after(delayMs, () => {
          this.#clientTimers.delete(cancel);
          task();
        });
        this.#clientTimers.add(cancel);
        return () => {
          this.#clientTimers.delete(cancel);
          cancel();
        };
      },
    };
  }
}

/** PCM16 at 16 kHz that passes for speech: loud but for short dips, with no two stretches alike. */
export function chatter(ms: number, seed = 1): Buffer {
  const sample = (i: number) => Math.imul(i + seed, 0x9e3779b1) >> (i % 1600 < 960 ? 16 : 24);
  return Buffer.from(Int16Array.from({ length: ms * 16 }, (_, i) => sample(i)).buffer);
}

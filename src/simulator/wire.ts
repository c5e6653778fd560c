/** One socket as the simulator holds it: framing, timers that end with it, and transport faults. */
import { Buffer } from "node:buffer";
import type { Cancel, Socket } from "../protocol/ports.ts";
import { Refusal, type Close } from "./closes.ts";
import type { World } from "./live-state.ts";

/** Closing it with 1006 must drop it without a close frame. */
export interface Peer extends Socket {
  /** Lets what the client sends pile up on the client's side. */
  setReading?(reading: boolean): void;
}

export interface Ending extends Close {
  by: "client" | "simulator";
}

interface WireListener {
  message(text: string): void;
  ended(): void;
}

const MAX_REASON_BYTES = 123;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

function clip(reason: string): string {
  return reason.slice(0, encoder.encodeInto(reason, new Uint8Array(MAX_REASON_BYTES)).read);
}

export class Wire {
  ending: Ending | undefined;
  halfOpen = false;
  #lingerMs = 0;
  readonly #world: World;
  readonly #peer: Peer;
  readonly #listener: WireListener;
  readonly #timers = new Set<Cancel>();

  constructor(world: World, peer: Peer, listener: WireListener) {
    this.#world = world;
    this.#peer = peer;
    this.#listener = listener;
    peer.listen({
      message: (data) => {
        if (this.halfOpen) return;
        this.#guard(() => listener.message(typeof data === "string" ? data : decoder.decode(data)));
      },
      closed: (code, reason) => {
        const end = () => this.#end({ code, reason, by: "client" });
        if (this.#lingerMs > 0) world.clock.after(this.#lingerMs, end);
        else end();
      },
    });
  }

  get alive(): boolean {
    return !this.ending && !this.halfOpen;
  }

  send(frame: object): void {
    const text = `${JSON.stringify(frame, null, 2)}\n`;
    this.sendRaw(this.#world.switches.framing === "text" ? text : Buffer.from(text));
  }

  sendRaw(data: string | Uint8Array): void {
    if (this.alive) this.#peer.send(data);
  }

  after(delayMs: number, task: () => void): Cancel {
    if (!this.alive || delayMs === Infinity) return () => {};
    const cancel = this.#world.clock.after(delayMs, () => {
      this.#timers.delete(cancel);
      this.#guard(task);
    });
    this.#timers.add(cancel);
    return () => {
      this.#timers.delete(cancel);
      cancel();
    };
  }

  close({ code, reason }: Close): void {
    if (this.ending) return;
    this.#end({ code, reason, by: "simulator" });
    this.#peer.close(code, clip(reason));
  }

  goSilent(lingerMs: number): void {
    this.halfOpen = true;
    this.#lingerMs = lingerMs;
    this.#stopTimers();
  }

  setReading(reading: boolean): void {
    if (!this.#peer.setReading) throw new Error("This socket cannot stop reading.");
    this.#peer.setReading(reading);
  }

  #end(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    this.#stopTimers();
    this.#listener.ended();
  }

  #stopTimers(): void {
    for (const cancel of this.#timers) cancel();
    this.#timers.clear();
  }

  /** A script that throws ends its own connection, saying why, and no other. */
  #guard(work: () => void): void {
    if (this.ending) return;
    try {
      work();
    } catch (error) {
      const failure = { code: 1011, reason: `The simulator failed: ${String(error)}` };
      this.close(error instanceof Refusal ? error.close : failure);
    }
  }
}

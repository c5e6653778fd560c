import type { Clock, SocketListener } from "../protocol/ports.ts";
import type { Peer } from "./wire.ts";

type Delivery = { data: string | Uint8Array } | { code: number; reason: string };

class PipeEnd implements Peer {
  other: PipeEnd = this;
  readonly #clock: Clock;
  #listener: SocketListener | undefined;
  #inbox: Delivery[] = [];
  #unreadBytes = 0;
  #reading = true;
  #scheduled = false;
  #closed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  listen(listener: SocketListener): void {
    this.#listener = listener;
    this.#schedule();
  }

  send(data: string | Uint8Array): void {
    if (!this.#closed) this.other.#accept({ data });
  }

  close(code: number, reason: string): void {
    if (!this.#closed) this.other.#accept({ code, reason });
    this.#closed = true;
    // The other end may live on, and must not keep this end's owner in memory.
    this.#listener = undefined;
  }

  bufferedBytes(): number {
    return this.other.#unreadBytes;
  }

  setReading(reading: boolean): void {
    this.#reading = reading;
    this.#schedule();
  }

  #accept(delivery: Delivery): void {
    if (this.#closed) return;
    if ("data" in delivery) this.#unreadBytes += delivery.data.length;
    // A client that gives up on a peer that is not reading resets the connection.
    else if (!this.#reading) {
      this.#inbox = [];
      this.#reading = true;
    }
    this.#inbox.push(delivery);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#scheduled || !this.#reading || this.#inbox.length === 0) return;
    this.#scheduled = true;
    this.#clock.after(0, () => this.#deliver());
  }

  #deliver(): void {
    this.#scheduled = false;
    let count = 0;
    for (const delivery of this.#inbox) {
      if (this.#closed || !this.#reading || !this.#listener) break;
      count++;
      if ("data" in delivery) {
        this.#unreadBytes -= delivery.data.length;
        this.#listener.message(delivery.data);
      } else {
        this.#closed = true;
        this.#listener.closed(delivery.code, delivery.reason);
      }
    }
    this.#inbox.splice(0, count);
  }
}

/** Two joined sockets in memory. What one sends reaches the other in order, on the clock's next turn. */
export function socketPair(clock: Clock): [Peer, Peer] {
  const [near, far] = [new PipeEnd(clock), new PipeEnd(clock)];
  near.other = far;
  far.other = near;
  return [near, far];
}

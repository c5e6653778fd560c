import type { Clock, Socket, SocketListener } from "../../protocol/ports.ts";

/** One end of a socket, behind a network that takes time and can fail. */
export class FaultySocket implements Socket {
  readonly #clock: Clock;
  readonly #far: Socket;
  readonly #latencyMs: number;
  #listener: SocketListener | undefined;
  #carries = true;
  #closed = false;

  constructor(clock: Clock, far: Socket, latencyMs: number) {
    this.#clock = clock;
    this.#far = far;
    this.#latencyMs = latencyMs;
  }

  get open(): boolean {
    return this.#listener !== undefined;
  }

  get stalled(): boolean {
    return this.open && !this.#carries;
  }

  listen(listener: SocketListener): void {
    // An instance can crash between its dial and its listening.
    if (this.#closed) return;
    this.#listener = listener;
    this.#far.listen({
      message: (data) => this.#carry(() => this.#listener?.message(data)),
      closed: (code, reason) => this.#carry(() => this.#end(code, reason)),
    });
  }

  send(data: string | Uint8Array): void {
    if (this.#listener) this.#carry(() => this.#far.send(data));
  }

  close(code: number, reason: string): void {
    this.#closed = true;
    this.#listener = undefined;
    this.#carry(() => this.#far.close(code, reason));
  }

  bufferedBytes(): number {
    return this.#far.bufferedBytes();
  }

  /** Loses what is on its way, and both ends learn that the socket has gone. */
  cut(): void {
    this.#carries = false;
    this.#far.close(1006, "");
    this.#end(1006, "");
  }

  /** Loses everything from now on, and tells neither end. */
  stall(): void {
    this.#carries = false;
  }

  #carry(deliver: () => void): void {
    this.#clock.after(this.#latencyMs, () => {
      if (this.#carries) deliver();
    });
  }

  #end(code: number, reason: string): void {
    const listener = this.#listener;
    this.#listener = undefined;
    listener?.closed(code, reason);
  }
}

import { connect, createServer, type Socket } from "node:net";
import { listen, LOOPBACK, splice } from "./network.ts";

/** A caller's TCP connection to the gateway, which can fail as a phone's does. */
export class Relay {
  readonly #sockets = new Set<Socket>();
  #port = 0;
  readonly #server = createServer((near) => {
    const far = connect(this.#port, LOOPBACK);
    this.#sockets.add(near).add(far);
    splice(near, far);
  });

  /** Resolves to the URL that reaches `url` through this relay. */
  async to(url: string): Promise<string> {
    const target = new URL(url);
    this.#port = Number(target.port);
    target.host = await listen(this.#server);
    return target.href;
  }

  /** Loses what is sent from now on, and tells neither end. */
  stall(): void {
    for (const socket of this.#sockets) socket.unpipe().resume();
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#sockets.clear();
  }

  close(): void {
    this.cut();
    this.#server.close();
  }
}

import { HoldlineError } from "../../protocol/errors.ts";
import type { Clock, Log, Random, Runtime, Socket } from "../../protocol/ports.ts";
import { sleep } from "../../protocol/time.ts";
import { Crashed, NodeObject } from "../node-runtime.ts";
import type { Instant, ObjectKind, FaultModel } from "./fault-model.ts";

interface Surroundings {
  readonly clock: Clock;
  readonly random: Random;
  readonly faults: FaultModel;
  readonly log: Log;
}

/** How one instance reaches out. Nothing leaves an instance that has crashed. */
export interface Outlet {
  /** Its timers die with the instance. */
  readonly clock: Clock;
  alive(): boolean;
  /** Runs `send`, unless the instance is dead or dies just before. */
  send(send: () => void): void;
  /** The same, for something that answers. A dead instance never hears the answer. */
  ask<Result>(ask: () => Promise<Result>): Promise<Result>;
  /** The socket dies with the instance. */
  own(socket: Socket): Socket;
}

const never = () => new Promise<never>(() => undefined);
const unavailable = () => new HoldlineError("unavailable", "The object could not be reached.");

/** One Durable Object of the simulated world, with everything that can go wrong around it. */
export class Host<Rules extends { alarm(): unknown }> {
  readonly kind: ObjectKind;
  readonly name: string;
  readonly object: NodeObject<Rules>;
  readonly crashedAt: number[] = [];
  /** The way out of the running instance. */
  outlet: Outlet | undefined;
  readonly #world: Surroundings;
  #sockets = new Set<Socket>();

  constructor(
    world: Surroundings,
    kind: ObjectKind,
    name: string,
    create: (runtime: Runtime, outlet: Outlet) => Rules,
  ) {
    this.kind = kind;
    this.name = name;
    this.#world = world;
    this.object = new NodeObject({
      clock: world.clock,
      random: world.random,
      log: (event, fields) => world.log(event, { object: kind, ...fields }),
      alarmDelayMs: () => world.faults.alarmDelayMs(),
      create: (runtime, alive) =>
        create(runtime, (this.outlet = this.#outletOf(runtime.clock, alive))),
    });
    this.object.onCommit = (moment) => this.#mayCrash("commit", moment);
  }

  get openSockets(): number {
    return this.#sockets.size;
  }

  crash(): void {
    this.crashedAt.push(this.#world.clock.now());
    this.object.crash();
    const sockets = this.#sockets;
    this.#sockets = new Set();
    for (const socket of sockets) socket.close(1006, "");
  }

  /** The object as another sees it: calls take time, are copied, and can go missing either way. */
  stub(outlet?: Outlet): Rules {
    const call =
      (method: string) =>
      (...args: unknown[]) => {
        const copy = structuredClone(args);
        const send = () => this.#call(method, copy);
        return outlet ? outlet.ask(send) : send();
      };
    return new Proxy({} as Rules, { get: (_, method) => call(String(method)) });
  }

  async #call(method: string, args: unknown[]): Promise<unknown> {
    const { clock, faults } = this.#world;
    const fate = faults.call(this.kind, method);
    await sleep(clock, faults.latencyMs());
    if (fate === "lost") throw unavailable();
    try {
      const result = await this.object.call((rules) => {
        const operation = Reflect.get(rules, method) as (...args: unknown[]) => unknown;
        return operation.apply(rules, args);
      });
      if (fate === "unanswered") throw unavailable();
      return structuredClone(result);
    } catch (error) {
      throw error instanceof Crashed ? unavailable() : error;
    } finally {
      await sleep(clock, faults.latencyMs());
    }
  }

  #mayCrash(act: Instant["act"], moment: Instant["moment"]): void {
    const { kind, name } = this;
    if (this.#world.faults.crashes({ kind, name, act, moment })) this.crash();
  }

  #outletOf(clock: Clock, alive: () => boolean): Outlet {
    const send = (task: () => void) => {
      if (alive()) this.#mayCrash("send", "before");
      if (!alive()) return;
      task();
      this.#mayCrash("send", "after");
    };
    return {
      clock,
      alive,
      send,
      ask: <Result>(ask: () => Promise<Result>) => {
        let answer: Promise<Result> = never();
        send(() => (answer = ask()));
        return answer.finally(() => (alive() ? undefined : never()));
      },
      own: (socket) => {
        if (alive()) this.#sockets.add(socket);
        else socket.close(1006, "");
        return ownedSocket(socket, send, alive, () => this.#sockets.delete(socket));
      },
    };
  }
}

function ownedSocket(
  socket: Socket,
  send: Outlet["send"],
  alive: () => boolean,
  release: () => void,
): Socket {
  const whileAlive = (task: () => void) => {
    try {
      if (alive()) task();
    } catch (error) {
      // Code that catches a crash runs on here, which it could not in a dead process.
      if (alive() && !(error instanceof Crashed)) throw error;
    }
  };
  return {
    listen: (listener) =>
      socket.listen({
        message: (data) => whileAlive(() => listener.message(data)),
        closed(code, reason) {
          release();
          whileAlive(() => listener.closed(code, reason));
        },
      }),
    send: (data) => send(() => socket.send(data)),
    close(code, reason) {
      release();
      socket.close(code, reason);
    },
    bufferedBytes: () => socket.bufferedBytes(),
  };
}

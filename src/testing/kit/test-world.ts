/** An app under test: Holdline's real rules and client in this process, on a clock that skips waits. */
import type { AppError } from "../../define/thrown.ts";
import type { App } from "../../define/types.ts";
import type { Platform } from "../../gemini/index.ts";
import type { ActionSummary } from "../../protocol/directory-api.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { type ResolutionName, RESOLUTIONS } from "../../protocol/ledger-api.ts";
import type { Fetch, Json } from "../../protocol/ports.ts";
import type { SessionView } from "../../protocol/session-api.ts";
import { MINUTE_MS, SECOND_MS } from "../../protocol/time.ts";
import type { Script, Simulator, Switches } from "../../simulator/index.ts";
import { type NewSessionOptions, World, type WorldOptions } from "../world/world.ts";
import { ONE_USER_POLICY } from "../../local/policy.ts";
import { pacedApp } from "./paced-app.ts";
import { PacedClock } from "./paced-clock.ts";
import { TestCall } from "./test-call.ts";
import { TestOperator } from "./test-operator.ts";

const PATIENCE_MS = 10 * MINUTE_MS;
const QUIET_MS = SECOND_MS;
/** A stream or a runaway script can keep an agent talking for ever. */
const LONGEST_ANSWER_MS = MINUTE_MS;

export interface TestWorldOptions {
  /** What the model says and does. By default it repeats the caller. */
  script?: Script;
  /** What the app reads from `ctx.env`: variables, and stand-ins for bindings. */
  env?: Readonly<Record<string, unknown>>;
  /** What `ctx.fetch` calls: the global `fetch` by default. */
  fetch?: Fetch;
  switches?: Partial<Switches>;
  platform?: Platform;
  seed?: number;
}

/** What an evaluation changes. */
type Setting = Pick<WorldOptions, "policy" | "remote"> & { clock?: PacedClock };

export type Fault = "drop-network" | "drop-model" | "go-away" | "crash" | "lose-response";

export function testWorld(app: App, options: TestWorldOptions = {}): TestWorld {
  return new TestWorld(app, options);
}

export class TestWorld {
  /** The objects, sockets and fault model underneath, for faults of your own. */
  readonly internals: World;
  readonly clock: PacedClock;
  readonly #starting = new Set<() => boolean>();
  #responsesToLose = 0;

  constructor(
    app: App,
    options: TestWorldOptions,
    { clock = new PacedClock(), ...setting }: Setting = {},
  ) {
    this.clock = clock;
    const { fetch = globalThis.fetch } = options;
    this.internals = new World({
      policy: ONE_USER_POLICY,
      ...options,
      ...setting,
      clock,
      app: this.#paced(app),
      fetch: (input, init) => {
        const loses = isWrite(init) && !isMcpRead(init) && this.#responsesToLose > 0;
        if (loses) this.#responsesToLose--;
        return clock.hold(() => (loses ? withoutResponse(fetch(input, init)) : fetch(input, init)));
      },
    });
  }

  /** The `lose-response` faults that still wait for a write. */
  get responsesToLose(): number {
    return this.#responsesToLose;
  }

  get simulator(): Simulator {
    return this.internals.simulator;
  }

  /** What the app's code has thrown unexpectedly, and each failure of a hook. Neither the model nor the caller is told of it. */
  get errors(): AppError[] {
    return this.internals.logs.filter(({ name }) => name === "app_error") as unknown as AppError[];
  }

  /** Creates a session and connects to it. Resolves after the greeting, if the agent has one. */
  async call(options: NewSessionOptions = {}): Promise<TestCall> {
    const id = await this.finish(this.internals.createSession(options));
    const call = new TestCall(await this.finish(this.internals.connect(id)), this);
    await this.quiet(call);
    return call;
  }

  /** Joins the call as an operator, whether or not one was asked for. The agent falls silent. */
  async takeOver(call: TestCall): Promise<TestOperator> {
    const client = await this.finish(this.internals.connect(call.id, { operator: "operator" }));
    const own = new TestCall(client, this);
    await this.quiet(own);
    return new TestOperator(own, call, this);
  }

  /** Strikes now, and every open call. `lose-response` waits for the next write by `ctx.fetch`. */
  fault(fault: Fault): void {
    const { callerSockets, hosts, simulator } = this.internals;
    const links = simulator.connections.filter(({ ready }) => ready);
    const injectors: Record<Fault, () => unknown> = {
      "drop-network": () => callerSockets.forEach((socket) => socket.cut()),
      "drop-model": () => links.forEach((link) => link.drop()),
      "go-away": () => links.forEach((link) => link.goAway()),
      crash: () => hosts.forEach((host) => host.crash()),
      "lose-response": () => this.#responsesToLose++,
    };
    if (!Object.hasOwn(injectors, fault)) {
      const known = Object.keys(injectors).join(", ");
      throw new HoldlineError("invalid_request", `There is no fault "${fault}". Use ${known}.`);
    }
    injectors[fault]();
  }

  /** Restarts everything on another version of the app. What is stored stays, and open calls go on. */
  deploy(app: App): void {
    this.internals.deploy(this.#paced(app));
  }

  #paced(app: App): App {
    return pacedApp(app, {
      clock: this.clock,
      world: () => this.internals,
      starting: this.#starting,
    });
  }

  /** A session as operators see it, with its `analysis` and how far `onClosed` has come. */
  inspect(sessionId: string): Promise<SessionView> {
    return this.finish(this.internals.session(sessionId).stub().inspect());
  }

  /** A session's whole journal as operators see it, whether or not its caller is still there. */
  async journal(sessionId: string): Promise<SessionEvent[]> {
    const session = this.internals.session(sessionId).stub();
    return (await this.finish(session.events({ after: 0, limit: Infinity }))).events;
  }

  /** Ends a session and erases its record, and with it the memory of that call. Its actions stay. */
  async erase(sessionId: string): Promise<void> {
    await this.finish(this.internals.session(sessionId).stub().erase("operator"));
  }

  /** Every action, as its Ledger has it. */
  async actions(): Promise<ActionSummary[]> {
    const ledgers = [...this.internals.ledgers.values()];
    const views = await this.finish(Promise.all(ledgers.map((ledger) => ledger.stub().inspect())));
    return views.flatMap(({ actions }) => actions);
  }

  /** Decides, as an operator, the first approval that waits for one. Resolves with the outcome. */
  async approve(approved = true): Promise<ActionSummary> {
    for (const { id: actionId, address, approvals } of await this.actions()) {
      const waiting = approvals.find((it) => it.by === "operator" && it.status === "pending");
      if (!waiting) continue;
      const decision = { actionId, approvalId: waiting.id, approved, by: "operator" };
      const decide = () => this.finish(this.internals.ledger(address).stub().decide(decision));
      // A crash may take the first answer, and a decision can be repeated.
      return this.#outcomeOf(await decide().catch(decide));
    }
    throw new HoldlineError("not_found", "No action waits for an operator.");
  }

  /** Settles, as an operator, the first action that is escalated. Resolves with the outcome. */
  async resolve(resolution: ResolutionName, result?: Json): Promise<ActionSummary> {
    if (!RESOLUTIONS.includes(resolution)) {
      const message = `There is no resolution "${resolution}". Use ${RESOLUTIONS.join(", ")}.`;
      throw new HoldlineError("invalid_request", message);
    }
    const action = (await this.actions()).find(({ status }) => status === "escalated");
    if (!action) throw new HoldlineError("not_found", "No action is escalated.");
    const act = { actionId: action.id, resolution, result, by: "operator" };
    const ledger = this.internals.ledger(action.address).stub();
    return this.#outcomeOf(await this.finish(ledger.resolve(act)));
  }

  async #outcomeOf(decided: ActionSummary): Promise<ActionSummary> {
    let action = decided;
    while (["waiting", "running", "unknown", "compensating"].includes(action.status)) {
      await this.wait(QUIET_MS);
      action = (await this.actions()).find(({ id }) => id === decided.id)!;
    }
    return action;
  }

  /** Lets time pass. An hour in which nothing happens takes no time. */
  async wait(ms: number): Promise<void> {
    await this.clock.until(() => false, ms);
  }

  /** Lets time pass until `condition` is truthy. It must not be async. */
  async until(condition: () => unknown, limitMs = PATIENCE_MS): Promise<void> {
    const holds = () => {
      const value = condition();
      if (!(value instanceof Promise)) return Boolean(value);
      throw new HoldlineError(
        "invalid_request",
        "A condition must answer at once, not by promise.",
      );
    };
    if (await this.clock.until(holds, limitMs)) return;
    throw new Error(`After ${limitMs} virtual ms, this is still false: ${String(condition)}`);
  }

  /** Lets time pass until `work` settles, and settles as it did. */
  async finish<Result>(work: Promise<Result>): Promise<Result> {
    let settled = false;
    void Promise.allSettled([work]).then(() => (settled = true));
    await this.until(() => settled);
    return work;
  }

  /** Lets time pass until the call is connected, no model or start hook is at work, and a second brings no event. */
  async quiet({ client, events }: TestCall): Promise<void> {
    const { clock } = this;
    let [seen, busyAt] = [events.length, clock.now()];
    const isQuiet = () => {
      const mending = [client.status, client.view.state].some((it) =>
        /connecting|recovering/.test(`${it}`),
      );
      const working = this.simulator.connections.some((it) => it.open && it.activity !== "idle");
      const starting = this.#starting.values().some((isWaitedFor) => isWaitedFor());
      if (mending || working || starting || events.length > seen)
        [seen, busyAt] = [events.length, clock.now()];
      return clock.now() - busyAt >= QUIET_MS;
    };
    await clock.until(isQuiet, LONGEST_ANSWER_MS);
  }

  /** Frees the databases. */
  close(): void {
    this.internals.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

export function isWrite({ method = "GET" }: { method?: string } = {}): boolean {
  return !["GET", "HEAD"].includes(method.toUpperCase());
}

/** MCP posts its handshakes and reads too. Of Holdline's MCP requests, only a write has a key. */
function isMcpRead(init?: RequestInit): boolean {
  const headers = new Headers(init?.headers);
  const isMcp =
    headers.has("mcp-session-id") || /text\/event-stream/.test(headers.get("accept") ?? "");
  return isMcp && headers.has("holdline-grant") && !headers.has("idempotency-key");
}

async function withoutResponse(request: Promise<Response>): Promise<never> {
  await (await request).body?.cancel();
  throw new TypeError("The response was lost.");
}

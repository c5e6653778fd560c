import { afterEach } from "vitest";
import { z } from "zod";
import type { Call } from "../../src/client/call.ts";
import { agent, type AgentOptions, defineApp, tool } from "../../src/index.ts";
import type { EventOf, SessionEvent, Signal } from "../../src/protocol/events.ts";
import { type Connection, type Script, silence, speak } from "../../src/simulator/index.ts";
import { type NewSessionOptions, World, type WorldOptions } from "../../src/testing/world/world.ts";

const worlds: World[] = [];
afterEach(() => {
  for (const world of worlds.splice(0)) world.close();
});

export const appOf = (options: Partial<AgentOptions> = {}) =>
  defineApp({ agents: [agent({ name: "support", instruction: "Help.", ...options })] });

export const Order = z.object({ order: z.string() });

/** `call name` calls that tool, results are read out, and anything else is repeated. */
export const obedient: Script = ({ text, results, notes }) => {
  const calls = [...text.matchAll(/call (\w+)( \{.*?\})?/g)].map(([, name = "", args]) => ({
    name,
    args: args ? JSON.parse(args) : { order: "1" },
  }));
  if (results.length > 0) return results.map(({ name }) => `${name} done.`).join(" ");
  if (calls.length > 0) return { call: calls };
  return text ? `Heard ${text}` : `Noted: ${notes.join(" ").slice(0, 30)}`;
};

/** One call in a world of its own, with what its caller has been sent. */
export class Scene {
  readonly world: World;
  readonly events: SessionEvent[] = [];
  readonly signals: Signal[] = [];
  id = "";
  call!: Call;
  audioBytes = 0;

  constructor(options: Partial<WorldOptions> = {}) {
    this.world = new World({ app: appOf(), script: obedient, ...options });
    worlds.push(this.world);
  }

  get models(): Connection[] {
    return this.world.simulator.connections;
  }

  get model(): Connection {
    return this.models.at(-1)!;
  }

  /** The session's own API, as the gateway calls it. */
  get api() {
    return this.world.session(this.id).stub();
  }

  async start(options: NewSessionOptions = {}): Promise<this> {
    this.id = await this.wait(this.world.createSession(options));
    await this.connect();
    await this.until(() => this.call.view.state === "live");
    return this;
  }

  async connect(): Promise<void> {
    this.events.length = 0;
    this.call = await this.wait(this.world.connect(this.id));
    this.call.on("event", (event) => this.events.push(event));
    this.call.on("signal", (signal) => this.signals.push(signal));
    this.call.on("audio", (pcm) => (this.audioBytes += pcm.length));
  }

  wait<Result>(work: Promise<Result>): Promise<Result> {
    return this.world.clock.wait(work);
  }

  until(condition: () => unknown, limitMs = 60_000): Promise<void> {
    return this.world.clock.runUntil(() => Boolean(condition()), limitMs);
  }

  pass(ms: number): Promise<void> {
    return this.world.clock.advance(ms);
  }

  of<Type extends SessionEvent["type"]>(type: Type): EventOf<Type>[] {
    return this.events.filter((event): event is EventOf<Type> => event.type === type);
  }

  said(role: "user" | "agent" | "operator"): string[] {
    return this.of("utterance").flatMap((event) => (event.role === role ? event.text : []));
  }

  /** Types, and waits for the next answer to be journaled. */
  async ask(text: string): Promise<string> {
    const before = this.said("agent").length;
    this.call.sendText(text);
    await this.until(() => this.said("agent").length > before);
    return this.said("agent").at(-1)!;
  }

  /** Sends sound at the pace of a microphone. */
  async stream(pcm: Uint8Array, call = this.call): Promise<void> {
    for (let at = 0; at < pcm.length; at += 3200) {
      call.sendAudio(pcm.subarray(at, at + 3200));
      await this.pass(100);
    }
  }

  async speak(text: string, call = this.call): Promise<void> {
    await this.stream(speak(text), call);
    await this.stream(silence(700), call);
  }

  /** The whole journal, as an operator reads it. */
  async journal(): Promise<SessionEvent[]> {
    return (await this.wait(this.api.events({ after: 0, limit: 100_000 }))).events;
  }

  crash(): void {
    this.world.session(this.id).crash();
  }
}

/** A read that answers when the test says so. */
export function heldTool(name: string, options: { background?: "SILENT" | "WHEN_IDLE" } = {}) {
  const runs: { signal: AbortSignal; answer: (result: unknown) => void }[] = [];
  const definition = tool({
    name,
    description: name,
    input: Order,
    timeoutMs: 30_000,
    ...options,
    run: (_, { signal }) =>
      new Promise((answer, reject) => {
        runs.push({ signal, answer });
        signal.addEventListener("abort", () => reject(signal.reason));
      }),
  });
  return { definition, runs };
}

export function resultsIn(model: Connection) {
  return model.context.flatMap((entry) => (entry.kind === "result" ? entry.response : []));
}

export function textsIn(model: Connection): string[] {
  return model.context.flatMap((entry) => ("text" in entry ? entry.text : []));
}

import type { Callable, ToolContext } from "../../define/types.ts";
import { toJson } from "../../define/input.ts";
import { startWork, type Work } from "../../define/work.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Json, JsonObject } from "../../protocol/ports.ts";
import { Timer } from "../../protocol/time.ts";
import type { Parts } from "../parts.ts";
import type { Call } from "./call-log.ts";

/** How long stopped code gets to return before it counts as an orphan. */
const GRACE_MS = 1000;

/** One run of an app's read or stream. Once it has been stopped, nothing that it does has effect. */
export class ToolRun {
  readonly call: Call;
  readonly ctx: ToolContext;
  readonly #parts: Parts;
  readonly #work: Work;
  readonly #writes = new Map<string, Json | undefined>();
  readonly #grace: Timer;

  constructor(parts: Parts, tool: Callable, call: Call) {
    const { clock, ports, store } = parts;
    const { agent, name, callId } = call;
    const request = { limits: tool.limits, principal: store.principal, agent, name, callId };
    this.#parts = parts;
    this.#work = startWork(clock, ports.work, request);
    this.#grace = new Timer(clock);
    this.call = call;
    this.ctx = {
      ...this.#work.ctx,
      state: {
        get: (key) => structuredClone(this.#state().get(key)),
        set: (key, value) => {
          const state = this.#state().set(key, value);
          toJson(Object.fromEntries(state), LIMITS.stateBytes);
          this.#writes.set(key, structuredClone(value));
        },
      },
    };
  }

  /**
   * Runs `body`, and calls `done` once: with its result, or with an error as soon as the deadline
   * passes. After `stop`, `done` is not called at all.
   */
  start(body: () => Promise<Json>, done: (outcome: { result: Json } | { error: unknown }) => void) {
    const { guard, spawn, running } = this.#parts;
    const { signal } = this.ctx;
    const onAbort = guard(() => {
      if (this.call.status === "open") done({ error: signal.reason });
      this.#grace.start(
        GRACE_MS,
        guard(() => this.#orphaned()),
      );
    });
    signal.addEventListener("abort", onAbort);
    running.add(this);
    spawn(async () => {
      const outcome = await body().then(
        (result) => ({ result }),
        (error: unknown) => ({ error }),
      );
      const fenced = signal.aborted;
      signal.removeEventListener("abort", onAbort);
      this.#grace.stop();
      this.#work.stop();
      running.delete(this);
      if (fenced) return;
      if ("result" in outcome) this.keepState();
      done(outcome);
    });
  }

  /** Set the call's status first, or the stop is reported as its failure. */
  stop(): void {
    this.#work.stop();
  }

  keepState(): void {
    if (this.#writes.size === 0) return;
    const { store } = this.#parts;
    const kept = [...this.#state()].filter(([, value]) => value !== undefined);
    store.record.appState = Object.fromEntries(kept) as JsonObject;
    store.touch();
    this.#writes.clear();
  }

  #state(): Map<string, Json | undefined> {
    return new Map([...Object.entries(this.#parts.store.record.appState), ...this.#writes]);
  }

  #orphaned(): void {
    const { store, running } = this.#parts;
    running.delete(this);
    this.call.orphan = true;
    store.record.counters.orphans += 1;
    store.calls.stage(this.call);
    store.touch();
  }
}

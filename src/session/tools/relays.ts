/**
 * Tools that the caller runs itself. Nothing is known of them, so each may be a write, and the
 * caller must never be asked twice for one call. A call is therefore committed before it is sent,
 * goes to one input stream only, and answers for any repeat of it that a new link makes.
 */
import { toJson } from "../../define/input.ts";
import type { Caller } from "../../protocol/caller.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import type { ToolResult } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Json } from "../../protocol/ports.ts";
import type { Dispatch } from "../ports.ts";
import type { Call } from "../store/call-log.ts";
import type { StoreSlice } from "../store/store.ts";
import { RELAY_PATIENCE_MS, RELAY_TIMEOUT_MS } from "../timing.ts";
import type { Reply } from "./reply.ts";
import type { Results } from "./results.ts";
import { isSameRequest } from "./same-request.ts";

const RECENT_CALLS = 100;

interface Needs {
  store: StoreSlice;
  dispatch: Dispatch;
  results: Results;
  turns: { askedBetween(earlier: Call, call: Call): boolean };
  pending: {
    carries(callId: string): boolean;
    streamUpdate(topic: string, name: string, update: Json, mayReply: boolean): void;
  };
  subscribers: { readonly caller: Caller | undefined };
  /** Work that outlives a crash is about to start. */
  workBegins(): void;
}

interface Relay {
  call: Call;
  reply?: Reply;
  sentTo?: Caller;
  /** When a model that waits for the result is told that it is still to come. */
  impatientAt?: number;
  expiresAt: number;
}

export class Relays {
  readonly #needs: Needs;
  readonly #relays = new Map<string, Relay>();

  constructor(needs: Needs) {
    this.#needs = needs;
    for (const call of needs.store.calls.open("read")) if (call.relay) this.#track(call);
  }

  get open(): Call[] {
    return [...this.#relays.values()].map(({ call }) => call);
  }

  /** True while the model, on a new link, is about to be told a result that it is waiting for. */
  get owedFromEarlierLink(): boolean {
    return this.#relays.values().some((it) => it.impatientAt !== undefined && !it.reply?.owed);
  }

  start(call: Call, reply: Reply): void {
    const { store, results } = this.#needs;
    const running = this.#relays
      .values()
      .find((it) => !it.reply?.owed && isSameRequest(it.call, call));
    if (running) return this.#await(running, reply);
    const finished = this.#finishedOnEarlierLink(call);
    if (finished) return results.report(finished, reply);
    if (this.#relays.size >= LIMITS.openToolCalls) {
      const message = `${LIMITS.openToolCalls} calls are already running.`;
      return results.finish(call, reply, { error: new HoldlineError("rate_limited", message) });
    }
    this.#needs.workBegins();
    Object.assign(call, { relay: {}, connection: store.record.counters.connections });
    const relay = this.#track(call);
    this.#await(relay, reply);
    reply.onCancel = () => this.#cancel(relay);
    results.journal(call);
    store.flush();
  }

  /** A result may come after its call was cancelled or given up, and the model still learns of it. */
  answer({ callId, result, scheduling, more }: ToolResult): void {
    const { store, dispatch, results, pending } = this.#needs;
    const relay = this.#relays.get(callId);
    const call = relay?.call ?? store.calls.find(callId);
    if (call?.relay?.stream === undefined || call.status === "succeeded") return;
    const checked = toJson(result, LIMITS.toolResultBytes);
    if (more) {
      if (!relay) return;
      relay.expiresAt = dispatch.clock.now() + RELAY_TIMEOUT_MS;
      return pending.streamUpdate(callId, call.name, checked, scheduling !== "SILENT");
    }
    this.#relays.delete(callId);
    delete call.error;
    const reply = relay?.reply?.owed ? relay.reply : undefined;
    const unwanted = call.status === "cancelled";
    results.finish(call, reply, { result: checked }, unwanted ? "SILENT" : scheduling);
    // After a restart of the caller, nobody could send it again.
    store.flush();
  }

  cancelAll(): void {
    for (const relay of this.#relays.values()) this.#cancel(relay);
  }

  tick(now: number): void {
    if (this.#relays.size === 0) return;
    const { results } = this.#needs;
    for (const relay of this.#relays.values()) {
      const { call, reply } = relay;
      if (now >= relay.expiresAt) {
        this.#relays.delete(call.callId);
        const message = `${call.name} gave no result in time. It may have run all the same.`;
        results.finish(call, reply, { error: new HoldlineError("tool_timeout", message) });
      } else if (now >= (relay.impatientAt ?? Infinity)) {
        delete relay.impatientAt;
        results.report(call, reply);
      }
    }
    this.#send();
  }

  /** A caller on the same stream knows which calls it has had. One on a new stream does not. */
  #send(): void {
    const { store } = this.#needs;
    const { stream } = store.record.input;
    const { caller } = this.#needs.subscribers;
    const due = [...this.#relays.values()].filter(
      ({ call, sentTo }) => sentTo !== caller && (call.relay?.stream ?? stream) === stream,
    );
    if (!caller || due.length === 0) return;
    for (const relay of due) {
      relay.sentTo = caller;
      relay.call.relay = { stream };
      store.calls.stage(relay.call);
    }
    store.flush();
    const calls = due.map(({ call: { callId, name, args } }) => ({ callId, name, args }));
    store.afterCommit(() => caller.signal({ type: "tool.calls", calls }));
  }

  /** It stands until its result has been answered and the caller has then asked for something. */
  #finishedOnEarlierLink(call: Call): Call | undefined {
    const { store, turns, pending } = this.#needs;
    const earlier = store.calls
      .newest("read", RECENT_CALLS)
      .find((it) => it.relay && it.status !== "cancelled" && isSameRequest(it, call));
    if (!earlier || earlier.status === "open") return undefined;
    if (earlier.connection === store.record.counters.connections) return undefined;
    return pending.carries(earlier.callId) || !turns.askedBetween(earlier, call)
      ? earlier
      : undefined;
  }

  #track(call: Call): Relay {
    const now = this.#needs.dispatch.clock.now();
    const relay = { call, impatientAt: now + RELAY_PATIENCE_MS, expiresAt: now + RELAY_TIMEOUT_MS };
    this.#relays.set(call.callId, relay);
    return relay;
  }

  #await(relay: Relay, reply: Reply): void {
    const now = this.#needs.dispatch.clock.now();
    relay.reply = reply;
    relay.impatientAt = reply.blocking ? now + RELAY_PATIENCE_MS : undefined;
  }

  #cancel({ call, reply }: Relay): void {
    if (!this.#relays.delete(call.callId)) return;
    this.#needs.results.cancel(call, reply);
    // The journal is what tells the caller.
    this.#needs.store.flush();
  }
}

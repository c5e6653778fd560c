/**
 * A call costs money only while somebody is on it. This file starts the session when a caller
 * comes, parks it when the caller is gone or long silent, and says when nobody has returned. It also
 * gives up the call's link when another tenant has a better claim to the lease, or when the call has
 * spent too fast.
 */
import type { Caller, CallerInput } from "../../protocol/caller.ts";
import type { Hello } from "../../protocol/frames.ts";
import { SECOND_MS } from "../../protocol/time.ts";
import type { ReplayBuffer } from "../input/replay-buffer.ts";
import type { Teardown } from "../lifecycle.ts";
import type { AgentSettings, Dispatch, LinkControl } from "../ports.ts";
import type { StoreSlice } from "../store/store.ts";
import { BUSY_LINGER_MS, GIVE_UP_MS, LINGER_MS, RECLAIM_IDLE_MS } from "../timing.ts";
import type { Recording } from "./recording.ts";
import type { Subscribers } from "./subscribers.ts";

interface Needs {
  store: StoreSlice<"abandonAt" | "pausedUntil">;
  dispatch: Dispatch;
  agent: AgentSettings;
  input: ReplayBuffer;
  subscribers: Subscribers;
  recording: Recording;
  link: LinkControl;
  teardown: Teardown;
  closing: { readonly listens: boolean; callerJoining(newStream: boolean): void };
  conversation: { endSpeech(): void; inputLost(cause: "not_replayable"): void };
  /** `idle`: nothing is being said or done. `busy`: an answer or a result is moments away. */
  activity(): "idle" | "waiting" | "busy";
  resumeWork(): void;
  inputOf(caller: Caller): CallerInput;
}

export class Presence {
  readonly #needs: Needs;
  /** When the call last had a caller, or last had anything going on. */
  #activeAt: number;
  #restarted = false;

  constructor(needs: Needs) {
    this.#needs = needs;
    this.#activeAt = needs.dispatch.clock.now();
  }

  /** A caller is about to connect, and the link may be dialled meanwhile. */
  expectCaller(): void {
    this.#activeAt = this.#needs.dispatch.clock.now();
    this.#abandonAfter("parkedSeconds");
  }

  /** This instance has replaced one that died with the call open. */
  restarted(): void {
    const { store } = this.#needs;
    const { state, abandonAt } = store.record;
    this.#restarted = state === "live" || state === "recovering";
    if (abandonAt === undefined) {
      store.record.input.unconfirmed = true;
      this.#abandonAfter("callerGoneSeconds");
    }
    if (this.#restarted) store.enter("recovering");
  }

  joined(caller: Caller, { cursor, stream }: Hello): void {
    const { store, dispatch, subscribers, input } = this.#needs;
    const { record } = store;
    subscribers.supersede("caller");
    const newStream = stream !== record.input.stream;
    this.#needs.closing.callerJoining(newStream);
    const late = newStream && !store.open;
    if (store.open) {
      if (newStream) this.#beginStream(stream, caller);
      delete record.abandonAt;
      this.#activeAt = dispatch.clock.now();
      store.stage({ type: "caller", status: "joined", kind: caller.kind });
    }
    store.afterCommit(() => {
      const welcome = {
        ...(late ? { received: 0, committed: 0 } : subscribers.marks),
        sessionId: store.principal.sessionId,
        state: record.state,
        agent: record.agent,
        newStream,
        manualActivity: input.manual,
      };
      caller.welcome(welcome, this.#needs.inputOf(caller));
      subscribers.add("caller", caller, cursor);
      if (store.open) this.wake();
    });
  }

  left(caller: Caller): void {
    const { store, dispatch, subscribers } = this.#needs;
    subscribers.remove("caller");
    if (!store.open) return;
    this.#activeAt = dispatch.clock.now();
    this.#abandonAfter("callerGoneSeconds");
    // A telephone's caller talks on into the dead line, whatever is made of the words so far.
    if (!caller.replays && this.#needs.input.openSound) store.record.input.unconfirmed = true;
    store.stage({ type: "caller", status: "left", kind: caller.kind });
    store.flush();
  }

  wake(): void {
    const { store, link } = this.#needs;
    const { state, counters, takeover } = store.record;
    this.#needs.resumeWork();
    // No model could be had, and a person has been asked for.
    if (takeover?.failure) return;
    if (store.record.pausedUntil !== undefined && !link.wanted) return store.enter("queued");
    const waking = state === "parked" && counters.connections > 0;
    link.open(this.#restarted ? "restart" : waking ? "wake" : "start");
    this.#restarted = false;
  }

  /**
   * Gives up the lease, or says that it will not yet. The longest idle go first: they park, which
   * their callers do not notice. Any other call goes back in line only when the wait has been long.
   */
  makeRoom(waitedMs: number): boolean {
    const { dispatch, subscribers } = this.#needs;
    const { caller, operator } = subscribers;
    const idleMs = dispatch.clock.now() - this.#activeAt;
    const idle = caller
      ? this.#mayPark(caller) && this.#idle
      : !operator && this.#needs.activity() !== "busy";
    if (idle && idleMs + waitedMs >= RECLAIM_IDLE_MS) this.park();
    else if (waitedMs < GIVE_UP_MS) return false;
    else this.#wait();
    return true;
  }

  /** The call does without a link until then. What its caller says meanwhile is held. */
  pause(until: number): void {
    const { store, dispatch, subscribers } = this.#needs;
    store.record.pausedUntil = until;
    this.#wait();
    const message = "This call is using the model too fast, and goes on after a pause.";
    store.stage({
      type: "error",
      code: "rate_limited",
      message,
      retryAfterMs: until - dispatch.clock.now(),
    });
    store.afterCommit(() => subscribers.signal({ type: "queue", position: 1 }));
  }

  /** No caller is on it, and a new one has had the time to connect. */
  get abandoned(): boolean {
    const { store, dispatch, subscribers } = this.#needs;
    const { input } = store.record;
    const isNew =
      input.stream === undefined && dispatch.clock.now() - store.origin.createdAt < LINGER_MS;
    return !subscribers.caller && !subscribers.operator && !isNew;
  }

  tick(now: number): void {
    const { store, agent, subscribers } = this.#needs;
    const { caller, operator } = subscribers;
    if (now >= (store.record.pausedUntil ?? Infinity)) {
      delete store.record.pausedUntil;
      if (caller) this.wake();
    }
    if (store.record.state === "parked" || !this.#needs.closing.listens) return;
    if (!caller) {
      const lingerMs = this.#needs.activity() === "busy" ? BUSY_LINGER_MS : LINGER_MS;
      if (!operator && now - this.#activeAt >= lingerMs) this.park();
      return;
    }
    if (!this.#idle) this.#activeAt = now;
    const afterMs = agent.config.timeouts.parkAfterSeconds * SECOND_MS;
    if (this.#mayPark(caller) && now - this.#activeAt >= afterMs) this.park();
  }

  get #idle(): boolean {
    const { store, closing } = this.#needs;
    const { state, takeover } = store.record;
    return state === "live" && this.#needs.activity() === "idle" && !takeover && closing.listens;
  }

  #mayPark(caller: Caller): boolean {
    return this.#needs.agent.config.parking && caller.replays;
  }

  #wait(): void {
    this.#needs.teardown("waiting");
    this.#needs.store.enter("queued");
    this.wake();
  }

  park(): void {
    const { store, dispatch, subscribers, recording, teardown } = this.#needs;
    if (subscribers.caller) this.#abandonAfter("parkedSeconds");
    teardown("parking");
    this.#restarted = false;
    store.enter("parked");
    store.afterCommit(() => {
      const closesInMs = this.#needs.agent.config.timeouts.parkedSeconds * SECOND_MS;
      subscribers.dismiss({ reason: "parked", closesInMs });
      dispatch.spawn(() => recording.flush());
    });
  }

  #beginStream(stream: string, caller: Caller): void {
    const { input, store, conversation } = this.#needs;
    const stored = store.record.input;
    // A telephone cannot resend what was said while its stream was down. Nor can a new page resend
    // what an earlier instance held for the old one.
    const missing = !caller.replays || (stored.heldThrough ?? 0) > input.received;
    if (caller.redialled || (stored.stream !== undefined && missing))
      conversation.inputLost("not_replayable");
    conversation.endSpeech();
    stored.stream = stream;
    stored.base = input.received;
    // Any crash is a gap on the telephone, so this would count it twice.
    stored.orphanedThrough = caller.replays ? (input.after().at(-1)?.last ?? 0) : 0;
    delete stored.heldThrough;
    delete stored.unconfirmed;
  }

  #abandonAfter(timeout: "parkedSeconds" | "callerGoneSeconds"): void {
    const { store, dispatch, agent } = this.#needs;
    store.record.abandonAt = dispatch.clock.now() + agent.config.timeouts[timeout] * SECOND_MS;
  }
}

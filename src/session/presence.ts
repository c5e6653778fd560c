/**
 * A call costs money only while somebody is on it. This file starts the session when a caller
 * comes, parks it when the caller is gone or long silent, and closes it when nobody returns.
 */
import type { Caller } from "../protocol/caller.ts";
import type { ConnectCause } from "../protocol/events.ts";
import type { Hello } from "../protocol/frames.ts";
import { SECOND_MS } from "../protocol/time.ts";
import { CallerLine } from "./caller-line.ts";
import type { Parts } from "./parts.ts";

/** Long enough for a reload, or for a new session's caller to connect. */
const LINGER_MS = 10 * SECOND_MS;
/** A tool or an answer may keep an empty line open for this long. */
const MAX_LINGER_MS = 60 * SECOND_MS;
/** A client that has stopped sending in mid-speech for this long has no more to say. */
const SPEECH_STALL_MS = 4 * SECOND_MS;

export class Presence {
  /** When the caller's last frame came. */
  lastInputAt: number;
  readonly #parts: Parts;
  /** When the line last had a caller, or last had anything going on. */
  #activeAt: number;
  #restarted = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#activeAt = this.lastInputAt = parts.clock.now();
  }

  /** The session has just been created. Its link is dialled while the caller is still connecting. */
  expectCaller(): void {
    this.#abandonAfter(this.#parts.agent.config.timeouts.parkedSeconds);
  }

  /** This instance has replaced one that died with the call open. */
  restarted(): void {
    const { store, agent, lease } = this.#parts;
    const { record } = store;
    this.#restarted = record.state === "live" || record.state === "recovering";
    lease.assumeAsked();
    if (record.abandonAt === undefined) this.#abandonAfter(agent.config.timeouts.callerGoneSeconds);
    if (this.#restarted) store.enter("recovering");
  }

  joined(caller: Caller, { cursor, stream }: Hello): void {
    const { store, audience, agent, input, clock } = this.#parts;
    const { record } = store;
    audience.makeRoom("caller");
    const newStream = stream !== record.input.stream;
    if (store.open) {
      if (newStream) this.#beginStream(stream, caller);
      delete record.abandonAt;
      this.#activeAt = this.lastInputAt = clock.now();
      store.stage({ type: "caller", status: "joined", kind: caller.kind });
      store.commit();
    }
    const welcome = {
      ...(newStream && !store.open ? { received: 0, committed: 0 } : audience.marks),
      sessionId: store.principal.sessionId,
      state: record.state,
      agent: agent.name,
      newStream,
      manualActivity: input.manual,
    };
    caller.welcome(welcome, new CallerLine(this.#parts, caller));
    audience.seat("caller", caller, cursor);
    if (store.open) this.wake();
  }

  left(caller: Caller): void {
    const { store, audience, agent, clock } = this.#parts;
    audience.leave("caller");
    if (!store.open) return;
    this.#activeAt = clock.now();
    this.#abandonAfter(agent.config.timeouts.callerGoneSeconds);
    store.stage({ type: "caller", status: "left", kind: caller.kind });
    store.commit();
  }

  /** A ping shows that no speech is stuck in the network, since it would have come first. */
  pinged(): void {
    const { input, clock } = this.#parts;
    if (!input.manual && clock.now() - this.lastInputAt >= SPEECH_STALL_MS) this.#endSpeech();
  }

  wake(): void {
    const { connection, actions, streams, store, takeover } = this.#parts;
    actions.resume();
    streams.resume();
    if (takeover.modelIsDown) return;
    const waking = store.record.state === "parked" && store.record.counters.connections > 0;
    const cause: ConnectCause = this.#restarted ? "restart" : waking ? "wake" : "start";
    this.#restarted = false;
    connection.open(cause);
  }

  review(): void {
    const { store, clock, audience, closing } = this.#parts;
    const { abandonAt, state } = store.record;
    if (clock.now() >= (abandonAt ?? Infinity)) {
      const error = { code: "caller_gone", message: "The caller did not come back." } as const;
      return closing.begin({ reason: "abandoned", error });
    }
    if (state === "parked") return;
    if (audience.caller) this.#reviewCaller(audience.caller);
    else this.#reviewEmptyLine();
  }

  #reviewCaller(caller: Caller): void {
    const { clock, agent, input, dialogue, calls, store } = this.#parts;
    const now = clock.now();
    const working = calls.open.length > 0;
    const { state, takeover, farewell } = store.record;
    const idle = state === "live" && !working && !takeover && !farewell;
    if (!idle || input.segments.length > 0 || dialogue.quietMs === undefined) this.#activeAt = now;
    const { parking, timeouts } = agent.config;
    if (!parking || !caller.replays) return;
    if (now - this.#activeAt < timeouts.parkAfterSeconds * SECOND_MS) return;
    this.#abandonAfter(timeouts.parkedSeconds);
    this.#park();
  }

  #reviewEmptyLine(): void {
    const { clock, turns, reads, actions, audience } = this.#parts;
    if (audience.operator) return;
    const busy = turns.uncommitted.length > 1 || reads.open.length > 0 || actions.inFlight;
    if (clock.now() - this.#activeAt >= (busy ? MAX_LINGER_MS : LINGER_MS)) this.#park();
  }

  #park(): void {
    const { store, connection, lease, reads, streams, actions, audience, recording } = this.#parts;
    connection.close();
    lease.release();
    reads.cancelAll();
    streams.suspend();
    actions.suspend();
    this.#restarted = false;
    store.enter("parked");
    store.commit();
    audience.placeInLine(undefined);
    audience.dismiss({ reason: "parked" });
    this.#parts.spawn(() => recording.flush());
  }

  #beginStream(stream: string, caller: Caller): void {
    const { input, store, gaps } = this.#parts;
    const stored = store.record.input;
    // A telephone cannot resend what was said while its stream was down.
    if (stored.stream !== undefined && !caller.replays) gaps.askAgain("not_replayable");
    this.#endSpeech();
    stored.stream = stream;
    stored.base = input.received;
    stored.orphanedThrough = input.segments.at(-1)?.last ?? 0;
  }

  #endSpeech(): void {
    const end = this.#parts.input.endSpeech();
    if (end) this.#parts.dialogue.send(end);
  }

  #abandonAfter(seconds: number): void {
    this.#parts.store.record.abandonAt = this.#parts.clock.now() + seconds * SECOND_MS;
  }
}

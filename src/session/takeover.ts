/**
 * A person takes the call. While one is only asked for, the agent carries on. Once one has joined,
 * the two people hear each other directly, and the model link becomes a scribe, so that the journal,
 * and after it the agent, knows what they said.
 */
import type { Caller, Line } from "../protocol/caller.ts";
import { type ErrorBody, HoldlineError } from "../protocol/errors.ts";
import type { Hello } from "../protocol/frames.ts";
import type { NumberedInput } from "../protocol/model.ts";
import { SECOND_MS } from "../protocol/time.ts";
import { Bridge } from "./bridge.ts";
import { ANSWER_TOPIC } from "./notes.ts";
import type { Parts } from "./parts.ts";
import { HANDED_BACK, NOBODY_CAME } from "./prompts.ts";
import { Scribe } from "./scribe.ts";

/** How long the call waits for an operator whose connection has dropped. */
const OPERATOR_GONE_MS = 20 * SECOND_MS;

export class Takeover {
  readonly scribe: Scribe;
  readonly #parts: Parts;
  #bridge: Bridge | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.scribe = new Scribe(parts);
    const { takeover } = parts.store.record;
    if (takeover) takeover.expiresAt ??= parts.clock.now() + OPERATOR_GONE_MS;
  }

  get active(): boolean {
    return this.#parts.store.record.takeover?.status === "active";
  }

  get modelIsDown(): boolean {
    return this.#parts.store.record.takeover?.failure !== undefined;
  }

  request(reason: string, by: string): void {
    const { store, closing, redaction } = this.#parts;
    if (store.record.takeover) return;
    const why = redaction.text(reason).slice(0, 500);
    if (this.#transferred(why, by)) return closing.afterGoodbye({ reason: "transferred" });
    this.#open(why);
    store.stage({ type: "takeover", status: "requested", by, reason: why });
    store.commit();
  }

  /** No model can be had, or none in time. */
  modelLost(error: ErrorBody): void {
    const { store, agent, closing, gaps } = this.#parts;
    if (this.active) {
      gaps.record("untranscribed");
      return store.commit();
    }
    if (this.#transferred(error.message, "recovery")) {
      return closing.begin({ reason: "transferred", error });
    }
    if (agent.config.humanTakeover) this.request(error.message, "recovery");
    const { takeover, farewell } = store.record;
    if (takeover) {
      takeover.failure = error;
      return store.commit();
    }
    closing.begin(farewell ?? { reason: "error", error });
  }

  joined(operator: Caller, { cursor }: Hello, name: string): void {
    const { store, audience, agent, presence } = this.#parts;
    const { record } = store;
    if (!store.open || record.farewell) {
      throw new HoldlineError("session_closed", "The call has ended.");
    }
    audience.makeRoom("operator");
    if (!this.active) this.#begin(name);
    delete record.takeover?.expiresAt;
    store.commit();

    const bridge = new Bridge(this.#parts, operator, name);
    const { sessionId } = store.principal;
    const marks = { received: 0, committed: 0, newStream: true, manualActivity: false };
    this.#bridge = bridge;
    operator.welcome(
      { ...marks, sessionId, state: record.state, agent: agent.name },
      this.#lineOf(bridge),
    );
    audience.seat("operator", operator, cursor);
    this.scribe.operatorName = name;
    // Players take audio only as part of a turn.
    audience.signal({ type: "speaking", turn: this.#parts.turns.takeNumber() });
    presence.wake();
  }

  /** What a person hears is never replayed, so it is committed as it comes. */
  fromCaller(frame: NumberedInput): void {
    const { input } = this.#parts;
    input.received = input.committed = frame.seq;
    if (frame.type === "audio") this.#bridge?.callerAudio(frame.pcm);
    this.scribe.take("user", frame);
  }

  review(): void {
    const { store, clock, closing, notes } = this.#parts;
    const { takeover } = store.record;
    if (this.active) this.scribe.review();
    if (!takeover || clock.now() < (takeover.expiresAt ?? Infinity)) return;
    if (this.active) return this.#handBack("timeout");
    delete store.record.takeover;
    store.stage({ type: "takeover", status: "expired" });
    if (takeover.failure) {
      const message = `Nobody was free to take the call. ${takeover.failure.message}`;
      return closing.begin({ reason: "error", error: { code: "nobody_came", message } });
    }
    notes.owe({ topic: "takeover", text: NOBODY_CAME });
    store.commit();
  }

  end(): void {
    this.#bridge = undefined;
    delete this.#parts.store.record.takeover;
  }

  /** A telephone caller can be put through to a person's own number. */
  #transferred(reason: string, by: string): boolean {
    const { store, audience } = this.#parts;
    if (!audience.caller?.transfer?.()) return false;
    store.record.counters.takeovers += 1;
    store.stage({ type: "takeover", status: "transferred", by, reason });
    return true;
  }

  #open(reason: string) {
    const { store, clock, agent } = this.#parts;
    const { counters } = store.record;
    counters.takeovers += 1;
    const since = clock.now();
    const expiresAt = since + agent.config.timeouts.takeoverSeconds * SECOND_MS;
    const status = "requested" as const;
    return (store.record.takeover = {
      number: counters.takeovers,
      status,
      reason,
      since,
      expiresAt,
    });
  }

  #begin(by: string): void {
    const { store, turns, connection, reads, streams, checkpoints, audience } = this.#parts;
    audience.signal({ type: "interrupted", turn: turns.number });
    turns.stageAll();
    connection.close();
    reads.cancelAll();
    streams.stop();
    checkpoints.forget();
    const takeover = store.record.takeover ?? this.#open("An operator stepped in.");
    store.record.takeover = { ...takeover, status: "active", failure: undefined };
    store.stage({ type: "takeover", status: "active", by });
    connection.reopen("takeover");
  }

  #handBack(by: string): void {
    const { store, connection, notes, audience } = this.#parts;
    connection.close();
    this.end();
    notes.drop(ANSWER_TOPIC);
    notes.owe({ topic: "takeover", text: HANDED_BACK });
    store.stage({ type: "takeover", status: "returned", by });
    connection.reopen("takeover");
    audience.operator?.close({ reason: "closed" });
    audience.leave("operator");
  }

  #lineOf(bridge: Bridge): Line {
    const { store, audience, clock } = this.#parts;
    const whileSeated =
      <Args extends unknown[]>(act: (...args: Args) => void) =>
      (...args: Args) => {
        if (this.#bridge === bridge) act(...args);
      };
    const ignore = () => undefined;
    return {
      input: whileSeated((frame) => bridge.operatorInput(frame)),
      ping: whileSeated(() => bridge.acknowledge()),
      end: whileSeated(() => this.#handBack(bridge.name)),
      dropped: whileSeated(() => {
        this.#bridge = undefined;
        audience.leave("operator");
        const { takeover } = store.record;
        if (takeover) takeover.expiresAt = clock.now() + OPERATOR_GONE_MS;
        store.commit();
      }),
      skip: ignore,
      video: ignore,
      played: ignore,
      // An approval that is the caller's to give stays the caller's.
      confirm: ignore,
      keys: () => true,
      keysWanted: ignore,
    };
  }
}

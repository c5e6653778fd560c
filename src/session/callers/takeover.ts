/**
 * A person takes the call. While one is only asked for, the agent carries on. Once one has joined,
 * the two people hear each other directly, and the model link only transcribes, so that the journal,
 * and after it the agent, knows what they said. A hand-back waits for that transcript, and meanwhile
 * the caller's input is held for the agent.
 */
import { floatToPcm, INPUT_RATE, OUTPUT_RATE, pcmToFloat } from "../../audio/pcm.ts";
import { Resampler } from "../../audio/resampler.ts";
import type { Caller, CallerInput, OperatorIdentity } from "../../protocol/caller.ts";
import { type ErrorBody, errorBody, HoldlineError } from "../../protocol/errors.ts";
import type { Hello } from "../../protocol/frames.ts";
import type { NumberedInput } from "../../protocol/model.ts";
import { SECOND_MS } from "../../protocol/time.ts";
import type { ReplayBuffer } from "../input/replay-buffer.ts";
import type { Teardown } from "../lifecycle.ts";
import type { AgentSettings, Dispatch, LinkControl } from "../ports.ts";
import type { CloseCause } from "../store/record.ts";
import type { StoreSlice } from "../store/store.ts";
import { OPERATOR_GONE_MS, REACTION_MS, STALL_MS } from "../timing.ts";
import { revokedToken } from "./access.ts";
import { PAUSE_MS } from "./passages.ts";
import type { Recording } from "./recording.ts";
import type { Subscribers } from "./subscribers.ts";
import type { TakeoverTranscriber } from "./takeover-transcriber.ts";

interface Needs {
  store: StoreSlice<"takeover" | "endedOperatorStream">;
  dispatch: Dispatch;
  agent: AgentSettings;
  input: ReplayBuffer;
  subscribers: Subscribers;
  recording: Recording;
  transcriber: TakeoverTranscriber;
  link: LinkControl;
  teardown: Teardown;
  closing: {
    readonly callerLeft: boolean;
    begin(cause: CloseCause): void;
    afterGoodbye(cause: CloseCause): void;
  };
  takeTurnNumber(): number;
  /** The agent has the call again, and must be told why. */
  agentResumes(why: "returned" | "expired"): void;
  wake(): void;
}

/** A hand-back that waits for the transcript. */
interface HandBack {
  since: number;
  /**
   * `resending`: after a restart, what the caller sends again was said to the operator.
   * `finishing`: the sound that they were in the middle of is the transcriber's, if it ends soon.
   * `held`: their input waits for the agent.
   */
  caller: "resending" | "finishing" | "held";
  finishBy?: number;
}

/** Turns one person's voice into what the other's player takes. */
function forPlayback(resampler: Resampler, pcm: Uint8Array): Uint8Array {
  return floatToPcm(resampler.push(pcmToFloat(pcm)));
}

export class Takeover {
  readonly #needs: Needs;
  readonly #toOperator = new Resampler(INPUT_RATE, OUTPUT_RATE);
  #leaving: HandBack | undefined;
  #keyId: string | undefined;
  /** The caller has marked the start of their speech, and not yet its end. */
  #midActivity = false;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  get active(): boolean {
    return this.#needs.store.record.takeover?.status === "active";
  }

  get awaitsWords(): boolean {
    return this.#needs.transcriber.awaitsWords;
  }

  /** No agent will answer now, so what was held for it is transcribed with the rest. */
  hungUp(): void {
    this.#transcribeHeldInput();
    this.#needs.transcriber.hungUp();
  }

  /** This instance has replaced one that died. */
  restarted(): void {
    const { store, dispatch, transcriber } = this.#needs;
    const { takeover } = store.record;
    if (takeover) takeover.expiresAt ??= dispatch.clock.now() + OPERATOR_GONE_MS;
    if (this.active) transcriber.recordGap();
    // The gap stands for what was said to the operator, so whatever comes now is the agent's.
    if (takeover?.returnedBy !== undefined)
      this.#leaving = { since: dispatch.clock.now(), caller: "held" };
  }

  request(reason: string, by: string): void {
    const { store, closing } = this.#needs;
    if (store.record.takeover || closing.callerLeft) return;
    const why = store.redactor.text(reason).slice(0, 500);
    if (this.#transferred(why, by)) return closing.afterGoodbye({ reason: "transferred" });
    this.#open(why);
    store.stage({ type: "takeover", status: "requested", by, reason: why });
    store.flush();
  }

  /** No model can be had, or none in time. */
  modelLost(error: ErrorBody): void {
    const { store, agent, closing, transcriber } = this.#needs;
    if (this.active) return transcriber.recordGap();
    if (closing.callerLeft) return;
    if (this.#transferred(error.message, "recovery")) {
      return closing.begin({ reason: "transferred", error });
    }
    if (agent.config.humanTakeover) this.request(error.message, "recovery");
    const { takeover, farewell } = store.record;
    if (takeover) takeover.failure = error;
    else closing.begin(farewell ?? { reason: "error", error });
  }

  /** Puts out the operator, if they joined with this key, and hands the call back for them. */
  revoke(keyId: string, by: string): void {
    const { subscribers } = this.#needs;
    if (!this.active || this.#keyId !== keyId) return;
    subscribers.operator?.close({ reason: "refused", error: errorBody(revokedToken()) });
    subscribers.remove("operator");
    this.#beginHandBack(by);
  }

  joined(operator: Caller, { cursor, stream }: Hello, { name, keyId }: OperatorIdentity): void {
    const { store, subscribers, transcriber } = this.#needs;
    const { record } = store;
    if (record.farewell || (this.#needs.closing.callerLeft && !this.active))
      throw new HoldlineError("session_closed", "The call has ended.");
    // A client that was cut off as it handed back dials again only to have that confirmed.
    if (stream === record.endedOperatorStream)
      return store.afterCommit(() => operator.close({ reason: "closed" }));
    subscribers.supersede("operator");
    if (!this.active) this.#begin(name);
    else if (record.takeover?.by !== name)
      store.stage({ type: "takeover", status: "active", by: name });
    Object.assign(record.takeover!, { by: name, expiresAt: undefined, returnedBy: undefined });
    if (this.#leaving) {
      transcriber.expectLastWords();
      this.#transcribeHeldInput();
    }
    this.#leaving = undefined;
    this.#keyId = keyId;
    transcriber.operatorName = name;
    // The operator speaks under a turn number that no answer of the agent uses.
    const turn = record.turn - 1;
    store.flush();
    store.afterCommit(() => {
      const { sessionId } = store.principal;
      const marks = { received: 0, committed: 0, newStream: true, manualActivity: false };
      const welcome = { ...marks, sessionId, state: record.state, agent: record.agent };
      operator.welcome(welcome, this.#inputOf(operator, name, stream));
      subscribers.add("operator", operator, cursor);
      // Players take audio only as part of a turn.
      subscribers.signal({ type: "speaking", turn });
      this.#needs.wake();
    });
  }

  /** Passes the caller's frame to the operator and the transcriber, and says so, unless it is for the agent. */
  divert(frame: NumberedInput): boolean {
    const { input, subscribers, transcriber } = this.#needs;
    if (frame.type === "text" && this.#leaving?.caller === "finishing") this.#hold();
    if (!this.active || this.#leaving?.caller === "held") return false;
    input.received = frame.seq;
    // What a person hears is never replayed, so it is committed as it comes.
    if (this.#leaving?.caller !== "finishing") input.committed = frame.seq;
    if (frame.type === "audio")
      subscribers.operator?.audio(forPlayback(this.#toOperator, frame.pcm));
    else if (frame.type.startsWith("activity")) this.#midActivity = frame.type === "activityStart";
    transcriber.take("user", frame);
    this.#holdAtPause();
    return true;
  }

  /** Whether this frame, which is for the agent, continues speech whose start mark came to us. */
  continuesActivity({ type }: NumberedInput): boolean {
    const continues = this.#midActivity && type === "audio";
    this.#midActivity &&= type === "text";
    return continues;
  }

  tick(now: number): void {
    const { store, link, closing, transcriber } = this.#needs;
    const { takeover } = store.record;
    const expired = takeover !== undefined && now >= (takeover.expiresAt ?? Infinity);
    if (expired && this.active) {
      // The alarm is set from it, so it must not stay in the past.
      takeover.expiresAt = now + STALL_MS;
      store.touch();
      this.#beginHandBack("timeout");
    }
    if (this.active) transcriber.tick(now);
    this.#holdAtPause();
    if (this.#leaving) {
      const { since, caller } = this.#leaving;
      const written = caller === "held" && !transcriber.awaitsWords;
      // The caller hears nobody meanwhile.
      if (written || !link.wanted || now >= since + STALL_MS)
        return this.#handBack(takeover!.returnedBy!);
    }
    if (!expired || this.active) return;
    this.end();
    store.stage({ type: "takeover", status: "expired" });
    store.flush();
    if (!takeover.failure) return this.#needs.agentResumes("expired");
    const message = `Nobody was free to take the call. ${takeover.failure.message}`;
    closing.begin({ reason: "error", error: { code: "nobody_came", message } });
  }

  end(): void {
    this.#leaving = undefined;
    if (this.active) this.#needs.transcriber.finish();
    delete this.#needs.store.record.takeover;
  }

  /** A telephone caller can be put through to a person's own number. */
  #transferred(reason: string, by: string): boolean {
    const { store, subscribers } = this.#needs;
    if (!subscribers.caller?.transfer?.()) return false;
    store.record.counters.takeovers += 1;
    store.stage({ type: "takeover", status: "transferred", by, reason });
    return true;
  }

  #open(reason: string) {
    const { store, dispatch, agent } = this.#needs;
    const number = (store.record.counters.takeovers += 1);
    const since = dispatch.clock.now();
    const expiresAt = since + agent.config.timeouts.takeoverSeconds * SECOND_MS;
    return (store.record.takeover = {
      number,
      status: "requested" as const,
      reason,
      since,
      expiresAt,
    });
  }

  #begin(by: string): void {
    const { store, link, teardown } = this.#needs;
    teardown("takeover");
    const takeover = store.record.takeover ?? this.#open("An operator stepped in.");
    store.record.takeover = { ...takeover, status: "active", failure: undefined };
    this.#needs.takeTurnNumber();
    this.#midActivity = false;
    this.#transcribeHeldInput();
    store.stage({ type: "takeover", status: "active", by });
    link.open("takeover");
  }

  /** What the agent has not answered is transcribed with the rest. */
  #transcribeHeldInput(): void {
    const { dispatch, input, transcriber } = this.#needs;
    this.#midActivity ||= input.manual && input.openSound !== undefined;
    if (!input.replay(dispatch.clock.now()).complete) transcriber.recordGap();
    for (const frame of input.frames) transcriber.take("user", frame);
    input.release(input.received);
  }

  #beginHandBack(name: string): void {
    const { store, dispatch } = this.#needs;
    store.record.takeover!.returnedBy ??= name;
    store.flush();
    this.#leaving ??= { since: dispatch.clock.now(), caller: "resending" };
    this.#holdAtPause();
  }

  /** In a hand-back, the caller's first pause divides the transcriber's input from the agent's. */
  #holdAtPause(): void {
    const { store, dispatch, subscribers, transcriber } = this.#needs;
    const leaving = this.#leaving;
    const now = dispatch.clock.now();
    if (leaving?.caller === "resending") {
      const resending = store.record.input.unconfirmed && subscribers.caller !== undefined;
      if (resending && now < leaving.since + REACTION_MS) return;
      transcriber.expectLastWords();
      transcriber.callerPassage.reserve();
      leaving.caller = "finishing";
      leaving.finishBy = now + PAUSE_MS.noisy;
    }
    if (leaving?.caller !== "finishing") return;
    if (!transcriber.callerPassage.midPassage || now >= leaving.finishBy!) this.#hold();
  }

  /** A sound that has not paused may be the room's, with a request in it, so the agent gets it. */
  #hold(): void {
    const { store, dispatch, input, transcriber } = this.#needs;
    const { received } = input;
    const now = dispatch.clock.now();
    const rest = transcriber.callerPassage.takeReserved();
    if (rest.length === 0) input.committed = received;
    for (const frame of rest) {
      if (this.continuesActivity(frame)) input.add({ type: "activityStart", seq: frame.seq }, now);
      input.add(frame, now);
    }
    input.received = received;
    this.#leaving!.caller = "held";
    store.flush();
  }

  #handBack(by: string): void {
    const { store, link, subscribers, teardown } = this.#needs;
    if (this.#leaving?.caller === "finishing") this.#hold();
    teardown("handback");
    this.#needs.agentResumes("returned");
    store.stage({ type: "takeover", status: "returned", by });
    link.open("takeover");
    store.afterCommit(() => {
      subscribers.operator?.close({ reason: "closed" });
      subscribers.remove("operator");
    });
  }

  #inputOf(operator: Caller, name: string, stream: string): CallerInput {
    const { store, dispatch, subscribers, recording, transcriber } = this.#needs;
    const toCaller = new Resampler(INPUT_RATE, OUTPUT_RATE);
    let received = 0;
    const acknowledge = () => operator.acknowledge({ received, committed: received });
    const act = (change: () => void, audio = false) => {
      if (subscribers.operator === operator) dispatch.step(change, { audio });
    };
    const speak = (frame: NumberedInput) => {
      // What nobody is left to hear is no part of the call.
      if (!this.active || store.record.hungUp) return;
      received = frame.seq;
      transcriber.take("operator", frame);
      if (frame.type !== "audio") return store.afterCommit(acknowledge);
      const pcm = forPlayback(toCaller, frame.pcm);
      subscribers.caller?.audio(pcm);
      recording.recorder?.agent(pcm);
    };
    const handBack = () => {
      if (!this.active) return;
      transcriber.take("operator", { type: "audioStreamEnd", seq: received });
      store.record.endedOperatorStream = stream;
      this.#beginHandBack(name);
    };
    const leave = () => {
      const { takeover } = store.record;
      subscribers.remove("operator");
      if (!takeover) return;
      takeover.expiresAt = dispatch.clock.now() + OPERATOR_GONE_MS;
      store.flush();
    };
    const ignore = () => undefined;
    return {
      input: (frame) => act(() => speak(frame), frame.type === "audio"),
      ping: () => act(acknowledge),
      end: () => act(handBack),
      dropped: () => act(leave),
      skip: ignore,
      video: ignore,
      played: ignore,
      // An approval that is the caller's to give stays the caller's.
      confirm: ignore,
      toolResult: ignore,
      keys: () => true,
      keysWanted: ignore,
    };
  }
}

/**
 * A call, as its caller holds it: `connecting → connected ⇄ reconnecting`, `connected → parked →
 * connecting`, and from any of them `closed`. Input always goes through `HeldInput`, so sending it
 * for the first time and sending it again after a fault are one path.
 */
import { type ErrorCode, HoldlineError } from "../protocol/errors.ts";
import type { FinalReport, SessionEvent, Signal } from "../protocol/events.ts";
import type { ServerFrame, Welcome } from "../protocol/frames.ts";
import { randomHex } from "../protocol/ids.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { VideoFrame } from "../protocol/model.ts";
import { Timer } from "../protocol/time.ts";
import { audioBytes, AudioFramer, FRAME_BYTES } from "./audio-framer.ts";
import { Batcher } from "./batcher.ts";
import { Connection, type ConnectionOptions } from "./connection.ts";
import { Emitter } from "./emitter.ts";
import { HeldInput, type HeldState, type Input } from "./held-input.ts";
import { type CallStatus, type CallView, ViewState } from "./view.ts";

export interface CallEvents {
  /** The agent's voice: PCM16 mono at 24 kHz, faster than real time. */
  audio: Uint8Array;
  /** The journal, each event once and in order. */
  event: SessionEvent;
  /** Captions, barge-in and the like, which are never replayed. */
  signal: Signal;
  status: CallStatus;
  /** `view` has changed. */
  change: void;
  /** The last thing that a call emits. `left` says that it was `leave()`. */
  close: { report?: FinalReport; error?: HoldlineError; left: boolean };
}

/** What another page needs to go on with this one's input. */
export interface CallState {
  stream: string;
  held: HeldState;
  /** Answers to confirmations that had not arrived, by approval id. */
  answers?: [string, boolean][];
}

export interface CallOptions extends ConnectionOptions {
  /** Aborting it leaves the call, or gives up connecting. */
  signal?: AbortSignal;
  restore?: CallState;
  /** False sends each piece of audio as it comes, in a frame of its own. */
  batching?: boolean;
}

const END_TIMEOUT_MS = 120_000;
/** A picture is skipped if this much waits ahead of it, so that it never delays speech for long. */
const VIDEO_BACKLOG_BYTES = 64_000;

export class Call extends Emitter<CallEvents> {
  readonly url: string;
  readonly #clock: CallOptions["clock"];
  readonly #connection: Connection;
  readonly #stream: string;
  readonly #held: HeldInput;
  readonly #framer = new AudioFramer();
  readonly #batcher: Batcher;
  readonly #batching: boolean;
  readonly #state = new ViewState();
  readonly #pace: Timer;
  /** For the session to confirm its end, or for a parked one to be woken. */
  readonly #deadline: Timer;
  #view: CallView | undefined;
  #welcome: Welcome | undefined;
  #cursor = 0;
  #answeredTurn: number | undefined;
  #inActivity = false;
  /** A person hears this client live, and a batch would leave their player behind for good. */
  #takenOver = false;
  /** Past events are arriving. Drawing the whole view after each would take quadratic time. */
  #catchingUp = false;
  #ending: "no" | "asked" | "sent" = "no";
  #outcome: CallEvents["close"] | undefined;
  /** What was emitted before `connect` returned, and so before anyone could listen. */
  #early: (() => void)[] | undefined = [];
  #settleOpen: (error?: HoldlineError) => void = () => {};

  static async open(options: CallOptions): Promise<Call> {
    const { signal, clock } = options;
    signal?.throwIfAborted();
    const call = new Call(options);
    const leave = () => call.leave();
    signal?.addEventListener("abort", leave);
    call.on("close", () => signal?.removeEventListener("abort", leave));
    await new Promise<void>((resolve, reject) => {
      call.#settleOpen = (error) => (error ? reject(error) : resolve());
      call.#connection.open();
    });
    signal?.throwIfAborted();
    clock.after(0, () => {
      for (const emit of call.#early!) emit();
      call.#early = undefined;
    });
    return call;
  }

  private constructor(options: CallOptions) {
    super();
    const { url, clock, random, restore, batching = true } = options;
    this.url = url;
    this.#clock = clock;
    this.#stream = restore?.stream ?? randomHex(random, 12);
    this.#held = new HeldInput(restore?.held);
    for (const text of this.#held.texts) this.#state.transcript.typed(text);
    for (const answer of restore?.answers ?? []) this.#state.answers.set(...answer);
    this.#batcher = new Batcher(clock, (batch) => this.#hold(batch));
    this.#batching = batching;
    this.#pace = new Timer(clock);
    this.#deadline = new Timer(clock);
    this.#connection = new Connection(options, {
      hello: () => ({
        cursor: this.#cursor,
        stream: this.#stream,
        answeredTurn: this.#answeredTurn,
      }),
      frame: (frame) => this.#receive(frame),
      audio: (pcm) => this.emit("audio", pcm),
      dropped: () => this.#setStatus("reconnecting"),
      failed: (error) => this.#close(error),
    });
  }

  get sessionId(): string {
    return this.#welcome!.sessionId;
  }

  /** True if speech must be bracketed by `startActivity` and `endActivity`. */
  get manualActivity(): boolean {
    return this.#welcome!.manualActivity;
  }

  /** The newest token. The session renews it while the socket is open. */
  get token(): string {
    return this.#connection.token;
  }

  get status(): CallStatus {
    return this.#state.facts.status;
  }

  get view(): CallView {
    return (this.#view ??= this.#state.snapshot());
  }

  save(): CallState {
    this.#batcher.flush();
    if (this.status === "parked") this.#held.trim();
    return { stream: this.#stream, held: this.#held.state, answers: [...this.#state.answers] };
  }

  sendText(text: string): void {
    if (!this.#takesInput) throw new HoldlineError("session_closed", "The call is over.");
    if (typeof text !== "string" || !text.trim()) {
      throw new HoldlineError("invalid_request", "A message must be a string with some text.");
    }
    if (text.length > LIMITS.textChars) {
      throw new HoldlineError("too_large", `A message has at most ${LIMITS.textChars} characters.`);
    }
    this.#state.transcript.typed(text);
    this.#input({ type: "text", text });
    this.#changed();
  }

  /** PCM16 mono at 16 kHz, cut anywhere. The bytes are copied. Ignored once the call is over. */
  sendAudio(audio: ArrayBufferView | ArrayBuffer): void {
    const bytes = audioBytes(audio);
    const reopened = this.#framer.reopens(bytes, this.#clock.now());
    const unheard = this.manualActivity && !this.#inActivity;
    const batched = this.#batching && !this.#takenOver && bytes.length < FRAME_BYTES;
    for (const frame of this.#framer.push(bytes, unheard)) {
      if (batched && this.#takesInput) this.#batcher.push(frame);
      else this.#input(frame);
      // A microphone that opens only for speech gives the detector no room to compare it with.
      if (reopened && frame.level !== "silent") this.#wake();
    }
  }

  /** The microphone has gone quiet: answer what was said without waiting for more. */
  endAudio(): void {
    this.#framer.reset();
    this.#batcher.flush();
    const idle = this.status === "parked" && !this.#held.hasUnreceivedSound;
    if (!idle) this.#input({ type: "audioStreamEnd" });
  }

  startActivity(): void {
    this.#inActivity = true;
    this.#input({ type: "activityStart" });
  }

  endActivity(): void {
    this.#inActivity = false;
    this.#input({ type: "activityEnd" });
  }

  /** Sends a picture if the connection is free. Pictures are never held or sent again. */
  sendVideo(base64: string, mimeType: VideoFrame["mimeType"] = "image/jpeg"): void {
    if (base64.length > LIMITS.jsonFrameBytes - 100) {
      throw new HoldlineError("too_large", `A frame has at most ${LIMITS.jsonFrameBytes} bytes.`);
    }
    const connection = this.#connection;
    const free =
      connection.welcomed &&
      connection.waitMs <= 0 &&
      connection.bufferedBytes < VIDEO_BACKLOG_BYTES;
    if (free && this.#takesInput) connection.send({ type: "video", mimeType, data: base64 });
  }

  /** Tells the journal how much of a turn's audio was heard. */
  played(turn: number, ms: number): void {
    if (!this.#connection.welcomed) return;
    this.#connection.send({ type: "played", turn, ms: Math.round(ms) });
  }

  /** Answers one of `view.confirmations`. The answer is held through faults, like speech. */
  confirm(approvalId: string, approved: boolean): void {
    if (!this.view.confirmations.some((waiting) => waiting.approvalId === approvalId)) {
      throw new HoldlineError("not_found", "No confirmation with that id is waiting.");
    }
    this.#state.answers.set(approvalId, approved);
    if (this.#connection.welcomed) this.#connection.send({ type: "confirm", approvalId, approved });
    this.#wake();
    this.#changed();
  }

  /** Replaces the socket now, for when the network is known to have changed. */
  reconnect(): void {
    if (this.status !== "parked" && !this.#outcome) this.#redial("reconnecting");
  }

  /**
   * Sends what is still held, ends the session, and resolves with its final report. There is none
   * if the session goes on without this client: it left, was superseded, or is an operator.
   */
  async end(): Promise<FinalReport | undefined> {
    if (this.#takesInput) {
      this.#batcher.flush();
      this.#ending = "asked";
      this.#wake();
      this.#closeAfter(END_TIMEOUT_MS, "unavailable", "The session did not confirm its end.");
      this.#flush();
    }
    const { report, error } =
      this.#outcome ?? (await new Promise<CallEvents["close"]>((done) => this.on("close", done)));
    if (error && !report && !["superseded", "session_closed"].includes(error.code)) throw error;
    return report;
  }

  /** Stops this client and leaves the session open, for another to pick up. */
  leave(): void {
    this.#close(undefined, true);
  }

  protected override emit<Name extends keyof CallEvents>(name: Name, value: CallEvents[Name]) {
    if (this.#early) this.#early.push(() => super.emit(name, value));
    else super.emit(name, value);
  }

  get #takesInput(): boolean {
    return this.#ending === "no" && !this.#outcome;
  }

  #input(input: Input): void {
    if (!this.#takesInput) return;
    this.#batcher.flush();
    this.#hold(input);
  }

  #hold(input: Input): void {
    this.#held.add(input, this.status === "parked");
    if (input.type !== "audio" || input.level === "voiced") this.#wake();
    this.#flush();
  }

  #flush(): void {
    const connection = this.#connection;
    while (connection.welcomed) {
      if (connection.waitMs > 0)
        return this.#pace.start(Math.ceil(connection.waitMs), () => this.#flush());
      const frame = this.#held.take();
      if (frame) connection.send(frame);
      else if (this.#ending !== "asked") return connection.caughtUp();
      else {
        this.#ending = "sent";
        connection.send({ type: "end" });
      }
    }
  }

  #receive(frame: ServerFrame): void {
    switch (frame.type) {
      case "welcome":
        return this.#welcomed(frame);
      case "token":
        return;
      case "ack":
        this.#held.acknowledge(frame);
        if (frame.committed > this.#welcome!.committed) this.#connection.progressed();
        if (this.#state.transcript.keepTyped(this.#held.texts.length)) this.#changed();
        return;
      case "event":
        if (frame.event.seq <= this.#cursor) return;
        this.#cursor = frame.event.seq;
        if (frame.event.type === "takeover") this.#takenOver = frame.event.status === "active";
        this.#state.event(frame.event);
        if (this.#catchingUp) this.#view = undefined;
        else this.#changed();
        return this.emit("event", frame.event);
      case "synced":
        this.#catchingUp = false;
        this.#changed();
        for (const [approvalId, approved] of this.#state.answers) {
          this.#connection.send({ type: "confirm", approvalId, approved });
        }
        return;
      case "bye":
        return frame.reason === "parked" ? this.#park(frame.closesInMs) : this.#close();
      default:
        if (frame.type === "speaking" || (frame.type === "caption" && frame.role === "agent"))
          this.#answeredTurn = frame.turn;
        this.#state.signal(frame);
        this.#changed();
        return this.emit("signal", frame);
    }
  }

  #welcomed(welcome: Welcome): void {
    this.#welcome = welcome;
    this.#catchingUp = true;
    this.#held.rewind(welcome, welcome.newStream);
    if (this.#ending === "sent") this.#ending = "asked";
    this.#state.welcome(welcome);
    this.#settleOpen();
    this.#setStatus("connected");
    this.#flush();
  }

  #park(closesInMs: number | undefined): void {
    this.#connection.close();
    this.#batcher.flush();
    this.#held.trim();
    // The caller may have spoken just as the session parked.
    if (this.#ending !== "no" || this.#held.hasUnreceivedSpeech) return this.#redial("connecting");
    // To dial and ask would wake the session, or take it from a client that has joined since.
    if (closesInMs) this.#closeAfter(closesInMs, "session_closed", "The call was silent too long.");
    this.#setStatus("parked");
  }

  #wake(): void {
    if (this.status !== "parked") return;
    this.#deadline.stop();
    this.#held.trim();
    this.#redial("connecting");
  }

  #redial(status: CallStatus): void {
    this.#connection.open();
    this.#setStatus(status);
  }

  #closeAfter(ms: number, code: ErrorCode, message: string): void {
    this.#deadline.start(ms, () => this.#close(new HoldlineError(code, message)));
  }

  #close(error?: HoldlineError, left = false): void {
    if (this.#outcome) return;
    this.#batcher.flush();
    const { facts } = this.#state;
    if (error) facts.error ??= { code: error.code, message: error.message };
    if (!left) facts.unsent = this.#state.transcript.takeTyped();
    this.#outcome = { report: facts.report, error, left };
    this.#connection.close();
    this.#pace.stop();
    this.#deadline.stop();
    this.#settleOpen(error ?? new HoldlineError("session_closed", "The call is over."));
    this.#setStatus("closed");
    this.emit("close", this.#outcome);
  }

  #setStatus(status: CallStatus): void {
    if (status === this.status) return;
    this.#state.facts.status = status;
    this.#changed();
    this.emit("status", status);
  }

  #changed(): void {
    this.#view = undefined;
    this.emit("change", undefined);
  }
}

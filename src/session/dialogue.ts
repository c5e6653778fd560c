/** The agent's side of a model link: what goes to the model, and where each of its events leads. */
import { durationMs, OUTPUT_RATE } from "../audio/pcm.ts";
import type {
  LinkEvent,
  LinkSetup,
  ModelLink,
  ModelTraits,
  NumberedInput,
} from "../protocol/model.ts";
import type { LinkUser } from "./connection.ts";
import { historyOf } from "./history.ts";
import type { Parts } from "./parts.ts";
import { unmarked } from "./prompts.ts";
import type { Turn } from "./turn.ts";
import { Watchdog } from "./watchdog.ts";

/** Bounds the memory and the journal row of a model that never stops talking. */
const MAX_ANSWER_CHARS = 100_000;
/** How far the words of an answer may trail the end of its turn. */
const TRAILING_WORDS_MS = 1000;

export class Dialogue implements LinkUser {
  /** The newest input of this link that an answer has covered. */
  answeredThrough = 0;
  /** When the audio sent so far will have played, if the caller plays it as it comes. */
  playbackEndsAt = 0;
  readonly watchdog: Watchdog;
  readonly #parts: Parts;
  #link: ModelLink | undefined;
  #generatedAt = 0;
  #lastInterrupted: { turn: number; audioMs: number } | undefined;
  #lastAnswer: Turn | undefined;
  #interrupted = false;
  #playsOn = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.watchdog = new Watchdog(parts);
  }

  /** When the model's context last grew by something other than the caller's input. */
  get contextChangedAt(): number {
    return Math.max(this.#generatedAt, this.#parts.notes.toldAt);
  }

  /** No answer is being given, and none is owed for a note or a call. */
  get modelAtRest(): boolean {
    const { turns, notes, calls } = this.#parts;
    return !turns.answering && notes.settled && !calls.anyOwed;
  }

  get quietMs(): number | undefined {
    const { turns, clock } = this.#parts;
    if (!this.modelAtRest || turns.waiting || !this.watchdog.callerAtRest) return undefined;
    return clock.now() - this.watchdog.progressAt;
  }

  get owesAnswer(): boolean {
    const { turns, notes } = this.#parts;
    return turns.answering !== undefined || notes.awaitingReply || turns.unanswered().length > 0;
  }

  get stalled(): boolean {
    return this.watchdog.stalled;
  }

  setup(model: string, traits: ModelTraits, historyChars: number): LinkSetup {
    const { agent, checkpoints, store, notes } = this.#parts;
    const handle = checkpoints.handleFor(model, traits.handleLifetimeMs);
    if (!handle) {
      checkpoints.forget();
      notes.rebuilt();
    }
    const history = handle ? [] : historyOf(store, historyChars, (callId) => notes.carries(callId));
    const start = handle ? { handle } : { history };
    this.#generatedAt = history.length > 0 ? Infinity : 0;
    const { options } = agent.config;
    this.#parts.input.listenAs(options);
    return { model, instruction: agent.instruction(), tools: agent.declarations(), options, start };
  }

  ready(link: ModelLink, resumed: boolean): number {
    const { input, notes, gaps, store, clock, connection } = this.#parts;
    this.#link = link;
    // A seed has only just been sent, so the handle that follows set-up may not hold it.
    this.#generatedAt = Math.min(this.#generatedAt, clock.now());
    this.watchdog.reset();
    const { frames, complete } = input.replay();
    if (!complete) gaps.askAgain("overflow");
    if (store.record.input.blurred && !resumed) gaps.record("boundary");
    store.record.input.blurred = false;
    if (input.segments.length > 0 && connection.traits.silentNotes) notes.deliver(link, false);
    for (const frame of frames) this.send(frame);
    return frames.length;
  }

  send(frame: NumberedInput): void {
    this.#link?.send(frame.type === "text" ? { ...frame, text: unmarked(frame.text) } : frame);
  }

  /** Tells the model what is waiting, if that cuts nobody off. */
  review(): void {
    const { turns, notes, calls, reads, actions, store } = this.#parts;
    const link = this.#link;
    if (!link) return;
    this.watchdog.review(link);
    if (turns.answering || calls.anyBlocking || (notes.awaitingReply && !notes.unprompted)) return;
    // A greeting waits for somebody to greet.
    if (!this.watchdog.callerAtRest || store.record.abandonAt !== undefined) return;
    // Prompted before the result is in, the model would only make the call again.
    if (reads.owedFromEarlierLink || actions.owedFromEarlierLink) return;
    notes.deliver(link, true);
  }

  /** Tells the model what is waiting, cutting off whatever it is saying. */
  interject(): void {
    if (this.#link) this.#parts.notes.deliver(this.#link, true);
  }

  event(event: LinkEvent): void {
    const { turns, calls, budget, checkpoints, connection, store, redaction } = this.#parts;
    this.watchdog.saw(event);
    switch (event.type) {
      case "audio":
        return this.#audio(event.pcm);
      case "said":
        return this.#said(event.text);
      case "heard":
        return turns.hear(event.text, event.finished);
      case "activity":
        turns.listening.speaking = event.speaking;
        if (!event.speaking && turns.unanswered().length > 0) {
          turns.listening.speechEndSeq = event.seq;
        }
        return;
      case "toolCalls":
        return calls.dispatch(event.calls, this.#output());
      case "toolCancellation":
        return calls.cancel(event.ids);
      case "code": {
        const { type, ...parts } = event;
        return store.stage({ type, turn: this.#output().number, ...redaction.strings(parts) });
      }
      case "sources":
        return store.stage({ type: "sources", turn: turns.number, sources: event.sources });
      case "usage":
        connection.rotation.sawUsage(event.usage);
        return budget.charge(event.usage);
      case "generationComplete":
        return this.#generated();
      case "interrupted":
        return this.#interrupt();
      case "turnComplete":
        return this.#turnComplete(event.more);
      case "handle":
        connection.rotation.sawHandle();
        return checkpoints.offer(event.handle, event.through);
      default:
        return;
    }
  }

  ended(): void {
    const { turns, calls, notes } = this.#parts;
    const turn = turns.answering;
    this.#link = undefined;
    // A turn may have been waiting only for its handle.
    turns.review();
    this.#interrupted = false;
    this.#lastAnswer = undefined;
    this.answeredThrough = 0;
    if (turn?.generated && !turn.awaitsResult && !calls.anyBlocking) {
      // The caller has the whole answer, and only the model's assumed playback was left.
      turns.end();
      turns.review();
    } else if (turn) {
      if (!this.#playsOn) this.#stopPlayback(turn);
      // Work has begun, so the question is kept and not asked again.
      if (calls.madeIn(turn.number)) turns.stageQuestion();
    }
    this.#playsOn = false;
    calls.linkEnded();
    turns.reset();
    notes.linkEnded();
  }

  /** The held input keeps killing the link. */
  dropInput(): void {
    const { input, notes, gaps } = this.#parts;
    notes.dropAll();
    input.release(input.received);
    gaps.askAgain("refused");
  }

  played(turn: number, heardMs: number): void {
    const { clock, store, turns } = this.#parts;
    if (this.#lastInterrupted?.turn === turn) {
      const { audioMs } = this.#lastInterrupted;
      store.stage({ type: "playback", turn, heardMs: Math.round(Math.min(heardMs, audioMs)) });
      this.#lastInterrupted = undefined;
    } else if (turn === turns.listening.number - 1 && turns.answering?.generated !== false) {
      this.playbackEndsAt = Math.min(this.playbackEndsAt, clock.now());
    }
  }

  /** The model has been given a result, and owes the next move. */
  answeredCall(): void {
    this.watchdog.progressAt = this.#parts.clock.now();
  }

  /** The link is about to be closed on purpose: what it has said is left to play. */
  letPlay(): void {
    this.#generated();
    this.#parts.turns.stageAnswerSoFar();
    this.#playsOn = true;
  }

  /** Ends the turn without the answer that it was owed. */
  abandonTurn(): void {
    const message = "The model ended its turn twice without an answer.";
    const { store } = this.#parts;
    store.stage({ type: "error", code: "model_silent", message });
    this.#output();
    this.#endTurn();
    store.commit();
  }

  #output(): Turn {
    const { turns, notes, calls } = this.#parts;
    if (turns.answering && this.#hasMovedOn(turns.answering)) this.#endTurn();
    const asked = turns.answering ? undefined : turns.unanswered();
    if (asked) this.#interrupted = false;
    const turn = turns.answer();
    const last = asked?.findLast((segment) => turn.answers(segment))?.last;
    if (last !== undefined) this.answeredThrough = last;
    turn.generated = false;
    turn.paused = false;
    if (turn.awaitsResult && !calls.anyBlocking) turn.awaitsResult = false;
    notes.answeredIn(turn.number);
    return turn;
  }

  /** Whether output answers newer input, although the model never finished with `turn`. */
  #hasMovedOn(turn: Turn): boolean {
    const { turns, calls, input } = this.#parts;
    if (turn.interrupted) return turns.unanswered().length > 0 && !input.sounding;
    return turn.paused && !calls.anyBlocking && this.watchdog.understood;
  }

  #audio(pcm: Uint8Array): void {
    const { audience, recording, clock } = this.#parts;
    const turn = this.#output();
    if (turn.interrupted) return;
    if (turn.audioMs === 0) audience.signal({ type: "speaking", turn: turn.number });
    audience.caller?.audio(pcm);
    recording.recorder?.agent(pcm);
    const ms = durationMs(pcm.byteLength, OUTPUT_RATE);
    turn.audioMs += ms;
    this.playbackEndsAt = Math.max(this.playbackEndsAt, clock.now()) + ms;
  }

  #said(text: string): void {
    const { turns, audience, store, redaction } = this.#parts;
    const turn = this.#trailed() ?? this.#output();
    if (!turns.uncommitted.includes(turn)) {
      const agent = { role: "agent", name: this.#parts.agent.name, via: "speech" } as const;
      const words = { text: redaction.text(text), continues: true } as const;
      return store.stage({ type: "utterance", turn: turn.number, ...agent, ...words });
    }
    if (turn.said.length > MAX_ANSWER_CHARS) return;
    turn.said += text;
    audience.signal({ type: "caption", turn: turn.number, role: "agent", text });
  }

  /** Words can trail their audio, and must not pass for the start of another answer. */
  #trailed(): Turn | undefined {
    const { turns, notes, input, clock } = this.#parts;
    const { answering } = turns;
    if (answering) return answering.interrupted && answering.audioMs > 0 ? answering : undefined;
    const last = this.#lastAnswer;
    if (!last?.audioMs || clock.now() - (last.endedAt ?? 0) > TRAILING_WORDS_MS) return undefined;
    if (!notes.settled || turns.listening.heard) return undefined;
    const unasked = !last.interrupted && turns.unanswered().length === 0;
    return unasked || input.sounding ? last : undefined;
  }

  #generated(): void {
    const { turns, audience, clock } = this.#parts;
    const turn = turns.answering;
    if (!turn || turn.generated) return;
    turn.generated = true;
    this.#generatedAt = clock.now();
    if (turn.audioMs > 0) audience.signal({ type: "spoken", turn: turn.number });
  }

  #interrupt(): void {
    const { turns, clock } = this.#parts;
    const turn = turns.answering;
    this.#interrupted = true;
    this.#generatedAt = clock.now();
    if (turn) turn.interrupted = true;
    else turns.listening.falseStart();
    this.#stopPlayback(turn);
  }

  #stopPlayback(turn: Turn | undefined): void {
    const { audience, recording, turns } = this.#parts;
    if (turn?.audioMs) this.#lastInterrupted = { turn: turn.number, audioMs: turn.audioMs };
    this.playbackEndsAt = 0;
    audience.signal({ type: "interrupted", turn: turn?.number ?? turns.listening.number - 1 });
    recording.recorder?.interrupted();
  }

  #turnComplete(more: boolean): void {
    const { turns, calls } = this.#parts;
    const turn = turns.answering;
    const interrupted = this.#interrupted;
    this.#interrupted = false;
    if (interrupted) return this.#endTurn();
    if (turn) turn.paused = true;
    // Some models end a turn at the tool call and answer in a second one.
    if (!turn || turn.awaitsResult) return this.watchdog.emptyTurn(more || turn !== undefined);
    // What is to come after a background call is its result, which has a deadline of its own.
    if (more && !calls.anyOwed) {
      turn.generated = false;
    } else {
      turn.truncated = turn.audioMs > 0 && !turn.generated && !more;
      this.#endTurn();
      this.watchdog.discountEcho();
    }
  }

  #endTurn(): void {
    const { turns, connection } = this.#parts;
    if (!turns.answering) return;
    this.#lastAnswer = turns.answering;
    this.#generated();
    turns.end();
    this.watchdog.turnEnded();
    connection.proved();
  }
}

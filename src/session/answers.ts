/** What comes from the model: each event goes to the turn machine, and its effects to their owners. */
import { durationMs, OUTPUT_RATE } from "../audio/pcm.ts";
import type { GapCause, Signal } from "../protocol/events.ts";
import type { LinkEvent } from "../protocol/model.ts";
import type { Clock } from "../protocol/ports.ts";
import type { Charge } from "./agent/meter.ts";
import type { Playback } from "./callers/playback.ts";
import type { PendingMessages } from "./context/pending-messages.ts";
import { CANNOT_HELP } from "./context/prompts.ts";
import type { ReplayBuffer } from "./input/replay-buffer.ts";
import type { Checkpoints } from "./link/checkpoints.ts";
import type { Connection } from "./link/connection.ts";
import { type Hedge, isAnswer } from "./link/hedge.ts";
import type { Liveness } from "./link/liveness.ts";
import type { StoreSlice } from "./store/store.ts";
import { REACTION_MS } from "./timing.ts";
import type { ToolDispatcher } from "./tools/dispatcher.ts";
import type { Replies } from "./tools/reply.ts";
import type { TurnEffect, TurnEvent } from "./turns/events.ts";
import { hasUtterance, type Turn } from "./turns/turn.ts";
import type { Turns } from "./turns/turns.ts";

interface Needs {
  store: StoreSlice;
  clock: Clock;
  input: Pick<ReplayBuffer, "committed" | "isCutShort">;
  turns: Turns;
  pending: PendingMessages;
  checkpoints: Checkpoints;
  liveness: Liveness;
  hedge: Pick<Hedge, "stop" | "adopt">;
  connection: Pick<Connection, "link" | "model" | "setupRevision" | "traits" | "provedHealthy">;
  tools: ToolDispatcher;
  replies: Replies;
  playback: Playback;
  signal(signal: Signal): void;
  charge(charge: Charge): void;
  /** Tells the model something that it must answer, without waiting for a pause. */
  sayNow(topic: string, text: string): void;
  /** The agent has said more. */
  wordsCame(now: number): void;
  /** An answer has been committed. */
  answered(): void;
}

export class Answers {
  readonly #needs: Needs;
  /** A turn whose link is closed on purpose, so that what it has said is left to play. */
  #playsOn: Turn | undefined;
  /** The answer of a link that may have missed speech, and would leave that speech out. */
  #held: { events: LinkEvent[]; since: number } | undefined;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  /** The model has nothing to say or to be told. */
  get atRest(): boolean {
    const { turns, pending, replies } = this.#needs;
    return !turns.running && pending.settled && replies.owed.length === 0;
  }

  workBegins(): void {
    this.#step({ type: "workBegan" });
  }

  /** Another agent takes the call. Returns the number of this one's last turn. */
  yieldTurn(keepAnswer: boolean): number {
    const { turns, playback, store } = this.#needs;
    const turn = turns.running?.number ?? store.record.turn - 1;
    if (keepAnswer) {
      this.#playsOn = turns.running;
      playback.finish();
      this.#step({ type: "handoff" });
    }
    return turn;
  }

  /** No model will go on with the answers that are open, so they are journaled as they stand. */
  stop(): void {
    this.#step({ type: "flush" });
  }

  /** Silences the answer. The link must be closed next, or the model would go on with it. */
  cutOff(): void {
    if (this.#needs.turns.running) this.#step({ type: "interrupted" });
    else this.#apply({ type: "stopPlayback", turn: undefined });
  }

  event(event: LinkEvent, at: number): void {
    if (this.#needs.liveness.missed && isAnswer(event)) this.#held ??= { events: [], since: at };
    if (!this.#held) return this.#read(event, at);
    // Handles are judged by when they arrive, so one that is read later is useless.
    if (event.type !== "handle") this.#held.events.push(event);
    this.settleHeld();
  }

  /** A held answer gives way to a hedge as soon as one is ready, and is given after all if none comes. */
  settleHeld(): void {
    const { clock, liveness, hedge, connection } = this.#needs;
    const held = this.#held;
    if (!held || hedge.adopt()) return;
    if (liveness.missed && clock.now() - held.since < REACTION_MS) return;
    this.#held = undefined;
    const { link } = connection;
    // Its turn is timed from now, when the caller begins to hear it.
    for (const event of held.events) if (connection.link === link) this.#read(event, clock.now());
  }

  /** The turn machine goes by `at`, which says what input the model had. The rest goes by the clock. */
  #read(event: LinkEvent, at: number): void {
    const { store, clock, turns, tools, playback, checkpoints, connection } = this.#needs;
    const now = clock.now();
    turns.state.aliveAt = at;
    this.#needs.liveness.saw(event, now);
    switch (event.type) {
      case "audio": {
        const audioMs = durationMs(event.pcm.byteLength, OUTPUT_RATE);
        const turn = this.#output({ audioMs }, at);
        return playback.play(turn.number, event.pcm, turn.audioMs === audioMs, now);
      }
      case "outputTranscript":
        if (event.trailing) this.#step({ type: "trailingOutput", text: event.text }, at);
        else this.#output({ text: event.text }, at);
        return this.#needs.wordsCame(now);
      case "toolCalls": {
        const { link, traits } = connection;
        const blocks = event.calls.some((call) => tools.blocks(call, traits));
        const { number: turn, through } = this.#output({}, at, blocks);
        const covered = { stream: store.record.input.stream, through };
        return link && tools.dispatch(event.calls, { turn, covered }, link, traits);
      }
      case "toolCancellation":
        return tools.cancel(event.ids);
      case "code":
        return store.stage({ ...event, turn: this.#output({}, at).number });
      case "sources":
        return store.stage({ type: "sources", turn: turns.number, sources: event.sources });
      case "usage": {
        const { answeredAt: startedAt = now, replyMs } = turns.running ?? {};
        const spent = { model: connection.model, usage: event.usage };
        return this.#needs.charge({ turn: turns.number, ...spent, startedAt, replyMs });
      }
      case "handle":
        // Commit first, or a rapid series of handles would postpone every commit.
        this.commit();
        return checkpoints.offer(event, this.atRest ? turns.bounds : undefined, now);
      case "turnComplete":
        return this.#turnComplete(event, at);
      case "activity":
      case "utteranceEnded":
      case "inputTranscript":
      case "generationComplete":
      case "interrupted":
        this.#step(event, at);
    }
  }

  linkEnded(): void {
    const { turns, pending, tools, playback, clock, store } = this.#needs;
    const turn = turns.running;
    this.#held = undefined;
    this.#needs.hedge.stop("neither");
    if (turn && turn.phase !== "playing" && turn !== this.#playsOn) playback.stop(turn.number);
    const workBegan = turn !== undefined && tools.calledIn(turn.number);
    const [first] = this.#step({ type: "linkEnded", workBegan }).flatMap((effect) =>
      effect.type === "journalCut" ? effect.turn.number : [],
    );
    if (first === undefined) this.#takeCheckpoint(clock.now());
    this.#needs.signal({ type: "retract", turn: first ?? store.record.turn });
    tools.linkEnded();
    pending.linkEnded();
  }

  inputLost(cause: GapCause): void {
    const { turns, pending, store } = this.#needs;
    turns.lose(cause);
    if (store.record.takeover?.status !== "active") pending.askAgain();
  }

  commit(): void {
    const { turns, checkpoints, clock } = this.#needs;
    const now = clock.now();
    if (turns.asked || turns.hasUnheardSpeech) checkpoints.callerSpoke(now);
    // A turn and the handle that trails it are one commit.
    if (!checkpoints.isImminent(now)) this.#step({ type: "tick" });
    if (turns.state.answered.length === 0) this.#takeCheckpoint(now);
  }

  #takeCheckpoint(now: number): void {
    const { checkpoints, connection, input } = this.#needs;
    if (input.isCutShort(now)) checkpoints.doubt();
    if (this.atRest) checkpoints.take(connection, input.committed, now);
  }

  /** Ends the turn without the answer that it was waiting for. */
  giveUpTurn(): void {
    this.#needs.pending.answeredIn(this.#needs.turns.number);
    this.#step({ type: "giveUp" });
  }

  #turnComplete({ more, failure, reason }: LinkEvent & { type: "turnComplete" }, at: number): void {
    const { store, turns, pending, replies } = this.#needs;
    if (failure && failure !== "empty")
      store.stage({ type: "unanswered", turn: turns.number, cause: failure, reason });
    // Asking again would only be refused again, unless it is the apology that was refused.
    if (failure === "refused" && !pending.has("refusal")) {
      this.#needs.hedge.stop("neither");
      this.giveUpTurn();
      return this.#needs.sayNow("refusal", CANNOT_HELP);
    }
    // What is to come after a background call is its result, which has a deadline of its own.
    this.#step({ type: "turnComplete", failure, more: more && replies.owed.length === 0 }, at);
  }

  #output(content: { text?: string; audioMs?: number }, at: number, blocks = false) {
    const { turns, pending, replies, hedge, clock } = this.#needs;
    this.#needs.liveness.progress(clock.now());
    hedge.stop("first");
    const blocked = blocks || replies.anyBlocking;
    this.#step({ type: "output", ...content, blocked, prompted: pending.prompted }, at);
    const turn = turns.running!;
    pending.answeredIn(turn.number);
    return turn;
  }

  #step(event: TurnEvent, at?: number): TurnEffect[] {
    const effects = this.#needs.turns.step(event, at);
    for (const effect of effects) this.#apply(effect);
    return effects;
  }

  #apply(effect: TurnEffect): void {
    const { clock, turns, pending, checkpoints, connection, playback, liveness } = this.#needs;
    switch (effect.type) {
      case "caption":
        return this.#needs.signal(effect);
      case "began":
        return checkpoints.contextChanged(clock.now());
      case "generated":
        checkpoints.contextChanged(clock.now());
        return playback.finish();
      case "ended":
        liveness.turnEnded();
        this.#needs.signal({ type: "answered", turn: effect.turn.number });
        if (effect.turn.cut !== "interrupted") checkpoints.turnEnded(clock.now());
        if (connection.link && (effect.turn.audioMs > 0 || effect.turn.answer))
          connection.provedHealthy();
        return;
      case "stopPlayback":
        checkpoints.contextChanged(clock.now());
        return playback.stop(effect.turn?.number ?? turns.state.listening.number - 1);
      case "noAnswer": {
        if (this.#needs.replies.anyBlocking) return;
        const heardSpeech = hasUtterance(turns.state.listening);
        return liveness.emptyTurn(effect.failure, effect.continuing, heardSpeech, clock.now());
      }
      case "journalQuestion":
        if (!("endedAt" in effect.turn)) pending.answerOwed(effect.turn.number);
        return;
      case "journalAnswer": {
        const { number, endedAt, cut, answer, audioMs } = effect.turn;
        if (endedAt === undefined) return;
        const next = number + 1 < turns.state.listening.number ? number + 1 : undefined;
        // A model that cancels its own call has answered nothing yet.
        if (cut === "interrupted" && !answer && audioMs === 0) pending.answerOwed(next);
        else pending.answeredThrough(number);
        liveness.turnCommitted();
        return this.#needs.answered();
      }
      case "speechLost":
        return this.inputLost("unheard");
    }
  }
}

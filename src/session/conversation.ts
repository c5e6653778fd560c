/** The agent's side of a model link: what goes to the model, and when. `answers.ts` has what comes back. */
import type { GapCause } from "../protocol/events.ts";
import type {
  LinkEvent,
  LinkSetup,
  ModelLink,
  ModelTraits,
  NumberedInput,
  VideoFrame,
} from "../protocol/model.ts";
import type { Clock } from "../protocol/ports.ts";
import type { Answers } from "./answers.ts";
import type { Playback } from "./callers/playback.ts";
import type { PendingMessages } from "./context/pending-messages.ts";
import { sendable } from "./context/prompts.ts";
import { startOf } from "./context/start.ts";
import type { ReplayBuffer } from "./input/replay-buffer.ts";
import type { Checkpoints } from "./link/checkpoints.ts";
import type { Connection } from "./link/connection.ts";
import type { Hedge } from "./link/hedge.ts";
import type { Liveness } from "./link/liveness.ts";
import type { AgentSettings, LinkConsumer, Stall } from "./ports.ts";
import type { StoreSlice } from "./store/store.ts";
import { END_OF_SPEECH_MS, GIVE_UP_MS, ONSET_MS, REACTION_MS, STALL_MS } from "./timing.ts";
import type { ToolDispatcher } from "./tools/dispatcher.ts";
import type { Replies } from "./tools/reply.ts";
import type { Turns } from "./turns/turns.ts";

interface Needs {
  store: StoreSlice;
  clock: Clock;
  agent: AgentSettings;
  input: ReplayBuffer;
  turns: Turns;
  pending: PendingMessages;
  checkpoints: Checkpoints;
  answers: Answers;
  liveness: Liveness;
  hedge: Pick<Hedge, "link">;
  connection: Pick<Connection, "traits">;
  tools: ToolDispatcher;
  replies: Replies;
  playback: Pick<Playback, "endsAt">;
  instruction(): string;
}

export class Conversation implements LinkConsumer {
  link: ModelLink | undefined;
  readonly #needs: Needs;
  readonly #liveness: Liveness;
  /** A new link should have what is pending before the caller's input can prompt it. */
  #unbriefed = false;
  #refusedThrough = 0;
  #listensUntil = 0;
  #video: { frame: VideoFrame; at: number } | undefined;

  constructor(needs: Needs) {
    this.#needs = needs;
    this.#liveness = needs.liveness;
  }

  get stalled(): Stall | undefined {
    return this.#liveness.stalled;
  }

  get owesAnswer(): boolean {
    const { turns, pending } = this.#needs;
    return turns.running !== undefined || turns.asked || pending.awaitingReply;
  }

  get answering(): boolean {
    return this.#needs.turns.running !== undefined;
  }

  /** True while a write would hold up no answer. */
  get atPause(): boolean {
    return !this.owesAnswer && this.#needs.turns.state.answered.length === 0;
  }

  get quietMs(): number | undefined {
    const quiet = this.atPause && this.#needs.answers.atRest && this.#callerAtRest;
    return quiet ? this.#needs.clock.now() - this.#liveness.progressAt : undefined;
  }

  /** Some of the caller's words may still be on their way. */
  get awaitsWords(): boolean {
    const { turns, input } = this.#needs;
    const { listening, model, aliveAt } = turns.state;
    // A link that takes the turns itself holds news of later speech until just after its last event.
    const newsAt = !model.listens && input.audibleAfter(0) ? aliveAt : 0;
    const wordsAt = Math.max(turns.wordsAt, newsAt);
    const flowing = this.#needs.clock.now() < Math.max(wordsAt + ONSET_MS, this.#listensUntil);
    // Only the model's answer shows that it has missed nothing.
    const unsure = turns.hasUnheardSpeech || (turns.asked && turns.hasUnreportedPhrase);
    return turns.awaitsWords || flowing || listening.midUtterance || unsure;
  }

  get #callerAtRest(): boolean {
    const { callerAtRest, confirmed, wait } = this.#liveness;
    // Speech that two links have left unanswered holds nothing up.
    return callerAtRest && (!this.#needs.turns.asked || (confirmed && !!wait?.overdue));
  }

  hasSaidGoodbye(now: number): boolean {
    const { turns, pending, playback, store } = this.#needs;
    if (!this.link || now < playback.endsAt) return false;
    // A model that has already said goodbye may add nothing, and not even end its turn.
    const saidAlready = store.record.farewell?.reason === "agent";
    const silent = now - this.#liveness.progressAt >= REACTION_MS;
    return (!turns.running && pending.settled) || (saidAlready && silent);
  }

  setup(model: string, traits: ModelTraits, historyChars: number): LinkSetup {
    const { agent, input, turns } = this.#needs;
    const { options } = agent.config;
    input.configure(options);
    const interrupts = options.realtimeInputConfig?.activityHandling !== "NO_INTERRUPTION";
    turns.useModel(model, { listens: traits.listens, interrupts });
    return this.setupFrom(model, startOf(this.#needs, model, traits, historyChars));
  }

  setupFrom(model: string, start: LinkSetup["start"]): LinkSetup {
    const { agent, tools } = this.#needs;
    const instruction = this.#needs.instruction();
    return {
      model,
      instruction,
      tools: tools.declarations(),
      options: agent.config.options,
      start,
    };
  }

  ready(link: ModelLink): number {
    const { clock, input, connection } = this.#needs;
    const replayed = this.join(link, clock.now());
    this.#unbriefed = connection.traits.openingNotes;
    this.showVideo(link);
    for (const frame of input.frames) this.#send(frame);
    return replayed;
  }

  /** Takes a link that gets the held input at `sentAt`. Returns how many frames that is. */
  join(link: ModelLink, sentAt: number): number {
    this.link = link;
    this.#unbriefed = false;
    this.#liveness.linkReady(this.#needs.clock.now());
    const { frameCount, complete } = this.#needs.input.replay(sentAt);
    if (!complete) this.inputLost("overflow");
    return frameCount;
  }

  event(event: LinkEvent, at: number): void {
    this.#needs.answers.event(event, at);
  }

  ended(): void {
    this.link = undefined;
    this.#needs.answers.linkEnded();
  }

  hear(frame: NumberedInput, now: number): void {
    if (this.#needs.input.add(frame, now)) this.#send(frame);
  }

  /** Video is not replayed, but a question that is may be about its newest frame. */
  showVideo(link: ModelLink): void {
    const video = this.#video;
    if (video && this.#needs.clock.now() - video.at < GIVE_UP_MS) link.sendVideo(video.frame);
  }

  see(frame: VideoFrame): void {
    this.#video = { frame, at: this.#needs.clock.now() };
    this.link?.sendVideo(frame);
    this.#needs.hedge.link?.sendVideo(frame);
  }

  endSpeech(): void {
    const end = this.#needs.input.endSpeech(this.#needs.clock.now());
    if (end) this.#send(end);
  }

  hungUp(): void {
    const { input, clock } = this.#needs;
    // The detector can miss a soft voice, so the model gets a moment to say that there was one.
    if (input.audibleAfter(0)) this.#listensUntil = clock.now() + END_OF_SPEECH_MS;
    this.endSpeech();
    this.#liveness.hurried = true;
  }

  inputLost(cause: GapCause): void {
    this.#needs.answers.inputLost(cause);
  }

  /** The held input keeps killing the link. Where there is speech, typed messages get a try alone. */
  inputRefused(): void {
    const { input, pending } = this.#needs;
    if (input.after().length === 0 && !input.audibleAfter(0)) return;
    pending.dropAll();
    const spoken = input.after().some(({ text }) => !text);
    const triedAlone = input.after().some(({ first }) => first <= this.#refusedThrough);
    if (spoken && !triedAlone) input.dropAudio();
    else input.release(input.received);
    this.#refusedThrough = input.received;
    this.inputLost("refused");
  }

  /** Tells the model what is waiting, cutting off whatever it is saying. */
  interject(): void {
    if (this.link) this.#tell(this.link, true);
  }

  responded(): void {
    this.#liveness.expectProgress(this.#needs.clock.now());
    this.#told();
  }

  tick(): void {
    const { store, clock, input, turns, pending, tools, replies } = this.#needs;
    const { link } = this;
    if (!link) return;
    // Not every caller pings, and one that is still connected after this long has simply stopped.
    const stopped = !input.manual && input.isCutShort(clock.now(), 2 * STALL_MS);
    if (stopped && store.record.abandonAt === undefined) this.endSpeech();
    this.#needs.answers.commit();
    turns.releaseNoise(clock.now());

    if (turns.running || turns.mayAnswerAgain || replies.anyBlocking || !this.#callerAtRest) return;
    // A greeting waits for somebody to greet.
    if (store.record.abandonAt !== undefined || (pending.awaitingReply && !pending.unprompted))
      return;
    // What needs no answer can wait for one that is overdue, and a hedge would not have it.
    if (this.#liveness.wait?.overdue?.hedge === "running" && !pending.owed) return;
    // Prompted before the result is in, the model would only make the call again.
    if (!tools.owedFromEarlierLink) this.#tell(link, true);
  }

  #send(frame: NumberedInput): void {
    const link = this.link;
    if (link && this.#unbriefed && this.#needs.input.after().length > 0) this.#tell(link, false);
    const input = sendable(frame);
    link?.send(input);
    this.#needs.hedge.link?.send(input);
  }

  #tell(link: ModelLink, reply: boolean): void {
    this.#unbriefed = false;
    const { pending } = this.#needs;
    const { owed } = pending;
    if (!pending.deliver(link, reply)) return;
    // A message that needs no answer must not put off the wait for one.
    if (owed) this.responded();
    else this.#told();
  }

  #told(): void {
    const { pending, turns, checkpoints, clock } = this.#needs;
    if (pending.prompted) turns.step({ type: "prompted" });
    checkpoints.told(clock.now());
  }
}

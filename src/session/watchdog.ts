/** Tells `link/liveness.ts` how the conversation stands, and carries out what it decides. */
import type { ModelLink } from "../protocol/model.ts";
import type { Clock } from "../protocol/ports.ts";
import type { Answers } from "./answers.ts";
import type { Playback } from "./callers/playback.ts";
import type { PendingMessages } from "./context/pending-messages.ts";
import {
  ANSWER,
  ANSWER_IF_MEANT,
  ANSWER_OR_ASK,
  GO_ON,
  SAY_AGAIN,
  sendable,
} from "./context/prompts.ts";
import type { Conversation } from "./conversation.ts";
import type { ReplayBuffer } from "./input/replay-buffer.ts";
import type { Segment } from "./input/segmenter.ts";
import type { Connection } from "./link/connection.ts";
import type { Hedge } from "./link/hedge.ts";
import type { Liveness, Situation } from "./link/liveness.ts";
import type { AgentSettings } from "./ports.ts";
import type { StoreSlice } from "./store/store.ts";
import { REACTION_MS, TICK_MS, WORD_MS } from "./timing.ts";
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
  liveness: Liveness;
  hedge: Hedge;
  conversation: Pick<Conversation, "link" | "setupFrom" | "showVideo" | "join">;
  answers: Pick<Answers, "commit" | "settleHeld" | "giveUpTurn" | "workBegins">;
  connection: Pick<Connection, "model" | "traits" | "historyChars">;
  tools: Pick<ToolDispatcher, "calledIn" | "earlierResponse">;
  replies: Replies;
  playback: Pick<Playback, "endsAt">;
  sayNow(topic: string, text: string): void;
}

export class Watchdog {
  readonly #needs: Needs;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  tick(now: number): void {
    const { turns, liveness, hedge, conversation } = this.#needs;
    const { link } = conversation;
    if (!link) return;
    hedge.tick(now);
    const prompt = (faulty: boolean) => {
      link.tell(this.#prompt(faulty), true);
      turns.step({ type: "prompted" });
    };
    const cut = turns.takeFalseInterruption(now);
    if (cut === "begun" && this.#model === "idle") this.#needs.sayNow("go on", GO_ON);
    else if (cut) prompt(false);
    const remedy = liveness.tick(this.#situation, now);
    if (remedy === "hedge") this.#hedge(now);
    if (remedy === "prompt") prompt(!!liveness.wait?.faults);
    if (remedy === "giveUp") this.#giveUp();
    this.#needs.answers.settleHeld();
  }

  get #model(): Situation["model"] {
    const { store, clock, input, turns, pending, replies } = this.#needs;
    const turn = turns.running;
    // An agent that ends the call has said what it had to.
    const leaving = store.record.farewell?.reason === "agent";
    if (replies.anyBlocking || leaving) return "blocked";
    if (turn && turn.phase !== "calling" && !this.#ignoresBargeIn) return "answering";
    if (turn || pending.awaitingReply || turns.unanswered.some(({ text }) => text)) return "owing";
    const { listening, model } = turns.state;
    const asked = turns.asked || listening.ignored;
    if (asked && model.reportsActivity && !listening.speaking) return "asked";
    // No link reacts to a sound before its end, and the rest may come when its speaker is back.
    if (input.openSound && input.isCutShort(clock.now(), REACTION_MS)) return "blocked";
    return asked ? "asked" : "idle";
  }

  /** Its answer has run dry half-way, and the caller has spoken since without cutting it off. */
  get #ignoresBargeIn(): boolean {
    const { clock, input, turns, playback } = this.#needs;
    const { model, aliveAt } = turns.state;
    if (turns.running?.phase !== "answering" || clock.now() < playback.endsAt) return false;
    if (!model.interrupts || input.noisy) return false;
    const isNew = ({ text, voicedMs, startedAt }: Segment) =>
      startedAt > aliveAt && (text !== undefined || voicedMs >= WORD_MS);
    return turns.unanswered.some(isNew);
  }

  get #situation(): Situation {
    const { clock, turns, connection, playback, liveness } = this.#needs;
    const { listening, answered, model, aliveAt } = turns.state;
    // A link that finds the ends of speech itself reports on each, with words or without.
    const questions = model.listens ? answered : [...answered, listening];
    return {
      model: this.#model,
      traits: connection.traits,
      playbackEndsAt: playback.endsAt,
      speaking: model.reportsActivity ? listening.speaking : undefined,
      showsSpeech: !!(model.reportsActivity || model.transcribes),
      unanswered: turns.unanswered,
      utterances: listening.utterances.length + listening.untranscribed.length,
      unreported: liveness.missed && turns.hasUnreportedPhrase,
      unheard: liveness.hurried && turns.hasUnheardSpeech,
      midTurn: turns.running !== undefined,
      settling:
        listening.cutAt !== undefined ||
        clock.now() - (answered.at(-1)?.endedAt ?? 0) < 2 * (REACTION_MS + TICK_MS),
      aliveAt,
      wordsOwed: questions.some(({ untranscribed }) => untranscribed.length > 0),
    };
  }

  /** `faulty`: the model tried to answer and failed, so it has made its choice. */
  #prompt(faulty: boolean, results = this.#needs.pending.results): string {
    const { turns, pending, liveness } = this.#needs;
    if (this.#model !== "owing" && !faulty)
      return liveness.mayDecline ? ANSWER_IF_MEANT : ANSWER_OR_ASK;
    // Asked about the question again, it might only call the tool again.
    if (turns.running && results) return results;
    const prompt =
      pending.awaitingReply && !turns.asked && !turns.running ? pending.reminder : ANSWER;
    return faulty ? `${prompt} ${SAY_AGAIN}` : prompt;
  }

  #giveUp(): void {
    const { store, turns, answers } = this.#needs;
    const message = "The model ended its turn twice without an answer.";
    if (this.#model === "owing") store.stage({ type: "error", code: "model_silent", message });
    else store.stage({ type: "unanswered", turn: turns.number, cause: "declined" });
    store.flush();
    answers.giveUpTurn();
  }

  #hedge(now: number): void {
    const { store, agent, input, turns, pending, liveness, conversation, connection } = this.#needs;
    const { answers, tools, hedge } = this.#needs;
    const { wait } = liveness;
    const overdue = wait!.overdue!;
    overdue.hedge = agent.config.hedging ? "running" : "unknown";
    if (!agent.config.hedging) return;
    // As a recovery would, so that the second link does not call the tool again.
    if (tools.calledIn(turns.number)) answers.workBegins();

    const { record } = store;
    const turn = turns.number;
    const { model, traits, historyChars } = connection;
    const revision = () => `${record.turn} ${record.setupRevision}`;
    const startedOn = revision();
    const forked = pending.fork();
    // A replayed question prompts the link by itself.
    const prompted = () => turns.asked || !pending.awaitingReply;
    const brief = (link: ModelLink) => {
      if (traits.openingNotes && prompted()) forked.deliver(link, false);
      conversation.showVideo(link);
      for (const frame of input.frames) link.send(sendable(frame));
      if (!prompted()) forked.deliver(link, true);
    };
    hedge.start(
      {
        turn,
        owed: this.#model === "owing" || !liveness.mayDecline,
        setup: () => conversation.setupFrom(model, { history: forked.rebuild(historyChars) }),
        // An SSE link always ends its turn, so a prompt would get a second answer.
        overdueMs: traits.listens ? wait!.overdueMs : Infinity,
        callerIsQuiet: () => input.noisy || !input.openSound,
        brief,
        prompt: (faulty) => this.#prompt(faulty, forked.results),
        earlierResponse: (call) => tools.earlierResponse(call),
        stands() {
          answers.commit();
          return liveness.wait === wait && revision() === startedOn;
        },
        join(link, briefedAt) {
          pending.follow(forked);
          return conversation.join(link, briefedAt);
        },
        lost: (finding) => liveness.hedgeLost(overdue, finding),
      },
      now,
    );
  }
}

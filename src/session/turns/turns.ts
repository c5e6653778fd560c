/** Runs the turn machine, and stages in the journal what it decides. */
import type { GapCause, Signal } from "../../protocol/events.ts";
import type { Clock } from "../../protocol/ports.ts";
import type { ReplayBuffer } from "../input/replay-buffer.ts";
import type { Call } from "../store/call-log.ts";
import type { Habits } from "../store/record.ts";
import type { StoreSlice } from "../store/store.ts";
import {
  ROUND_TRIP_MS,
  SENTENCE_MS,
  SLOW_CHARACTER_MS,
  STALL_MS,
  TRANSCRIPT_LAG_MS,
} from "../timing.ts";
import { wordsAreIn } from "./commit-rule.ts";
import { mayAnswerAgain } from "./crossing.ts";
import type { TurnEffect, TurnEvent } from "./events.ts";
import { type FalseInterruption, takeFalseInterruption } from "./false-interruption.ts";
import { step } from "./machine.ts";
import {
  hasUnheardSpeech,
  hasUnreportedPhrase,
  isAsked,
  mayBeAsked,
  mayBeUntranscribed,
  noiseThrough,
} from "./speech.ts";
import {
  coveredThrough,
  hasUtterance,
  initialState,
  listeningTurn,
  type ModelHabits,
  type Question,
  runningTurn,
  type Turn,
  type TurnState,
  unansweredInput,
} from "./turn.ts";

type TurnStore = StoreSlice<"turn" | "habits" | "endedUnheard">;

export class Turns {
  readonly state: TurnState;
  readonly #store: TurnStore;
  readonly #input: ReplayBuffer;
  readonly #clock: Clock;
  /** The last speech or message that this link has answered. */
  #answeredThrough = 0;

  constructor(store: TurnStore, input: ReplayBuffer, clock: Clock) {
    this.#store = store;
    this.#input = input;
    this.#clock = clock;
    this.state = initialState(store.record.turn);
  }

  get running(): Turn | undefined {
    return runningTurn(this.state);
  }

  /** The turn that work started now belongs to. */
  get number(): number {
    return (this.running ?? this.state.listening).number;
  }

  get unanswered() {
    return unansweredInput(this.state, this.#input);
  }

  get asked(): boolean {
    return isAsked(this.state, this.#input);
  }

  get mayAnswerAgain(): boolean {
    return mayAnswerAgain(this.state, this.#clock.now());
  }

  get hasUnheardSpeech(): boolean {
    return hasUnheardSpeech(this.state, this.#input);
  }

  get hasUnreportedPhrase(): boolean {
    return hasUnreportedPhrase(this.state, this.#input);
  }

  /** When the caller's newest words came. */
  get wordsAt(): number {
    return Math.max(this.state.listening.wordsAt, this.state.latest?.wordsAt ?? 0);
  }

  /** The words of a turn that has been answered may still come. */
  get awaitsWords(): boolean {
    const now = this.#clock.now();
    return this.state.answered.some((turn) => !wordsAreIn(this.state, turn, now));
  }

  /** Whether a person has said something since the `earlier` call that could have caused `call`. */
  askedBetween(earlier: Call, call: Call): boolean {
    const { turn } = earlier;
    const { answered, model } = this.state;
    const last = answered.findLast((it) => it.phase === "ended" && it.answer);
    const since = Math.max(turn, last?.number ?? 0);
    // From a model whose words come with their speech, a sound that has none was noise.
    const spoke = (it: Turn) =>
      model.transcripts === "early" && it.invited ? hasUtterance(it) : it.spoken;
    if (answered.some((it) => it.number > since && spoke(it))) return true;

    // A turn that is heard again keeps its number, so only the input shows what is new in it.
    const from = Math.max(last?.through ?? 0, this.#heldBefore(earlier));
    const seen = this.#seenBy(call);
    if (this.#input.after(from).some(({ text, first }) => text && first <= seen)) return true;
    const phrases = this.running && hasUtterance(this.running) ? this.#input.phrases(from) : [];
    if (phrases.some(({ voicedMs }) => voicedMs >= SENTENCE_MS)) return true;
    if (last) return false;
    for (const event of this.#store.journal.newestFirst()) {
      if (event.type === "gap" && event.cause === "untranscribed") return event.turn > turn;
      if (event.type !== "utterance") continue;
      if (event.role !== "agent") return event.turn > turn;
      if (!event.truncated) return false;
    }
    return false;
  }

  /** What a snapshot of the model's context must hold, and what it must not. */
  get bounds() {
    const first = this.unanswered.find(({ text, voicedMs }) => text || voicedMs > 0)?.first;
    const begun = mayBeAsked(this.state, this.#input);
    return {
      answeredThrough: this.#answeredThrough,
      unansweredFrom: first ?? (begun ? 0 : Infinity),
      audible: this.#input.audibleAfter(coveredThrough(this.state)),
    };
  }

  /** The captions of the uncommitted turns, in place of any from a link or instance that is gone. */
  get captions(): Signal[] {
    const turns = [
      ...this.state.answered,
      { ...this.state.listening, answer: "", questionJournaled: false },
    ];
    const captions = turns.flatMap(({ number: turn, utterances, answer, questionJournaled }) => [
      { turn, role: "user", text: questionJournaled ? "" : utterances.join(" ") } as const,
      { turn, role: "agent", text: answer } as const,
    ]);
    return [
      { type: "retract", turn: turns[0]!.number },
      ...captions.flatMap((caption) =>
        caption.text ? { type: "caption" as const, ...caption } : [],
      ),
    ];
  }

  /** What is known of this model. Whatever is added to it is stored with the next commit. */
  habitsOf(model: string): Habits {
    const { record } = this.#store;
    return (record.habits = record.habits?.model === model ? record.habits : { model });
  }

  useModel(model: string, setup: Pick<ModelHabits, "listens" | "interrupts">): void {
    this.state.model = Object.assign(this.habitsOf(model), setup);
  }

  releaseNoise(now: number): void {
    const input = this.#input;
    const through = noiseThrough(this.state, input);
    if (through <= input.committed) return;
    input.explainThrough(Math.max(input.explained, through));
    // A link that finds the ends of speech itself needs to hear the room first, if it is replaced.
    const roomFrom = this.state.model.listens ? through : input.sentBy(now - STALL_MS / 2);
    input.release(Math.min(through, roomFrom));
  }

  takeFalseInterruption(now: number): FalseInterruption | undefined {
    return takeFalseInterruption(this.state, this.#input, now);
  }

  /** Returns the effects, of which those on the journal and the held input have been carried out. */
  step(event: TurnEvent, at = this.#clock.now()): TurnEffect[] {
    const effects = step(this.state, event, at, this.#input);
    for (const effect of effects) this.#apply(effect);
    if (event.type === "linkEnded") this.#listenAgain(effects);
    return effects;
  }

  /** The call is over: journals what the caller has said that nobody will answer. */
  closeLastTurn(): void {
    const { listening } = this.state;
    const { input, abandonAt } = this.#store.record;
    // An earlier instance may have held more than the caller has sent again.
    const unsent = (input.heldThrough ?? 0) > this.#input.received;
    const missing = unsent || (input.unconfirmed && abandonAt !== undefined);
    const cause = this.hasUnheardSpeech ? "unheard" : missing ? "not_replayable" : undefined;
    this.#journalQuestion(listening, Infinity);
    this.state.listening = listeningTurn(this.#store.record.turn);
    if (!cause) return;
    this.#store.record.endedUnheard = true;
    this.lose(cause, listening.number);
  }

  /** Takes a turn number for words that pass between people, with no model's answer. */
  takeNumber(): number {
    const { record } = this.#store;
    this.state.listening = listeningTurn(++record.turn);
    return record.turn - 1;
  }

  /** Journals that input was lost, which counts against the session. */
  lose(cause: GapCause, turn = this.state.listening.number): void {
    this.#store.stage({ type: "gap", turn, cause });
    this.#store.record.counters.gaps += 1;
  }

  /** The last frame that can have caused this new call. Later ones passed it on the network. */
  #seenBy({ covered, startedAt }: Call): number {
    const crossedSeq = this.running?.crossing?.seq ?? Infinity;
    const answeredSeq = Math.min(covered?.through ?? 0, crossedSeq - 1);
    return Math.max(answeredSeq, this.#input.sentBy(startedAt - ROUND_TRIP_MS));
  }

  /** The last held frame that the model had when it made this call. */
  #heldBefore({ turn, covered }: Pick<Call, "turn" | "covered">): number {
    if (this.number > turn) return 0;
    if (!covered) return Infinity;
    const { stream, base } = this.#store.record.input;
    // After a crash, a new stream uses the numbers of the frames that were lost.
    return covered.stream === stream ? covered.through : Math.min(covered.through, base);
  }

  /** Starts over from the commit point, remembering only whether the old link had heard speech. */
  #listenAgain(effects: TurnEffect[]): void {
    const { replayed, speaking, utterances } = this.state.listening;
    const dropped = effects.flatMap((effect) => (effect.type === "journalCut" ? effect.turn : []));
    const spoken =
      replayed ||
      speaking ||
      utterances.length > 0 ||
      mayBeUntranscribed(this.state) ||
      dropped.some((turn) => !turn.questionJournaled && hasUtterance(turn));
    this.state.listening = listeningTurn(this.#store.record.turn);
    this.state.listening.replayed = spoken && this.#input.audibleAfter(0);
    this.#answeredThrough = 0;
    this.#input.explainThrough(0);
  }

  #apply(effect: TurnEffect): void {
    const store = this.#store;
    switch (effect.type) {
      case "covered":
        return this.#input.explainThrough(effect.through);
      case "began": {
        const { through } = effect.turn;
        const last = this.#input.after().findLast(({ first }) => first <= through)?.last ?? 0;
        this.#answeredThrough = Math.max(this.#answeredThrough, Math.min(last, through));
        store.record.counters.llmCalls += 1;
        return;
      }
      case "journalQuestion": {
        const { turn, through, gap } = effect;
        this.#journalQuestion(turn, through);
        if (gap) store.stage({ type: "gap", turn: turn.number, cause: gap });
        store.record.turn = turn.number + 1;
        return;
      }
      case "journalAnswer":
        return this.#journalAnswer(effect.turn);
      case "journalCut": {
        const text = effect.turn.answer.trim();
        if (text) store.stage({ type: "answer.cut", turn: effect.turn.number, text });
        return;
      }
      case "journalLateWords": {
        const { turn, role } = effect;
        const words =
          role === "user"
            ? { text: effect.text.trim() }
            : { text: effect.text, name: store.record.agent };
        if (!words.text) return;
        store.stage({ type: "utterance", turn, role, ...words, via: "speech", continues: true });
        // Commit now: the audio is already released, so a crash would lose the caller's words.
        if (role === "user") store.flush();
      }
    }
  }

  /** The spoken words stand where the first sound does, among the typed messages. */
  #journalQuestion({ number, utterances, wordsAt }: Question, through: number): void {
    const store = this.#store;
    const covered = this.#input.after().filter(({ first }) => first <= through);
    // A caller resends its held input first, so any input shows that the resending has happened.
    const { input, abandonAt } = store.record;
    if (covered.length > 0 && abandonAt === undefined) delete input.unconfirmed;
    const parts = covered.map(({ text, startedAt }) => ({ text, startedAt, via: "text" }));
    const speech = { text: utterances.join(" ").trim(), via: "speech" };
    const firstSound = parts.find(({ text }) => !text);
    // In a noisy room the first sound may be far older than the words, whose length says more.
    const endedAt = Math.min(wordsAt, covered.findLast(({ text }) => !text)?.spokenAt ?? 0);
    const longestMs = TRANSCRIPT_LAG_MS + speech.text.length * SLOW_CHARACTER_MS;
    if (firstSound && this.#input.noisy)
      firstSound.startedAt = Math.max(firstSound.startedAt, endedAt - longestMs);
    if (firstSound) Object.assign(firstSound, speech);
    else parts.unshift({ ...speech, startedAt: parts[0]?.startedAt ?? wordsAt });

    for (const { text, via, startedAt } of parts) {
      if (!text) continue;
      const words = { text, via: via as "speech" | "text" };
      store.stageBefore(
        number,
        { type: "utterance", turn: number, role: "user", ...words },
        startedAt,
      );
      store.record.turn = number + 1;
    }
    this.#input.release(Math.min(through, this.#input.received));
    store.flush();
  }

  #journalAnswer({ number, answer, audioMs, cut, replyMs, answeredAt, endedAt }: Turn): void {
    const store = this.#store;
    const { record } = store;
    record.counters.turns += 1;
    if (replyMs !== undefined) {
      record.counters.replies += 1;
      record.counters.replyMs += replyMs;
    }
    store.flush();
    const text = answer.trim();
    if (!text) {
      const event = { type: "answer.untranscribed", turn: number } as const;
      return audioMs > 0 ? store.stageBefore(number + 1, event, answeredAt) : undefined;
    }
    const speaker = {
      role: "agent",
      name: record.agent,
      via: audioMs > 0 ? "speech" : "text",
    } as const;
    const event = { type: "utterance", turn: number, ...speaker, text } as const;
    const interruptedAtMs = Math.round(Math.min(audioMs, (endedAt ?? Infinity) - answeredAt));
    const audio = audioMs > 0 && {
      audioMs: Math.round(audioMs),
      ...(cut === "interrupted" && { interruptedAtMs }),
    };
    store.stageBefore(number + 1, { ...event, ...audio, ...(cut && { [cut]: true }) }, answeredAt);
  }
}

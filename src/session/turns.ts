/**
 * Decides which words belong to which input, and journals them.
 *
 * A turn whose transcript is in doubt (`certainty.ts`) waits, and commits together with the next one
 * that is not: however the words are then split between them, each is there once. Whatever is
 * uncommitted when a link ends is forgotten, and heard again by the next.
 */
import { isCertain, isOverdue } from "./certainty.ts";
import { isSpeech, type Segment } from "./input.ts";
import { OWED_ANSWER } from "./notes.ts";
import type { Parts } from "./parts.ts";
import { LATE_TRANSCRIPT_MS, tidyTranscript, Turn } from "./turn.ts";

/** Words with no new sound behind them, this soon after a spoken turn, are that turn's. */
const AFTERTHOUGHT_MS = 5000;
/** Less sound than this is not worth a gap when it goes untranscribed. */
const WORD_MS = 200;

export class Turns {
  /** The turn that the caller's next words go to. */
  listening: Turn;
  answering: Turn | undefined;
  readonly #parts: Parts;
  #ended: Turn[] = [];
  #lastSpoken: { turn: number; at: number } | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.listening = new Turn(parts.store.record.turn);
  }

  /** The turn that work started now belongs to. */
  get number(): number {
    return (this.answering ?? this.listening).number;
  }

  /** The newest turn that has ended but is not committed. */
  get waiting(): Turn | undefined {
    return this.#ended.at(-1);
  }

  get uncommitted(): Turn[] {
    return [...this.#answered, this.listening];
  }

  get #answered(): Turn[] {
    return this.answering ? [...this.#ended, this.answering] : this.#ended;
  }

  /** The input that no answer has covered yet. */
  unanswered(): Segment[] {
    return this.#after(this.answering ?? this.waiting);
  }

  hear(text: string, finished: boolean): void {
    const { clock, audience, store, redaction } = this.#parts;
    const now = clock.now();
    const turn = this.#ownerOfWords();
    const late = this.#lateWordsOf(turn);
    if (late !== undefined || turn !== this.listening) store.record.input.punctual = false;
    if (late !== undefined) {
      const words = redaction.callerWords(tidyTranscript(text));
      if (!words) return;
      const user = { role: "user", via: "speech" } as const;
      store.stage({ type: "utterance", turn: late, ...user, text: words, continues: true });
    } else if (!this.#repeats(turn, text)) {
      const added = turn.hear(text, finished, now);
      if (added) audience.signal({ type: "caption", turn: turn.number, role: "user", text: added });
    }
  }

  /** The turn being answered, which begins now if there is none. */
  answer(): Turn {
    if (this.answering) return this.answering;
    const { clock, input, store, notes } = this.#parts;
    const turn = this.listening;
    const asked = this.unanswered();
    const askedAt = asked.at(-1)?.endedAt;
    // Input is let go of from the front, so a message takes the sound before it along.
    const typedSeq = asked.findLast((segment) => !isSpeech(segment))?.last ?? 0;
    turn.speechEndSeq &&= Math.max(turn.speechEndSeq, typedSeq);
    turn.answeredAt = clock.now();
    const crossingFrom = this.#crossingFrom(asked);
    turn.answerSeq = (crossingFrom ?? input.received + 1) - 1;
    // Fragments of the crossing sentence may be among the words so far.
    turn.doubtful ||= crossingFrom !== undefined && !input.manual && turn.heard !== "";
    if (askedAt !== undefined) turn.replyMs = turn.answeredAt - askedAt;
    this.answering = turn;
    this.listening = new Turn(turn.number + 1);
    turn.heardInTime = turn.heard !== "";
    // Sound before the answer to a note was noise, and says nothing of how late transcripts are.
    const noted = notes.awaitingReply && !notes.unprompted;
    if (!noted && !turn.heard && this.speechOf(turn).length > 0) {
      store.record.input.punctual = false;
    }
    store.record.counters.llmCalls += 1;
    return turn;
  }

  end(): void {
    const turn = this.answering;
    if (!turn) return;
    turn.endedAt = this.#parts.clock.now();
    this.#ended.push(turn);
    this.answering = undefined;
  }

  /** Commits the turns that are safe to commit. */
  review(): void {
    if (this.#parts.checkpoints.expectedAfter(this.waiting)) return;
    const certain = this.#ended.findLastIndex((turn) => isCertain(this.#parts, turn)) + 1;
    const overdue = this.#ended.findLastIndex((turn) => isOverdue(this.#parts, turn)) + 1;
    const turns = this.#ended.splice(0, Math.max(certain, overdue));
    if (turns.length === 0) return;
    for (const turn of turns) this.#stageTurn(turn);
    const { store, checkpoints, input } = this.#parts;
    store.record.input.blurred ||= overdue > certain && input.segments.some(isSpeech);
    const handle = turns.at(-1)?.handle;
    store.commit(() => {
      if (handle) checkpoints.take(handle);
    });
  }

  /** Stages the caller's part of the open turn, if that is safe, so that what it caused follows it. */
  stageQuestion(): void {
    const turn = this.answering;
    if (!turn || turn.opened || !isCertain(this.#parts, turn)) return;
    for (const earlier of this.#ended.splice(0)) this.#stageTurn(earlier);
    this.#stageCallerPart(turn);
    this.#parts.notes.oweAgainIfLost(OWED_ANSWER, turn.number);
  }

  /** The link has ended: forgets what is uncommitted. Held input will be heard again. */
  reset(): void {
    const { store, audience, redaction, input, notes, gaps } = this.#parts;
    const [first = this.listening] = this.#answered;
    for (const { number, said } of this.#answered) {
      const text = redaction.text(tidyTranscript(said));
      if (text) store.stage({ type: "answer.cut", turn: number, text });
    }
    const { listening } = this;
    const tooSoftToHold = input.segments.length === 0;
    if (tooSoftToHold && listening.heard) {
      this.#stageCallerPart(listening);
      notes.owe(OWED_ANSWER);
    } else if (tooSoftToHold && listening.speaking) {
      gaps.askAgain("unheard");
    }
    audience.signal({ type: "retract", turn: first.number });
    this.#ended = [];
    this.answering = undefined;
    this.listening = new Turn(store.record.turn);
  }

  /** Stages the open turn as finished, if its question could be staged. */
  stageAnswerSoFar(): void {
    this.stageQuestion();
    if (!this.answering?.opened) return;
    this.#stageAgentPart(this.answering);
    this.answering = undefined;
  }

  /** No model will hear this input again, so everything is staged as it stands. */
  stageAll(): void {
    const { input, store } = this.#parts;
    if (this.answering && !this.answering.generated) this.answering.interrupted = true;
    for (const turn of this.#answered) this.#stageTurn(turn);
    this.#ended = [];
    this.answering = undefined;
    this.listening.answerSeq = input.received;
    this.listening.speechEndSeq = undefined;
    if (this.listening.heard || input.segments.length > 0) this.#stageCallerPart(this.listening);
    this.listening = new Turn(store.record.turn);
  }

  /** Takes a turn number for words that pass between people, with no model's answer. */
  takeNumber(): number {
    const { record } = this.#parts.store;
    record.turn += 1;
    this.listening = new Turn(record.turn);
    return record.turn - 1;
  }

  /** Where a sentence begins that runs into the answer, and will not be shown up by cutting it. */
  #crossingFrom([first]: Segment[]): number | undefined {
    const { input, notes, dialogue } = this.#parts;
    const from = input.sentenceFrom;
    if (from === undefined || !first || from < first.first) return undefined;
    if (input.manual) return from;
    // With nothing else to answer, it is the question itself, running on into noise.
    const explained = first.first < from || notes.awaitingReply;
    const noise = dialogue.watchdog.reportsActivity && !this.listening.speaking;
    const heardItsQuestion = noise && this.listening.heard !== "";
    return !input.interrupts && explained && !heardItsQuestion ? from : undefined;
  }

  #after(turn: Turn | undefined): Segment[] {
    const { segments } = this.#parts.input;
    return turn ? segments.filter((segment) => !turn.answers(segment)) : segments;
  }

  /** The speech that `turn` answered, and no turn before it. */
  speechOf(turn: Turn): Segment[] {
    const earlier = this.#answered[this.#answered.indexOf(turn) - 1];
    return this.#after(earlier).filter((segment) => isSpeech(segment) && turn.answers(segment));
  }

  /** Transcripts come in the order of the speech, however late. */
  #ownerOfWords(): Turn {
    const now = this.#parts.clock.now();
    const spoken = this.#answered.filter((turn) => turn.opened || this.speechOf(turn).length > 0);
    const wordless = spoken.find(
      ({ heard, opened, answeredAt }) => !heard && !opened && now - answeredAt < LATE_TRANSCRIPT_MS,
    );
    if (wordless && !this.listening.heard) {
      wordless.doubtful = this.#after(wordless).some(isSpeech);
      return wordless;
    }
    const last = spoken.at(-1);
    const { heard, speaking } = this.listening;
    const newSpeech = heard !== "" || speaking || this.unanswered().some(isSpeech);
    const interrupterWaits = last?.interrupted && last === this.#answered.at(-1);
    return !last || newSpeech || interrupterWaits ? this.listening : last;
  }

  /** The number of the journaled turn that words for `turn` continue, if there is one. */
  #lateWordsOf(turn: Turn): number | undefined {
    if (turn.opened) return turn.number;
    const { input, clock } = this.#parts;
    const newSpeech = turn.heard !== "" || turn.speaking || input.segments.some(isSpeech);
    if (!this.#lastSpoken || newSpeech) return undefined;
    return clock.now() - this.#lastSpoken.at < AFTERTHOUGHT_MS ? this.#lastSpoken.turn : undefined;
  }

  /** A stalled model sends an unanswered transcript a second time. */
  #repeats(turn: Turn, text: string): boolean {
    if (text !== turn.heard || this.#parts.clock.now() - turn.heardAt < LATE_TRANSCRIPT_MS) {
      return false;
    }
    return this.#parts.input.segments.every(({ startedAt }) => startedAt < turn.heardAt);
  }

  #stageTurn(turn: Turn): void {
    const { store, notes, dialogue } = this.#parts;
    if (!turn.opened) this.#stageCallerPart(turn);
    this.#stageAgentPart(turn);
    // A model that cancels its own call has answered nothing yet.
    const mute = turn.interrupted && !turn.said && turn.audioMs === 0;
    const next = turn.number + 1;
    if (!mute) notes.answeredThrough(turn.number);
    else notes.oweAgainIfLost(OWED_ANSWER, next < this.listening.number ? next : undefined);
    store.record.bounces = 0;
    store.record.restarts.count = 0;
    const watched = dialogue.watchdog.aliveAt - turn.answeredAt >= LATE_TRANSCRIPT_MS;
    if (turn.heardInTime && watched) store.record.input.punctual ??= true;
  }

  #stageCallerPart(turn: Turn): void {
    const { store, input, redaction, gaps, clock } = this.#parts;
    const { number } = turn;
    const blurred = this.#cutSoundAcross(turn);
    const segments = input.segments.filter((segment) => turn.answers(segment));
    const speech = segments.filter(isSpeech);
    const stage = (text: string, via: "speech" | "text", at: number) => {
      const event = { type: "utterance", turn: number, role: "user", via } as const;
      store.stageBefore(number, { ...event, text: redaction.callerWords(text) }, at);
    };

    const heard = turn.transcript(speech.length);
    if (heard && speech.length === 0) stage(heard, "speech", turn.heardAt);
    for (const segment of segments) {
      if (segment.text !== undefined) stage(segment.text, "text", segment.startedAt);
      else if (heard && segment === speech[0]) stage(heard, "speech", segment.startedAt);
    }
    if (!heard && speech.some(({ voicedMs }) => voicedMs >= WORD_MS)) {
      gaps.record("untranscribed", number);
    }
    if (heard || speech.length > 0) this.#lastSpoken = { turn: number, at: clock.now() };

    const nextSound = input.segments.find((segment) => !turn.answers(segment))?.first ?? Infinity;
    input.release(Math.min(turn.answerSeq, nextSound - 1));
    store.record.input.blurred = blurred;
    store.record.turn = number + 1;
    turn.opened = true;
  }

  /** Over steady noise, the turn's speech has no end of its own. True if the end had to be guessed. */
  #cutSoundAcross(turn: Turn): boolean {
    const { input } = this.#parts;
    const across = input.segments.find(
      ({ first, last }) => first <= turn.answerSeq && turn.answerSeq < last,
    );
    if (!across) return false;
    if (turn.speechEndSeq !== undefined) {
      input.cutAt(turn.speechEndSeq);
      return false;
    }
    const ownSpeech = input.segments.some((segment) => isSpeech(segment) && turn.answers(segment));
    return turn.heard !== "" && !ownSpeech && input.cutAt(turn.answerSeq);
  }

  #stageAgentPart(turn: Turn): void {
    const { store, redaction, agent } = this.#parts;
    const { counters } = store.record;
    counters.turns += 1;
    if (turn.replyMs !== undefined) {
      counters.replies += 1;
      counters.replyMs += turn.replyMs;
    }
    const text = redaction.text(tidyTranscript(turn.said));
    if (!text) return;
    const event = {
      type: "utterance",
      turn: turn.number,
      role: "agent",
      name: agent.name,
      via: turn.audioMs > 0 ? "speech" : "text",
      text,
      ...(turn.interrupted && { interrupted: true }),
      ...(turn.truncated && { truncated: true }),
    } as const;
    store.stageBefore(turn.number + 1, event, turn.answeredAt);
  }
}

/**
 * What the model has to be told besides the caller's words. A message that asks for a reply would
 * cut off an answer, so messages wait for a pause. One that needs an answer is stored, and goes only
 * when the turn that answered it commits: a link that dies first leaves it to the next.
 */
import type { HistoryTurn, ModelLink } from "../../protocol/model.ts";
import type { Clock, Json } from "../../protocol/ports.ts";
import type { Call } from "../store/call-log.ts";
import type { PendingMessage } from "../store/record.ts";
import type { StoreSlice } from "../store/store.ts";
import { REACTION_MS } from "../timing.ts";
import { historyOf } from "./history.ts";
import * as prompts from "./prompts.ts";

const ANSWER = { topic: "answer", text: prompts.ANSWER };
const ASK_AGAIN: PendingMessage = { topic: "gap", text: prompts.ASK_AGAIN };

export class PendingMessages {
  /** Messages were left for replayed input to prompt. If that is only noise, they still need a prompt. */
  unprompted = false;
  readonly #store: StoreSlice<"notes">;
  readonly #clock: Clock;
  /** Stored messages that the current link has, with the turn that answered each. */
  #told = new Map<PendingMessage, number | undefined>();
  /** By call, the results that end the current link's history, and so are not told again. */
  #inHistory = new Map<string, string>();
  /** Messages that need no answer, and that a rebuild replaces with the journal. */
  readonly #optional = new Map<string, { text: string; mayReply: boolean }>();
  /** For a fork: those of the first link's that its own history replaces. */
  #rebuilt = new Set<object>();
  #offeredUntil = 0;

  constructor(store: StoreSlice<"notes">, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  get #stored(): PendingMessage[] {
    return this.#store.record.notes;
  }

  get #unanswered(): PendingMessage[] {
    return this.#stored.filter((message) => this.#told.get(message) === undefined);
  }

  /** True if the model has been told something, and has not begun to answer it. */
  get awaitingReply(): boolean {
    return this.#unanswered.some((message) => this.#told.has(message));
  }

  /** True if the model has been asked for a reply, which it may be about to give. */
  get prompted(): boolean {
    return (this.awaitingReply && !this.unprompted) || this.#clock.now() < this.#offeredUntil;
  }

  /** True if the model has yet to be asked for an answer to a message. */
  get owed(): boolean {
    const untold = this.#stored.some((message) => !this.#told.has(message));
    return untold || (this.unprompted && this.awaitingReply);
  }

  /** The caller's words are journaled, and their answer is not. */
  get owesAnswer(): boolean {
    return this.has(ANSWER.topic);
  }

  get settled(): boolean {
    if (this.#optional.size > 0 || this.#clock.now() < this.#offeredUntil) return false;
    return this.#unanswered.length === 0;
  }

  /** Asks again for the reply that the model owes, without saying the messages twice. */
  get reminder(): string {
    const text = this.#stored.find(({ topic }) => topic === ANSWER.topic)?.text;
    // Asked about the question again, the model might only call the tool again.
    const reports = text !== prompts.FOLLOW_GUARD && this.#unanswered.some(({ callId }) => callId);
    return reports ? prompts.REPORT_RESULT : (text ?? prompts.RESPOND);
  }

  /** The tool results that have no committed answer. */
  get results(): string {
    const texts = this.#stored
      .filter(({ callId }) => callId)
      .map((one) => (this.#inContext(one) ? prompts.REPORT_RESULT : this.#textOf(one)));
    return [...new Set(texts)].join("\n\n");
  }

  has(topic: string): boolean {
    return this.#stored.some((message) => message.topic === topic);
  }

  /** The same messages, for a second link that has been told none of them. */
  fork(): PendingMessages {
    const fork = new PendingMessages(this.#store, this.#clock);
    fork.#rebuilt = new Set(this.#optional.values());
    return fork;
  }

  /** That second link is now the current one. */
  follow(fork: PendingMessages): void {
    this.#told = fork.#told;
    this.#inHistory = fork.#inHistory;
    this.unprompted = fork.unprompted;
    for (const [topic, message] of this.#optional)
      if (fork.#rebuilt.has(message)) this.#optional.delete(topic);
  }

  carries(callId: string): boolean {
    return this.#stored.some((message) => message.callId === callId);
  }

  add(message: PendingMessage): void {
    this.drop(message.topic);
    this.#stored.push(message);
    this.#store.touch();
  }

  askAgain(): void {
    this.add(ASK_AGAIN);
  }

  /** The caller's words are journaled, and their answer is not. The link may have begun it in `turn`. */
  answerOwed(turn: number | undefined): void {
    this.add(ANSWER);
    this.#told.set(ANSWER, turn);
  }

  /** The next link reads a guard's decision in its history, so any answer from it is the one owed. */
  correctionOwed(): void {
    this.add({ topic: ANSWER.topic, text: prompts.FOLLOW_GUARD });
  }

  takeoverEnded(why: "returned" | "expired"): void {
    // The person has dealt with whatever was asked before, and so with what was looked up for it.
    const dealtWith = ({ topic, callId }: PendingMessage) =>
      topic === ANSWER.topic || (!!callId && this.#store.calls.find(callId)?.kind === "read");
    if (why === "returned") this.#keep((message) => !dealtWith(message));
    this.add({
      topic: "takeover",
      text: why === "returned" ? prompts.HANDED_BACK : prompts.NOBODY_CAME,
    });
  }

  identityChecked(verified: boolean, attemptsLeft: number): void {
    const refused = verified ? this.#store.calls.all().filter(prompts.wasRefusedAsUnverified) : [];
    for (const { callId } of refused) this.drop(callId);
    this.add({ topic: "verification", text: prompts.verification(verified, attemptsLeft) });
  }

  /** `sent`: the current link has it as the call's response, so only a new link is told. */
  result(call: Call, topic: string, how: "sent" | "unsent" | "silent"): void {
    const message = { topic, callId: call.callId, text: prompts.earlierCall(call) };
    this.drop(topic);
    if (how === "silent") return this.mention(topic, message.text);
    this.add(message);
    if (how === "sent") this.#told.set(message, undefined);
  }

  streamUpdate(topic: string, name: string, update: Json, mayReply: boolean): void {
    this.mention(topic, prompts.streamUpdate(name, update), mayReply);
  }

  mention(topic: string, text: string, mayReply = false): void {
    this.#optional.set(topic, { text, mayReply });
  }

  drop(topic: string): void {
    // If the model already has the message, its next answer may still be the reply to it.
    if (this.#unanswered.some((message) => message.topic === topic && this.#told.has(message)))
      this.#offeredUntil = this.#clock.now() + REACTION_MS;
    this.#keep((message) => message.topic !== topic);
    this.#optional.delete(topic);
  }

  dropAll(): void {
    this.#keep(() => false);
    this.#optional.clear();
  }

  /** The model is producing `turn`, which answers whatever it has been told. */
  answeredIn(turn: number): void {
    this.#offeredUntil = 0;
    this.unprompted = false;
    // What is in its context already needs no telling, so any answer is the one that was owed.
    for (const message of this.#unanswered.filter(this.#inContext)) this.#told.set(message, turn);
    for (const [message, answer] of this.#told) this.#told.set(message, answer ?? turn);
  }

  answeredThrough(turn: number): void {
    this.#keep((message) => (this.#told.get(message) ?? Infinity) > turn);
  }

  linkEnded(): void {
    this.#told.clear();
    this.#inHistory.clear();
    this.unprompted = false;
    this.#offeredUntil = 0;
  }

  /** The history for a new link. It holds what the optional messages said, and ends with the results. */
  rebuild(maxChars: number): HistoryTurn[] {
    const results = this.#stored.filter(({ callId }) => callId);
    this.#optional.clear();
    this.#inHistory = new Map(results.map((message) => [message.callId!, this.#textOf(message)]));
    return historyOf(this.#store, maxChars, this.#inHistory);
  }

  /**
   * Tells the model what is waiting, and says whether anything was. With `reply` false, input that
   * follows will prompt the answer.
   */
  deliver(link: ModelLink, reply: boolean): boolean {
    const untold = this.#stored.filter((message) => !this.#told.has(message));
    const optional = [...this.#optional.values()];
    const { owed } = this;
    if (!owed && optional.length === 0) return false;
    const spoken = untold.filter((message) => !this.#inContext(message));
    const texts = [...optional.map(({ text }) => text), ...spoken.map((one) => this.#textOf(one))];
    // Any other message prompts the answer too, and says more. A gap's asks only for what was lost.
    const bare = spoken.every(({ topic }) => topic === ASK_AGAIN.topic);
    if (reply && owed && bare && (spoken.length === 0 || untold.some(this.#inContext)))
      texts.splice(optional.length, 0, this.reminder);
    const asks = reply && (owed || optional.some(({ mayReply }) => mayReply));
    if (texts.length > 0) link.tell(texts.join("\n\n"), asks);

    this.unprompted = owed && !reply;
    if (asks && !owed) this.#offeredUntil = this.#clock.now() + REACTION_MS;
    for (const message of untold) this.#told.set(message, undefined);
    this.#optional.clear();
    return true;
  }

  readonly #inContext = (message: PendingMessage): boolean => {
    const known = message.callId && this.#inHistory.get(message.callId);
    return known ? known === this.#textOf(message) : message.topic === ANSWER.topic;
  };

  #textOf({ text, callId }: PendingMessage): string {
    const call = callId ? this.#store.calls.find(callId) : undefined;
    // An action may have moved on since its message was written.
    return call && (text === undefined || call.kind === "action")
      ? prompts.earlierCall(call)
      : (text ?? prompts.RESPOND);
  }

  #keep(wanted: (message: PendingMessage) => boolean): void {
    const kept = this.#stored.filter(wanted);
    for (const message of this.#stored) if (!kept.includes(message)) this.#told.delete(message);
    this.#store.record.notes = kept;
  }
}

/**
 * What the model has to be told besides the caller's words. A note that asks for a reply would cut
 * off an answer, so notes wait for a pause. An owed note is durable, and goes only when the turn
 * that answered it commits: a link that dies first leaves it to the next.
 */
import type { ModelLink } from "../protocol/model.ts";
import type { Parts } from "./parts.ts";
import { ANSWER } from "./prompts.ts";
import type { OwedNote } from "./record.ts";

export const ANSWER_TOPIC = "answer";
export const GAP_TOPIC = "gap";
/** The caller's words are journaled, and their answer is not. */
export const OWED_ANSWER: OwedNote = { topic: ANSWER_TOPIC, text: ANSWER };
/** How long a model gets to take up a note that it may ignore. */
const OFFER_MS = 3000;

export class Notes {
  /** When the current link was last told anything. */
  toldAt = 0;
  /** Notes were left for replayed input to prompt. If that is only noise, they still need a prompt. */
  unprompted = false;
  readonly #parts: Parts;
  /** Owed notes that the current link has, with the turn that answered each. */
  readonly #told = new Map<OwedNote, number | undefined>();
  readonly #passing = new Map<string, { text: string; reply: boolean }>();
  #offeredUntil = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get #owed(): OwedNote[] {
    return this.#parts.store.record.notes;
  }

  get #untold(): OwedNote[] {
    return this.#owed.filter((note) => !this.#told.has(note));
  }

  /** True if the model has been told something, and has not begun to answer it. */
  get awaitingReply(): boolean {
    return this.#owed.some((note) => this.#told.has(note) && this.#told.get(note) === undefined);
  }

  get settled(): boolean {
    if (this.#passing.size > 0 || this.#parts.clock.now() < this.#offeredUntil) return false;
    return this.#owed.every((note) => this.#told.get(note) !== undefined);
  }

  carries(callId: string): boolean {
    return this.#owed.some((note) => note.callId === callId);
  }

  owe(note: OwedNote): void {
    this.drop(note.topic);
    this.#owed.push(note);
    this.#parts.store.touch();
  }

  /** The model has this already, and may have begun its answer in `turn`. Only a new link is told. */
  oweAgainIfLost(note: OwedNote, turn?: number): void {
    this.owe(note);
    this.#told.set(note, turn);
    if (turn === undefined) this.toldAt = this.#parts.clock.now();
  }

  /** A note that needs no answer, and that a rebuild replaces with the journal. */
  mention(topic: string, text: string, mayReply = false): void {
    this.#passing.set(topic, { text, reply: mayReply });
  }

  drop(topic: string): void {
    this.#keep((note) => note.topic !== topic);
    this.#passing.delete(topic);
  }

  dropAll(): void {
    this.#keep(() => false);
    this.#passing.clear();
  }

  /** The model is producing `turn`, which answers whatever it has been told. */
  answeredIn(turn: number): void {
    this.#offeredUntil = 0;
    this.unprompted = false;
    for (const [note, answer] of this.#told) if (answer === undefined) this.#told.set(note, turn);
  }

  answeredThrough(turn: number): void {
    this.#keep((note) => (this.#told.get(note) ?? Infinity) > turn);
  }

  linkEnded(): void {
    this.#told.clear();
    this.unprompted = false;
    this.#offeredUntil = 0;
  }

  /** The new link's history already holds what the passing notes said. */
  rebuilt(): void {
    this.#passing.clear();
  }

  /** Tells the model what is waiting. With `reply` false, input that follows will prompt the answer. */
  deliver(link: ModelLink, reply: boolean): void {
    const untold = this.#untold;
    const passing = [...this.#passing.values()];
    const owed = untold.length > 0 || (this.unprompted && this.awaitingReply);
    if (!owed && passing.length === 0) return;
    // Any other note prompts the answer too, and says more. A gap's asks only for what was lost.
    const bare = untold.every(({ topic }) => topic === ANSWER_TOPIC || topic === GAP_TOPIC);
    const spoken = untold.filter(({ topic }) => topic !== ANSWER_TOPIC || (reply && bare));
    const texts = [...passing, ...spoken].map((note) => note.text);
    if (reply && owed && spoken.length === 0) texts.push(ANSWER);
    const prompts = reply && (owed || passing.some((note) => note.reply));
    if (texts.length > 0) link.tell(texts.join("\n\n"), prompts);

    this.toldAt = this.#parts.clock.now();
    this.unprompted = owed && !reply;
    if (prompts && !owed) this.#offeredUntil = this.toldAt + OFFER_MS;
    for (const note of untold) this.#told.set(note, undefined);
    this.#passing.clear();
  }

  #keep(wanted: (note: OwedNote) => boolean): void {
    const kept = this.#owed.filter(wanted);
    for (const note of this.#owed) if (!kept.includes(note)) this.#told.delete(note);
    this.#parts.store.record.notes = kept;
  }
}

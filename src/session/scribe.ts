/**
 * Transcribes a takeover on the session's one model link. The link hears whoever has the floor, and
 * the floor passes only after a pause, so each transcript belongs to one speaker. When both talk at
 * once, the second is heard by the other person but not written down.
 */
import { isVoiced } from "../audio/speech.ts";
import type { LinkEvent, LinkSetup, ModelLink, NumberedInput } from "../protocol/model.ts";
import type { LinkUser } from "./connection.ts";
import type { Parts } from "./parts.ts";
import { SCRIBE } from "./prompts.ts";
import { LATE_TRANSCRIPT_MS, tidyTranscript } from "./turn.ts";

type Role = "user" | "operator";

const FLOOR_PAUSE_MS = 300;
const SETTLE_MS = 600;
/** Held while the link is being dialled: ten seconds of 20 ms frames. */
const MAX_HELD_FRAMES = 500;

interface Passage {
  role: Role;
  text: string;
  /** When it last had sound or words. */
  at: number;
}

export class Scribe implements LinkUser {
  operatorName = "";
  readonly owesAnswer = false;
  readonly stalled = false;
  readonly #parts: Parts;
  #link: ModelLink | undefined;
  #held: NumberedInput[] = [];
  #floor: { role: Role; voicedAt: number } = { role: "user", voicedAt: 0 };
  /** Speech that the link has been sent and the journal has not, oldest first. */
  #passages: Passage[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get quietMs(): number | undefined {
    return this.#passages.length === 0 ? Infinity : undefined;
  }

  setup(model: string): LinkSetup {
    const { realtimeInputConfig: _, ...options } = this.#parts.agent.config.options;
    return { model, instruction: SCRIBE, tools: [], options, start: { history: [] } };
  }

  ready(link: ModelLink): number {
    this.#link = link;
    for (const frame of this.#held.splice(0)) link.send(frame);
    return 0;
  }

  ended(): void {
    this.#link = undefined;
    for (const passage of this.#passages.splice(0))
      this.#write(passage.role, passage.text, "speech");
  }

  event(event: LinkEvent): void {
    if (event.type === "usage") this.#parts.budget.charge(event.usage);
    if (event.type !== "heard") return;
    const now = this.#parts.clock.now();
    const [first, second] = this.#passages;
    // The first passage keeps the words until they have paused.
    const passage = second && first?.text && now - first.at >= FLOOR_PAUSE_MS ? second : first;
    if (passage) Object.assign(passage, { text: passage.text + event.text, at: now });
    else this.#passages.push({ role: this.#floor.role, text: event.text, at: now });
  }

  take(role: Role, frame: NumberedInput): void {
    if (frame.type === "text") {
      this.#write(role, frame.text, "text");
      return this.#parts.store.commit();
    }
    if (frame.type === "audio" && isVoiced(frame.pcm)) this.#speak(role, frame.seq);
    if (this.#floor.role !== role) return;
    if (frame.type === "audio") this.#send(frame);
    else if (frame.type !== "activityStart") this.#send({ type: "audioStreamEnd", seq: frame.seq });
  }

  review(): void {
    const [first] = this.#passages;
    if (!first || !this.#link) return;
    const waitMs = first.text ? SETTLE_MS : LATE_TRANSCRIPT_MS;
    if (this.#parts.clock.now() - first.at < waitMs) return;
    this.#passages.shift();
    this.#write(first.role, first.text, "speech");
  }

  #speak(role: Role, seq: number): void {
    const now = this.#parts.clock.now();
    if (role !== this.#floor.role) {
      if (now - this.#floor.voicedAt < FLOOR_PAUSE_MS) return;
      if (this.#passages.length > 0) this.#send({ type: "audioStreamEnd", seq });
    }
    this.#floor = { role, voicedAt: now };
    const last = this.#passages.at(-1);
    if (last?.role === role) last.at = now;
    else this.#passages.push({ role, text: "", at: now });
  }

  #send(frame: NumberedInput): void {
    if (this.#link) this.#link.send(frame);
    else if (this.#held.push(frame) > MAX_HELD_FRAMES) this.#held.shift();
  }

  #write(role: Role, words: string, via: "speech" | "text"): void {
    const { store, turns, redaction } = this.#parts;
    const tidy = tidyTranscript(words);
    const text = role === "user" ? redaction.callerWords(tidy) : redaction.text(tidy);
    if (!text) return;
    const name = role === "operator" ? this.operatorName : undefined;
    store.stage({ type: "utterance", turn: turns.takeNumber(), role, name, text, via });
  }
}

/** The turn machine on its own, with a real replay buffer and no session around it. */
import { ReplayBuffer } from "../../src/session/input/replay-buffer.ts";
import type { TurnEffect, TurnEvent } from "../../src/session/turns/events.ts";
import { step } from "../../src/session/turns/machine.ts";
import { initialState, type ModelHabits, runningTurn } from "../../src/session/turns/turn.ts";
import { silence, speak } from "../../src/simulator/index.ts";
import { framesOf } from "../../src/testing/caller/frames.ts";

export const FRAME_MS = 100;

/** What the link reports, what the caller types or sounds, or milliseconds of a silent microphone. */
export type Happening =
  | TurnEvent
  | { typed: string }
  | { streamEnds: true }
  | { known: Partial<ModelHabits> }
  | Uint8Array
  | number
  | Happening[];

export class Machine {
  readonly effects: TurnEffect[] = [];
  /** What it has had journaled, a line for each part of a turn. */
  readonly journal: string[] = [];
  readonly input = new ReplayBuffer(0, {});
  readonly state = initialState(1);
  #now = 1_000_000;

  constructor(...happenings: Happening[]) {
    this.play(happenings);
  }

  get phase(): string {
    return runningTurn(this.state)?.phase ?? "listening";
  }

  /** Each fragment of the caller's words, after the number of the turn that it went to. */
  get words(): string[] {
    return this.effects.flatMap((effect) =>
      "role" in effect && effect.role === "user" ? `${effect.turn} ${effect.text.trim()}` : [],
    );
  }

  play(happening: Happening): this {
    const seq = this.input.received + 1;
    if (Array.isArray(happening)) for (const one of happening) this.play(one);
    else if (typeof happening === "number") this.#stream(silence(happening));
    else if (happening instanceof Uint8Array) this.#stream(happening);
    else if ("known" in happening) Object.assign(this.state.model, happening.known);
    else if ("typed" in happening)
      this.input.add({ type: "text", text: happening.typed, seq }, this.#now);
    else if ("streamEnds" in happening) this.input.add({ type: "audioStreamEnd", seq }, this.#now);
    else this.#step(happening);
    return this;
  }

  /** The caller sends these frames all at once, as after a reconnect. */
  resend(frames: Uint8Array[]): void {
    for (const pcm of frames)
      this.input.add({ type: "audio", pcm, seq: this.input.received + 1 }, this.#now);
  }

  #stream(sound: Uint8Array): void {
    for (const pcm of framesOf(sound, FRAME_MS)) {
      this.input.add({ type: "audio", pcm, seq: this.input.received + 1 }, this.#now);
      this.#now += FRAME_MS;
      this.#step({ type: "tick" });
    }
  }

  #step(event: TurnEvent): void {
    const ours = ["tick", "prompted", "workBegan", "handoff", "linkEnded", "flush"].includes(
      event.type,
    );
    if (!ours) this.state.aliveAt = this.#now;
    for (const effect of step(this.state, event, this.#now, this.input)) this.#apply(effect);
  }

  #apply(effect: TurnEffect): void {
    this.effects.push(effect);
    switch (effect.type) {
      case "covered":
        return this.input.explainThrough(effect.through);
      case "journalQuestion": {
        const { turn, through, gap } = effect;
        const typed = this.input.after().filter(({ text, first }) => text && first <= through);
        const parts = [...turn.utterances, ...typed.map(({ text }) => text), gap && `(${gap})`];
        this.journal.push(`${turn.number} caller: ${parts.filter(Boolean).join(" ")}`);
        return this.input.release(through);
      }
      case "journalAnswer": {
        const { number, answer, cut } = effect.turn;
        this.journal.push(`${number} agent: ${answer}${cut ? ` (${cut})` : ""}`);
        return;
      }
      case "journalCut":
        this.journal.push(`${effect.turn.number} cut: ${effect.turn.answer}`);
    }
  }
}

const output = { type: "output", blocked: false, prompted: false } as const;
export const says = (text: string): TurnEvent => ({ ...output, text, audioMs: 500 });
/** An answer to a note or a result of ours. */
export const tells = (text: string): TurnEvent => ({
  ...output,
  prompted: true,
  text,
  audioMs: 500,
});
export const heard = (text: string): TurnEvent => ({ type: "inputTranscript", text });
export const CALLS: TurnEvent = { ...output, blocked: true };
export const GENERATED: TurnEvent = { type: "generationComplete" };
export const COMPLETE = { type: "turnComplete", more: false } as const;
export const PROMISES_MORE = { type: "turnComplete", more: true } as const;
export const INTERRUPTED: TurnEvent = { type: "interrupted" };
export const CUT: Happening = [INTERRUPTED, COMPLETE];
export const LINK_ENDS: TurnEvent = { type: "linkEnded", workBegan: false };
export const INFERRED_END: TurnEvent = { type: "utteranceEnded", inferred: true };
export const STARTS: TurnEvent = { type: "activity", speaking: true };
export const STOPS: Happening = [{ type: "activity", speaking: false }, { type: "utteranceEnded" }];

export const PROMPT_MODEL: Happening = { known: { transcribes: true, transcripts: "early" } };
export const TYPED: Happening = [{ typed: "hi" }, 500];
/** An utterance, and the pause after which a model takes it to be over. */
export const SPEECH: Happening = [speak("some words"), 700];
/** An answer that plays undisturbed, and ends. */
export const answer = (text: string): Happening => [says(text), GENERATED, 500, COMPLETE];

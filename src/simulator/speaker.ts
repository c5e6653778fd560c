/**
 * The model's side of a conversation.
 *
 *   idle → generating → playing → idle
 *              ⇅
 *           blocked        (until every blocking call is answered)
 *
 * `playing` is the wait for audio that was generated faster than it can be heard. New input
 * interrupts any state but `idle`. Each generation bills the whole context again, and the bill goes
 * out with the next `turnComplete`.
 */
import type { Cancel } from "../protocol/ports.ts";
import { beatsOf, type Beat } from "./beats.ts";
import type { Calls } from "./calls.ts";
import { CLOSES, Refusal } from "./closes.ts";
import type { Line } from "./line.ts";
import { runScript, type Step, type ToolCall } from "./script.ts";
import { compressionOf } from "./setup.ts";
import {
  addTokens,
  audioTokens,
  countTokens,
  charge,
  newBill,
  textTokens,
  usageMetadata,
  type Bill,
} from "./usage.ts";

export class Speaker {
  state: "idle" | "generating" | "blocked" | "playing" = "idle";
  /** Replies that take the place of the script's next ones. */
  readonly forced: Step[][] = [];
  compressions = 0;
  readonly #line: Line;
  readonly #calls: Calls;
  readonly #callerSpeaking: () => boolean;
  #cancel: Cancel | undefined;
  #owed = false;
  #bill: Bill | undefined;
  #beats: Beat[] = [];
  #said = "";
  #saidMs = 0;
  #answersPosition = 0;
  #playedAtMs = 0;

  constructor(line: Line, calls: Calls, callerSpeaking: () => boolean) {
    this.#line = line;
    this.#calls = calls;
    this.#callerSpeaking = callerSpeaking;
  }

  /** Replies as soon as the model is free and the caller is quiet. */
  prompt(): void {
    this.#owed = true;
    this.proceed();
  }

  /** Looks again at whatever a reply was waiting for. */
  proceed(): void {
    const free = this.state === "idle" || (this.state === "blocked" && !this.#calls.blocked);
    if (!free || !this.#owed || this.#callerSpeaking()) return;
    this.#owed = false;
    this.state = "generating";
    this.#wait(this.#line.world.switches.replyDelayMs, () => this.#generate());
  }

  interrupt(): void {
    if (this.state === "idle") return;
    const cut = this.state === "generating";
    this.#cancel?.();
    this.state = "idle";
    this.#playedAtMs = 0;
    this.#remember(cut);
    this.#calls.cancel((call) => call.blocking);
    this.#line.send({ serverContent: { interrupted: true } });
    this.#endTurn("IDLE");
    this.#line.reached("tool");
  }

  /** The connection has ended. Returns whether that cut an answer short. */
  abandon(): boolean {
    this.#remember(true);
    return this.state === "generating" || this.state === "blocked";
  }

  get #boundaries() {
    const { turnBoundaries } = this.#line.world.switches;
    return turnBoundaries === "model" ? this.#line.model.turnBoundaries : turnBoundaries;
  }

  #wait(delayMs: number, task: () => void): void {
    this.#cancel = this.#line.after(delayMs / this.#line.world.switches.speed, task);
  }

  #generate(): void {
    const line = this.#line;
    this.#fitContext();
    this.#owed = false;
    this.#answersPosition = line.context.position;
    const steps = this.forced.shift() ?? runScript(line.world.script, line.context, line.agent);
    charge(this.#openBill(), addTokens(line.context.tokens, line.agent.tokens), steps);
    this.#beats = steps.flatMap((step) => beatsOf(step, line)).toReversed();
    if (this.#sendsEmptyFrames) line.send({ serverContent: {} });
    this.#stream();
  }

  get #sendsEmptyFrames(): boolean {
    return this.#line.world.switches.oddFrames && this.#line.model.generation === 3;
  }

  #fitContext(): void {
    const line = this.#line;
    const windowTokens = line.world.switches.contextWindowTokens;
    const compression = compressionOf(line.setup, windowTokens);
    const fixedTokens = countTokens(line.agent.tokens);
    const usedTokens = () => fixedTokens + countTokens(line.context.tokens);
    if (compression && usedTokens() > compression.triggerTokens) {
      line.context = line.context.compress(compression.targetTokens - fixedTokens);
      this.compressions++;
    }
    if (usedTokens() > windowTokens) throw new Refusal(CLOSES.invalidArgument);
  }

  #stream(): void {
    const line = this.#line;
    const { clock, switches } = line.world;
    for (let beat = this.#beats.pop(); beat; beat = this.#beats.pop()) {
      if ("calls" in beat) {
        this.#call(beat.calls);
        continue;
      }
      const { content, text = "", audioMs = 0 } = beat;
      this.#said += text;
      this.#saidMs += audioMs;
      if (audioMs > 0 && this.#sendsEmptyFrames) line.send({});
      line.send({ serverContent: content });
      if (audioMs === 0) continue;
      this.#playedAtMs = Math.max(this.#playedAtMs, clock.now()) + audioMs / switches.speed;
      if (this.#beats.length === 0) break;
      return this.#wait(audioMs / switches.generationRate, () => this.#stream());
    }
    this.#finish();
  }

  #call(calls: ToolCall[]): void {
    const spoke = this.#said !== "";
    this.#remember(false);
    if (spoke && this.#boundaries === "filler") {
      this.#line.send({ serverContent: { generationComplete: true } });
      this.#endTurn("IN_PROGRESS");
    }
    const bill = this.#openBill();
    bill.response = addTokens(bill.response, textTokens(JSON.stringify(calls)));
    this.#line.context = this.#line.context.answered(this.#answersPosition);
    this.#calls.make(calls);
  }

  #finish(): void {
    const line = this.#line;
    this.#remember(false);
    line.context = line.context.answered(this.#answersPosition);
    const { blocked } = this.#calls;
    this.state = blocked ? "blocked" : "playing";
    if (blocked && this.#boundaries !== "split") return;
    line.send({ serverContent: { generationComplete: true } });
    if (blocked) return this.#endTurn("IN_PROGRESS");
    this.#cancel = line.after(Math.max(0, this.#playedAtMs - line.world.clock.now()), () => {
      this.state = "idle";
      this.#endTurn(this.#calls.open.length > 0 ? "IN_PROGRESS" : "IDLE");
      this.proceed();
    });
  }

  /** Moves the words said so far into the context and onto the bill. */
  #remember(cut: boolean): void {
    const text = this.#said;
    if (!text) return;
    const line = this.#line;
    const tokens = this.#saidMs > 0 ? audioTokens(this.#saidMs) : textTokens(text);
    const bill = this.#openBill();
    bill.response = addTokens(bill.response, tokens);
    line.context = line.context
      .add({ kind: "said", text, seed: false, cut }, tokens)
      .answered(this.#answersPosition);
    this.#said = "";
    this.#saidMs = 0;
  }

  #openBill(): Bill {
    if (!this.#bill) {
      this.#bill = newBill(this.#line.agent.model);
      this.#line.bills.push(this.#bill);
    }
    return this.#bill;
  }

  #endTurn(interactionStatus: "IDLE" | "IN_PROGRESS"): void {
    const line = this.#line;
    const bill = this.#bill;
    this.#bill = undefined;
    if (bill) bill.reported = true;
    line.send({
      serverContent: {
        turnComplete: true,
        ...(line.platform === "vertex" &&
          line.world.switches.oddFrames && { groundingMetadata: {} }),
        ...(this.#boundaries === "filler" && { interactionStatus }),
      },
      ...(bill && { usageMetadata: usageMetadata(bill, line.platform) }),
    });
    line.reached("turn");
  }
}

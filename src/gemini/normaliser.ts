/**
 * Makes every model's events look alike, so that a session needs no rule for any one of them.
 *
 * - Each utterance gets an end. Where the model reports no voice activity, an end is inferred from
 *   each answer, or start of one, that nothing else which we sent explains.
 * - A turn gets exactly one `turnComplete`.
 * - Words that trail the end of their turn are marked, so that they do not open another.
 * - Transcripts lose their repeats, control tokens and stray spaces.
 */
import { SpeechDetector } from "../audio/detector.ts";
import type {
  LinkEvent,
  ModelLink,
  NumberedInput,
  Scheduling,
  ToolCall,
  VideoFrame,
} from "../protocol/model.ts";
import type { Clock, JsonObject } from "../protocol/ports.ts";
import { Timer } from "../protocol/time.ts";
import { Spacing, withoutControlTokens } from "./transcript-text.ts";

/** An output transcript has been seen to start 1.7 s after its audio. */
const TRAILING_MS = 2000;
/** Words that run ahead of their answer are followed by its audio sooner than this. */
const AHEAD_MS = 500;

type Listener = (event: LinkEvent) => void;

export class NormalisedLink implements ModelLink {
  readonly #link: ModelLink;
  readonly #clock: Clock;
  readonly #listener: Listener;
  readonly #inputSpacing = new Spacing({ partsSentences: true });
  readonly #outputSpacing = new Spacing({ partsSentences: false });
  readonly #undecidedTimer: Timer;
  #open = true;
  /** `ended` holds until anything else happens, which is how a doubled end is known. */
  #turn: "idle" | "answering" | "interrupted" | "ended" = "idle";
  #reportsActivity = false;
  /** Our own messages that the model has yet to react to. */
  #prompts = 0;
  /** A tool's result or cancellation, after which the model goes on with no new input. */
  #resumesByItself = false;
  #spoke = false;
  #trailsUntil = 0;
  /** Words that either trail the last turn or run ahead of the next. */
  #undecided = "";
  /** An unanswered transcript, for as long as the caller has made no sound since. */
  #repeatable: { text: string; at: number; detector: SpeechDetector } | undefined;

  constructor(clock: Clock, listener: Listener, open: (listener: Listener) => ModelLink) {
    this.#clock = clock;
    this.#listener = listener;
    this.#undecidedTimer = new Timer(clock);
    this.#link = open((event) => this.#receive(event));
  }

  send(input: NumberedInput): void {
    if (input.type === "text") this.#prompted();
    else if (input.type === "audio" && this.#repeatable && !this.#reportsActivity) {
      if (this.#repeatable.detector.push(input.pcm) !== "silent") this.#repeatable = undefined;
    }
    this.#link.send(input);
  }

  sendVideo(frame: VideoFrame): void {
    this.#link.sendVideo(frame);
  }

  tell(text: string, reply: boolean): void {
    if (reply) this.#prompted();
    this.#link.tell(text, reply);
  }

  answer(call: ToolCall, response: JsonObject, scheduling?: Scheduling): void {
    this.#resumesByItself = true;
    if (this.#turn === "ended") this.#turn = "idle";
    this.#link.answer(call, response, scheduling);
  }

  close(): void {
    this.#open = false;
    this.#undecidedTimer.stop();
    this.#link.close();
  }

  #emit(event: LinkEvent): void {
    if (this.#open) this.#listener(event);
  }

  #prompted(): void {
    this.#prompts += 1;
    if (this.#turn === "ended") this.#turn = "idle";
  }

  #receive(event: LinkEvent): void {
    if (event.type === "turnComplete") return this.#turnComplete(event);
    if (this.#turn === "ended" && event.type !== "handle") this.#turn = "idle";
    switch (event.type) {
      case "inputTranscript":
        return this.#inputTranscript(event.text);
      case "outputTranscript":
        return this.#outputTranscript(event.text);
      case "activity":
        this.#reportsActivity = true;
        // The end comes first, so that there is no instant at which nothing seems to be due.
        if (event.speaking) this.#repeatable = undefined;
        else this.#emit({ type: "utteranceEnded" });
        break;
      case "audio":
      case "toolCalls":
      case "code":
        this.#output();
        this.#spoke ||= event.type === "audio";
        break;
      case "toolCancellation":
        this.#resumesByItself = true;
        break;
      case "interrupted":
        if (this.#turn === "idle") this.#stoppedListening();
        this.#turn = "interrupted";
        break;
      case "failed":
        this.#releaseUndecided(true);
        break;
    }
    this.#emit(event);
  }

  #inputTranscript(text: string): void {
    if (!text) return this.#emit({ type: "inputTranscript", text });
    const now = this.#clock.now();
    // A stalled model sends an unanswered transcript a second time.
    if (text === this.#repeatable?.text && now - this.#repeatable.at >= TRAILING_MS) return;
    this.#repeatable = { text, at: now, detector: new SpeechDetector() };
    const spaced = this.#inputSpacing.next(text);
    if (spaced) this.#emit({ type: "inputTranscript", text: spaced });
  }

  #outputTranscript(raw: string): void {
    const text = this.#outputSpacing.next(withoutControlTokens(raw));
    if (!text) return;
    if (this.#turn === "idle" && (this.#undecided || this.#clock.now() < this.#trailsUntil)) {
      this.#undecided += text;
      if (this.#undecidedTimer.pending) return;
      return this.#undecidedTimer.start(AHEAD_MS, () => this.#releaseUndecided(true));
    }
    if (this.#turn !== "interrupted") this.#output();
    this.#emit({ type: "outputTranscript", text });
  }

  #releaseUndecided(trailing: boolean): void {
    const text = this.#undecided;
    this.#undecided = "";
    this.#undecidedTimer.stop();
    if (text) this.#emit({ type: "outputTranscript", text, ...(trailing && { trailing }) });
  }

  #output(): void {
    if (this.#turn === "interrupted") this.#turnComplete({ type: "turnComplete", more: false });
    if (this.#turn !== "answering") {
      this.#stoppedListening();
      this.#turn = "answering";
      this.#repeatable = undefined;
      this.#releaseUndecided(false);
    }
    this.#resumesByItself = false;
  }

  #turnComplete(event: LinkEvent & { type: "turnComplete" }): void {
    if (this.#turn === "ended") return;
    const interrupted = this.#turn === "interrupted";
    if (this.#undecided) this.#output();
    if (this.#turn === "idle") this.#stoppedListening();
    if (!event.more || this.#turn !== "answering") {
      this.#turn = "ended";
      if (this.#spoke) this.#trailsUntil = this.#clock.now() + TRAILING_MS;
      this.#spoke = false;
    }
    this.#emit(interrupted ? { ...event, more: false, interrupted } : event);
  }

  /** The model has begun an answer, or was about to. If we did not ask for it, the caller did. */
  #stoppedListening(): void {
    if (this.#prompts > 0) this.#prompts -= 1;
    else if (!this.#resumesByItself && !this.#reportsActivity) {
      this.#emit({ type: "utteranceEnded", inferred: true });
    }
  }
}

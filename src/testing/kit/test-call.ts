import type { Call } from "../../client/call.ts";
import type { CallReceipt } from "../../client/view.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import type { EventOf, FinalReport, SessionEvent, Speaker } from "../../protocol/events.ts";
import { type Simulator, speak } from "../../simulator/index.ts";
import { framesOf } from "../caller/frames.ts";
import { FRAME_MS, TestCaller } from "../caller/test-caller.ts";
import type { Time } from "../caller/time.ts";

interface Speech {
  /** A recording of the words, as PCM16 at 16 kHz. By default they are spelled in tones. */
  audio?: Uint8Array;
  /** The parts of the recording that hold speech, in milliseconds. */
  spans?: Parameters<Simulator["teach"]>[2];
  /** Runs in the middle of the speech. */
  midway?: () => void;
}

export interface WorldTime extends Time {
  readonly simulator: Simulator;
  finish<Result>(work: Promise<Result>): Promise<Result>;
  /** Until the call has nothing more to say for now. */
  quiet(call: TestCall): Promise<void>;
}

/** One call in a `TestWorld`, from the caller's side. */
export class TestCall {
  readonly client: Call;
  readonly events: SessionEvent[];
  readonly #caller: TestCaller;
  readonly #time: WorldTime;

  constructor(client: Call, time: WorldTime) {
    this.#caller = new TestCaller(time);
    this.#caller.attach(client);
    this.#time = time;
    this.client = client;
    this.events = this.#caller.events;
  }

  get id(): string {
    return this.client.sessionId;
  }

  /** The latest receipt of each action, oldest first. */
  get receipts(): CallReceipt[] {
    return this.client.view.receipts;
  }

  eventsOf<Type extends SessionEvent["type"]>(type: Type, fromIndex = 0): EventOf<Type>[] {
    return this.#caller.of(type, fromIndex);
  }

  /** What one side has said, according to the journal. */
  wordsOf(speaker: Speaker, fromIndex = 0): string[] {
    return this.#caller.said(speaker, fromIndex);
  }

  /** Types a message, and resolves with the agent's answer. */
  say(text: string): Promise<string> {
    return this.#exchange("utterance", () => this.client.sendText(text));
  }

  /** Says it aloud, at a speaker's pace, and resolves with the agent's answer. */
  speak(text: string, { audio, spans, midway }: Speech = {}): Promise<string> {
    if (audio) this.#time.simulator.teach(text, audio, spans);
    const frames = framesOf(audio ?? speak(text), FRAME_MS);
    return this.#exchange("utterance", async () => {
      for (const [index, frame] of frames.entries()) {
        if (index === Math.floor(frames.length / 2)) midway?.();
        await this.#caller.stream(frame);
      }
      this.client.endAudio();
    });
  }

  /** Answers the action that waits for the caller, and resolves with what the agent then says. */
  confirm(approved = true): Promise<string> {
    return this.#exchange("receipt", () => {
      const [waiting] = this.client.view.confirmations;
      if (!waiting) throw new HoldlineError("not_found", "No action waits for this caller.");
      this.client.confirm(waiting.approvalId, approved);
    });
  }

  /** Hangs up, and resolves with the final report. */
  end(): Promise<FinalReport | undefined> {
    return this.#time.finish(this.client.end());
  }

  async #exchange(sign: "utterance" | "receipt", send: () => unknown): Promise<string> {
    const from = this.events.length;
    await send();
    const endings = [sign, "gap", "error", "closed"];
    await this.#time.until(() => this.events.slice(from).some((it) => endings.includes(it.type)));
    await this.#time.quiet(this);
    return this.wordsOf("agent", from).join(" ");
  }
}

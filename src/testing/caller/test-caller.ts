import type { Call } from "../../client/call.ts";
import type { EventOf, SessionEvent, Speaker } from "../../protocol/events.ts";
import { speak } from "../../simulator/index.ts";
import { eventsOf } from "../evidence.ts";
import { framesOf } from "./frames.ts";
import type { Time } from "./time.ts";

export const FRAME_MS = 100;
const EVENTS_SHOWN = 20;

/** A real client, the events that it has been sent, and ways to speak and to wait, on either clock. */
export class TestCaller {
  readonly events: SessionEvent[] = [];
  call!: Call;
  readonly #time: Time;

  constructor(time: Time) {
    this.#time = time;
  }

  /** Makes `call` this caller's client, and records its events from now on. */
  attach(call: Call): void {
    this.call = call;
    call.on("event", (event) => this.events.push(event));
  }

  of<Type extends SessionEvent["type"]>(type: Type, fromIndex = 0): EventOf<Type>[] {
    return eventsOf(this.events.slice(fromIndex), type);
  }

  /** What one side has said, according to the journal. */
  said(role: Speaker, fromIndex = 0): string[] {
    return this.of("utterance", fromIndex).flatMap((it) => (it.role === role ? it.text : []));
  }

  pass(ms: number): Promise<void> {
    return this.#time.wait(ms);
  }

  /** A failure shows the end of the journal, which is where its cause usually is. */
  async until(condition: () => unknown, limitMs?: number): Promise<void> {
    await this.#time.until(condition, limitMs).catch((cause: Error) => {
      const tail = this.events.slice(-EVENTS_SHOWN).map((event) => JSON.stringify(event));
      throw new Error([cause.message, ...tail].join("\n"), { cause });
    });
  }

  /** Resolves with the agent's next journaled answer to what `act` does. */
  async answerTo(act: () => unknown): Promise<string> {
    const before = this.said("agent").length;
    await act();
    await this.until(() => this.said("agent").length > before);
    return this.said("agent")[before]!;
  }

  ask(text: string): Promise<string> {
    return this.answerTo(() => this.call.sendText(text));
  }

  /** Sends the whole utterance at once. */
  askAloud(text: string): Promise<string> {
    return this.answerTo(() => {
      this.call.sendAudio(speak(text));
      this.call.endAudio();
    });
  }

  /** Sends sound at the pace of a microphone. */
  async stream(pcm: Uint8Array, call = this.call, frameMs = FRAME_MS): Promise<void> {
    for (const frame of framesOf(pcm, frameMs)) {
      call.sendAudio(frame);
      await this.pass(frameMs);
    }
  }
}

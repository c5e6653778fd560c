import type { Call } from "../../src/client/call.ts";
import type { EventOf, SessionEvent, Speaker } from "../../src/protocol/events.ts";
import { speak } from "../../src/simulator/index.ts";
import { eventsOf } from "../../src/testing/evidence.ts";

/** What a client has been told, and ways to wait for more, on the real clock or a virtual one. */
export abstract class Witness {
  readonly events: SessionEvent[] = [];
  call!: Call;

  protected abstract wait(condition: () => unknown): Promise<void>;

  protected watch(call: Call): void {
    this.call = call;
    call.on("event", (event) => this.events.push(event));
  }

  all<Type extends SessionEvent["type"]>(type: Type): EventOf<Type>[] {
    return eventsOf(this.events, type);
  }

  said(role: Speaker): string[] {
    return this.all("utterance").flatMap((event) => (event.role === role ? event.text : []));
  }

  /** A failure shows the end of the journal, which is where its cause usually is. */
  async until(condition: () => unknown): Promise<void> {
    await this.wait(condition).catch((error: Error) => {
      const tail = this.events.slice(-20).map((event) => JSON.stringify(event));
      throw new Error([error.message, ...tail].join("\n"));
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

  askAloud(text: string): Promise<string> {
    return this.answerTo(() => {
      this.call.sendAudio(speak(text));
      this.call.endAudio();
    });
  }
}

import type { Call } from "../../client/call.ts";
import type { CallReceipt } from "../../client/view.ts";
import type { EventOf, SessionEvent, Speaker } from "../../protocol/events.ts";
import { eventsOf } from "../evidence.ts";

/** A real client, and everything that it has been sent. */
export class RecordedCall {
  readonly client: Call;
  readonly events: SessionEvent[] = [];

  constructor(client: Call) {
    this.client = client;
    client.on("event", (event) => this.events.push(event));
  }

  get id(): string {
    return this.client.sessionId;
  }

  /** The latest receipt of each action, oldest first. */
  get receipts(): CallReceipt[] {
    return this.client.view.receipts;
  }

  eventsOf<Type extends SessionEvent["type"]>(type: Type, fromIndex = 0): EventOf<Type>[] {
    return eventsOf(this.events.slice(fromIndex), type);
  }

  /** What one side has said, according to the journal. */
  wordsOf(speaker: Speaker, fromIndex = 0): string[] {
    const utterances = this.eventsOf("utterance", fromIndex);
    return utterances.filter(({ role }) => role === speaker).map(({ text }) => text);
  }
}

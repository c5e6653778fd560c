/** Ways to read a journal and a simulated model's context, for whoever judges a call. */
import type { EventOf, SessionEvent } from "../protocol/events.ts";
import type { Connection, Entry } from "../simulator/index.ts";

export function eventsOf<Type extends SessionEvent["type"]>(journal: SessionEvent[], type: Type) {
  return journal.filter((event): event is EventOf<Type> => event.type === type);
}

export const times = (text: string, within: string) => within.split(text).length - 1;

export const callerWordsIn = (connection: Connection) => callerWords(connection.context);

export function callerWords(context: Entry[]): string {
  const words = context.flatMap((entry) =>
    entry.kind === "heard" || entry.kind === "typed" ? entry.text : [],
  );
  return words.join("");
}

/** What was committed before a link was dialled is in the model's context when that link answers. */
import type { SessionEvent } from "../../protocol/events.ts";
import { type Entry, textOf } from "../../simulator/index.ts";
import { eventsOf } from "../evidence.ts";
import { answersIn } from "./model.ts";
import type { Evidence } from "./run-evidence.ts";

/** These all tell a model the same. */
const UNSETTLED = ["waiting", "running", "unknown"];

export function* memory({ sessions, model, addedContext }: Evidence): Iterable<string> {
  for (const [id, { journal }] of sessions) {
    const added = eventsOf(journal, "context");
    for (const { sessionId, text } of addedContext) {
      if (sessionId === id && !added.some((event) => event.text === text))
        yield `acknowledged context is not in the journal ("${text}")`;
    }

    const requests = new Map(
      eventsOf(journal, "action.requested").map((it) => [
        it.callId,
        callOf(it.name, it.args ?? {}),
      ]),
    );
    const links = eventsOf(journal, "connected");
    const judged = new Set<SessionEvent>();
    for (const { reply } of answersIn(journal, model.repliesTo(id))) {
      const link = links.findLast(({ at }) => at <= reply.at);
      if (!link || judged.has(link)) continue;
      judged.add(link);
      const known = factsIn(reply.context).map(unmarked);
      const knows = (...words: string[]) =>
        known.some((fact) => words.every((word) => fact.includes(word)));
      const where = `${reply.id} after a ${link.rung}`;

      for (const event of journal.filter(({ at }) => at < link.startedAt)) {
        if (event.type === "context" && !knows(event.text ?? ""))
          yield `the model lacks added context ("${event.text}" in ${where})`;
        if (event.type === "tool" && event.status === "succeeded" && event.args?.order) {
          if (
            !knows(callOf(event.name, event.args), JSON.stringify(event.result ?? {}).slice(1, -1))
          )
            yield `the model lacks a tool's result (#${event.seq} in ${where})`;
        }
        if (event.type !== "receipt") continue;
        const call = requests.get(event.callId);
        // A later receipt for the same request takes this one's place.
        const statuses = eventsOf(journal, "receipt")
          .filter(({ callId, seq }) => requests.get(callId) === call && seq >= event.seq)
          .flatMap(({ receipt: { status } }) => (UNSETTLED.includes(status) ? UNSETTLED : status));
        if (call && !statuses.some((status) => knows(call, `"${status}"`)))
          yield `the model lacks a receipt (#${event.seq} in ${where})`;
      }
    }
  }
}

/** The script marks a repeated call. The action's schema drops the mark, so it is the same request. */
const unmarked = (text: string) => text.replaceAll(',"again":true', "");

const callOf = (name: string, args: object) => unmarked(`${name}(${JSON.stringify(args)})`);

/** Each paragraph that the model was told, and each result together with its call. */
function factsIn(context: Entry[]): string[] {
  return context.flatMap((entry, index) => {
    if (entry.kind === "typed") return entry.text.split("\n\n");
    if (entry.kind !== "result") return [];
    return context
      .slice(0, index)
      .filter((it) => it.kind === "call" && it.id === entry.id && it.name === entry.name)
      .map((call) => `${textOf(call)} ${textOf(entry)}`);
  });
}

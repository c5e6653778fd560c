/**
 * The model's part. Each reply opens with a number of its own, such as `r7.`, so an answer in a
 * journal leads back to what the model was responding to and what it knew.
 */
import type { EventOf, SessionEvent } from "../../protocol/events.ts";
import type { Clock } from "../../protocol/ports.ts";
import type { Connection, Entry, Script, Step, ToolCall, Turn } from "../../simulator/index.ts";
import { callsOf } from "../../simulator/script.ts";
import { eventsOf } from "../evidence.ts";
import type { World } from "../world/world.ts";

export interface ModelReply {
  id: string;
  sessionId: string;
  at: number;
  /** The caller's words that it responds to. */
  respondsTo: string;
  context: Entry[];
  callsTools: boolean;
  asksToRepeat: boolean;
  /** It was told to answer the last message that it has. */
  prompted: boolean;
}

/** A reply that a journal holds. */
export interface Answer {
  reply: ModelReply;
  event: EventOf<"utterance">;
}

/** An agent's instruction is its name and its session. */
export function sessionOf(instruction: string): string | undefined {
  return /^(?:front|billing) (\S+)/m.exec(instruction)?.[1];
}

export function connectionsOf(world: World, sessionId: string): Connection[] {
  return world.simulator.connections.filter((it) => sessionOf(it.instruction) === sessionId);
}

export function answersIn(journal: SessionEvent[], replies: ModelReply[]): Answer[] {
  const spoken = eventsOf(journal, "utterance").filter(({ role }) => role === "agent");
  return spoken.flatMap((event) =>
    replies.flatMap((reply) => (event.text.includes(reply.id) ? { reply, event } : [])),
  );
}

export class ScriptedModel {
  readonly #replies: ModelReply[] = [];
  /** By session: the values that it has set, and the links on which it set them. */
  readonly #moves = new Map<string, { calls: ToolCall[]; links: (Connection | undefined)[] }>();
  readonly #clock: Clock;
  readonly #links: () => Connection[];
  readonly #note: (line: string) => void;

  constructor(clock: Clock, note: (line: string) => void, links = (): Connection[] => []) {
    this.#clock = clock;
    this.#links = links;
    this.#note = note;
  }

  repliesTo(id: string): ModelReply[] {
    return this.#replies.filter(({ sessionId }) => sessionId === id);
  }

  readonly script: Script = (turn) => {
    const { text, results, notes, instruction, context } = turn;
    const sessionId = sessionOf(instruction);
    // It says nothing while it transcribes a takeover, or to sound without words.
    if (!sessionId || (!text && results.length + notes.length === 0)) return undefined;
    const id = `r${this.#replies.length}.`;
    const step = this.#withOlderCall(sessionId, turn, stepFor(turn, id));
    this.#replies.push({
      id,
      sessionId,
      at: this.#clock.now(),
      respondsTo: text,
      context,
      callsTools: step.call !== undefined,
      prompted: notes.some((note) => /answer the caller/i.test(note)),
      asksToRepeat: notes.some((note) => /\brepeat\b/i.test(note)),
    });
    const others = `${results.length} results and ${notes.length} notes`;
    this.#note(`    the model begins ${id} for "${text}", ${others}`);
    return step;
  };

  /** On a new link, and unasked, it goes back to the value before its last. */
  #withOlderCall(sessionId: string, { text, tools, context }: Turn, step: Step): Step {
    const link = this.#links().findLast((it) => it.context.at(-1) === context.at(-1));
    const earlier = this.#moves.get(sessionId) ?? { calls: [], links: [] };
    const calls = callsOf(step).filter(({ name }) => name === "move");
    // A hedge that sets a value and loses does not make the first link a new one.
    const links = [...earlier.links, link];
    if (calls.length > 0)
      this.#moves.set(sessionId, { calls: [...earlier.calls, ...calls], links });
    const newest = earlier.calls.at(-1)?.args?.order;
    const older = earlier.calls.find(({ args }) => args?.order !== newest);
    if (text || !older || earlier.links.includes(link) || !tools.includes("move")) return step;
    this.#moves.delete(sessionId);
    return { ...step, call: { name: "move", args: { ...older.args, again: true } } };
  }
}

/** An utterance is a tag, which no other utterance has, and perhaps a command: `a3 refund 1;`. */
function stepFor({ text, tools, instruction }: Turn, id: string): Step {
  const calls = [...text.matchAll(/ ([a-z]+) (\d);/g)].map(
    ([, name = "", order = ""]): ToolCall => ({ name, args: { order } }),
  );
  if (calls.length === 0) return { say: text.includes("?") ? `${id} Let me think` : id };
  const here = calls.filter(({ name }) => tools.includes(name));
  // Some calls come with words, and some without.
  if (here.length > 0) return { say: text.endsWith("2;") ? id : undefined, call: here };
  const other = instruction.startsWith("front") ? "billing" : "front";
  return { say: id, call: { name: "transfer_to_agent", args: { agent_name: other } } };
}

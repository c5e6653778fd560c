/** Writes the journal out as text, for a model session that starts from nothing. */
import type { SessionEvent } from "../protocol/events.ts";
import type { HistoryTurn } from "../protocol/model.ts";
import * as prompts from "./prompts.ts";
import type { Store } from "./store.ts";
import { type Call, responseOf } from "./tools/call-log.ts";

/** About 20,000 tokens: an hour of talk. */
export const HISTORY_CHARS = 80_000;
/** Bounds the reading too, where a journal holds little but connections coming and going. */
const MAX_EVENTS_READ = 5000;
const RECENT_READS = 50;
const FACT_CHARS = { action: 800, read: 4000, stream: 400 };

interface Line extends HistoryTurn {
  turn: number;
  /** The order within a turn: question, work, answer. */
  rank: number;
}

/**
 * Tool facts get the room first, since a transcript can be wrong and a lost refund cannot be
 * recalled; the newest talk fills the rest. `skip` names results that arrive as notes instead.
 */
export function historyOf(
  store: Store,
  maxChars: number,
  skip: (callId: string) => boolean,
): HistoryTurn[] {
  const actions = store.calls.newest("action").filter(({ callId }) => !skip(callId));
  const others = [...store.calls.newest("stream", 8), ...store.calls.newest("read", RECENT_READS)];
  const told = others.filter(({ callId, status }) => status !== "cancelled" && !skip(callId));

  const lines = take(actions.map(factLine), maxChars * 0.75);
  lines.push(...take(told.map(factLine), maxChars / 2 - sizeOf(lines)));
  lines.push(...take(spokenLines(store), maxChars - sizeOf(lines)));
  if (lines.length === 0) return [];

  const ordered = lines.toReversed().toSorted((a, b) => a.turn - b.turn || a.rank - b.rank);
  const turns = ordered.map(({ role, text }) => ({ role, text }));
  // A starting history alone is the app's own, and needs no introduction.
  const resumed = ordered.some(({ turn }) => turn > 0);
  return resumed ? [{ role: "user", text: prompts.RECORD_FOLLOWS }, ...turns] : turns;
}

function sizeOf(lines: Line[]): number {
  return lines.reduce((sum, { text }) => sum + text.length, 0);
}

function take(lines: Iterable<Line>, maxChars: number): Line[] {
  const taken: Line[] = [];
  let room = maxChars;
  for (const line of lines) {
    room -= line.text.length;
    if (room < 0) break;
    taken.push(line);
  }
  return taken;
}

function factLine(call: Call): Line {
  const fact = prompts.earlierCall(call.name, call.args, responseOf(call));
  const limit = FACT_CHARS[call.kind];
  const text = fact.length > limit ? `${fact.slice(0, limit).toWellFormed()}…` : fact;
  return { role: "user", text, turn: call.turn, rank: 1 };
}

function* spokenLines(store: Store): Generator<Line> {
  for (const event of store.journal.newestFirst().take(MAX_EVENTS_READ)) {
    const line = lineOf(event);
    if (line) yield line;
  }
}

function lineOf(event: SessionEvent): Line | undefined {
  switch (event.type) {
    case "utterance": {
      const { turn, role, text } = event;
      if (role === "user") return { role, text: prompts.unmarked(text), turn, rank: 0 };
      if (role === "operator") {
        return { role: "user", text: prompts.operatorSaid(text), turn, rank: 0 };
      }
      return { role: "model", text, turn, rank: event.via === "history" ? 0 : 2 };
    }
    case "context":
      return { role: "user", text: prompts.system(event.text ?? ""), turn: event.turn, rank: 0 };
    case "handoff":
      return {
        role: "user",
        text: prompts.handedOff(event.from, event.to),
        turn: event.turn,
        rank: 3,
      };
    case "gap":
      if (event.cause !== "untranscribed") return undefined;
      return { role: "user", text: prompts.UNTRANSCRIBED, turn: event.turn, rank: 0 };
    default:
      return undefined;
  }
}

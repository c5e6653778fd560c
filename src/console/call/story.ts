/** The faults of a call: those that are still to strike, and how the others ended. */
import type { SessionEvent } from "../../client/index.ts";
import type { UseCall } from "../../client/react.ts";
import { formatDuration } from "../shared/format.ts";
import type { Fault } from "./demo.ts";
import { recovered, type Remark, remarkOn } from "./notes.ts";

export interface Story {
  remarks: (Remark & { turn: number })[];
  /** Faults that were caused, and whose effect has not been seen yet. */
  pending: Fault[];
  /** The latest events, newest first. */
  journal: SessionEvent[];
  turn: number;
  downSince?: number;
}

export type News =
  | "new call"
  | { event: SessionEvent }
  | { caused: Fault }
  | { over: Fault }
  | { status: UseCall["status"]; at: number };

export const BLANK: Story = { remarks: [], pending: [], journal: [], turn: 0 };

const JOURNAL_EVENTS = 30;
/** A shorter drop was the session's own restart, which the journal tells of. */
const NOTABLE_OUTAGE_MS = 1000;

export function tell(story: Story, news: News): Story {
  if (news === "new call") return BLANK;
  if ("event" in news) return afterEvent(story, news.event);
  if ("caused" in news) return { ...story, pending: [...story.pending, news.caused] };
  if ("over" in news) return settled(story, [news.over]);
  if (news.status === "reconnecting") return { ...story, downSince: news.at };
  const downMs = news.at - (story.downSince ?? news.at);
  const back = { ...story, downSince: undefined };
  if (news.status !== "connected" || downMs < NOTABLE_OUTAGE_MS) return back;
  const text = "The call stayed open, and what you said was held and sent.";
  return remarked(back, recovered(`The line was down for ${formatDuration(downMs)}.`, text));
}

function afterEvent(before: Story, event: SessionEvent): Story {
  const turn = "turn" in event ? event.turn : before.turn;
  const journal = [event, ...before.journal].slice(0, JOURNAL_EVENTS);
  const story = remarked(
    { ...before, journal, turn: Math.max(before.turn, turn) },
    remarkOn(event),
    turn,
  );
  if (event.type === "connected") return settled(story, ["drop-model", "go-away", "crash-object"]);
  const lost = event.type === "receipt" && event.receipt.status === "unknown";
  return lost ? settled(story, ["lose-response"]) : story;
}

function remarked(story: Story, remark: Remark | undefined, turn = story.turn): Story {
  return remark ? { ...story, remarks: [...story.remarks, { ...remark, turn }] } : story;
}

function settled(story: Story, faults: Fault[]): Story {
  return { ...story, pending: story.pending.filter((fault) => !faults.includes(fault)) };
}

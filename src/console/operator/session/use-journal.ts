import { useEffect, useState } from "preact/hooks";
import { type ErrorBody, errorBody } from "../../../protocol/errors.ts";
import type { EventPage } from "../../../protocol/session-api.ts";
import { sleep, systemClock } from "../../../protocol/time.ts";
import { read, withQuery } from "../api.ts";
import { Journal } from "./journal.ts";

const PAGE_EVENTS = 1000;
const PAGES_AT_ONCE = 10;
const WAIT_MS = 20_000;
const RETRY_MS = 2000;

interface Progress {
  /** The last event that has been read, and the last that there is. */
  cursor: number;
  lastEvent?: number;
  error?: ErrorBody;
}

/** Reads a session's journal, and follows it until it closes. */
export function useJournal(id: string): { journal: Journal } & Progress {
  const [journal] = useState(() => new Journal());
  const [progress, setProgress] = useState<Progress>({ cursor: 0 });
  useEffect(() => {
    const left = new AbortController();
    void follow(id, journal, setProgress, left.signal);
    return () => left.abort();
  }, [id]);
  return { journal, ...progress };
}

async function follow(
  id: string,
  journal: Journal,
  report: (progress: Progress) => void,
  signal: AbortSignal,
): Promise<void> {
  let progress: Progress = { cursor: 0 };
  while (!signal.aborted) {
    try {
      let closed = false;
      for (const { after, page } of await readAhead(id, progress, signal)) {
        // What follows a short page is asked for again.
        if (after !== progress.cursor) break;
        for (const event of page.events) journal.add(event);
        progress = { cursor: page.cursor, lastEvent: page.lastEvent };
        closed = page.closed && progress.cursor >= page.lastEvent;
      }
      report(progress);
      if (closed) return;
    } catch (cause) {
      const error = errorBody(cause);
      report({ ...progress, error });
      if (error.code === "not_found") return;
      await sleep(systemClock, RETRY_MS);
    }
  }
}

/** Events are numbered without gaps, so the pages of a backlog can be asked for side by side. */
function readAhead(id: string, { cursor, lastEvent }: Progress, signal: AbortSignal) {
  const behind = Math.ceil(((lastEvent ?? 0) - cursor) / PAGE_EVENTS);
  const waitMs = lastEvent === cursor ? WAIT_MS : undefined;
  const pages = Array.from(
    { length: Math.min(PAGES_AT_ONCE, Math.max(1, behind)) },
    async (_, n) => {
      const after = cursor + n * PAGE_EVENTS;
      const path = withQuery(`sessions/${id}/events`, { after, limit: PAGE_EVENTS, waitMs });
      return { after, page: await read<EventPage>(path, signal) };
    },
  );
  return Promise.all(pages);
}

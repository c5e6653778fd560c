import type { SessionEvent } from "../../client/index.ts";

export function JournalTail({ events }: { events: SessionEvent[] }) {
  return (
    <section class="journal card">
      <h2>Journal</h2>
      {events.length === 0 && <p>What the session commits shows here, and outlives any crash.</p>}
      <ol>
        {events.map((event) => (
          <li key={event.seq}>
            <span class="seq">{event.seq}</span>
            {event.type}
            <span>{detailOf(event)}</span>
          </li>
        ))}
      </ol>
    </section>
  );
}

function detailOf(event: SessionEvent): string | undefined {
  if (event.type === "connected") return `${event.cause}, ${event.rung}`;
  if (event.type === "receipt") return event.receipt.status;
  if (event.type === "state") return event.state;
  if (event.type === "utterance") return event.role;
  if (event.type === "handoff") return event.to;
  if ("name" in event) return event.name;
  return "status" in event ? event.status : undefined;
}

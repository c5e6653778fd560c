import type { Caller } from "../protocol/caller.ts";
import type { SessionEvent, Signal } from "../protocol/events.ts";
import type { Farewell, Marks } from "../protocol/frames.ts";
import { Feed, forCaller } from "./feed.ts";
import type { Parts } from "./parts.ts";

type Seat = "caller" | "operator";

const SUPERSEDED: Farewell = {
  reason: "refused",
  error: { code: "superseded", message: "The call was picked up on a newer connection." },
};

/** Who is listening: at most one caller and one operator, the newest connection of each. */
export class Audience {
  caller: Caller | undefined;
  operator: Caller | undefined;
  readonly #parts: Parts;
  /** Includes a reader who is only finishing the journal of a closed session. */
  readonly #feeds = new Map<Seat, Feed>();
  #position: number | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get empty(): boolean {
    return this.#feeds.size === 0;
  }

  get catchingUp(): boolean {
    return this.#feeds.values().some(({ synced }) => !synced);
  }

  get marks(): Marks {
    const { input, store } = this.#parts;
    const { base } = store.record.input;
    return { received: input.received - base, committed: Math.max(0, input.committed - base) };
  }

  withMetadata(event: SessionEvent): SessionEvent {
    return { ...event, metadata: this.#parts.store.origin.principal.metadata };
  }

  /** Empties the seat, telling whoever had it why. */
  makeRoom(seat: Seat): void {
    this.#feeds.get(seat)?.reader.close(SUPERSEDED);
    this.leave(seat);
  }

  /** Call after `welcome`. */
  seat(seat: Seat, reader: Caller, cursor: number): void {
    const { store, turns } = this.#parts;
    const present = (event: SessionEvent) =>
      this.withMetadata(seat === "caller" ? forCaller(event) : event);
    const feed = new Feed(reader, store.journal, Math.min(cursor, store.record.lastEvent), present);
    this[seat] = reader;
    this.#feeds.set(seat, feed);
    feed.catchUp();

    // Its captions may be from a link or an instance that is gone.
    const uncommitted = turns.uncommitted;
    reader.signal({ type: "retract", turn: uncommitted[0]?.number ?? store.record.turn });
    for (const { number: turn, heard, said, opened } of uncommitted) {
      if (heard && !opened) reader.signal({ type: "caption", turn, role: "user", text: heard });
      if (said) reader.signal({ type: "caption", turn, role: "agent", text: said });
    }
    if (turns.answering?.audioMs && !turns.answering.generated) {
      reader.signal({ type: "speaking", turn: turns.answering.number });
    }
    if (this.#position !== undefined) reader.signal({ type: "queue", position: this.#position });
  }

  leave(seat: Seat): void {
    this[seat] = undefined;
    this.#feeds.delete(seat);
  }

  signal(signal: Signal): void {
    this.caller?.signal(signal);
    this.operator?.signal(signal);
  }

  placeInLine(position: number | undefined): void {
    if (position !== undefined && position !== this.#position) {
      this.signal({ type: "queue", position });
    }
    this.#position = position;
  }

  committed(events: SessionEvent[]): void {
    for (const feed of this.#feeds.values()) feed.push(events);
    this.caller?.acknowledge(this.marks);
  }

  /** Says farewell to each reader that has every event. `review` sees to the others. */
  dismiss(farewell: Farewell): void {
    for (const [seat, feed] of this.#feeds) {
      if (!feed.synced) continue;
      this.leave(seat);
      feed.reader.close(farewell);
    }
  }

  review(): void {
    for (const feed of this.#feeds.values()) feed.catchUp();
    if (this.#parts.store.record.state === "closed") this.dismiss({ reason: "closed" });
  }
}

/**
 * The waiting line. Returning calls go before new ones; within each class tenants take turns, and
 * a tenant's own callers keep their order of arrival.
 *
 * Every change moves everyone behind it, so telling them all would be quadratic. Only the first
 * places are exact. The rest are rounded, and recounted less often the further back they are.
 */
import type { Ticket } from "./tickets.ts";

const EXACT_PLACES = 10;
const WIDEST_STEP = 1000;

/** Each tenant's callers, with the tenant whose turn is next first. */
type Rotation = Map<string, Set<Ticket>>;

export class FairQueue {
  readonly #classes: Record<Ticket["priority"], Rotation> = {
    returning: new Map(),
    new: new Map(),
  };
  readonly #positions = new Map<Ticket, number>();
  #returning = 0;
  #changes = 0;
  #stalePlaces = 0;

  get length(): number {
    return this.#positions.size;
  }

  /** For a ticket that is not in line, the place behind everyone. */
  position(ticket: Ticket): number {
    return this.#positions.get(ticket) ?? rounded(this.length + 1);
  }

  add(ticket: Ticket): void {
    const rotation = this.#classes[ticket.priority];
    const own = rotation.get(ticket.tenantId) ?? new Set();
    rotation.set(ticket.tenantId, own.add(ticket));
    if (ticket.priority === "returning") this.#returning++;
    const [ahead, last] =
      ticket.priority === "new" ? [this.#returning, this.length + 1] : [0, this.#returning];
    this.#positions.set(ticket, rounded(Math.min(last, ahead + own.size * rotation.size)));
    this.#noteChange();
  }

  remove(ticket: Ticket): void {
    if (!this.#positions.delete(ticket)) return;
    const rotation = this.#classes[ticket.priority];
    const own = rotation.get(ticket.tenantId);
    own?.delete(ticket);
    if (own?.size === 0) rotation.delete(ticket.tenantId);
    if (ticket.priority === "returning") this.#returning--;
    this.#noteChange();
  }

  /** Takes the first caller of the first tenant that `mayEnter`, and sends that tenant to the back. */
  takeNext(mayEnter: (ticket: Ticket) => boolean): Ticket | undefined {
    for (const rotation of Object.values(this.#classes)) {
      for (const [tenantId, own] of rotation) {
        const [first] = own;
        if (!first || !mayEnter(first)) continue;
        rotation.delete(tenantId);
        rotation.set(tenantId, own);
        this.remove(first);
        return first;
      }
    }
    return undefined;
  }

  *[Symbol.iterator](): Generator<Ticket> {
    for (const rotation of Object.values(this.#classes)) yield* inTurns(rotation);
  }

  /** Brings positions up to date after a batch of changes, and reports those that moved. */
  recount(onMoved: (ticket: Ticket, position: number) => void): void {
    let place = 0;
    for (const ticket of this) {
      if (++place > this.#stalePlaces) break;
      const position = rounded(place);
      if (this.#positions.get(ticket) === position) continue;
      this.#positions.set(ticket, position);
      onMoved(ticket, position);
    }
    this.#stalePlaces = 0;
  }

  /** Every change makes the front stale, every second one twice as far, every fourth four times… */
  #noteChange(): void {
    this.#changes++;
    const depth = EXACT_PLACES * (this.#changes & -this.#changes);
    this.#stalePlaces = Math.max(this.#stalePlaces, depth);
  }
}

/** Lazy, so that reading the front costs nothing for those behind. */
function* inTurns(rotation: Rotation): Generator<Ticket> {
  let round: Iterable<Iterator<Ticket>> = queuesOf(rotation);
  for (let more = true; more;) {
    const remaining: Iterator<Ticket>[] = [];
    for (const queue of round) {
      const next = queue.next();
      if (next.done) continue;
      remaining.push(queue);
      yield next.value;
    }
    round = remaining;
    more = remaining.length > 0;
  }
}

function* queuesOf(rotation: Rotation): Generator<Iterator<Ticket>> {
  for (const own of rotation.values()) yield own.values();
}

/** 1 to 10, then 20, 30… 100, 200… 1,000, 2,000 and on in thousands. */
function rounded(place: number): number {
  let step = 1;
  while (step < WIDEST_STEP && place > step * EXACT_PLACES) step *= 10;
  return Math.ceil(place / step) * step;
}

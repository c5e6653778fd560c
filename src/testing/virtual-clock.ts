import type { Cancel, Clock, Random } from "../protocol/ports.ts";
import { HOUR_MS } from "../protocol/time.ts";

interface Scheduled {
  at: number;
  /** Timers that are due together run in the order in which they were set. */
  order: number;
  task: (() => void) | undefined;
}

const START_MS = Date.UTC(2027, 0, 1, 12);
/** Now and then the real event loop gets a turn, so that a runaway test can still time out. */
const TIMERS_PER_YIELD = 4096;

/** Time that moves only when a test says so. Promises settle between one timer and the next. */
export class VirtualClock implements Clock {
  readonly #heap: Scheduled[] = [];
  #now: number;
  #set = 0;
  #ran = 0;

  constructor(startMs = START_MS) {
    this.#now = startMs;
  }

  now(): number {
    return this.#now;
  }

  after(delayMs: number, task: () => void): Cancel {
    const timer: Scheduled = { at: this.#now + Math.max(0, delayMs), order: this.#set++, task };
    push(this.#heap, timer);
    return () => {
      timer.task = undefined;
    };
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Runs every timer that falls due in the next `ms`. `advance(0)` only lets things settle. */
  async advance(ms: number): Promise<void> {
    await this.#run(() => false, this.#now + ms);
  }

  /** Stops as soon as `condition` holds, and throws if it does not within `limitMs`. */
  async runUntil(condition: () => boolean, limitMs = HOUR_MS): Promise<void> {
    if (await this.#run(condition, this.#now + limitMs)) return;
    throw new Error(`After ${limitMs} virtual ms, this is still false: ${String(condition)}`);
  }

  /** Moves time on until `work` has settled, and settles as it did. */
  async wait<Result>(work: Promise<Result>, limitMs = HOUR_MS): Promise<Result> {
    let settled = false;
    const mark = () => (settled = true);
    void work.then(mark, mark);
    await this.runUntil(() => settled, limitMs);
    return work;
  }

  async #run(condition: () => boolean, endMs: number): Promise<boolean> {
    // A tick queued from a microtask runs once all microtasks have, and costs no system call.
    await Promise.resolve();
    for (;;) {
      const yields = ++this.#ran % TIMERS_PER_YIELD === 0;
      await new Promise((resolve) => (yields ? setImmediate(resolve) : process.nextTick(resolve)));
      if (condition()) return true;
      while (this.#heap[0] && !this.#heap[0].task) pop(this.#heap);
      const next = this.#heap[0];
      if (!next || next.at > endMs) break;
      pop(this.#heap);
      this.#now = next.at;
      next.task?.();
    }
    this.#now = Math.max(this.#now, endMs);
    return condition();
  }
}

function precedes(a: Scheduled, b: Scheduled): boolean {
  return a.at < b.at || (a.at === b.at && a.order < b.order);
}

function push(heap: Scheduled[], timer: Scheduled): void {
  let slot = heap.length;
  while (slot > 0) {
    const parent = (slot - 1) >> 1;
    if (!precedes(timer, heap[parent]!)) break;
    heap[slot] = heap[parent]!;
    slot = parent;
  }
  heap[slot] = timer;
}

function pop(heap: Scheduled[]): void {
  const last = heap.pop();
  if (!last || heap.length === 0) return;
  let slot = 0;
  for (let child = 1; child < heap.length; child = 2 * slot + 1) {
    if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
    if (!precedes(heap[child]!, last)) break;
    heap[slot] = heap[child]!;
    slot = child;
  }
  heap[slot] = last;
}

export interface SeededRandom extends Random {
  /** From 0 up to, but never, 1. */
  next(): number;
  /** From `min` to `max`, both included. */
  int(min: number, max: number): number;
  chance(probability: number): boolean;
}

/** The same seed gives the same numbers (SFC32). Not for secrets. */
export function seededRandom(seed: number): SeededRandom {
  let [a, b, c, counter] = [0x9e3779b9, seed | 0, Math.floor(seed / 2 ** 32), 1];
  const next = () => {
    const sum = (a + b + counter++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + sum) | 0;
    return (sum >>> 0) / 2 ** 32;
  };
  // Neighbouring seeds start out alike.
  for (let round = 0; round < 15; round++) next();
  return {
    next,
    int: (min, max) => min + Math.floor(next() * (max - min + 1)),
    chance: (probability) => next() < probability,
    bytes: (length) => new Uint8Array(length).map(() => next() * 256),
  };
}

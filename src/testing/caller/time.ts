import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE_MS } from "../../protocol/time.ts";
import { within } from "../eventually.ts";
import type { VirtualClock } from "../virtual-clock.ts";

/** How a test caller lets time pass. */
export interface Time {
  wait(ms: number): Promise<void>;
  /** Rejects if `condition` is not truthy within the limit. */
  until(condition: () => unknown, limitMs?: number): Promise<void>;
}

export function virtualTime(clock: VirtualClock): Time {
  return {
    wait: (ms) => clock.advance(ms),
    until: (condition, limitMs = MINUTE_MS) => clock.runUntil(() => Boolean(condition()), limitMs),
  };
}

/** Well past the ten seconds that it takes to notice a dead link. */
export const PATIENCE_MS = 50_000;
const POLL_MS = 100;

/** Hundreds may wait at once, so each looks when it is woken, and seldom otherwise. */
export class RealTime implements Time {
  #wake: (() => void) | undefined;

  wait(ms: number): Promise<void> {
    return sleep(ms);
  }

  async until(condition: () => unknown, limitMs = PATIENCE_MS): Promise<void> {
    const pause = () => new Promise<void>((resolve) => setTimeout((this.#wake = resolve), POLL_MS));
    if (await within(limitMs, condition, pause)) return;
    throw new Error(`After ${limitMs} ms, this is still false: ${String(condition)}`);
  }

  wake(): void {
    this.#wake?.();
  }
}

import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 20_000;
const POLL_MS = 15;

type Probe<Value> = () => Value | false | undefined | Promise<Value | false | undefined>;

/** The first truthy answer, or undefined if there is none in time. */
export async function within<Value>(
  limitMs: number,
  probe: Probe<Value>,
  pause = () => sleep(POLL_MS),
): Promise<Value | undefined> {
  for (const deadline = Date.now() + limitMs; ; await pause()) {
    const value = await probe();
    if (value) return value;
    if (Date.now() >= deadline) return undefined;
  }
}

export async function eventually<Value>(what: string, probe: Probe<Value>): Promise<Value> {
  const value = await within(PATIENCE_MS, probe);
  if (value) return value;
  throw new Error(`Waited ${PATIENCE_MS / 1000} s in vain for ${what}.`);
}

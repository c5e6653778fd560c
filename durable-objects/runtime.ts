import { systemRandom } from "../src/protocol/ids.ts";
import type { Fetch, Log, Runtime, SqlValue } from "../src/protocol/ports.ts";
import { DAY_MS, systemClock } from "../src/protocol/time.ts";

/** The platform refuses a date centuries away. An alarm that rings early is set again. */
const LONGEST_ALARM_MS = 3650 * DAY_MS;

export const log: Log = (name, fields) => console.warn(JSON.stringify({ name, ...fields }));

/** workerd refuses a `fetch` that is called as a method of another object. */
export const platformFetch: Fetch = (input, init) => fetch(input, init);

export function runtimeOn(storage: DurableObjectStorage): Runtime {
  return {
    clock: systemClock,
    random: systemRandom,
    log,
    sql: {
      run: <Row>(query: string, ...params: SqlValue[]) =>
        storage.sql.exec(query, ...params).toArray() as Row[],
      transaction: (work) => storage.transactionSync(work),
    },
    // These write at once, inside any open transaction. A write that fails resets the object.
    alarm: {
      set: (atMs) => void storage.setAlarm(Math.min(atMs, systemClock.now() + LONGEST_ALARM_MS)),
      clear: () => void storage.deleteAlarm(),
    },
  };
}

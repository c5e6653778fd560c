import { systemRandom } from "../src/protocol/ids.ts";
import type { Fetch, Log, Runtime, SqlValue } from "../src/protocol/ports.ts";
import { systemClock } from "../src/protocol/time.ts";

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
      set: (atMs) => void storage.setAlarm(atMs),
      clear: () => void storage.deleteAlarm(),
    },
  };
}

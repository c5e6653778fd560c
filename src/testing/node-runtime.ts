import { DatabaseSync, type StatementSync } from "node:sqlite";
import type { Cancel, Clock, Log, Random, Runtime, Sql, SqlValue } from "../protocol/ports.ts";
import { SECOND_MS, Timer } from "../protocol/time.ts";

/** Called around each outermost commit that wrote something. A throw from `before` undoes it. */
type CommitHook = (moment: "before" | "after") => void;

/** The SQL port on an in-memory `node:sqlite` database. */
export class NodeSql implements Sql {
  readonly #database = new DatabaseSync(":memory:");
  readonly #statements = new Map<string, { statement: StatementSync; writes: boolean }>();
  readonly #onCommit: CommitHook | undefined;
  #depth = 0;
  #wrote = false;

  constructor(onCommit?: CommitHook) {
    this.#onCommit = onCommit;
  }

  run<Row = never>(query: string, ...params: SqlValue[]): Row[] {
    const { statement, writes } = this.#prepare(query);
    if (writes && this.#depth === 0) return this.transaction(() => this.run<Row>(query, ...params));
    this.#wrote ||= writes;
    return statement.all(...params) as Row[];
  }

  transaction<Result>(work: () => Result): Result {
    const outermost = this.#depth++ === 0;
    if (outermost) this.#wrote = false;
    this.#control("SAVEPOINT work");
    let result: Result;
    try {
      result = work();
      if (outermost && this.#wrote) this.#onCommit?.("before");
    } catch (error) {
      this.#control("ROLLBACK TO work");
      throw error;
    } finally {
      this.#depth--;
      this.#control("RELEASE work");
    }
    if (outermost && this.#wrote) this.#onCommit?.("after");
    return result;
  }

  close(): void {
    this.#database.close();
  }

  #control(command: string): void {
    this.#prepare(command).statement.run();
  }

  #prepare(query: string) {
    let prepared = this.#statements.get(query);
    if (!prepared) {
      // SQLite compiles a statement anew on every run if a bare parameter is its limit, or is
      // compared with the column of a partial index. A unary plus changes no value, and stops that.
      const statement = this.#database.prepare(query.replaceAll(/(?<=LIMIT |= )\?/g, "+?"));
      prepared = { statement, writes: !/^\s*SELECT\b/i.test(query) };
      this.#statements.set(query, prepared);
    }
    return prepared;
  }
}

/** What a crashed instance meets when it touches storage, and what its callers get. */
export class Crashed extends Error {
  override readonly name = "Crashed";
}

interface NodeObjectOptions<Instance> {
  clock: Clock;
  random: Random;
  log?: Log;
  /** Runs on first use and after each crash. Once `alive()` is false, let it send nothing. */
  create(runtime: Runtime, alive: () => boolean): Instance;
  /** How late each alarm fires. */
  alarmDelayMs?(): number;
}

interface Life {
  alive: boolean;
  /** Cancels a timer, or fails a call. */
  onCrash: Set<Cancel>;
}

const ALARM_RETRY_MS = 2 * SECOND_MS;

/** A Durable Object in Node: a database and an alarm that outlive any one instance. */
export class NodeObject<Instance extends { alarm(): unknown }> {
  /** For a test's own look at the data. */
  readonly sql = new NodeSql((moment) => this.#committing(moment));
  /** Commits that wrote something, over all instances. */
  commits = 0;
  /** May call `crash`: before a commit that loses it, and after it that keeps it. */
  onCommit: CommitHook | undefined;

  readonly #options: NodeObjectOptions<Instance>;
  readonly #alarmTimer: Timer;
  #armedAt: number | undefined;
  #alarmTouched = false;
  #firing = false;
  #life: Life = { alive: true, onCrash: new Set() };
  #instance: Instance | undefined;

  constructor(options: NodeObjectOptions<Instance>) {
    this.#options = options;
    this.#alarmTimer = new Timer(options.clock);
    this.sql.run("CREATE TABLE _alarm (id INTEGER PRIMARY KEY, at INTEGER NOT NULL)");
    this.commits = 0;
  }

  /** The running instance, started if there is none. */
  get instance(): Instance {
    const life = this.#life;
    const instance = this.#instance ?? this.#options.create(this.#runtime(life), () => life.alive);
    // It may have crashed while it was starting.
    if (life.alive) this.#instance = instance;
    return instance;
  }

  get alarmAt(): number | undefined {
    return this.sql.run<{ at: number }>("SELECT at FROM _alarm")[0]?.at;
  }

  /** Calls the instance as another object would: a crash meanwhile rejects with `Crashed`. */
  call<Result>(work: (instance: Instance) => Result): Promise<Awaited<Result>> {
    const { onCrash } = this.#life;
    return new Promise((resolve, reject) => {
      const fail = () => reject(new Crashed("The object crashed during this call."));
      onCrash.add(fail);
      const answer = Promise.resolve(work(this.instance));
      void answer.then(resolve, reject).finally(() => onCrash.delete(fail));
    });
  }

  /** Loses memory, timers and open calls. The next use, or the alarm, starts a new instance. */
  crash(): void {
    const life = this.#life;
    life.alive = false;
    this.#life = { alive: true, onCrash: new Set() };
    this.#instance = undefined;
    for (const end of life.onCrash) end();
  }

  /** Leaves an empty database and no alarm, as `deleteAll` does. */
  erase(): void {
    const query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != '_alarm'";
    this.sql.transaction(() => {
      for (const { name } of this.sql.run<{ name: string }>(query))
        this.sql.run(`DROP TABLE ${name}`);
      this.#alarmTouched = true;
      this.sql.run("DELETE FROM _alarm");
    });
  }

  /** Frees the database. */
  close(): void {
    this.crash();
    this.#alarmTimer.stop();
    this.#alarmTouched = false;
    this.#firing = false;
    this.sql.close();
  }

  #runtime(life: Life): Runtime {
    const { clock, random, log } = this.#options;
    const store = () => {
      if (!life.alive) throw new Crashed("This instance has crashed.");
      return this.sql;
    };
    const changeAlarm = (query: string, ...params: number[]) => {
      this.#alarmTouched = true;
      store().run(query, ...params);
    };
    return {
      random,
      log: (name, fields) => (life.alive ? log?.(name, fields) : undefined),
      clock: mortalClock(clock, life),
      sql: {
        run: (query, ...params) => store().run(query, ...params),
        transaction: (work) =>
          store().transaction(() => {
            const result = work();
            store();
            return result;
          }),
      },
      alarm: {
        set: (atMs) => changeAlarm("INSERT OR REPLACE INTO _alarm VALUES (1, ?)", atMs),
        clear: () => changeAlarm("DELETE FROM _alarm"),
      },
    };
  }

  #committing(moment: "before" | "after"): void {
    if (moment === "after") {
      this.commits++;
      if (this.#alarmTouched && !this.#firing) this.#arm();
    }
    if (!this.onCommit || !this.#instance) return;
    const life = this.#life;
    this.onCommit(moment);
    if (!life.alive) throw new Crashed(`The object crashed ${moment} a commit.`);
  }

  #arm(notBeforeMs = 0): void {
    this.#alarmTouched = false;
    const at = this.alarmAt;
    if (at === this.#armedAt) return;
    this.#armedAt = at;
    if (at === undefined) return this.#alarmTimer.stop();
    const { clock } = this.#options;
    const delayMs = Math.max(notBeforeMs, at - clock.now()) + (this.#options.alarmDelayMs?.() ?? 0);
    this.#alarmTimer.start(delayMs, () => void this.#fire());
  }

  /** As on the platform: one handler at a time, and the alarm is spent only once it succeeds. */
  async #fire(): Promise<void> {
    this.#firing = true;
    this.#armedAt = undefined;
    this.#alarmTouched = false;
    let retryMs = 0;
    try {
      await this.call((instance) => instance.alarm());
      if (!this.#alarmTouched) this.sql.run("DELETE FROM _alarm");
    } catch (error) {
      if (!(error instanceof Crashed))
        this.#options.log?.("alarm_failed", { error: String(error) });
      retryMs = ALARM_RETRY_MS;
    }
    if (!this.#firing) return;
    this.#firing = false;
    this.#arm(retryMs);
  }
}

function mortalClock(clock: Clock, life: Life): Clock {
  return {
    now: () => clock.now(),
    after(delayMs, task) {
      if (!life.alive) return () => {};
      const stop = clock.after(delayMs, () => {
        life.onCrash.delete(stop);
        try {
          task();
        } catch (error) {
          if (!(error instanceof Crashed)) throw error;
        }
      });
      life.onCrash.add(stop);
      return () => {
        life.onCrash.delete(stop);
        stop();
      };
    },
  };
}

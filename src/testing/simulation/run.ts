/** One run: callers talk through faults, the faults stop, and everything must then settle. */
import type { RunConfig } from "../../protocol/run-config.ts";
import { MINUTE_MS, SECOND_MS } from "../../protocol/time.ts";
import { loadSession } from "../../session/store.ts";
import { schemaVersion } from "../../storage/migrations.ts";
import { textOf } from "../../simulator/index.ts";
import { eventsOf } from "../evidence.ts";
import { seededRandom } from "../virtual-clock.ts";
import { type NewSessionOptions, World } from "../world/world.ts";
import { Actor } from "./actor.ts";
import { app, HONOURS_KEYS, OWNER, script } from "./app.ts";
import { Shop } from "./shop.ts";
import { drawSwitches, pick, FaultInjector } from "./fault-injector.ts";
import { connectionsOf, type Evidence, VERDICTS } from "./verdicts.ts";

/** A half-open caller, a silent model and the ladder, one after the other. */
const RECOVERY_MS = 75 * SECOND_MS;

const OTHER_MODELS = {
  developer: ["gemini-3.1-flash-live-preview", "gemini-2.5-flash-native-audio-latest"],
  vertex: ["gemini-live-2.5-flash-native-audio"],
};

interface Outcome {
  seed: number;
  violations: string[];
  /** The faults, what the callers did and the journals, in order. */
  timeline(): string[];
  /** The branches that this run reached, to count how often the rare ones are. */
  reached: Set<string>;
}

export async function simulate(seed: number): Promise<Outcome> {
  const run = new Run(seed);
  try {
    return await run.play();
  } finally {
    run.world.close();
  }
}

class Run {
  readonly world: World;
  readonly #seed: number;
  readonly #platform: keyof typeof OTHER_MODELS;
  readonly #shop: Shop;
  readonly #injector: FaultInjector;
  readonly #actors: Actor[] = [];
  readonly #frames: string[] = [];
  readonly #notes: { at: number; line: string }[] = [];
  readonly #violations: string[] = [];

  constructor(seed: number) {
    const random = seededRandom(-seed - 1);
    const platform = pick(random, ["developer", "vertex"] as const);
    const switches = drawSwitches(random);
    const quota = pick(random, [undefined, { concurrentSessions: 2 }, { concurrentSessions: 1 }]);
    const fetch: Shop["fetch"] = (...request) => this.#shop.fetch(...request);
    this.#seed = seed;
    this.#platform = platform;
    this.world = new World({ app, seed, script, switches, platform, quota, fetch });
    this.#shop = new Shop(this.world.clock, HONOURS_KEYS);
    this.#injector = new FaultInjector(this.world, this.#shop, this.#note);
    this.world.onFrame = (_, data) => typeof data === "string" && this.#frames.push(data);
    this.#note(JSON.stringify({ platform, quota, ...switches }));
  }

  readonly #note = (line: string): void => {
    this.#notes.push({ at: this.world.clock.now(), line });
  };

  async play(): Promise<Outcome> {
    const { clock, random } = this.world;
    const users = pick(random, [[OWNER], [OWNER], [OWNER], [OWNER, OWNER], [OWNER, "stranger"]]);
    this.#actors.push(
      ...users.map((user, index) => new Actor(this.world, "ab"[index]!, user, this.#note)),
    );
    this.#injector.start();
    await clock.wait(Promise.all(this.#actors.map((actor) => this.#talk(actor))));
    this.#injector.heal();
    await clock.wait(
      Promise.all([this.#approve(), ...this.#actors.map((actor) => this.#finish(actor))]),
    );
    await clock.wait(this.#injector.outlastLease());
    await clock.advance(45 * MINUTE_MS);

    const evidence = await clock.wait(this.#gather());
    for (const [promise, verdict] of Object.entries(VERDICTS)) {
      for await (const violation of verdict(evidence))
        this.#violations.push(`${promise}: ${violation}`);
    }
    return {
      seed: this.#seed,
      violations: [...new Set(this.#violations)],
      timeline: () => this.#timeline(evidence),
      reached: reachedIn(evidence),
    };
  }

  async #talk(actor: Actor): Promise<void> {
    const { clock, random } = this.world;
    const options: NewSessionOptions = {
      agent: pick(random, ["front", "billing"]),
      taskId: actor.userId,
      config: this.#drawConfig(),
    };
    await clock.sleep(random.int(0, 1) * random.int(0, 8000));
    this.#note(JSON.stringify(options.config));
    await actor.dial(options);
    await Promise.all([actor.talk(random.int(1, 5)), this.#meddle(actor)]);
    const leaving = pick(random, ["stay", "stay", "stay", "stay", "hang up", "vanish"]);
    actor.leftEarly = leaving !== "stay";
    if (leaving === "hang up") await actor.hangUp();
    if (leaving === "vanish") actor.vanish();
  }

  #drawConfig(): RunConfig {
    const { random } = this.world;
    const activityHandling = random.chance(0.1) ? "NO_INTERRUPTION" : undefined;
    return {
      model: pick(random, [undefined, undefined, undefined, ...OTHER_MODELS[this.#platform]]),
      realtimeInputConfig: {
        activityHandling,
        automaticActivityDetection: { disabled: random.chance(0.1) },
      },
      transcriptCompaction: random.chance(0.1) && { audioTokens: 100 },
      timeouts: { parkAfterSeconds: pick(random, [2, 60]) },
    };
  }

  /** The user's server changes the call while it goes on. */
  async #meddle({ sessionId }: Actor): Promise<void> {
    const { clock, random } = this.world;
    if (!random.chance(0.25)) return;
    await clock.sleep(random.int(0, 4000));
    const api = this.world.session(sessionId).stub();
    const [name, act] = pick<[string, () => Promise<void>]>(random, [
      ["force a handoff", () => api.transfer(pick(random, ["front", "billing"]), "desk")],
      ["add context", () => api.addContext("A note.", random.chance(0.5), "desk")],
      ["update the agent", () => api.updateAgent({}, "desk")],
    ]);
    this.#note(name);
    // A fault may lose it.
    await act().catch(() => undefined);
  }

  /** With the faults over, whatever was said is answered, and so is one more question. */
  async #finish(actor: Actor): Promise<void> {
    const { clock } = this.world;
    if (actor.leftEarly) return;
    const waitFor = async (what: string, condition: () => boolean) => {
      for (let waitedMs = 0; actor.call && !condition();) {
        // Waiting in line has its own limit, which ends the call.
        if (actor.call.view.state !== "queued") waitedMs += 500;
        if (waitedMs > RECOVERY_MS) {
          return void this.#violations.push(`no dead air: ${what} never came`);
        }
        await clock.sleep(500);
      }
    };
    const answered = () => {
      const last = actor.utterances.at(-1);
      const told = actor.events.some(
        (event) =>
          event.at >= (last?.at ?? 0) &&
          (event.type === "error" || (event.type === "gap" && event.cause !== "untranscribed")),
      );
      const models = connectionsOf(this.world, actor.sessionId);
      const written = eventsOf(actor.events, "utterance");
      const question = written.findIndex(({ text }) => text.includes(last?.tag ?? ""));
      const journaled =
        question !== -1 && written.slice(question).some(({ role }) => role === "agent");
      // Sound with no transcript may be taken for noise, and then is owed nothing.
      const noise = last?.spoken && this.world.simulator.switches.inputTranscripts === "missing";
      const { context = [], activity } = models.at(-1) ?? {};
      const asked = context.findLastIndex((entry) => textOf(entry).includes(last?.tag ?? ""));
      const spoken = asked !== -1 && context.slice(asked).some(({ kind }) => kind === "said");
      return !last || noise || told || journaled || (spoken && activity === "idle");
    };
    await waitFor("the answer to what was said during the faults", answered);
    await actor.say("", false);
    await waitFor("the answer to a question after the faults", answered);
    // Late transcripts and results come in, and a half-open link is found out.
    await clock.sleep(15 * SECOND_MS);
    await actor.hangUp();
  }

  async #approve(): Promise<void> {
    const { ledgers, random } = this.world;
    for (const ledger of ledgers.values()) {
      for (const { id: actionId, approvals } of (await ledger.stub().inspect()).actions) {
        const waiting = approvals.find(
          ({ by, status }) => by === "operator" && status === "pending",
        );
        if (!waiting || random.chance(0.3)) continue;
        const decision = {
          actionId,
          approvalId: waiting.id,
          approved: random.chance(0.8),
          by: "desk",
        };
        // It may have expired meanwhile.
        await ledger
          .stub()
          .decide(decision)
          .catch(() => undefined);
      }
    }
  }

  async #gather(): Promise<Evidence> {
    const { world } = this;
    const sessions: Evidence["sessions"] = new Map();
    for (const [id, host] of world.sessions) {
      // Its creation may have been lost on the way.
      if (schemaVersion(host.object.sql) === 0 || !loadSession(host.object.sql)) continue;
      const view = await host.object.instance.inspect();
      const { events } = await host.object.instance.events({ after: 0, limit: Infinity });
      sessions.set(id, { view, journal: events });
    }
    const ledgers = await Promise.all(
      [...world.ledgers.values()].map(({ object }) => object.instance.inspect()),
    );
    const actions = ledgers.flatMap((ledger) => ledger.actions);
    const { injected } = this.#injector;
    return {
      world,
      shop: this.#shop,
      actors: this.#actors,
      sessions,
      actions,
      frames: this.#frames,
      injected,
    };
  }

  #timeline({ sessions, shop }: Evidence): string[] {
    const journals = [...sessions].flatMap(([id, { journal }]) =>
      journal.flatMap(({ at, seq, type, metadata: _, ...rest }) =>
        type === "usage"
          ? []
          : { at, line: `  ${id.slice(-4)} #${seq} ${type} ${JSON.stringify(rest).slice(0, 170)}` },
      ),
    );
    const effects = shop.effects.map(({ at, kind, order }) => ({
      at,
      line: `the shop does ${kind} ${order}`,
    }));
    const start = this.#notes[0]?.at ?? 0;
    return [...this.#notes, ...journals, ...effects]
      .toSorted((a, b) => a.at - b.at)
      .map(({ at, line }) => `${((at - start) / 1000).toFixed(3).padStart(9)} ${line}`);
  }
}

function reachedIn({ sessions, actions }: Evidence): Set<string> {
  const journal = [...sessions.values()].flatMap((session) => session.journal);
  const reports = eventsOf(journal, "closed").map(({ report }) => report);
  return new Set([
    ...eventsOf(journal, "connected").map(({ cause, rung }) => `${cause}: ${rung}`),
    ...eventsOf(journal, "gap").map(({ cause }) => `gap: ${cause}`),
    ...eventsOf(journal, "answer.cut").map(() => "answer cut"),
    ...eventsOf(journal, "receipt").flatMap(({ receipt }) =>
      receipt.replay ? "receipt replayed" : [],
    ),
    ...reports.map(({ reason }) => `closed: ${reason}`),
    ...reports.flatMap(({ tasks }) => tasks.map(({ kind, fate }) => `${kind}: ${fate}`)),
    ...actions.map(({ status }) => `outcome: ${status}`),
    ...actions.flatMap(({ attempts }) => (attempts > 1 ? "action retried" : [])),
    ...actions.flatMap(({ evidence }) => evidence.map(({ kind }) => `ledger: ${kind}`)),
  ]);
}

/** One run: callers talk through faults, the faults stop, and everything must then settle. */
import type { RunConfig } from "../../protocol/run-config.ts";
import { MINUTE_MS, SECOND_MS } from "../../protocol/time.ts";
import { loadSession } from "../../session/store/store.ts";
import { schemaVersion } from "../../storage/migrations.ts";
import { callerWords, eventsOf } from "../evidence.ts";
import { seededRandom } from "../virtual-clock.ts";
import { type NewSessionOptions, World } from "../world/world.ts";
import { Actor } from "./actor.ts";
import { app, errandOf, HONOURS_KEYS, OWNER } from "./app.ts";
import { Shop } from "./shop.ts";
import { drawSwitches, pick, FaultInjector } from "./fault-injector.ts";
import { answersIn, ScriptedModel } from "./model.ts";
import type { Evidence } from "./run-evidence.ts";
import { countUtterances } from "./speech-verdict.ts";
import { Timeline } from "./timeline.ts";
import { VERDICTS } from "./verdicts.ts";

/** A half-open caller, a silent model and a whole recovery, one after the other. */
const RECOVERY_MS = 75 * SECOND_MS;

const OTHER_MODELS = {
  developer: ["gemini-3.1-flash-live-preview", "gemini-2.5-flash-native-audio-latest"],
  vertex: ["gemini-live-2.5-flash-native-audio"],
};

/** A telephone call costs several times as much to run. */
const CHANNELS = [...Array<"live">(20).fill("live"), "sse", "sse", "phone"] as const;

interface Outcome {
  seed: number;
  violations: string[];
  /** Those that are not judged never reached the session, and their caller left. */
  utterances: { total: number; judged: number };
  /** The faults, what the callers and the model did, and the journals, in order. */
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
  readonly #channel: (typeof CHANNELS)[number];
  readonly #timeline: Timeline;
  readonly #model: ScriptedModel;
  readonly #shop: Shop;
  readonly #injector: FaultInjector;
  readonly #actors: Actor[] = [];
  readonly #frames: string[] = [];
  readonly #addedContext: Evidence["addedContext"] = [];
  readonly #violations: string[] = [];
  #notesAdded = 0;

  constructor(seed: number) {
    const random = seededRandom(-seed - 1);
    const platform = pick(random, ["developer", "vertex"] as const);
    const switches = drawSwitches(random);
    const channel = pick(random, CHANNELS);
    const quotas = [undefined, { concurrentSessions: 2 }, { concurrentSessions: 1 }];
    // A telephone that waits in line hears music, and is not listened to.
    const quota = channel === "phone" ? undefined : pick(random, quotas);
    const fetch: Shop["fetch"] = (...request) => this.#shop.fetch(...request);
    this.#seed = seed;
    this.#platform = platform;
    this.#channel = channel;
    this.world = new World({ app, seed, switches, platform, quota, fetch });
    this.#timeline = new Timeline(this.world);
    this.#model = new ScriptedModel(
      this.world.clock,
      this.#note,
      () => this.world.simulator.connections,
    );
    this.world.simulator.script = this.#model.script;
    this.#shop = new Shop(this.world.clock, HONOURS_KEYS);
    this.#injector = new FaultInjector(this.world, this.#shop, this.#note);
    this.world.onFrame = (_, data) => typeof data === "string" && this.#frames.push(data);
    this.world.onInput = (id, role, data) =>
      this.#actors.find(({ sessionId }) => sessionId === id)?.arrived(role, data);
    this.#note(JSON.stringify({ channel, platform, quota, ...switches }));
  }

  readonly #note = (line: string): void => {
    this.#timeline.note(line);
  };

  async play(): Promise<Outcome> {
    const { clock, random } = this.world;
    const users = pick(random, [[OWNER], [OWNER], [OWNER], [OWNER, OWNER], [OWNER, "stranger"]]);
    const phone = this.#channel === "phone";
    for (const [index, userId] of users.entries()) {
      this.#actors.push(new Actor(this.world, { index, userId, phone }, this.#note));
    }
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
      utterances: countUtterances(evidence),
      timeline: () => this.#timeline.lines(evidence),
      reached: reachedIn(evidence).add(`channel: ${this.#channel}`),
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
    await Promise.all([
      actor.talk(random.int(1, 5), errandOf(this.#seed)),
      this.#meddle(actor),
      this.#addContext(actor),
    ]);
    await this.#provokeOlderCall(actor);
    const leaving = pick(random, ["stay", "stay", "stay", "stay", "hang up", "vanish"]);
    if (leaving === "stay") return;
    actor.stays = false;
    if (leaving === "hang up") await actor.hangUp();
    else actor.vanish();
  }

  #drawConfig(): RunConfig {
    const { random } = this.world;
    const activityHandling = random.chance(0.1) ? "NO_INTERRUPTION" : undefined;
    const common: RunConfig = {
      realtimeInputConfig: {
        activityHandling,
        automaticActivityDetection: { disabled: random.chance(0.1) },
      },
      hedging: random.chance(0.85),
      timeouts: { parkAfterSeconds: pick(random, [2, 60]) },
    };
    if (this.#channel === "sse") return { ...common, streamingMode: "sse" };
    return {
      ...common,
      model: pick(random, [undefined, undefined, undefined, ...OTHER_MODELS[this.#platform]]),
      transcriptCompaction: random.chance(0.1) && { audioTokens: 100 },
    };
  }

  /** The user's server changes the call while it goes on. */
  async #meddle({ sessionId }: Actor): Promise<void> {
    const { clock, random } = this.world;
    if (!random.chance(0.2)) return;
    await clock.sleep(random.int(0, 4000));
    const api = this.world.session(sessionId).stub();
    const [name, act] = pick<[string, () => Promise<void>]>(random, [
      ["force a handoff", () => api.transfer(pick(random, ["front", "billing"]), "desk")],
      ["update the agent", () => api.updateAgent({}, "desk")],
    ]);
    this.#note(name);
    // A fault may lose it.
    await act().catch(() => undefined);
  }

  async #addContext({ sessionId }: Actor): Promise<void> {
    const { clock, random } = this.world;
    while (random.chance(0.2)) {
      await clock.sleep(random.int(0, 4000));
      await this.#addNote(sessionId, random.chance(0.5));
    }
  }

  async #addNote(sessionId: string, reply: boolean): Promise<void> {
    const text = `Note ${++this.#notesAdded}.`;
    this.#note(`add context "${text}"${reply ? ", with a reply" : ""}`);
    const adding = this.world.session(sessionId).stub().addContext(text, reply, "desk");
    await adding.then(
      () => this.#addedContext.push({ sessionId, text }),
      () => undefined,
    );
  }

  /** Gives a model that has an older call to repeat a new link, and a turn with no word from the caller. */
  async #provokeOlderCall({ sessionId, utterances }: Actor): Promise<void> {
    const { clock, random } = this.world;
    const asked = (words: string) => utterances.some(({ text }) => text.includes(words));
    if (!asked("move 1") || !asked("move 2")) return;
    await clock.sleep(random.int(4000, 16_000));
    this.#note("crash the session, for the model to repeat an older call");
    this.world.session(sessionId).crash();
    await this.#addNote(sessionId, true);
  }

  /** With the faults over, whatever was said is answered, and so is one more question. */
  async #finish(actor: Actor): Promise<void> {
    const { clock } = this.world;
    const { transport } = actor;
    if (!actor.stays) return;
    const awaitAnswer = async (what: string) => {
      for (let waitedMs = 0; transport.open && !this.#answered(actor);) {
        // Waiting in line has its own limit, which ends the call.
        if (eventsOf(transport.events, "state").at(-1)?.state !== "queued") waitedMs += 500;
        if (waitedMs > RECOVERY_MS) {
          return void this.#violations.push(
            `no dead air: no answer to ${what} was journaled in time`,
          );
        }
        await clock.sleep(500);
        await transport.refresh?.();
      }
    };
    await awaitAnswer("what was said during the faults");
    await actor.say("", false);
    await awaitAnswer("a question after the faults");
    // Late transcripts and results come in, and a half-open link is found out.
    await actor.wait(15 * SECOND_MS);
    await actor.hangUp();
  }

  /** The caller's last words have an answer, or the caller has been told why not. */
  #answered({ utterances, transport: { events }, sessionId }: Actor): boolean {
    const last = utterances.findLast(({ role }) => role === "user");
    if (!last) return true;
    const told = events.some(
      (event) =>
        event.at >= last.startedAt &&
        (event.type === "error" ||
          (event.type === "unanswered" && event.cause === "declined") ||
          (event.type === "gap" && (last.spoken || event.cause === "refused"))),
    );
    const answers = answersIn(events, this.#model.repliesTo(sessionId));
    return told || answers.some(({ reply }) => callerWords(reply.context).includes(last.tag));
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
    return {
      world,
      shop: this.#shop,
      model: this.#model,
      actors: this.#actors,
      sessions,
      actions,
      frames: this.#frames,
      addedContext: this.#addedContext,
      emptied: this.#injector.emptied,
    };
  }
}

function reachedIn({ sessions, actions }: Evidence): Set<string> {
  const journal = [...sessions.values()].flatMap((session) => session.journal);
  const reports = eventsOf(journal, "closed").map(({ report }) => report);
  return new Set([
    ...eventsOf(journal, "connected").map(({ cause, rung }) => `${cause}: ${rung}`),
    ...eventsOf(journal, "gap").map(({ cause }) => `gap: ${cause}`),
    ...eventsOf(journal, "takeover").map(({ status }) => `takeover: ${status}`),
    ...eventsOf(journal, "hedge").map(({ winner }) => `hedge won by: ${winner}`),
    ...eventsOf(journal, "unanswered").map(({ cause }) => `unanswered: ${cause}`),
    ...eventsOf(journal, "answer.cut").map(() => "answer cut"),
    ...eventsOf(journal, "receipt").flatMap(({ receipt }) =>
      receipt.replay ? "receipt replayed" : [],
    ),
    ...reports.map(({ reason }) => `closed: ${reason}`),
    ...reports.flatMap(({ tasks }) => tasks.map(({ kind, fate }) => `${kind}: ${fate}`)),
    ...eventsOf(journal, "action.requested").flatMap(({ args }) =>
      args?.again ? "older call repeated" : [],
    ),
    ...actions.map(({ action, status }) => `${action}: ${status}`),
    ...actions.map(({ status }) => `outcome: ${status}`),
    ...actions.flatMap(({ attempts }) => (attempts > 1 ? "action retried" : [])),
    ...actions.flatMap(({ evidence }) => evidence.map(({ kind }) => `ledger: ${kind}`)),
  ]);
}

/**
 * Keeps one model link open for as long as one is wanted: gets a lease, dials, replaces a link that
 * fails, and rotates one that is due at a moment when nobody will notice. The old link is always
 * closed before the next is dialled, and nothing that it sends afterwards is read.
 */
import { type ErrorBody, errorBody } from "../protocol/errors.ts";
import type { ConnectCause, Rung } from "../protocol/events.ts";
import type {
  LinkEvent,
  LinkFailure,
  LinkSetup,
  ModelLink,
  ModelTraits,
} from "../protocol/model.ts";
import { Timer } from "../protocol/time.ts";
import { Ladder } from "./ladder.ts";
import type { Parts } from "./parts.ts";
import { Rotation } from "./rotation.ts";

const SETUP_TIMEOUT_MS = 10_000;
/** A link that has lived this long, and owes nothing, has ended the trouble before it. */
const PROVEN_MS = 5000;

const SILENT: LinkFailure = {
  code: "model_silent",
  message: "The model stopped responding.",
  next: "retry",
};

/** What a link is for: the agent's dialogue, or the transcript of a takeover. */
export interface LinkUser {
  setup(model: string, traits: ModelTraits, historyChars: number): LinkSetup;
  /** Returns how many input frames it replayed. */
  ready(link: ModelLink, resumed: boolean): number;
  event(event: LinkEvent): void;
  /** The link is gone. */
  ended(): void;
  /** How long it has been safe to replace the link, if it is. */
  readonly quietMs: number | undefined;
  readonly owesAnswer: boolean;
  readonly stalled: boolean;
}

interface Dialled {
  link: ModelLink;
  user: LinkUser;
  rung: Rung;
  readyAt?: number;
}

export class Connection {
  /** The link, once it is ready for input. */
  link: ModelLink | undefined;
  model = "";
  setupRevision = 0;
  traits: ModelTraits = { handleLifetimeMs: 0, silentNotes: true, nonBlockingTools: false };
  readonly rotation: Rotation;
  readonly #parts: Parts;
  readonly #timer: Timer;
  #ladder: Ladder;
  #dialled: Dialled | undefined;
  /** Why a link is being sought. A new object stands for each search, to fence the one before. */
  #search: { cause: ConnectCause; startedAt: number; join: boolean } | undefined;
  #countedAt = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#timer = new Timer(parts.clock);
    this.#ladder = new Ladder(parts.random);
    this.rotation = new Rotation(parts);
  }

  get wanted(): boolean {
    return this.#search !== undefined || this.#dialled !== undefined;
  }

  /** Does nothing if a link is open or on its way. Without `join`, it does not wait in line. */
  open(cause: ConnectCause, join = true): void {
    if (this.#search) this.#search.join ||= join;
    if (this.wanted) return;
    this.#search = { cause, startedAt: this.#parts.clock.now(), join };
    this.#attempt();
  }

  /** Ends the link and any search for one. The caller commits. */
  close(): void {
    this.#search = undefined;
    this.#hangUp();
    this.#ladder = new Ladder(this.#parts.random);
  }

  /** Follows `close` and a change to the session, once that change has been staged. */
  reopen(cause: ConnectCause): void {
    this.#parts.store.commit();
    this.open(cause);
  }

  /** A link has answered a turn. */
  proved(): void {
    this.#ladder.calm();
  }

  review(): void {
    const { clock, lease, store, checkpoints } = this.#parts;
    if (this.wanted) lease.review();
    const dialled = this.#dialled;
    if (!dialled) return;
    if (!lease.permitsLink) return this.#replace("failure");
    if (dialled.readyAt === undefined) return;

    const now = clock.now();
    store.record.counters.connectedMs += now - this.#countedAt;
    this.#countedAt = now;
    checkpoints.keepAlive();
    if (dialled.user.stalled) return this.#failed(SILENT);
    if (now - dialled.readyAt >= PROVEN_MS && !dialled.user.owesAnswer) this.proved();
    const cause = this.rotation.due(dialled.user.quietMs);
    if (cause === "compaction") checkpoints.forget();
    if (cause) this.#replace(cause);
  }

  #replace(cause: ConnectCause): void {
    this.#hangUp();
    if (cause === "failure") this.#parts.store.enter("recovering");
    this.reopen(cause);
  }

  #attempt(): void {
    const { lease, spawn } = this.#parts;
    const search = this.#search;
    if (!search) return;
    if (lease.permitsDial) return this.#dial();
    spawn(async () => {
      const { join } = search;
      const wanted = () => this.#search === search;
      const granted = await lease.acquire(join, wanted).catch(errorBody);
      if (!wanted()) return;
      if (granted === true) this.#dial();
      else if (granted !== false) this.#giveUp(granted);
      // A caller may have arrived while we asked for a free lease only.
      else if (search.join) this.#attempt();
      else this.#search = undefined;
    });
  }

  #dial(): void {
    const { store, ports, agent, takeover, dialogue, clock, guard } = this.#parts;
    const { config } = agent;
    const user = takeover.active ? takeover.scribe : dialogue;
    const ladder = this.#ladder;
    this.model = (ladder.onFallback && config.fallbackModel) || config.model;
    this.setupRevision = store.record.setupRevision;
    let dialled: Dialled;
    try {
      const models = ports.models(store.origin.route);
      this.traits = models.traits(this.model, config.options);
      const setup = user.setup(this.model, this.traits, ladder.historyChars);
      const listener = guard((event: LinkEvent) => {
        if (this.#dialled === dialled) this.#receive(dialled, event);
      });
      dialled = { link: models.open(setup, listener), user, rung: this.#rungOf(setup) };
    } catch (error) {
      return this.#giveUp(errorBody(error));
    }
    this.#dialled = dialled;
    const timeoutMs = ladder.dialTimeoutMs(clock.now(), SETUP_TIMEOUT_MS);
    this.#timer.start(
      timeoutMs,
      guard(() => this.#failed(SILENT)),
    );
    if (store.record.state === "queued" || store.record.state === "parked") {
      store.enter("connecting");
      store.commit();
    }
  }

  #rungOf({ start }: LinkSetup): Rung {
    if ("handle" in start) return "resume";
    if (this.#ladder.onFallback) return "fallback";
    return start.history.length > 0 && this.#parts.store.record.counters.connections > 0
      ? "rebuild"
      : "fresh";
  }

  #receive(dialled: Dialled, event: LinkEvent): void {
    if (event.type === "audio") return dialled.user.event(event);
    if (event.type === "ready") this.#ready(dialled);
    else if (event.type === "failed") this.#failed(event.failure);
    else if (event.type === "goAway") this.rotation.goAway(event.timeLeftMs);
    else dialled.user.event(event);
    this.#parts.review();
  }

  #ready(dialled: Dialled): void {
    const { store, clock, agent, audience } = this.#parts;
    const { counters } = store.record;
    const { cause, startedAt } = this.#search ?? { cause: "start", startedAt: clock.now() };
    const { link, rung, user } = dialled;
    this.#timer.stop();
    this.#search = undefined;
    this.link = link;
    this.#countedAt = dialled.readyAt = clock.now();
    const replayedFrames = user.ready(link, rung === "resume");

    counters.connections += 1;
    if (cause === "failure" || cause === "restart") {
      counters.recoveries += 1;
      counters.recoveryMs += clock.now() - startedAt;
    }
    const connection = { connection: counters.connections, agent: agent.name, model: this.model };
    store.stage({ type: "connected", ...connection, rung, cause, startedAt, replayedFrames });
    store.enter("live");
    audience.placeInLine(undefined);
    store.commit();
  }

  #failed(failure: LinkFailure): void {
    const { store, clock, agent, lease, checkpoints, dialogue, guard } = this.#parts;
    const connected = this.link !== undefined;
    const owedAnswer = this.#dialled?.user.owesAnswer ?? false;
    const error = { code: failure.code, message: failure.message };
    this.#hangUp(error);
    this.#search ??= { cause: "failure", startedAt: clock.now(), join: true };
    if (failure.next === "wait") lease.reportQuotaError();

    const hasFallback = agent.config.fallbackModel !== undefined;
    const step = this.#ladder.next({ failure, connected, owedAnswer }, clock.now(), hasFallback);
    if (!step) return this.#giveUp(error);
    if (step.forgetHandle) checkpoints.forget();
    if (step.dropInput) dialogue.dropInput();
    if (store.record.state === "live") store.enter("recovering");
    if (store.dirty) store.commit();
    if (step.delayMs === 0) return this.#attempt();
    this.#timer.start(
      step.delayMs,
      guard(() => this.#attempt()),
    );
  }

  #giveUp(error: ErrorBody): void {
    const { store, takeover, lease } = this.#parts;
    const { counters, state } = store.record;
    if (state === "recovering") {
      counters.recoveries += 1;
      counters.failedRecoveries += 1;
    }
    this.close();
    lease.release();
    store.stage({ type: "error", ...error });
    takeover.modelLost(error);
  }

  #hangUp(error?: ErrorBody): void {
    const { store } = this.#parts;
    const dialled = this.#dialled;
    this.#timer.stop();
    this.#dialled = undefined;
    this.link = undefined;
    this.rotation.reset();
    dialled?.link.close();
    if (dialled?.readyAt === undefined) return;
    dialled.user.ended();
    const connection = store.record.counters.connections;
    store.stage({ type: "disconnected", connection, startedAt: dialled.readyAt, error });
  }
}

/**
 * The link machine. It keeps one model link open for as long as one is wanted.
 *
 *   idle → seeking → dialling → ready
 *             ↑          │        │
 *             └──────────┴────────┘  a failure, or a rotation
 *
 * `seeking` waits for a commit, a backoff, a lease or the instruction. Any state goes to `idle` on `close`, or when
 * nothing is left to try. The old link is always closed before the next is dialled, and nothing
 * that it sends afterwards is read.
 */
import { type ErrorBody, errorBody } from "../../protocol/errors.ts";
import type { ConnectCause, Rung } from "../../protocol/events.ts";
import type {
  LinkEvent,
  LinkFailure,
  ModelGateway,
  ModelLink,
  ModelTraits,
} from "../../protocol/model.ts";
import { Timer } from "../../protocol/time.ts";
import type { AgentSettings, Dispatch, LinkConsumer } from "../ports.ts";
import type { StoreSlice } from "../store/store.ts";
import { HEALTHY_MS, STALL_MS } from "../timing.ts";
import type { Checkpoints } from "./checkpoints.ts";
import type { SessionLease } from "./lease.ts";
import { RecoveryPolicy } from "./recovery-policy.ts";
import { Rotation } from "./rotation.ts";

const SILENT: LinkFailure = {
  code: "model_silent",
  message: "The model stopped responding.",
  next: "retry",
};

const BAD: LinkFailure = {
  ...SILENT,
  message: "The model kept failing to answer.",
  next: "rebuild",
};

interface Needs {
  store: StoreSlice;
  dispatch: Dispatch;
  agent: AgentSettings;
  lease: SessionLease;
  checkpoints: Checkpoints;
  models(): ModelGateway;
  consumer(): LinkConsumer;
  /** What the set-up must wait for, if anything. */
  prepare(): Promise<void> | undefined;
  /** The held input keeps killing the link. */
  inputRefused(): void;
  /** No model can be had, or none in time. */
  gaveUp(error: ErrorBody): void;
}

/** Why a link is sought, and since when. Without `join`, it takes a free lease or none. */
interface Search {
  cause: ConnectCause;
  startedAt: number;
  join: boolean;
  /** The messages of its failed dials that have been journaled. */
  failures?: string[];
}

interface Dialled {
  link: ModelLink;
  consumer: LinkConsumer;
}

interface Dialling extends Dialled {
  search: Search;
  rung: Rung;
  seeded: boolean;
}

/** Each state is a new object, so work that an earlier state began can tell that it is stale. */
type State =
  | { name: "idle" }
  | { name: "seeking"; search: Search }
  | ({ name: "dialling" } & Dialling)
  | ({ name: "ready"; since: number; countedAt: number; rotation: Rotation } & Dialled);

export class Connection {
  /** What the newest link was set up with. */
  model = "";
  setupRevision = 0;
  traits: ModelTraits = {
    handleLifetimeMs: 0,
    silentNotes: true,
    openingNotes: true,
    nonBlockingTools: false,
    listens: true,
    declines: false,
    replyMs: 0,
  };
  readonly #needs: Needs;
  readonly #timer: Timer;
  #state: State = { name: "idle" };
  #policy: RecoveryPolicy;

  constructor(needs: Needs) {
    this.#needs = needs;
    this.#timer = new Timer(needs.dispatch.clock);
    this.#policy = new RecoveryPolicy(needs.dispatch.random);
  }

  /** The link, once it is ready for input. */
  get link(): ModelLink | undefined {
    return this.#state.name === "ready" ? this.#state.link : undefined;
  }

  get wanted(): boolean {
    return this.#state.name !== "idle";
  }

  get historyChars(): number {
    return this.#policy.historyChars;
  }

  /** Does nothing if a link is open or on its way. */
  open(cause: ConnectCause, join = true): void {
    if ("search" in this.#state) this.#state.search.join ||= join;
    if (!this.wanted) this.#seek({ cause, startedAt: this.#needs.dispatch.clock.now(), join });
  }

  close(): void {
    this.#hangUp();
    this.#policy = new RecoveryPolicy(this.#needs.dispatch.random);
  }

  /** A hedge's link takes the place of this one. Returns the listener for its events. */
  adopt(link: ModelLink, startedAt: number, join: () => number) {
    this.#hangUp();
    this.#needs.checkpoints.forget();
    const search: Search = { cause: "hedge", startedAt, join: true };
    const consumer = this.#needs.consumer();
    this.#ready({ search, link, consumer, rung: this.#rungOf(true), seeded: true }, join);
    return (event: LinkEvent, at?: number) => this.#onEvent(link, event, at);
  }

  /** A link has answered a turn. */
  provedHealthy(): void {
    this.#policy.reset();
  }

  tick(now: number): void {
    const { store, agent, lease, checkpoints } = this.#needs;
    const state = this.#state;
    if (state.name !== "idle") lease.renewIfDue(now);
    if ("link" in state && !lease.permitsLink) return this.#replace("failure");
    if (state.name !== "ready") return;

    const { consumer, rotation } = state;
    store.record.counters.connectedMs += now - state.countedAt;
    state.countedAt = now;
    checkpoints.keepAlive(now);
    // A link that owes an answer this long without stalling is hearing long speech or noise.
    const healthyMs = consumer.owesAnswer ? 2 * STALL_MS : HEALTHY_MS;
    if (now - state.since >= healthyMs) this.provedHealthy();
    if (consumer.stalled === "check") return this.#replace("check");
    if (consumer.stalled) return this.#failed(consumer.stalled === "bad" ? BAD : SILENT);

    const situation = {
      quietMs: consumer.quietMs,
      outdated: this.setupRevision !== store.record.setupRevision,
      awaitsHandle: checkpoints.expected && !checkpoints.covering,
      compactAtAudioTokens: agent.config.compactAtAudioTokens,
    };
    const cause = rotation.due(situation, now);
    if (cause) this.#replace(cause);
    if (cause === "compaction") checkpoints.forget();
  }

  #replace(cause: ConnectCause): void {
    this.#hangUp();
    if (cause === "failure") this.#needs.store.enter("recovering");
    this.open(cause);
  }

  #seek(search: Search, delayMs = 0): void {
    const { store, dispatch } = this.#needs;
    const state = (this.#state = { name: "seeking", search });
    const attempt = () => this.#state === state && this.#attempt(state);
    // A rebuild reads the journal, so it must be up to date.
    store.afterCommit(() => {
      if (delayMs === 0) attempt();
      else if (this.#state === state) this.#timer.start(delayMs, () => dispatch.step(retry));
    });
    const retry = () => this.#state === state && this.#seek(search);
  }

  #attempt(state: State & { name: "seeking" }): void {
    const { lease, dispatch, store } = this.#needs;
    const { search } = state;
    if (lease.permitsDial) return this.#prepare(state);
    dispatch.spawn(async () => {
      const { join } = search;
      const wanted = () => this.#state === state;
      const granted = await lease.acquire(join, wanted).catch(errorBody);
      dispatch.step(() => {
        if (!wanted()) return;
        if (granted === true) store.afterCommit(() => wanted() && this.#prepare(state));
        else if (granted !== false) this.#giveUp(granted);
        // A caller may have arrived while we asked for a free lease only.
        else if (search.join) this.#seek(search);
        else this.#state = { name: "idle" };
      });
    });
  }

  #prepare(state: State & { name: "seeking" }): void {
    const { store, dispatch } = this.#needs;
    const wanted = () => this.#state === state;
    const { setupRevision } = store.record;
    const prepared = this.#needs.prepare();
    if (!prepared) return this.#dial(state.search);
    dispatch.spawn(async () => {
      const error = await prepared.then(() => undefined, errorBody);
      dispatch.step(() => {
        if (!wanted()) return;
        if (setupRevision !== store.record.setupRevision) this.#seek(state.search);
        else if (error) this.#giveUp(error);
        else store.afterCommit(() => wanted() && this.#dial(state.search));
      });
    });
  }

  #dial(search: Search): void {
    const { store, dispatch, agent } = this.#needs;
    const { config } = agent;
    const consumer = this.#needs.consumer();
    this.model = (this.#policy.onFallback && config.fallbackModel) || config.model;
    this.setupRevision = store.record.setupRevision;
    try {
      const models = this.#needs.models();
      this.traits = models.traits(this.model, config.options);
      const setup = consumer.setup(this.model, this.traits, this.#policy.historyChars);
      const link = models.open(setup, (event) => this.#onEvent(link, event));
      const seeded = "history" in setup.start && setup.start.history.length > 0;
      const rung = "handle" in setup.start ? "resume" : this.#rungOf(seeded);
      this.#state = { name: "dialling", search, link, consumer, rung, seeded };
    } catch (error) {
      return this.#giveUp(errorBody(error));
    }
    const timeoutMs = this.#policy.dialTimeoutMs(dispatch.clock.now());
    this.#timer.start(timeoutMs, () => dispatch.step(() => this.#failed(SILENT)));
    if (store.record.state === "queued" || store.record.state === "parked")
      store.enter("connecting");
  }

  #rungOf(seeded: boolean): Rung {
    if (this.#policy.onFallback) return "fallback";
    return seeded && this.#needs.store.record.counters.connections > 0 ? "rebuild" : "fresh";
  }

  #onEvent(link: ModelLink, event: LinkEvent, at = this.#needs.dispatch.clock.now()): void {
    const { dispatch } = this.#needs;
    const state = this.#state;
    if (!("link" in state) || state.link !== link) return;
    const handle = () => {
      if (event.type === "failed") return this.#failed(event.failure);
      if (state.name === "dialling") return event.type === "ready" ? this.#ready(state) : undefined;
      state.rotation.saw(event, at);
      state.consumer.event(event, at);
    };
    // An answer's words come as often as its audio.
    dispatch.step(handle, { audio: event.type === "audio" || event.type === "outputTranscript" });
  }

  #ready(dialled: Dialling, join = () => dialled.consumer.ready(dialled.link)): void {
    const { search, link, consumer, rung, seeded } = dialled;
    const { store, dispatch } = this.#needs;
    const { counters, agent } = store.record;
    const { cause, startedAt } = search;
    const now = dispatch.clock.now();
    this.#timer.stop();
    const rotation = new Rotation();
    this.#state = { name: "ready", link, consumer, since: now, countedAt: now, rotation };
    // A seed has only just been sent, so the handle that follows set-up may not hold it.
    if (seeded) this.#needs.checkpoints.contextChanged(now);
    const replayedFrames = join();

    counters.connections += 1;
    if (cause === "failure" || cause === "restart") {
      counters.recoveries += 1;
      counters.recoveryMs += now - startedAt;
    }
    const connection = { connection: counters.connections, agent, model: this.model };
    store.stage({ type: "connected", ...connection, rung, cause, startedAt, replayedFrames });
    store.enter("live");
    store.flush();
  }

  #failed(failure: LinkFailure): void {
    const { store, dispatch, agent, lease, checkpoints } = this.#needs;
    const state = this.#state;
    const now = dispatch.clock.now();
    const connected = state.name === "ready";
    const owedAnswer = connected && state.consumer.owesAnswer;
    const answering = connected && state.consumer.answering === true;
    const error = { code: failure.code, message: failure.message };
    this.#hangUp(error);
    if (failure.next === "wait") lease.reportQuotaError();

    const hasFallback = agent.config.fallbackModel !== undefined;
    const { turn } = this.#needs.store.record;
    const next = this.#policy.next(
      { failure, connected, owedAnswer, answering, turn },
      now,
      hasFallback,
    );
    if (!next) return this.#giveUp(error);
    if ("search" in state && !state.search.failures?.includes(error.message)) {
      (state.search.failures ??= []).push(error.message);
      store.stage({ type: "dial.failed", error });
    }
    if (next.forgetHandle) checkpoints.forget();
    if (next.dropInput) this.#needs.inputRefused();
    if (store.record.state === "live") store.enter("recovering");
    const search: Search = { cause: "failure", startedAt: now, join: true };
    this.#seek("search" in state ? state.search : search, next.delayMs);
  }

  #giveUp(error: ErrorBody): void {
    const { store, lease } = this.#needs;
    const { counters, state } = store.record;
    if (state === "recovering") {
      counters.recoveries += 1;
      counters.failedRecoveries += 1;
    }
    this.close();
    lease.release();
    store.stage({ type: "error", ...error });
    store.flush();
    this.#needs.gaveUp(error);
  }

  #hangUp(error?: ErrorBody): void {
    const { store, checkpoints } = this.#needs;
    const state = this.#state;
    this.#timer.stop();
    this.#state = { name: "idle" };
    if ("link" in state) state.link.close();
    if (state.name !== "ready") return;
    state.consumer.ended();
    checkpoints.linkEnded();
    const connection = store.record.counters.connections;
    store.stage({ type: "disconnected", connection, startedAt: state.since, error });
  }
}

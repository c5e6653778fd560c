/**
 * Joins the parts of one session. Each owns its own state and reaches the others through this.
 *
 * Most rules here are of the form "once this has held for so long, do that". They are not a timer
 * each: `review` asks every part in turn, after anything but audio happens and five times a second
 * while the session is awake. A part's `review` may therefore be called at any time, and is cheap.
 */
import { errorBody, whereThrown } from "../protocol/errors.ts";
import type { SessionEvent } from "../protocol/events.ts";
import type { Clock, Log, Random, Runtime } from "../protocol/ports.ts";
import { Timer } from "../protocol/time.ts";
import type { Deadlines } from "../storage/deadlines.ts";
import type { Outbox } from "../storage/outbox.ts";
import { ActiveAgent } from "./agent.ts";
import { Audience } from "./audience.ts";
import { Budget } from "./budget.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Closing } from "./closing.ts";
import { Connection } from "./connection.ts";
import { Dialogue } from "./dialogue.ts";
import { Gaps } from "./gaps.ts";
import { Handoff } from "./handoff.ts";
import { HeldInput } from "./input.ts";
import { SessionLease } from "./lease.ts";
import type { Mail } from "./mail.ts";
import { Notes } from "./notes.ts";
import type { SessionPorts } from "./ports.ts";
import { Presence } from "./presence.ts";
import { Recording } from "./recording.ts";
import { Redaction } from "./redaction.ts";
import { Reports } from "./reports.ts";
import { Store, type StoredSession } from "./store.ts";
import { Takeover } from "./takeover.ts";
import { Actions } from "./tools/actions.ts";
import { Calls } from "./tools/calls.ts";
import { Reads } from "./tools/reads.ts";
import { Streams } from "./tools/streams.ts";
import type { ToolRun } from "./tools/tool-run.ts";
import { Turns } from "./turns.ts";
import { Verification } from "./verification.ts";
import { keepWatch } from "./watch.ts";

const REVIEW_INTERVAL_MS = 200;
const FRAME_JITTER_MS = 30;
/** A socket does not say when it has drained, so a paused catch-up looks. */
const CATCH_UP_INTERVAL_MS = 10;

export interface Housing {
  runtime: Runtime;
  ports: SessionPorts;
  deadlines: Deadlines;
  outbox: Outbox<Mail>;
  onEvents(): void;
}

export class Parts {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly ports: SessionPorts;
  readonly deadlines: Deadlines;
  readonly outbox: Outbox<Mail>;

  readonly store: Store;
  readonly redaction: Redaction;
  readonly input: HeldInput;
  readonly turns: Turns;
  readonly lease: SessionLease;
  readonly connection: Connection;
  readonly presence: Presence;
  readonly takeover: Takeover;
  readonly streams: Streams;
  readonly actions: Actions;
  readonly agent = new ActiveAgent(this);
  readonly audience = new Audience(this);
  readonly budget = new Budget(this);
  readonly calls = new Calls(this);
  readonly checkpoints = new Checkpoints(this);
  readonly closing = new Closing(this);
  readonly dialogue = new Dialogue(this);
  readonly gaps = new Gaps(this);
  readonly handoff = new Handoff(this);
  readonly notes = new Notes(this);
  readonly reads = new Reads(this);
  readonly recording = new Recording(this);
  readonly reports = new Reports(this);
  readonly verification = new Verification(this);
  /** App code that has not returned yet, stopped or not. */
  readonly running = new Set<ToolRun>();

  #reviewedAt = 0;
  readonly #nextReview: Timer;
  #reviewing = false;
  #retired = false;

  constructor(housing: Housing, stored: StoredSession) {
    const { runtime, ports } = housing;
    this.clock = runtime.clock;
    this.random = runtime.random;
    this.log = runtime.log;
    this.ports = ports;
    this.deadlines = housing.deadlines;
    this.outbox = housing.outbox;
    this.#nextReview = new Timer(this.clock);

    this.store = new Store(runtime, stored, {
      during: () => this.#duringCommit(),
      after: (events: SessionEvent[]) => {
        this.audience.committed(events);
        this.reports.flush();
        housing.onEvents();
      },
      failed: () => this.#restart(),
    });
    this.redaction = new Redaction(ports.app);
    this.input = new HeldInput(
      this.clock,
      stored.record.input.committed,
      this.agent.config.options,
    );
    this.turns = new Turns(this);
    this.lease = new SessionLease(this);
    this.connection = new Connection(this);
    this.presence = new Presence(this);
    this.takeover = new Takeover(this);
    this.streams = new Streams(this);
    this.actions = new Actions(this);
  }

  /** Wraps a callback from a timer or a socket. After a fault in it, only storage can be trusted. */
  readonly guard =
    <Args extends unknown[]>(task: (...args: Args) => void) =>
    (...args: Args): void => {
      if (this.#retired) return;
      try {
        task(...args);
      } catch (error) {
        this.#fault(error);
      }
    };

  /** Runs background work, and reviews the session after it. */
  readonly spawn = (task: () => Promise<void>): void => {
    task().then(this.review, (error: unknown) => this.#fault(error));
  };

  readonly review = this.guard(() => {
    if (this.#reviewing) return;
    this.#reviewing = true;
    this.#reviewedAt = this.clock.now();
    try {
      this.#reviewParts();
    } finally {
      this.#reviewing = false;
    }
    const { state } = this.store.record;
    const asleep = (state === "parked" || state === "closed") && !this.connection.wanted;
    if (asleep && this.audience.empty && this.running.size === 0) this.#nextReview.stop();
    else this.#nextReview.start(this.#nextReviewMs, this.review);
  });

  /** Waking for a timer costs as much as a frame does, so while input flows it does the timer's job. */
  reviewIfDue(now: number): void {
    if (now - this.#reviewedAt >= REVIEW_INTERVAL_MS - FRAME_JITTER_MS) this.review();
  }

  get #nextReviewMs(): number {
    return this.audience.catchingUp ? CATCH_UP_INTERVAL_MS : REVIEW_INTERVAL_MS;
  }

  /** This instance has failed or been erased, and nothing may write its memory back. */
  retire(): void {
    this.#retired = true;
    this.#nextReview.stop();
    this.store.seal();
    this.audience.leave("caller");
    this.audience.leave("operator");
  }

  #reviewParts(): void {
    const { store, turns, actions, streams, handoff, budget, takeover } = this;
    const { connection, dialogue, presence, closing, audience } = this;
    for (const part of [
      turns,
      handoff,
      actions,
      streams,
      budget,
      takeover,
      dialogue,
      connection,
      presence,
    ]) {
      if (store.open) part.review();
    }
    closing.review();
    audience.review();
    // Whatever has gathered is written between turns, when no audio is waiting on it.
    if (store.dirty && !turns.answering && !turns.waiting && !dialogue.owesAnswer) store.commit();
  }

  #duringCommit(): void {
    this.store.record.input.committed = this.input.committed;
    this.recording.note();
    this.reports.post();
    keepWatch(this);
  }

  #fault(error: unknown): void {
    if (this.#retired) return;
    this.log("session_fault", { ...errorBody(error), at: whereThrown(error) });
    this.#restart();
  }

  #restart(): void {
    if (this.#retired) return;
    this.retire();
    this.ports.restart();
  }
}

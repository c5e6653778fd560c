/**
 * Closing takes two commits, and a crash may come before, between or after them.
 *
 * The first stops everything that can be stopped, and starts withdrawing the rest. The second, once
 * that work has ended or the time is up, hands over what is left and writes the final report.
 */
import { ledgerName, redactedAddress } from "../define/business-key.ts";
import { knownCostUsd } from "../protocol/directory-api.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { SECOND_MS } from "../protocol/time.ts";
import type { AfterCall } from "./after-call.ts";
import type { Recording } from "./callers/recording.ts";
import type { Conversation } from "./conversation.ts";
import type { Teardown } from "./lifecycle.ts";
import type { AgentSettings, Dispatch, LinkControl } from "./ports.ts";
import type { CloseCause } from "./store/record.ts";
import type { StoreSlice } from "./store/store.ts";
import { END_OF_SPEECH_MS, GOODBYE_MS, LAST_WORDS_MS, ONSET_MS } from "./timing.ts";
import type { Actions } from "./tools/actions.ts";
import { reportedTasks } from "./tools/final-report.ts";

/** Each crash starts the wait again, and typed messages are not journaled until it has ended. */
const FULL_LAST_WORDS_WAITS = 3;

interface Needs {
  store: StoreSlice<"hungUp" | "lastWordsWaits" | "farewell" | "closing" | "closedAt" | "report">;
  dispatch: Dispatch;
  agent: AgentSettings;
  link: LinkControl;
  conversation: Pick<Conversation, "hasSaidGoodbye">;
  turns: { readonly hasUnheardSpeech: boolean; readonly wordsAt: number };
  /** Whoever is listening to the caller just now. */
  listener(): { readonly awaitsWords: boolean; hungUp(): void };
  actions: Pick<Actions, "open" | "inFlight" | "resume" | "suspend">;
  recording: Pick<Recording, "flush">;
  afterCall: Pick<AfterCall, "plan" | "tick">;
  teardown: Teardown;
  /** App code that has not returned yet, stopped or not. */
  running: { readonly size: number };
}

export class Closing {
  readonly #needs: Needs;
  #flushing = false;
  /** The caller has hung up or is gone, and their last words have until then to be transcribed. */
  #lastWordsBy: number | undefined;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  /** False once the call is ending, and the caller is no longer listened to. */
  get listens(): boolean {
    const { closing, farewell } = this.#needs.store.record;
    return !closing && !farewell && this.#lastWordsBy === undefined;
  }

  /** The caller has hung up or been given up, and the call stays open only for their last words. */
  get callerLeft(): boolean {
    return this.#needs.store.record.hungUp === true || this.#lastWordsBy !== undefined;
  }

  checkToolCall(): void {
    if (this.callerLeft) throw new HoldlineError("session_closed", "The call is ending.");
  }

  /** Only the stream that hung up may come back, to send its last words again. */
  callerJoining(newStream: boolean): void {
    const { hungUp } = this.#needs.store.record;
    if (this.callerLeft && (newStream || !hungUp)) this.begin(this.#leftCause);
  }

  hangUp(): void {
    const { record } = this.#needs.store;
    if (this.#lastWordsBy === undefined) record.hungUp = true;
    // A caller sends all that it holds before it says so.
    delete record.input.unconfirmed;
    this.#awaitLastWords();
  }

  /**
   * Returns when it will have closed at the latest. The first reason stands, a hang-up included. Only
   * erasure replaces it, so that no hook is given the call afterwards.
   */
  request(cause: CloseCause): number {
    const { store, agent } = this.#needs;
    const erased = cause.reason === "erased";
    if (erased && store.record.state === "closing") {
      store.record.closing = { ...cause, until: store.record.closing!.until };
      store.flush();
    }
    if (erased || this.#lastWordsBy === undefined) this.begin(cause);
    const closingMs = agent.config.timeouts.closingSeconds * SECOND_MS;
    return store.record.closing?.until ?? (this.#lastWordsBy ?? 0) + ONSET_MS + closingMs;
  }

  /** Closes once the agent's last words have played. */
  afterGoodbye(cause: CloseCause): void {
    const { store, dispatch } = this.#needs;
    store.record.farewell ??= { ...cause, until: dispatch.clock.now() + GOODBYE_MS };
    store.flush();
  }

  begin({ reason, by, error }: CloseCause): void {
    const { store, dispatch, agent, teardown } = this.#needs;
    if (!store.open) return;
    const until = dispatch.clock.now() + agent.config.timeouts.closingSeconds * SECOND_MS;
    store.record.closing = { reason, by, error, until };
    teardown("closing");
    store.enter("closing");
    this.resume();
  }

  /** Carries on with a closing that has begun. */
  resume(): void {
    const { recording, actions, dispatch } = this.#needs;
    actions.resume();
    this.#flushing = true;
    dispatch.spawn(async () => {
      await recording.flush();
      dispatch.step(() => (this.#flushing = false));
    });
  }

  tick(now: number): void {
    const { store, actions, running } = this.#needs;
    const { closing, state } = store.record;
    if (!closing) {
      const cause = this.#causeDue(now);
      if (cause) this.begin(cause);
    } else if (state !== "closed" && running.size === 0 && store.due !== "now") {
      if (now >= closing.until || !(this.#flushing || actions.inFlight)) this.#finish(closing, now);
    }
    this.#needs.afterCall.tick(now);
  }

  get #leftCause(): CloseCause {
    if (this.#needs.store.record.hungUp) return { reason: "caller" };
    const error = { code: "caller_gone", message: "The caller did not come back." } as const;
    return { reason: "abandoned", error };
  }

  #awaitLastWords(): void {
    const { store, dispatch } = this.#needs;
    this.#needs.listener().hungUp();
    if (this.#lastWordsBy !== undefined) return;
    const waits = (store.record.lastWordsWaits = (store.record.lastWordsWaits ?? 0) + 1);
    const waitMs = waits > FULL_LAST_WORDS_WAITS ? END_OF_SPEECH_MS : LAST_WORDS_MS;
    this.#lastWordsBy = dispatch.clock.now() + waitMs;
    store.flush();
  }

  #causeDue(now: number): CloseCause | undefined {
    const { store, link, conversation, turns } = this.#needs;
    const { farewell, abandonAt } = store.record;
    if (this.#lastWordsBy !== undefined) {
      // A replay's transcripts come in a burst, and one that has begun gets a moment to end.
      const until = Math.min(turns.wordsAt, this.#lastWordsBy) + ONSET_MS;
      const waits =
        now < Math.max(until, this.#lastWordsBy) &&
        link.wanted &&
        this.#needs.listener().awaitsWords;
      return waits ? undefined : this.#leftCause;
    }
    if (farewell) {
      const nobodyListens = abandonAt !== undefined || !link.wanted;
      const over = now >= farewell.until || nobodyListens || conversation.hasSaidGoodbye(now);
      return over ? farewell : undefined;
    }
    if (now < (abandonAt ?? Infinity)) return undefined;
    if (!turns.hasUnheardSpeech) return this.#leftCause;
    // Until now, the caller might have come back with the rest of a sentence.
    this.#awaitLastWords();
    // Not a full wake: no work resumes, and so short a link need not wait out a rate limit.
    link.open("wake");
    return undefined;
  }

  #finish({ reason, by, error }: CloseCause, now: number): void {
    const { store, actions } = this.#needs;
    const { record, principal } = store;
    actions.suspend();
    const calls = store.calls.all();
    const { orphans } = record.counters;
    const costUsd = knownCostUsd(record.counters);
    const report = (record.report = {
      reason,
      error,
      tasks: reportedTasks(calls),
      orphans,
      costUsd,
      handedOver: this.#needs.afterCall.plan(reason, now),
    });
    record.closedAt = now;
    for (const { address } of calls) {
      if (!address) continue;
      const handover = {
        address: redactedAddress(address, store.redactor),
        sessionId: principal.sessionId,
      };
      store.post(`handover ${ledgerName(address)}`, { kind: "handover", handover });
    }
    store.enter("closed");
    store.stage({ type: "closed", report, by });
  }
}

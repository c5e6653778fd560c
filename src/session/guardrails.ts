/**
 * Shows an agent's guard what is said, and carries out what it decides.
 *
 * A cut closes the model's link, as a fault would. No message stops every model, and a closed link
 * sends no more audio, late words or tool calls. The decision is journaled in the same commit, so
 * every later link reads it in its history, whether it follows the cut, a hedge or a crash.
 */
import { buildGuard } from "../define/guard.ts";
import type { ReportThrown } from "../define/thrown.ts";
import type { Guard, GuardDecision } from "../define/types.ts";
import type { WorkPorts } from "../define/work.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { GUARD_ACTIONS } from "../protocol/events.ts";
import type { ActiveAgent } from "./agent/active-agent.ts";
import { GuardChecks, type Passage, type Verdict } from "./agent/guard-checks.ts";
import type { Takeover } from "./callers/takeover.ts";
import type { Closing } from "./closing.ts";
import type { PendingMessages } from "./context/pending-messages.ts";
import { UNCHECKED } from "./context/prompts.ts";
import type { ReplayBuffer } from "./input/replay-buffer.ts";
import type { Teardown } from "./lifecycle.ts";
import type { Dispatch, LinkControl } from "./ports.ts";
import type { StoreSlice } from "./store/store.ts";
import { TRANSCRIPT_LAG_MS } from "./timing.ts";
import type { Reply } from "./tools/reply.ts";
import {
  awaitsTranscript,
  isUntranscribed,
  transcribed,
  unfinishedWords,
} from "./turns/transcribed.ts";
import type { Turns } from "./turns/turns.ts";

/** How often an agent may try again, with no new question between. */
const MAX_CORRECTIONS = 2;
/** More than one exchange ever journals. */
const RECENT_EVENTS = 500;
const PASSES_ALL = buildGuard("Holdline", () => undefined);

interface Needs {
  store: StoreSlice<"refusal" | "unguardedTurn">;
  dispatch: Dispatch;
  agent: ActiveAgent;
  work: WorkPorts;
  reportThrown: ReportThrown;
  input: ReplayBuffer;
  turns: Turns;
  pending: Pick<PendingMessages, "owesAnswer" | "correctionOwed">;
  link: LinkControl;
  takeover: Pick<Takeover, "request" | "modelLost">;
  closing: Pick<Closing, "begin" | "afterGoodbye">;
  teardown: Teardown;
}

export class Guardrails {
  readonly #needs: Needs;
  readonly #checks: GuardChecks;
  /** Tool calls that wait for a verdict. */
  readonly #held = new Map<Reply, { wordsAt: number; release: () => void }>();
  /** The agent whose guard has been following the call. Absent after a restart. */
  #agent: string | undefined;
  #typedThrough = 0;

  constructor(needs: Needs) {
    this.#needs = needs;
    this.#checks = new GuardChecks(needs, (...result) => this.#concluded(...result));
  }

  /** Also call it when words have come, which cannot wait for the next tick. */
  tick(now: number): void {
    const { store, agent, input, turns } = this.#needs;
    // A handoff's question is in the journal once this step has committed.
    if (this.#agent !== agent.name && store.due !== "now") this.#catchUp();
    const guard = this.#guard;
    if (guard) {
      for (const words of transcribed(turns.state)) this.#checks.offer(words.source, words, guard);
      for (const { text, first } of input.after(this.#typedThrough)) {
        if (!text) continue;
        const turn = turns.state.listening.number;
        this.#checks.offer({}, { role: "user", text, turn, wholeAt: 0 }, guard);
        this.#typedThrough = first;
      }
    }
    this.#checks.startDue(now);
    const open = this.#checks.open.map(({ turn }) => turn);
    // It goes with whatever commits those words, and costs no write of its own.
    if (this.#agent) store.record.unguardedTurn = open.length > 0 ? Math.min(...open) : undefined;
    this.#release(({ owed }, wordsAt) => !owed || (now >= wordsAt && !this.#undecided));
  }

  /** Resolves when the words that led to a tool call have passed. Rejects if it must not run. */
  async clear(reply: Reply): Promise<void> {
    const { store, dispatch, turns } = this.#needs;
    const guard = this.#guard;
    const turn = guard && turns.running;
    const now = dispatch.clock.now();
    // Sound that has come without its words shows that they trail it.
    const wordsAt = turn && turn.audioMs > 0 && !turn.answer ? now + TRANSCRIPT_LAG_MS : 0;
    // The model may be acting on words that we take for the start of the next question.
    const words = unfinishedWords(turns.state);
    if (guard && words) this.#checks.offer(words.source, { ...words, unfinished: true }, guard);
    this.tick(now);
    if (wordsAt || this.#undecided) {
      await new Promise<void>((release) => this.#held.set(reply, { wordsAt, release }));
      if (!reply.owed) throw notRun("the answer that called it was cut off");
    }
    const { refusal, farewell } = store.record;
    if (refusal || farewell?.reason === "guard") throw notRun("a guard refused the request");
    if (turn && guard.onFailure === "correct" && isUntranscribed(turn))
      throw notRun("the request was not transcribed. Ask the caller to say it again");
  }

  /** The agent no longer has the call. */
  stop(): void {
    this.#checks.cancel();
    this.#needs.store.record.unguardedTurn = undefined;
    this.#release(() => true);
  }

  /**
   * Only a request that passes lifts a refusal. So where a handoff or a deploy has left the call
   * without a guard, the next request is still checked, and passes.
   */
  get #guard(): Guard | undefined {
    const { store, agent } = this.#needs;
    return agent.definition.guard ?? (store.record.refusal && PASSES_ALL);
  }

  get #undecided(): boolean {
    const { dispatch, input, turns } = this.#needs;
    if (this.#checks.open.length > 0) return true;
    return !!this.#guard && awaitsTranscript(turns.state, input, dispatch.clock.now());
  }

  #release(ready: (reply: Reply, wordsAt: number) => boolean): void {
    for (const [reply, { wordsAt, release }] of this.#held) {
      if (ready(reply, wordsAt) && this.#held.delete(reply)) release();
    }
  }

  /**
   * Committed words are never replayed. So a guard is shown those that a crash left unchecked, and
   * the question that its agent has been handed.
   */
  #catchUp(): void {
    const { store, agent, pending } = this.#needs;
    const { unguardedTurn = Infinity, refusal } = store.record;
    if (this.#agent) this.#typedThrough = 0;
    this.#agent = agent.name;
    let asked = pending.owesAnswer && !refusal;
    const { guard } = agent.definition;
    if (!guard || (unguardedTurn === Infinity && !asked)) return;
    const passages = new Map<string, Passage>();
    let from = unguardedTurn;
    for (const event of store.journal.newestFirst().take(RECENT_EVENTS)) {
      if (event.type === "guard" || event.type === "takeover") break;
      if (event.type !== "utterance" || event.role === "operator") continue;
      const { role, turn, text, name } = event;
      if (asked && role === "user") [from, asked] = [Math.min(from, turn), false];
      if (turn < from || (role === "agent" && name !== agent.name)) continue;
      const later = passages.get(`${role} ${turn}`)?.text ?? "";
      const whole = role === "user" ? `${text} ${later}` : text + later;
      passages.set(`${role} ${turn}`, { role, turn, text: whole, wholeAt: 0 });
    }
    for (const passage of passages.values()) this.#checks.offer(passage, passage, guard);
  }

  #concluded(passage: Passage, { decision, thrown }: Verdict, guard: Guard): void {
    const { store, dispatch } = this.#needs;
    const { role, turn } = passage;
    const { refusal } = store.record;
    const failed = thrown !== undefined;
    if (failed && guard.onFailure === "correct")
      decision = { action: "correct", reason: UNCHECKED[role] };
    // A refused request is replayed to the next link, which transcribes it again.
    const replayed = role === "user" && refusal !== undefined && turn <= refusal.turn;
    if (decision) {
      const rank = (it: Pick<GuardDecision, "action">) => GUARD_ACTIONS.indexOf(it.action);
      if (!replayed || rank(decision) > rank(refusal)) this.#cut(passage, decision, thrown);
    } else {
      if (failed) store.stage({ type: "guard", turn, role, action: "allow", thrown });
      if (role === "user" && !replayed && !passage.unfinished) store.record.refusal = undefined;
    }
    this.tick(dispatch.clock.now());
  }

  #cut({ role, text }: Passage, { action, reason }: GuardDecision, thrown?: string): void {
    const { store, pending, link, takeover, closing, teardown } = this.#needs;
    const { record } = store;
    const wasConnected = link.wanted;
    const exhausted = this.#cutsInARow() >= MAX_CORRECTIONS;
    this.#checks.cancel("agent");
    teardown("cut");
    const { turn } = record;
    // What is replayed is numbered anew, and was not said after this decision.
    for (const passage of this.#checks.open) passage.turn = Math.min(passage.turn, turn);
    const said = role === "agent" ? text.trim() : undefined;
    store.stage({ type: "guard", turn, role, action, reason, text: said, thrown });
    store.flush();
    if (role === "user") record.refusal = { turn, action };
    if (action === "request_human") takeover.request(reason, "guard");
    if (action === "end_call") closing.afterGoodbye({ reason: "guard" });
    pending.correctionOwed();
    if (!exhausted) return wasConnected ? link.open("guard") : undefined;

    teardown("waiting");
    if (record.farewell) return closing.begin(record.farewell);
    const message = `The guard stopped ${MAX_CORRECTIONS + 1} answers in a row.`;
    store.stage({ type: "error", code: "guard_blocked", message });
    takeover.modelLost({ code: "guard_blocked", message });
  }

  /** A cut answer never commits its question, and a late cut follows it. Either way, they add up. */
  #cutsInARow(): number {
    let cuts = 0;
    for (const event of this.#needs.store.journal.newestFirst().take(RECENT_EVENTS)) {
      if (event.type === "utterance" && event.role !== "agent") break;
      if (event.type === "guard" && event.action !== "allow") cuts += 1;
    }
    return cuts;
  }
}

function notRun(why: string): HoldlineError {
  return new HoldlineError("guard_blocked", `It was not run, because ${why}.`);
}

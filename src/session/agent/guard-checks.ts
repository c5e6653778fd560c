/**
 * Runs an agent's guard beside the call, so that no audio waits for it. One check of a passage runs
 * at a time, and the next sees all that has come meanwhile, so a slow guard builds up no backlog.
 */
import { askGuard } from "../../define/guard.ts";
import type { ReportThrown } from "../../define/thrown.ts";
import type { Guard, GuardDecision, GuardedWords } from "../../define/types.ts";
import { startWork, type Work, type WorkPorts } from "../../define/work.ts";
import { errorBody } from "../../protocol/errors.ts";
import type { Dispatch } from "../ports.ts";
import type { StoreSlice } from "../store/store.ts";
import type { ActiveAgent } from "./active-agent.ts";

/** One person's words in one turn, or one typed message. */
export interface Passage extends GuardedWords {
  turn: number;
  /** It is not checked before then. */
  wholeAt: number;
  /** More may follow, so it can be refused but does not count as a request that passed. */
  unfinished?: boolean;
}

/** Both are absent if the words have passed. `thrown` says how the guard failed. */
export interface Verdict {
  decision?: GuardDecision;
  thrown?: string;
}

interface Needs {
  store: StoreSlice;
  dispatch: Dispatch;
  agent: ActiveAgent;
  work: WorkPorts;
  reportThrown: ReportThrown;
}

interface Check {
  passage: Passage;
  /** The agent that had the call when the words came, and its guard. */
  agent: string;
  guard: Guard;
  shown: string;
  failed?: boolean;
  work?: Work;
}

type Listener = (passage: Passage, verdict: Verdict, guard: Guard) => void;

export class GuardChecks {
  readonly #needs: Needs;
  readonly #listener: Listener;
  readonly #bySource = new WeakMap<object, Check>();
  readonly #open = new Set<Check>();

  constructor(needs: Needs, listener: Listener) {
    this.#needs = needs;
    this.#listener = listener;
  }

  /** The passages that have no verdict on their newest words. */
  get open(): Passage[] {
    return [...this.#open].map(({ passage }) => passage);
  }

  /** Takes a passage as it now stands. `source` is the same for each version of it. */
  offer(source: object, passage: Passage, guard: Guard): void {
    const earlier = this.#bySource.get(source);
    const { text, unfinished } = earlier?.passage ?? {};
    if (!passage.text || (passage.text === text && (passage.unfinished || !unfinished))) return;
    const check = earlier ?? { passage, agent: this.#needs.agent.name, guard, shown: "" };
    check.passage = passage;
    this.#bySource.set(source, check);
    this.#open.add(check);
  }

  startDue(now: number): void {
    for (const check of this.#open) {
      if (!check.work && now >= check.passage.wholeAt) this.#start(check);
    }
  }

  /** Stops the open checks, or only those of one role. They give no verdict. */
  cancel(role?: Passage["role"]): void {
    for (const check of this.#open) {
      if (role && check.passage.role !== role) continue;
      this.#open.delete(check);
      check.work?.stop();
    }
  }

  #start(check: Check): void {
    const { store, dispatch } = this.#needs;
    const { passage, agent, guard } = check;
    const { limits } = guard;
    const request = { limits, principal: store.principal, agent, callId: `guard_${passage.turn}` };
    const work = startWork(dispatch.clock, this.#needs.work, { ...request, name: "guard" });
    check.work = work;
    dispatch.spawn(async () => {
      const verdict = await this.#ask(check, work);
      work.stop();
      check.work = undefined;
      if (this.#open.has(check)) dispatch.step(() => conclude(verdict), { audio: true });
    });
    const conclude = (verdict: Verdict) => {
      if (check.shown === check.passage.text) this.#open.delete(check);
      // A guard that is down fails on every fragment, so only its first failure is reported.
      const known = check.failed && !verdict.decision;
      check.failed ||= verdict.thrown !== undefined;
      this.#listener({ ...check.passage, text: check.shown }, known ? {} : verdict, guard);
    };
  }

  async #ask(check: Check, { ctx }: Work): Promise<Verdict> {
    const { store, dispatch, reportThrown } = this.#needs;
    // The audio that came with these words goes out before any of the app's code runs.
    await Promise.resolve();
    const { role, text } = check.passage;
    check.shown = text;
    try {
      const state = structuredClone(store.record.appState);
      const words = { role, text: text.trim() };
      return { decision: await askGuard(dispatch.clock, check.guard, words, { ...ctx, state }) };
    } catch (error) {
      if (check.failed || !this.#open.has(check)) return { thrown: "" };
      const origin = { source: `${check.agent}.guard`, sessionId: ctx.sessionId };
      return {
        thrown: reportThrown(error, origin) ?? store.redactor.text(errorBody(error).message),
      };
    }
  }
}

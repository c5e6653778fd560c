import type { SessionCounters } from "../protocol/directory-api.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { type Usage, USAGE_KEYS } from "../protocol/model.ts";
import { DAY_MS, SECOND_MS } from "../protocol/time.ts";
import type { Parts } from "./parts.ts";
import { GOODBYE } from "./prompts.ts";

const WARNING_SHARE = 0.8;

export function totalTokens(usage: Usage): number {
  return USAGE_KEYS.reduce((sum, key) => sum + usage[key], 0);
}

/** An unknown price counts at the dearest known one, so that it cannot switch a budget off. */
export function budgetedUsd(counters: SessionCounters): number {
  return counters.costUsd + counters.unpricedUsd;
}

/** Counts what the session uses, and ends it, with a warning and a goodbye, at the first limit. */
export class Budget {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get endsAt(): number {
    const { store, agent } = this.#parts;
    return store.origin.createdAt + agent.config.budget.maxDurationSeconds * SECOND_MS;
  }

  /** No agent's budget, whichever of them gets the call, runs past this. */
  get latestEnd(): number {
    return this.#parts.store.origin.createdAt + DAY_MS;
  }

  charge(usage: Usage): void {
    const { store, connection, ports, turns, clock } = this.#parts;
    const { counters } = store.record;
    const { model } = connection;
    const cost = ports.app.models.costUsd(model, usage, ports.app.prices);
    for (const key of USAGE_KEYS) counters[key] += usage[key];
    if (cost === undefined) counters.unpricedUsd += ports.app.models.highestCostUsd(usage);
    else counters.costUsd += cost;
    const { answeredAt: startedAt = clock.now(), replyMs } = turns.answering ?? {};
    const turn = turns.number;
    store.stage({ type: "usage", turn, model, usage, costUsd: cost ?? null, startedAt, replyMs });
  }

  checkToolCall(): void {
    const { store, agent } = this.#parts;
    const { counters, farewell } = store.record;
    const { maxToolCalls, maxLlmCalls } = agent.config.budget;
    if (counters.toolCalls > maxToolCalls || counters.llmCalls > maxLlmCalls) {
      throw new HoldlineError("budget_exceeded", "This call has used up its budget.");
    }
    if (farewell?.reason === "budget") {
      throw new HoldlineError("budget_exceeded", "The call is ending.");
    }
  }

  review(): void {
    const { store, turns } = this.#parts;
    const { record } = store;
    if (record.farewell) return;
    for (const [budget, used, limit] of this.#meters()) {
      if (used < limit * WARNING_SHARE) continue;
      // The turn that reaches a limit may finish. The last tool call allowed ends nothing.
      const reached = used >= limit && !turns.answering && budget !== "maxToolCalls";
      if (used > limit || reached) return this.#exceed(budget, used, limit);
      if (record.warnedBudgets.includes(budget)) continue;
      record.warnedBudgets.push(budget);
      store.stage({ type: "budget", status: "warning", budget, used, limit });
    }
  }

  #meters(): [name: string, used: number, limit: number][] {
    const { store, agent, clock } = this.#parts;
    const { counters, spentElsewhereUsd } = store.record;
    const { budget } = agent.config;
    const seconds = Math.floor((clock.now() - store.origin.createdAt) / SECOND_MS);
    return [
      ["maxLlmCalls", counters.llmCalls, budget.maxLlmCalls],
      ["maxDurationSeconds", seconds, budget.maxDurationSeconds],
      ["maxTurns", counters.turns, budget.maxTurns],
      ["maxTokens", totalTokens(counters), budget.maxTokens],
      ["maxToolCalls", counters.toolCalls, budget.maxToolCalls],
      ["maxCostUsd", budgetedUsd(counters), budget.maxCostUsd],
      ["dailyCostUsd", spentElsewhereUsd + budgetedUsd(counters), agent.policy.dailyCostUsd],
    ];
  }

  #exceed(budget: string, used: number, limit: number): void {
    const { store, notes, dialogue, closing, reads, streams } = this.#parts;
    store.stage({ type: "budget", status: "exceeded", budget, used, limit });
    reads.cancelAll();
    streams.stop();
    notes.owe({ topic: "goodbye", text: GOODBYE });
    dialogue.interject();
    const message = `The budget ${budget} of ${limit} is used up.`;
    closing.afterGoodbye({ reason: "budget", error: { code: "budget_exceeded", message } });
  }
}

/** Runs an action's own functions under its limits, and turns what they do into plain data. */
import { asksTheSame } from "../define/business-key.ts";
import { parseInput, toJson } from "../define/input.ts";
import { findAction, findSuccessor } from "../define/names.ts";
import { Declined, Pending, ToolError, Unsure } from "../define/outcomes.ts";
import type {
  Action,
  ActionContext,
  App,
  Approver,
  EarlierSteps,
  WorkContext,
} from "../define/types.ts";
import { startWork, toolFailure } from "../define/work.ts";
import type { ErrorCode } from "../protocol/errors.ts";
import type { Grant, Receipt } from "../protocol/ledger-api.ts";
import type { Clock, Json } from "../protocol/ports.ts";
import { type Entry, idempotencyKey } from "./entry.ts";
import type { LedgerPorts } from "./ports.ts";

const MAX_RESULT_BYTES = 64_000;
const MAX_DETAILS_BYTES = 4000;
const MAX_REASON_CHARS = 1000;

type Failure = { reason: string; code: ErrorCode } & ({ kind: "declined" } | { kind: "unknown" });

export type Outcome =
  | { kind: "succeeded"; result: Json }
  | { kind: "pending"; result: Json }
  | Failure;

export type Finding =
  | { kind: "found"; count: number; result: Json }
  | { kind: "absent"; startedAt: number }
  | { kind: "pending"; result: Json }
  | { kind: "unsure"; reason: string }
  /** The action has no lookup. */
  | { kind: "unable" }
  | Failure;

/** An action, what it was asked to do, and for whom. */
export interface Job {
  action: Action;
  input: unknown;
  grant: Grant;
}

export const INTERRUPTED: Outcome = {
  kind: "unknown",
  code: "unavailable",
  reason: "The Ledger restarted before it heard back.",
};

/** One wording for every refusal that depends on who asks, so that none reveals what is stored. */
export const NOT_ALLOWED = "This user may not do that.";

export function actionOf(app: App, { action: name, address, step }: Entry): Action | undefined {
  return findSuccessor(app, { name, workflow: address.workflow, step });
}

export function isRequestOf(entry: Entry, action: Action, input: unknown): boolean {
  return asksTheSame(action, input, { ...entry, defaults: entry.terms.defaults });
}

interface ErrorSink {
  record(error: unknown, source: string, grant: Grant): void;
}

export class AppCode {
  readonly #clock: Clock;
  readonly #ports: LedgerPorts;
  readonly #errors: ErrorSink;

  constructor(clock: Clock, ports: LedgerPorts, errors: ErrorSink) {
    this.#errors = errors;
    this.#clock = clock;
    this.#ports = ports;
  }

  /** Undefined if the entry is erased, or a deploy has changed what its arguments mean. */
  async jobOf(entry: Entry): Promise<Job | undefined> {
    const action = actionOf(this.#ports.app, entry);
    if (!action || !entry.request) return undefined;
    try {
      const input = await parseInput(action, entry.request.args);
      if (!isRequestOf(entry, action, input)) return undefined;
      const limits = { ...action.limits, timeoutMs: entry.terms.timeoutMs };
      return { action: { ...action, limits }, input, grant: entry.request.grant };
    } catch {
      return undefined;
    }
  }

  /** Adds what the action's `receipt` chooses. It may throw, and is not stored. */
  async withDetails(receipt: Receipt): Promise<Receipt> {
    const { status, args, result = null } = receipt;
    const action = findAction(this.#ports.app, receipt.action);
    if (status !== "succeeded" || !args || !action?.receipt) return receipt;
    const chosen = action.receipt(await parseInput(action, args), { result });
    const details = toJson(chosen, MAX_DETAILS_BYTES);
    if (typeof details === "object" && details && !Array.isArray(details)) {
      return { ...receipt, details };
    }
    throw new ToolError("receipt must return an object.");
  }

  /** Undefined if the user may act. Only `true` allows. */
  async authorize(job: Job): Promise<Failure | undefined> {
    const { action, input } = job;
    if (!action.authorize) return undefined;
    const answer = this.#within(job, "authorize", (ctx): unknown => action.authorize?.(input, ctx));
    return answer.then((allowed) => (allowed === true ? undefined : refusal(NOT_ALLOWED)), failure);
  }

  /** Undefined if it holds. Nothing has been sent, so any `ToolError` declines. */
  async precondition(job: Job, steps: EarlierSteps): Promise<Failure | undefined> {
    const { action, input } = job;
    if (!action.precondition) return undefined;
    try {
      const answer = await this.#within(job, "precondition", (ctx) =>
        action.precondition?.(input, { ...ctx, steps }),
      );
      if (answer === true || answer === undefined) return undefined;
      return refusal(
        typeof answer === "string" && answer ? answer : `${action.name} cannot be done now.`,
      );
    } catch (error) {
      return error instanceof ToolError ? refusal(error.message) : failure(error);
    }
  }

  /** What the job uses of its limit. Undefined if the app's code gives no fit number. */
  amount({ action, input, grant }: Job): number | undefined {
    try {
      const amount = action.limit?.amount(input) ?? NaN;
      return Number.isFinite(amount) && amount >= 0 ? amount : undefined;
    } catch (error) {
      this.#errors.record(error, `${action.name}.limit.amount`, grant);
      return undefined;
    }
  }

  /** Undefined if the app's code names none. */
  approver({ action, input, grant }: Job): Approver | undefined {
    try {
      const approver = action.approval(input);
      return ["none", "caller", "operator"].includes(approver) ? approver : undefined;
    } catch (error) {
      this.#errors.record(error, `${action.name}.approval`, grant);
      return undefined;
    }
  }

  /** `onLate` hears of an attempt that ignored its deadline, and succeeded. */
  run(job: Job, entry: Entry, onLate: (outcome: Outcome) => void): Promise<Outcome> {
    const run = (ctx: WorkContext) => job.action.run(job.input, keyed(ctx, entry, "effect"));
    return this.#within(job, "run", run, (value) => onLate(outcome(value))).then(outcome, failure);
  }

  compensate(job: Job, entry: Entry): Promise<Outcome> {
    const { action, input } = job;
    const original = { originalKey: idempotencyKey(entry, "effect"), result: entry.result ?? null };
    return this.#within(job, "compensate", (ctx) => {
      if (!action.compensate) throw new Declined(`${action.name} has no compensate.`);
      return action.compensate(input, { ...keyed(ctx, entry, "undo"), ...original });
    }).then(outcome, failure);
  }

  async lookup(job: Job, entry: Entry): Promise<Finding> {
    const { action, input } = job;
    if (!action.lookup) return { kind: "unable" };
    const startedAt = this.#clock.now();
    try {
      const found = await this.#within(job, "lookup", (ctx) =>
        action.lookup?.(input, { ...keyed(ctx, entry, "effect"), readOnly: true }),
      );
      if (found instanceof Pending) return { kind: "pending", result: stored(found.detail) };
      // A forgotten `return` must not be read as "it did not happen".
      if (!Array.isArray(found)) throw new ToolError("lookup must return a list of effects.");
      if (found.length === 0) return { kind: "absent", startedAt };
      return { kind: "found", count: found.length, result: stored(found[0]) };
    } catch (error) {
      return error instanceof Unsure ? { kind: "unsure", reason: error.message } : failure(error);
    }
  }

  /** Rejects at the deadline, whether or not the code heeds its signal. */
  #within(
    { action, grant }: Job,
    part: keyof Action,
    code: (ctx: WorkContext) => unknown,
    onLate?: (value: unknown) => void,
  ): Promise<unknown> {
    const { limits, name } = action;
    const request = { limits, name, principal: grant, agent: grant.agent, callId: grant.callId };
    const work = startWork(this.#clock, this.#ports.work, request);
    const { signal } = work.ctx;
    return new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      void new Promise((start) => start(code(work.ctx)))
        .then((value) => (signal.aborted ? onLate?.(value) : resolve(value)), reject)
        .finally(() => work.stop());
    }).catch((error: unknown) => {
      this.#errors.record(error, `${name}.${part}`, grant);
      throw error;
    });
  }
}

function keyed(ctx: WorkContext, entry: Entry, purpose: "effect" | "undo"): ActionContext {
  const steps = entry.request?.steps ?? {};
  return { ...ctx, steps, idempotencyKey: idempotencyKey(entry, purpose), reference: entry.id };
}

function refusal(reason: string): Failure {
  return failure(new Declined(reason));
}

function outcome(value: unknown): Outcome {
  return value instanceof Pending
    ? { kind: "pending", result: stored(value.detail) }
    : { kind: "succeeded", result: stored(value) };
}

function failure(error: unknown): Failure {
  const { code, message } = toolFailure(error);
  const reason = message.slice(0, MAX_REASON_CHARS);
  return { kind: error instanceof Declined ? "declined" : "unknown", code, reason };
}

/** The effect happened even if its result cannot be kept. */
export function stored(value: unknown): Json {
  try {
    return toJson(value, MAX_RESULT_BYTES);
  } catch (error) {
    return { resultOmitted: toolFailure(error).code };
  }
}

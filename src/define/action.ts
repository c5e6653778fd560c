import { z } from "zod";
import type { Json } from "../protocol/ports.ts";
import { MINUTE_MS } from "../protocol/time.ts";
import { callable, CallableFields, type CallableOptions } from "./callable.ts";
import { Callback, Name } from "./checking.ts";
import type { Pending } from "./outcomes.ts";
import type { Callable, SessionInfo, WorkContext } from "./types.ts";

export type Approver = "none" | "caller" | "operator";

export interface ActionContext extends WorkContext {
  /** The same for every attempt at one effect, from any session. Send it to the destination. */
  idempotencyKey: string;
  /** What the caller is given to quote. A callback names the action by it. */
  reference: string;
}

export interface CompensationContext extends ActionContext {
  /** The key of the effect being undone. `idempotencyKey` is the compensation's own. */
  originalKey: string;
  /** What `run` returned or `lookup` found. Null if that is not known. */
  result: Json;
}

type Awaitable<Value> = Value | Promise<Value>;

/** Every effect made under the key: none, one, or (a duplicate) several. */
type Found = readonly unknown[] | Pending;

interface Settings {
  /** Actions of one workflow on one object share a Ledger. Defaults to the action's name. */
  workflow: string;
  /** Defaults to the action's name. */
  step: string;
  /** This step is undone by `compensate` if the call ends and the named step has not run. */
  finalStep?: string;
  /** Whether the effect happens once for the object (the default), in each task, or in each session. */
  scope: "object" | "task" | "session";
  /** How long a repeat gets the first result. Later it is a new effect. Defaults to 30 days. */
  replayForHours: number;
  /** How long the destination remembers an idempotency key. Leave it out if it takes none. */
  honoursKeysForHours?: number;
  /** How long after an attempt's deadline its effect is sure to show in `lookup`, if it had one. */
  settlesWithinSeconds?: number;
  maxAttempts: number;
  /** How long a pending outcome may take before a person is asked. Defaults to three days. */
  pendingForHours: number;
  /** How long an approval waits. Defaults to 10 minutes, or a day if it outlives the call. */
  approvalMinutes: number;
  /** Keeps waiting for an operator's approval after the call has ended. */
  outlivesCall: boolean;
  /** Whether it needs an operator while the tenant's brake is on. Defaults to true. */
  highRisk: boolean;
}

/** A write. It runs in the ledger Worker, which records one outcome for it whatever fails. */
export interface Action<Input = unknown> extends Callable<Input>, Settings {
  kind: "action";
  object(input: Input, who: Pick<SessionInfo, "tenantId" | "userId">): string | number;
  identity(input: Input): unknown;
  approval(input: Input): Approver;
  authorize?(input: Input, ctx: WorkContext): Awaitable<boolean>;
  run(input: Input, ctx: ActionContext): unknown;
  lookup?(input: Input, ctx: ActionContext): Awaitable<Found>;
  compensate?(input: Input, ctx: CompensationContext): unknown;
}

type Hook<Input, Context, Result> = (input: NoInfer<Input>, ctx: Context) => Result;

export interface ActionOptions<Input> extends CallableOptions<Input>, Partial<Settings> {
  /** Names the business object, such as an order. It must give the same answer every time. */
  object: Hook<Input, Pick<SessionInfo, "tenantId" | "userId">, string | number>;
  /** The arguments that make two requests the same. Defaults to all: leave out free text. */
  identity?: (input: NoInfer<Input>) => unknown;
  approval?: Approver | ((input: NoInfer<Input>) => Approver);
  /**
   * Whether this user may act on the object, and see what was done to it. It runs on each request
   * and before each attempt. Without it, the object belongs to the first user who acts on it.
   */
  authorize?: Hook<Input, WorkContext, Awaitable<boolean>>;
  /** Throw `Declined` only if there was certainly no effect. Any other error means unknown. */
  run: Hook<Input, ActionContext, unknown>;
  /** Asks the destination what it did under `ctx.idempotencyKey`. */
  lookup?: Hook<Input, ActionContext, Awaitable<Found>>;
  /** Undoes the effect. It is repeated only if the destination honours keys. */
  compensate?: Hook<Input, CompensationContext, unknown>;
}

const Positive = z.number().positive().optional();

const ActionFields = CallableFields.extend({
  // An alarm handler is stopped after 15 minutes.
  timeoutMs: z
    .int()
    .positive()
    .max(5 * MINUTE_MS, "Allow at most 5 minutes. For longer work, return pending().")
    .optional(),
  workflow: Name.optional(),
  step: Name.optional(),
  finalStep: Name.optional(),
  scope: z.enum(["object", "task", "session"]).optional(),
  replayForHours: Positive,
  honoursKeysForHours: Positive,
  settlesWithinSeconds: z.number().nonnegative().optional(),
  maxAttempts: z.int().min(1).max(20).optional(),
  pendingForHours: Positive,
  approvalMinutes: Positive,
  outlivesCall: z.boolean().optional(),
  highRisk: z.boolean().optional(),
  object: Callback,
  identity: Callback.optional(),
  approval: z
    .union(
      [z.enum(["none", "caller", "operator"]), Callback],
      'Use "none", "caller" or "operator".',
    )
    .optional(),
  authorize: Callback.optional(),
  lookup: Callback.optional(),
  compensate: Callback.optional(),
})
  .refine((given) => given.settlesWithinSeconds === undefined || given.lookup, {
    path: ["settlesWithinSeconds"],
    message: "It says when a lookup can be believed. Add lookup, or remove it.",
  })
  .refine((given) => !given.finalStep || given.compensate, {
    path: ["finalStep"],
    message: "Add compensate, which undoes this step if the final one never runs.",
  });

export function action<Input = object>(options: ActionOptions<Input>): Action<Input> {
  const { name, approval = "none", outlivesCall = false } = options;
  return {
    ...callable("Action", ActionFields, options),
    kind: "action",
    workflow: options.workflow ?? name,
    step: options.step ?? name,
    finalStep: options.finalStep,
    scope: options.scope ?? "object",
    replayForHours: options.replayForHours ?? 30 * 24,
    honoursKeysForHours: options.honoursKeysForHours,
    settlesWithinSeconds: options.settlesWithinSeconds,
    maxAttempts: options.maxAttempts ?? 5,
    pendingForHours: options.pendingForHours ?? 72,
    approvalMinutes: options.approvalMinutes ?? (outlivesCall ? 24 * 60 : 10),
    outlivesCall,
    highRisk: options.highRisk ?? true,
    object: options.object,
    identity: options.identity ?? ((input) => input),
    approval: typeof approval === "function" ? approval : () => approval,
    authorize: options.authorize,
    run: options.run,
    lookup: options.lookup,
    compensate: options.compensate,
  };
}

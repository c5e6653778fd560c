/** Holdline believes what an action declares about its destination. This finds out if it is true. */
import type { Action } from "../../define/types.ts";
import { agent, defineApp } from "../../index.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import type { ActionStatus } from "../../protocol/ledger-api.ts";
import type { JsonObject } from "../../protocol/ports.ts";
import { HOUR_MS, SECOND_MS } from "../../protocol/time.ts";
import { NO_FAULTS, type Instant } from "../world/fault-model.ts";
import { bearsOnActions, type Case, casesOf, crashCases } from "./action-cases.ts";
import { command, commandScript } from "./command-script.ts";
import type { TestCall } from "./test-call.ts";
import { TestWorld, type TestWorldOptions } from "./test-world.ts";

export interface ActionCheck<Args> extends Pick<TestWorldOptions, "env" | "fetch"> {
  /** Arguments for a business object that nothing has been done to. It is called for each case. */
  args(): Args | Promise<Args>;
  /** How many effects the destination's own records show for those arguments. */
  effects(args: Args, userId: string): number | Promise<number>;
  /** Whom `authorize` must allow. Where the user is the object, a function gives each case a new one. */
  userId?: string | (() => string);
}

interface CaseResult {
  name: string;
  /** What the Ledger recorded last. */
  status: ActionStatus | undefined;
  effects: number;
  /** Absent if the case passed. */
  problem?: string;
}

export interface ActionReport {
  cases: CaseResult[];
  /** A line for each case that failed. */
  failures: string[];
}

/** The effects that each status allows. Where a person is asked, it is rightly unknown. */
const ALLOWED: Partial<Record<ActionStatus, number[]>> = {
  succeeded: [1],
  declined: [0],
  escalated: [0, 1],
  pending: [0, 1],
};

export async function checkAction<Args extends JsonObject>(
  action: Action,
  check: ActionCheck<Args>,
): Promise<ActionReport> {
  const instants: Instant[] = [];
  const crashes = (instant: Instant) => {
    if (bearsOnActions(instant)) instants.push(instant);
    return false;
  };
  const prepare = ({ internals }: TestWorld) => (internals.faults = { ...NO_FAULTS, crashes });
  const calm = await runCase(action, check, { name: "nothing goes wrong", prepare }, true);
  const cases = [calm];
  // An action that never has its effect would pass every other case.
  const others = calm.problem ? [] : [...casesOf(action), ...crashCases(instants)];
  for (const other of others) cases.push(await runCase(action, check, other, false));
  const failures = cases.flatMap(({ name, problem }) =>
    problem ? `When ${name}, ${problem}` : [],
  );
  return { cases, failures };
}

async function runCase<Args extends JsonObject>(
  action: Action,
  check: ActionCheck<Args>,
  plot: Case,
  mustHappen: boolean,
): Promise<CaseResult> {
  const { userId: who = "user-1" } = check;
  const [userId, args] = [typeof who === "string" ? who : who(), await check.args()];
  if ((await check.effects(args, userId)) !== 0) {
    const message = `${JSON.stringify(args)} already has an effect. Each call of args() must name a new object.`;
    throw new HoldlineError("invalid_config", message);
  }
  const world = worldOf(action, check, plot);
  try {
    await play(world, plot, command({ name: action.name, args }), userId);
    await world.wait(HOUR_MS + (action.settlesWithinSeconds ?? 0) * SECOND_MS);
    const { status, reason } = (await world.actions()).at(-1) ?? {};
    const effects = await check.effects(args, userId);
    const allowed = mustHappen ? [1] : status && ALLOWED[status];
    const result = { name: plot.name, status, effects };
    if (status && allowed?.includes(effects)) return result;
    const record = status ? `"${status}"` : "nothing: see to args, userId and authorize";
    const problem = `the destination has ${effects} effects, and the Ledger says ${record}.`;
    return { ...result, problem: reason ? `${problem} ${reason}` : problem };
  } finally {
    world.close();
  }
}

function worldOf(action: Action, options: TestWorldOptions, plot: Case): TestWorld {
  let attempts = 0;
  const spoiled: Action = {
    ...action,
    // It stands alone here, and would otherwise be undone for want of its final step.
    finalStep: undefined,
    run: (input, ctx) =>
      attempts++ === 0 && plot.firstAttempt
        ? plot.firstAttempt({ world, options, action, input, ctx })
        : action.run(input, ctx),
  };
  const agents = [agent({ name: "check", instruction: "Obey.", tools: [spoiled] })] as const;
  const { env, fetch } = options;
  const world = new TestWorld(defineApp({ agents }), { env, fetch, script: commandScript });
  return world;
}

async function play(world: TestWorld, plot: Case, words: string, userId: string): Promise<void> {
  const dial = () => world.call({ userId, taskId: "check" });
  const ask = async (call: TestCall) => {
    await call.say(words);
    if (call.client.view.confirmations.length > 0) await call.confirm();
  };
  const calls = [await dial()];
  if (plot.calls === "races") calls.push(await dial(), await dial());
  plot.prepare?.(world);
  await Promise.all(calls.map(ask));
  const actions = await world.actions();
  if (actions.some(({ status }) => status === "awaiting_approval")) await world.approve();
  if (plot.calls === "repeats") await ask(calls[0]!);
  for (const call of calls) await call.end();
  if (plot.calls !== "redials") return;
  const again = await dial();
  await ask(again);
  await again.end();
}

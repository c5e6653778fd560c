/** The faults that `checkAction` puts an action through. Each case has a world of its own. */
import type { Action, ActionContext } from "../../define/types.ts";
import { startWork } from "../../define/work.ts";
import { SECOND_MS } from "../../protocol/time.ts";
import { NO_FAULTS, type Instant } from "../world/fault-model.ts";
import { ledgerOf } from "./paced-app.ts";
import type { TestWorld, TestWorldOptions } from "./test-world.ts";

interface Attempt {
  world: TestWorld;
  options: TestWorldOptions;
  action: Action;
  input: unknown;
  ctx: ActionContext;
}

export interface Case {
  name: string;
  /** How it is asked for: once, by default. */
  calls?: "repeats" | "redials" | "races";
  prepare?(world: TestWorld): void;
  /** Runs in place of the action's first attempt. */
  firstAttempt?(attempt: Attempt): unknown;
}

const lost = () => new TypeError("The connection was lost.");

const ACROSS_SESSIONS: Case[] = [
  { name: "the caller redials and asks again", calls: "redials" },
  { name: "three sessions ask at once", calls: "races" },
];

const IN_ONE_SESSION: Case[] = [
  { name: "the model asks again under a new call id", calls: "repeats" },
  {
    name: "the request is lost",
    firstAttempt: () => Promise.reject(lost()),
  },
  {
    name: "the response to ctx.fetch is lost",
    prepare: (world) => world.fault("lose-response"),
  },
  {
    name: "the result of run is lost",
    calls: "repeats",
    async firstAttempt({ action, input, ctx }) {
      await action.run(input, ctx);
      throw lost();
    },
  },
  { name: "the request is given up on, and applied later", firstAttempt: applyLate },
  {
    name: "the Ledger crashes between the write and its answer",
    async firstAttempt({ world, action, input, ctx }) {
      await action.run(input, ctx);
      ledgerOf(world.internals, action, input, ctx).crash();
      return new Promise(() => undefined);
    },
  },
];

/** An action that is scoped to the session means to have an effect in each. */
export function casesOf({ scope }: Action): Case[] {
  return scope === "session" ? IN_ONE_SESSION : [...IN_ONE_SESSION, ...ACROSS_SESSIONS];
}

/** As late as the action's own declarations allow. */
function applyLate({ world, options, action, input, ctx }: Attempt): Promise<never> {
  const { clock } = world;
  const { tenant } = world.internals;
  const { env = {}, fetch = globalThis.fetch } = options;
  const { name, limits, settlesWithinSeconds = 30 } = action;
  const lateMs = limits.timeoutMs + Math.max(0, settlesWithinSeconds - 1) * SECOND_MS;
  const apply = async () => {
    // The request has left its sender, so the sender's signal no longer stops it.
    const ports = { env, fetch, signGrant: async (claims: object) => JSON.stringify(claims) };
    const principal = { ...ctx, tenant, traceId: ctx.traceparent.split("-")[1]! };
    const work = startWork(clock, ports, {
      limits,
      name,
      principal,
      agent: ctx.agent,
      callId: "late",
    });
    await Promise.allSettled([action.run(input, { ...ctx, ...work.ctx })]);
    work.stop();
  };
  clock.after(lateMs, () => void clock.hold(apply));
  return Promise.reject(lost());
}

/** Whether a crash here could bear on an action. A Session's sends are mostly audio. */
export function bearsOnActions({ kind, act }: Instant): boolean {
  return kind === "ledger" || (kind === "session" && act === "commit");
}

/** A crash at each of the instants that a calm run went through. */
export function crashCases(instants: Instant[]): Case[] {
  return instants.map(({ kind, act, moment }, index) => {
    const alike = (it: Instant) => it.kind === kind && it.act === act && it.moment === moment;
    const number = instants.slice(0, index + 1).filter(alike).length;
    return {
      name: `the ${kind === "ledger" ? "Ledger" : "Session"} crashes ${moment} ${act} ${number}`,
      prepare({ internals }) {
        let seen = 0;
        internals.faults = {
          ...NO_FAULTS,
          crashes: (instant) => alike(instant) && ++seen === number,
        };
      },
    };
  });
}

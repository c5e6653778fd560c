import type { ReportedTask } from "../../protocol/events.ts";
import { eventually, within } from "../eventually.ts";
import type { Drill, Party, DrillContext, Tenant } from "./context.ts";
import type { Exchange } from "./network.ts";
import type { DrillAction, DrillCall } from "./plan.ts";

/** From the request to end, for the close and then for what it handed over. */
const LIMIT_MS = 10_000;
const config = { timeouts: { closingSeconds: 1 } };

/** Work that is under way in a call of its own. */
interface Work {
  party: Party;
  name: string;
  fate: ReportedTask["fate"];
  /** Says what is wrong after the close, seen from the destination. */
  aftermath: () => Promise<string | false>;
}

export const endWithWork: Drill = {
  name: "end-with-work",
  title: "A session ends with tools running",
  needs: ["reads", "write", "firstStep"],
  async run(context) {
    const { reads = [], write, firstStep } = context.plan;
    const tenant = await context.newTenant();
    const running: Work[] = [];
    // One at a time, so that a request can be told to be one tool's.
    if (firstStep) running.push(await halfAWorkflow(context, tenant, firstStep));
    if (write) running.push(await unansweredWrite(context, tenant, write));
    for (const read of reads) running.push(await unansweredRead(context, tenant, read));
    await Promise.all(running.map((work) => end(context, work)));
    return running.map(({ name, fate }) => `${name} ${fate.replace("_", " ")}`).join(", ") + ".";
  },
};

async function end(context: DrillContext, { party, name, fate, aftermath }: Work): Promise<void> {
  const { call } = party.caller;
  const ending = party.tenant.api.call(`POST /v1/sessions/${call.sessionId}/end`);
  const [report] = await Promise.all([within(LIMIT_MS, () => call.view.report), ending]);
  const reported = report?.tasks.find((task) => task.name === name)?.fate;
  context.expect(report, `The call with ${name} did not close within ${LIMIT_MS / 1000} s.`);
  context.expect(reported === fate, `The final report has ${name} as ${reported}, not ${fate}.`);
  const problem = await aftermath();
  if (problem) context.problems.push(problem);
}

async function unansweredRead(
  context: DrillContext,
  tenant: Tenant,
  read: DrillCall,
): Promise<Work> {
  const party = await context.dial(tenant, { agent: read.agent, config });
  const call = await context.callOf(read);
  const held: Exchange[] = [];
  const stop = context.network.intercept(
    () => true,
    (exchange) => held.push(exchange),
  );
  party.caller.order(call);
  await eventually(`an HTTP request by ${call.name}`, () => held[0]).finally(stop);
  return {
    party,
    name: call.name,
    fate: "cancelled",
    async aftermath() {
      if (await within(LIMIT_MS, () => held.every(({ open }) => !open))) return false;
      context.seen.orphans++;
      return `The request of ${call.name} is still open.`;
    },
  };
}

async function unansweredWrite(
  context: DrillContext,
  tenant: Tenant,
  write: DrillAction,
): Promise<Work> {
  const party = await context.dial(tenant, { agent: write.agent, config });
  const target = await context.target(write);
  const held = await context.holdResponse(party.caller, target);
  return {
    party,
    name: write.tool,
    fate: "handed_over",
    async aftermath() {
      await held.pass();
      const route = `GET /v1/actions?sessionId=${party.caller.id}&status=succeeded`;
      const settled = await within(
        LIMIT_MS,
        async () => (await tenant.api.call<{ items: [] }>(route)).items.length,
      );
      const effects = await target.effects();
      if (!settled) return `${write.tool} was handed over, and then left with no outcome.`;
      return effects !== 1 && `${write.tool} has ${effects} effects.`;
    },
  };
}

async function halfAWorkflow(
  context: DrillContext,
  tenant: Tenant,
  step: DrillAction,
): Promise<Work> {
  const party = await context.dial(tenant, { agent: step.agent, config });
  const target = await context.target(step);
  await context.perform(party.caller, target);
  return {
    party,
    name: step.tool,
    fate: "handed_over",
    async aftermath() {
      const undone = await within(LIMIT_MS, async () => (await target.effects()) === 0);
      context.seen[undone ? "undoneTasks" : "orphans"]++;
      return !undone && `${step.tool} was not undone.`;
    },
  };
}

import type { ReportedTask } from "../../protocol/events.ts";
import { eventually, within } from "./eventually.ts";
import type { Passage } from "./network.ts";
import type { DrillAction, DrillCall } from "./plan.ts";
import type { Drill, Party, Scene, Tenant } from "./scene.ts";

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
  async run(scene) {
    const { reads = [], write, firstStep } = scene.plan;
    const tenant = await scene.newTenant();
    const running: Work[] = [];
    // One at a time, so that a request can be told to be one tool's.
    if (firstStep) running.push(await halfAWorkflow(scene, tenant, firstStep));
    if (write) running.push(await unansweredWrite(scene, tenant, write));
    for (const read of reads) running.push(await unansweredRead(scene, tenant, read));
    await Promise.all(running.map((work) => end(scene, work)));
    return running.map(({ name, fate }) => `${name} ${fate.replace("_", " ")}`).join(", ") + ".";
  },
};

async function end(scene: Scene, { party, name, fate, aftermath }: Work): Promise<void> {
  const { client } = party.caller;
  const ending = party.tenant.api.call(`POST /v1/sessions/${client.sessionId}/end`);
  const [report] = await Promise.all([within(LIMIT_MS, () => client.view.report), ending]);
  const reported = report?.tasks.find((task) => task.name === name)?.fate;
  scene.expect(report, `The call with ${name} did not close within ${LIMIT_MS / 1000} s.`);
  scene.expect(reported === fate, `The final report has ${name} as ${reported}, not ${fate}.`);
  const problem = await aftermath();
  if (problem) scene.problems.push(problem);
}

async function unansweredRead(scene: Scene, tenant: Tenant, read: DrillCall): Promise<Work> {
  const party = await scene.dial(tenant, { agent: read.agent, config });
  const call = await scene.callOf(read);
  const held: Passage[] = [];
  const stop = scene.network.intercept(
    () => true,
    (passage) => held.push(passage),
  );
  party.caller.order(call);
  await eventually(`an HTTP request by ${call.name}`, () => held[0]).finally(stop);
  return {
    party,
    name: call.name,
    fate: "cancelled",
    async aftermath() {
      if (await within(LIMIT_MS, () => held.every(({ open }) => !open))) return false;
      scene.seen.orphans++;
      return `The request of ${call.name} is still open.`;
    },
  };
}

async function unansweredWrite(scene: Scene, tenant: Tenant, write: DrillAction): Promise<Work> {
  const party = await scene.dial(tenant, { agent: write.agent, config });
  const target = await scene.target(write);
  const held = await scene.holdResponse(party.caller, target);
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

async function halfAWorkflow(scene: Scene, tenant: Tenant, step: DrillAction): Promise<Work> {
  const party = await scene.dial(tenant, { agent: step.agent, config });
  const target = await scene.target(step);
  await scene.perform(party.caller, target);
  return {
    party,
    name: step.tool,
    fate: "handed_over",
    async aftermath() {
      const undone = await within(LIMIT_MS, async () => (await target.effects()) === 0);
      scene.seen[undone ? "undoneTasks" : "orphans"]++;
      return !undone && `${step.tool} was not undone.`;
    },
  };
}

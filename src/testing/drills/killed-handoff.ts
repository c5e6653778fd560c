import { isDeepStrictEqual } from "node:util";
import type { EventPage, SessionView } from "../../protocol/session-api.ts";
import type { Connection, SimulatorEvent } from "../../simulator/index.ts";
import { eventually } from "../eventually.ts";
import type { Drill, Party, DrillContext, Tenant } from "./context.ts";

const QUESTION = "pass me on";

type Step = (event: SimulatorEvent, isFirstAgent: boolean) => boolean;

const sends = (event: SimulatorEvent, field: string) =>
  event.type === "sent" && JSON.stringify(event.frame).includes(`"${field}"`);

/** A handoff, as the model's side sees it. */
const STEPS: Record<string, Step> = {
  "the first agent gets the question": ({ type, connection }, isFirst) =>
    isFirst && type === "received" && connection.mentions(QUESTION),
  "it asks to hand off": (event, isFirst) => isFirst && sends(event, "toolCall"),
  "its connection closes": ({ type }, isFirst) => isFirst && type === "closed",
  "the second agent is set up": ({ type }, isFirst) => !isFirst && type === "ready",
  "it is given the conversation": (event, isFirst) =>
    !isFirst && event.type === "received" && "clientContent" in event.frame,
  "it begins to answer": (event, isFirst) => !isFirst && sends(event, "modelTurn"),
};

export const killedHandoff: Drill = {
  name: "killed-handoff",
  title: "The process is killed in a handoff",
  needs: ["handoff"],
  async run(context) {
    const tenant = await context.newTenant();
    const steps = Object.entries(STEPS);
    for (const [name, step] of steps) {
      const problems = await killAt(context, tenant, step);
      context.problems.push(...problems.map((problem) => `Killed as ${name}: ${problem}`));
    }
    return `kill -9 at each of ${steps.length} steps; one handoff and one answer every time.`;
  },
};

/** Has the model offer handles until the session holds one that covers its journal. */
export async function holdsCheckpoint({ caller, tenant }: Party): Promise<boolean> {
  const { context } = await tenant.api.call<SessionView>(`GET /v1/sessions/${caller.id}`);
  if (context.checkpoint?.covers) return true;
  caller.links.findLast(({ ready }) => ready)?.issueHandle();
  return false;
}

async function killAt(context: DrillContext, tenant: Tenant, step: Step): Promise<string[]> {
  const { stack, plan } = context;
  const { simulator } = stack;
  const { from, to } = plan.handoff!;
  const party = await context.dial(tenant, { agent: from });
  const { caller } = party;
  await eventually("a checkpoint", () => holdsCheckpoint(party));
  const first = caller.links[0]!;

  const { script } = simulator;
  const transfer = { call: { name: "transfer_to_agent", args: { agent_name: to } } };
  simulator.script = (turn) =>
    turn.instruction === first.instruction && turn.text.includes(QUESTION)
      ? transfer
      : script(turn);
  let restarted: Promise<void> | undefined;
  const stop = simulator.on((event) => {
    if (step(event, event.connection === first)) restarted ??= stack.killWorkerd();
  });
  try {
    const question = caller.type(QUESTION);
    await eventually("the moment to kill workerd", () => restarted !== undefined);
    await restarted;
    await context.recovery(() => caller.untilAnswered(question));
    const open = caller.links.filter((link) => link.open);
    await caller.call.end();
    return [...(await judgeJournal(party, question)), ...judgeLinks(caller.links, open)];
  } finally {
    stop();
    simulator.script = script;
  }
}

async function judgeJournal({ caller, tenant }: Party, question: string): Promise<string[]> {
  const { events } = await tenant.api.call<EventPage>(`GET /v1/sessions/${caller.id}/events`);
  const outline = (list: typeof events) => list.map(({ seq, type, at }) => [seq, type, at]);
  const [handoffs, answers] = [caller.of("handoff").length, caller.answersTo(question).length];
  return [
    handoffs !== 1 && `the caller was handed off ${handoffs} times.`,
    answers !== 1 && `the question was answered ${answers} times.`,
    !isDeepStrictEqual(outline(events), outline(caller.events)) &&
      "the caller was sent events that the journal does not hold.",
  ].filter((problem) => problem !== false);
}

function judgeLinks(links: Connection[], open: Connection[]): string[] {
  const first = links[0]!;
  const seconds = links.filter(({ instruction }) => instruction !== first.instruction);
  return [
    open.length !== 1 && `${open.length} model connections were open.`,
    open.some((link) => !seconds.includes(link)) && "the first agent still has the call.",
    seconds.some(({ sessionId }) => sessionId === first.sessionId) &&
      "the second agent resumed the first one's handle.",
  ].filter((problem) => problem !== false);
}

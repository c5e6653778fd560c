/** Every utterance, in every room, through every fault, at every moment. And each noise alone. */
import type { SessionEvent } from "../../src/protocol/events.ts";
import { MINUTE_MS, SECOND_MS } from "../../src/protocol/time.ts";
import { eventsOf } from "../../src/testing/evidence.ts";
import { seededRandom } from "../../src/testing/virtual-clock.ts";
import { FRAME_MS, type Room } from "./microphone.ts";
import { type Channel, CHANNELS, REDIAL_MS, RoomCall } from "./room-call.ts";
import type { Utterance } from "./samples.ts";
import { PLEASE_REPEAT, TO_SILENCE, type Verdict } from "./verdict.ts";

export const MOMENTS = ["before", "middle", "after"] as const;
export type Moment = (typeof MOMENTS)[number];

const LIVE_FAULTS = ["handoff", "model's handoff", "model drop", "half-open", "crash"] as const;
const FAULTS = {
  live: [...LIVE_FAULTS, "parking"],
  "live+voiceActivity": [...LIVE_FAULTS, "parking"],
  sse: [...LIVE_FAULTS, "parking"],
  phone: [...LIVE_FAULTS, "stream drop"],
} as const;
type Fault = (typeof FAULTS)[Channel][number];

/** Long enough for the first exchange, and for a detector to learn any room. */
const SETTLE_MS = 6 * SECOND_MS;
/** From the end of that to the start of a recording, which leaves room for a fault before it. */
const LEAD_MS = 2 * SECOND_MS;
const PARK_AFTER_SECONDS = 15;
const ANSWER_WITHIN_MS = MINUTE_MS;
/** Longer than a session waits on a silent model, so that a late double or gap is seen. */
const AFTERMATH_MS = 12 * SECOND_MS;

export interface Trial {
  channel: Channel;
  room: Room;
  fault: Fault;
  moment: Moment;
  utterance: Utterance;
  /** Where in its moment the fault strikes, from 0 to 1. */
  phase: number;
}

export interface Outcome extends Verdict {
  /** False if the call never parked, as it need not in unsteady noise. */
  struck: boolean;
  /** From the last word to the last answer. */
  answerMs: number | undefined;
  problems: string[];
  journal: SessionEvent[];
}

export const nameOf = ({ channel, room, fault, moment, utterance }: Trial) =>
  [channel, room.name, fault, moment, utterance.name].join(", ");

export function trialsOf(utterances: Utterance[], rooms: Room[], seed = 1): Trial[] {
  const random = seededRandom(seed);
  const conditions = CHANNELS.flatMap((channel) =>
    FAULTS[channel].flatMap((fault) =>
      // The model asks for its handoff in answer to the utterance.
      (fault === "model's handoff" ? (["after"] as const) : MOMENTS).flatMap((moment) =>
        rooms.map((room) => ({ channel, room, fault, moment })),
      ),
    ),
  );
  return conditions.flatMap((condition) =>
    utterances.map((utterance) => ({ ...condition, utterance, phase: random.next() })),
  );
}

/** From the start of the recording. `after` reaches from the last word into the answer. */
export function strikesAtMs({ spansMs }: Utterance, moment: Moment, phase: number): number {
  const [start, end] = [spansMs[0]![0], spansMs.at(-1)![1]];
  if (moment === "before") return start - 600 * phase;
  return moment === "middle" ? start + (end - start) * (0.2 + 0.6 * phase) : end + 900 * phase;
}

export async function runTrial(trial: Trial): Promise<Outcome> {
  const { channel, room, fault, utterance } = trial;
  const parks = fault === "parking";
  using call = await RoomCall.dial(channel, room, parks ? PARK_AFTER_SECONDS : undefined);
  await call.listen(SETTLE_MS);
  const struck = parks ? await speakAtParking(call, trial) : await speakThroughFault(call, trial);

  const judge = async () => call.model.judge(await call.journal(), utterance.text);
  const deadlineMs = call.microphone.elapsedMs + ANSWER_WITHIN_MS;
  while (call.microphone.elapsedMs < deadlineMs) {
    await call.listen(2 * SECOND_MS);
    const { unanswered, askedToRepeat } = await judge();
    if (!unanswered || askedToRepeat > 0) break;
  }
  await call.listen(AFTERMATH_MS);
  const journal = await call.journal();
  const verdict = call.model.judge(journal, utterance.text);
  const problems = problemsOf(trial, verdict);
  if (!struck && room.noise?.steady !== false) problems.push("never parked");
  if (fault.includes("handoff") && eventsOf(journal, "handoff").length !== 1) {
    problems.push("not handed off once");
  }
  const answer = eventsOf(journal, "utterance").findLast(({ text }) => text.startsWith("Got"));
  const answerMs = verdict.unanswered ? undefined : answer!.at - call.lastWordAt;
  return { ...verdict, struck, answerMs, problems, journal };
}

const cutsTelephone = ({ channel, fault }: Trial) =>
  channel === "phone" && (fault === "crash" || fault === "stream drop");

function problemsOf(trial: Trial, verdict: Verdict): string[] {
  const { lost, doubled, unanswered, gaps, askedToRepeat } = verdict;
  const hole = cutsTelephone(trial);
  const excused = hole && trial.moment !== "before" && gaps > 0;
  const checks = {
    lost: lost && !excused,
    doubled,
    unanswered: unanswered && !(excused && (lost || askedToRepeat > 0)),
    "a gap with no cause": !hole && gaps > 0,
    "asked to repeat": !hole && askedToRepeat > 0,
    "a hole with no gap": hole && gaps === 0,
    "lost, and not asked to repeat": excused && lost && askedToRepeat === 0,
  };
  return Object.entries(checks).flatMap(([problem, found]) => (found ? problem : []));
}

async function speakThroughFault(call: RoomCall, trial: Trial): Promise<true> {
  const { channel, fault, moment, utterance, phase } = trial;
  const { simulator } = call.world;
  call.say(utterance, LEAD_MS);
  // The new stream is up before the first word, which therefore has no excuse.
  const earlierMs = cutsTelephone(trial) && moment === "before" ? 2 * REDIAL_MS : 0;
  if (fault === "model's handoff")
    call.model.handoffs.set(utterance.text.split(" ").at(-1)!, "expert");
  await call.listen(LEAD_MS + strikesAtMs(utterance, moment, phase) - earlierMs);

  const link = simulator.connections.at(-1);
  if (fault === "handoff") void call.host.stub().transfer("expert", "test");
  else if (fault === "crash") call.host.crash();
  else if (fault === "stream drop") call.dropCaller();
  else if (fault === "model's handoff") return true;
  // SSE has no link between requests, so it is the next one that fails.
  else if (channel === "sse")
    simulator.breakNextStream(0, fault === "half-open" ? "stall" : "error");
  else if (fault === "half-open") link!.halfOpen();
  else link!.drop();
  return true;
}

const parkingTimes = new Map<string, number | undefined>();

/** How long after it has settled a call parks, if nobody speaks. */
async function parksAfterMs({ channel, room }: Trial): Promise<number | undefined> {
  const key = `${channel} ${room.name}`;
  if (!parkingTimes.has(key)) {
    using call = await RoomCall.dial(channel, room, PARK_AFTER_SECONDS);
    await call.listen(MINUTE_MS, () => call.parked);
    parkingTimes.set(key, call.parked ? call.microphone.elapsedMs - SETTLE_MS : undefined);
  }
  return parkingTimes.get(key);
}

/** Times the utterance so that its moment falls where the call parks, or would have. */
async function speakAtParking(call: RoomCall, trial: Trial): Promise<boolean> {
  const { utterance, moment, phase } = trial;
  const dueMs = await parksAfterMs(trial);
  const startMs = (dueMs ?? 0) - strikesAtMs(utterance, moment, phase);
  await call.listen(startMs - FRAME_MS);
  call.say(utterance, FRAME_MS);
  await call.listen(utterance.spansMs.at(-1)![1]);
  return dueMs !== undefined;
}

export interface NoiseOutcome {
  reconnects: number;
  askedToRepeat: number;
  parked: number;
  woken: number;
  problems: string[];
}

export async function runNoiseAlone(channel: Channel, room: Room): Promise<NoiseOutcome> {
  using call = await RoomCall.dial(channel, room);
  await call.listen(2 * MINUTE_MS);
  const journal = await call.journal();
  const causes = eventsOf(journal, "connected").map(({ cause }) => cause);
  const lines = eventsOf(journal, "utterance").map(({ text }) => text);
  const reconnects = causes.filter((cause) => cause !== "start" && cause !== "wake").length;
  const woken = causes.filter((cause) => cause === "wake").length;
  const askedToRepeat = lines.filter((text) => text === PLEASE_REPEAT).length;
  const steady = room.noise?.steady === true;
  const exchange = channel === "phone" ? "" : "hello Got 1.";
  const checks = {
    "the journal is not the one typed exchange":
      lines.filter((text) => text !== TO_SILENCE).join(" ") !== exchange,
    reconnected: reconnects > 0,
    "a gap": steady && eventsOf(journal, "gap").length > 0,
    "an error": eventsOf(journal, "error").length > 0,
    "asked to repeat": askedToRepeat > 0,
    "did not stay parked": steady && channel !== "phone" && (!call.parked || woken > 0),
  };
  const problems = Object.entries(checks).flatMap(([problem, found]) => (found ? problem : []));
  const parked = eventsOf(journal, "state").filter(({ state }) => state === "parked").length;
  return { reconnects, askedToRepeat, parked, woken, problems };
}

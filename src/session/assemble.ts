/** Builds the parts of one session, gives each what it needs, and lists the rules in their order. */
import { thrownReporter } from "../define/thrown.ts";
import type { SessionEvent } from "../protocol/events.ts";
import type { Usage } from "../protocol/model.ts";
import type { Runtime } from "../protocol/ports.ts";
import type { Deadlines } from "../storage/deadlines.ts";
import type { Outbox } from "../storage/outbox.ts";
import { ActiveAgent } from "./agent/active-agent.ts";
import { Budget } from "./agent/budget.ts";
import { Handoff } from "./agent/handoff.ts";
import { Instruction } from "./agent/instruction.ts";
import { Meter } from "./agent/meter.ts";
import { Answers } from "./answers.ts";
import { Access } from "./callers/access.ts";
import { SessionInput } from "./callers/caller-input.ts";
import { CheckIns } from "./callers/check-ins.ts";
import { Cue } from "./callers/cue.ts";
import { Playback } from "./callers/playback.ts";
import { Presence } from "./callers/presence.ts";
import { Recording } from "./callers/recording.ts";
import { Subscribers } from "./callers/subscribers.ts";
import { TakeoverTranscriber } from "./callers/takeover-transcriber.ts";
import { Takeover } from "./callers/takeover.ts";
import { Closing } from "./closing.ts";
import { PendingMessages } from "./context/pending-messages.ts";
import * as prompts from "./context/prompts.ts";
import { Conversation } from "./conversation.ts";
import { Dispatcher } from "./dispatch.ts";
import { Guardrails } from "./guardrails.ts";
import { SessionHooks } from "./hooks.ts";
import { ReplayBuffer } from "./input/replay-buffer.ts";
import { teardownWith } from "./lifecycle.ts";
import { Checkpoints } from "./link/checkpoints.ts";
import { Connection } from "./link/connection.ts";
import { Hedge } from "./link/hedge.ts";
import { SessionLease } from "./link/lease.ts";
import { Liveness } from "./link/liveness.ts";
import { Outbound } from "./outbound.ts";
import type { SessionPorts } from "./ports.ts";
import { enforceBudget } from "./spending.ts";
import { keepAlarms } from "./store/alarms.ts";
import type { OutboxMessage } from "./store/outbox-messages.ts";
import { postReports } from "./store/reports.ts";
import { Store, type StoredSession } from "./store/store.ts";
import { CATCH_UP_TICK_MS, TICK_MS } from "./timing.ts";
import { Actions, isAwaited } from "./tools/actions.ts";
import { offeredTools } from "./tools/built-ins.ts";
import { ToolDispatcher } from "./tools/dispatcher.ts";
import { Reads } from "./tools/reads.ts";
import { Relays } from "./tools/relays.ts";
import { Replies } from "./tools/reply.ts";
import { Results } from "./tools/results.ts";
import { Streams } from "./tools/streams.ts";
import type { ToolRun } from "./tools/tool-run.ts";
import { Turns } from "./turns/turns.ts";
import { Watchdog } from "./watchdog.ts";

/** What a session has from its object, and keeps when its own data has been deleted. */
export interface Environment {
  runtime: Runtime;
  ports: SessionPorts;
  deadlines: Deadlines;
  outbox: Outbox<OutboxMessage>;
  onEvents(): void;
}

export type Assembly = ReturnType<typeof assemble>;

export function assemble(environment: Environment, stored: StoredSession) {
  const { runtime, ports, deadlines, outbox } = environment;
  const { clock } = runtime;
  const { app, work } = ports;
  const store = new Store(runtime, outbox, ports, stored);
  const { record, origin } = store;
  const dispatch = new Dispatcher(runtime, store, {
    tick,
    nextTickMs,
    atPause: () => conversation.atPause,
    committing,
    committed(events: SessionEvent[]) {
      subscribers.committed(events);
      ports.observe?.(origin.principal.sessionId, events);
      environment.onEvents();
    },
    failed() {
      subscribers.remove("caller");
      subscribers.remove("operator");
      ports.restart();
    },
  });

  const agent = new ActiveAgent(store, app);
  const reportThrown = thrownReporter(runtime.log, app.redactor, work.env);
  const instruction = new Instruction({ store, clock, agent, env: work.env, reportThrown });
  const input = new ReplayBuffer(record.input.committed, agent.config.options);
  const turns = new Turns(store, input, clock);
  const meter: Meter = new Meter({
    store,
    clock,
    turn: () => turns.number,
    charge: (charge) => budget.charge(charge),
  });
  const budget = new Budget({ store, agent, meter, clock });
  const access = new Access(store, agent, clock);
  const pending = new PendingMessages(store, clock);
  const recording = new Recording(store, agent, ports.recordings);
  const subscribers: Subscribers = new Subscribers({
    store,
    input,
    liveSignals: () => [...turns.captions, ...playback.signals],
  });
  const cue: Cue = new Cue({
    agent,
    caller: () => (closing.listens && !takeover.active ? subscribers.caller : undefined),
    delayed: () =>
      record.state === "recovering" ||
      hooks.busy ||
      replies.anyBlocking ||
      tools.owedFromEarlierLink ||
      actions.inFlight,
    answerOwed: () => conversation.owesAnswer,
    input,
    playbackEndsAt: () => playback.endsAt,
  });
  const playback: Playback = new Playback(store, subscribers, recording, cue);
  const signal = subscribers.signal.bind(subscribers);
  const takeTurnNumber = () => turns.takeNumber();

  const teardown = teardownWith({
    answers: () => answers.stop(),
    answerInProgress: () => answers.cutOff(),
    playback: () => playback.stop(record.turn - 1),
    unansweredInput: () => turns.closeLastTurn(),
    takeover: () => takeover.end(),
    link: () => link.close(),
    guard: () => guard.stop(),
    hooks: () => hooks.stop(),
    reads: () => reads.cancelAll(),
    relays: () => relays.cancelAll(),
    streams: () => streams.stop(),
    streamsForNow: () => streams.suspend(),
    ringing: () => outbound.cancel(),
    actions: () => actions.withdrawAll(),
    actionsForNow: () => actions.suspend(),
    pendingMessages: () => pending.dropAll(),
    checkpoint: () => checkpoints.forget(),
    lease: () => lease.release(),
  });

  const checkpoints = new Checkpoints(store, ports.sealer);
  const admission = () => ports.admission(origin.route);
  const models = () => meter.watch(ports.models(origin.route));
  const lease = new SessionLease({ store, dispatch, agent, admission });
  const link: Connection = new Connection({
    store,
    dispatch,
    agent,
    lease,
    checkpoints,
    models,
    consumer: () => (takeover.active ? transcriber : conversation),
    prepare: () => (takeover.active ? undefined : (hooks.prepare() ?? instruction.load())),
    inputRefused: () => conversation.inputRefused(),
    gaveUp: (error) => takeover.modelLost(error),
  });

  const running = new Set<ToolRun>();
  const runNeeds = { store, dispatch, work, running };
  const hookNeeds = { agent, ports, budget, pending, link, teardown, reportThrown };
  const hooks: SessionHooks = new SessionHooks({ ...runNeeds, ...hookNeeds });
  const { verification, afterCall } = hooks;
  const replies = new Replies();
  const results: Results = new Results({
    store,
    pending,
    reportThrown,
    responseOf: prompts.responseOf,
    responded: () => conversation.responded(),
  });
  const reads = new Reads({ ...runNeeds, signal }, results);
  const streams = new Streams({ ...runNeeds, agent, results, pending, signal });
  const ledger: SessionPorts["ledger"] = (at) => ports.ledger(at);
  const actions = new Actions({ store, dispatch, agent, results, turns, ledger });
  const workBegins = (): void => answers.workBegins();
  const relays = new Relays({ store, dispatch, results, turns, pending, subscribers, workBegins });
  const builtIns = {
    store,
    agent,
    replies,
    results,
    streams,
    handOff: (...request: Parameters<Handoff["request"]>): void => handoff.request(...request),
    requestHuman: (reason: string): void => takeover.request(reason, agent.name),
    endCall: (): void => closing.afterGoodbye({ reason: "agent" }),
  };
  const runners = { reads, relays, streams, actions };
  const tools: ToolDispatcher = new ToolDispatcher({
    store,
    dispatch,
    replies,
    results,
    ...runners,
    signal,
    offered: () => offeredTools(builtIns),
    checkAllowed(name) {
      closing.checkToolCall();
      budget.checkToolCall();
      agent.checkTool(name);
    },
    cleared: async (reply) => guard.clear(reply),
    workBegins,
  });

  const liveness = new Liveness(input);
  const chargeAside = (usage: Usage) =>
    budget.charge({ turn: turns.number, model: link.model, usage, startedAt: clock.now() });
  const hedge = new Hedge({
    store,
    dispatch,
    lease,
    connection: link,
    models,
    charge: chargeAside,
  });
  const talk = { store, clock, agent, input, turns, pending, tools, replies, playback };
  const linkParts = { connection: link, checkpoints, liveness, hedge };
  const answers: Answers = new Answers({
    ...talk,
    ...linkParts,
    signal,
    sayNow,
    charge: (charge) => budget.charge(charge),
    wordsCame: (now) => guard.tick(now),
    answered() {
      handoff.answered();
      hedge.answered();
      tools.answered();
      record.restarts.count = 0;
    },
  });
  const conversation: Conversation = new Conversation({
    ...talk,
    ...linkParts,
    answers,
    instruction: () => prompts.instruction(instruction.text, origin, verification.pending?.asksFor),
  });
  const yieldTurn = (keepAnswer: boolean) => answers.yieldTurn(keepAnswer);
  const handoff: Handoff = new Handoff({ store, agent, link, teardown, yieldTurn });
  const closing: Closing = new Closing({
    store,
    dispatch,
    agent,
    link,
    conversation,
    turns,
    listener: () => (takeover.active ? takeover : conversation),
    actions,
    recording,
    afterCall,
    teardown,
    running,
  });

  const transcriber = new TakeoverTranscriber({
    store,
    clock,
    agent,
    instruction: prompts.TRANSCRIBE_ONLY,
    habitsOf: (model) => turns.habitsOf(model),
    nextTurn: takeTurnNumber,
    charge: chargeAside,
  });
  const callers = { store, dispatch, agent, input, subscribers, recording, link, teardown };
  const takeover: Takeover = new Takeover({
    ...callers,
    transcriber,
    closing,
    takeTurnNumber,
    agentResumes: (why) => pending.takeoverEnded(why),
    wake: () => presence.wake(),
  });
  const guarded = { work, reportThrown, turns, pending, takeover, closing };
  const guard: Guardrails = new Guardrails({ ...callers, ...guarded });
  const inputNeeds = { playback, cue, takeover, conversation, actions, verification, closing };
  const presence: Presence = new Presence({
    ...callers,
    closing,
    conversation,
    activity,
    resumeWork() {
      actions.resume();
      streams.resume();
    },
    inputOf: (caller) =>
      new SessionInput({ ...callers, ...inputNeeds, streams, relays, presence }, caller),
  });

  const outbound = new Outbound({ store, dispatch, ports, actions, pending, presence, closing });
  const checkIns = new CheckIns({
    agent,
    turns,
    input,
    listening: () => record.state === "live" && subscribers.caller !== undefined && closing.listens,
    busy: (now) =>
      conversation.owesAnswer ||
      now < playback.endsAt ||
      tools.open.some(isAwaited) ||
      record.takeover !== undefined,
    checkIn: () => sayNow("check-in", prompts.CHECK_IN),
    hangUp() {
      sayNow("goodbye", prompts.SILENT_GOODBYE);
      closing.afterGoodbye({ reason: "silence" });
    },
  });

  function sayNow(topic: string, text: string): void {
    pending.add({ topic, text });
    conversation.interject();
  }

  function activity() {
    const { answered } = turns.state;
    if (answered.length > 0 || reads.open.length > 0 || actions.inFlight) return "busy";
    const quiet = conversation.quietMs !== undefined && input.after().length === 0;
    return quiet && tools.open.length === 0 ? "idle" : "waiting";
  }

  const spending = { store, budget, turns, link, takeover, presence, closing, teardown, sayNow };
  const rules = [
    guard,
    handoff,
    actions,
    relays,
    streams,
    takeover,
    new Watchdog({ ...talk, ...linkParts, conversation, answers, sayNow }),
    conversation,
    meter,
    { tick: (now: number) => enforceBudget(spending, now) },
    link,
    checkIns,
    presence,
    outbound,
  ];

  function tick(now: number): void {
    for (const rule of rules) if (store.open) rule.tick(now);
    closing.tick(now);
    cue.tick(now);
    subscribers.tick(lease.position);
  }

  function nextTickMs(): number | undefined {
    const asleep = (record.state === "parked" || record.state === "closed") && !link.wanted;
    // Held speech is only in memory, so the object must not be evicted.
    const done = running.size === 0 && !(store.open && turns.hasUnheardSpeech);
    if (asleep && subscribers.empty && done) return undefined;
    return subscribers.catchingUp ? CATCH_UP_TICK_MS : TICK_MS;
  }

  function committing(now: number): void {
    input.store(record.input);
    recording.committing();
    postReports({ store, dispatch, outbox, budget, traced: ports.exportSpans && app }, now);
    keepAlarms(deadlines, record, { endsAt: budget.endsAt, policy: agent.policy }, now);
  }

  return {
    dispatch,
    store,
    agent,
    access,
    meter,
    budget,
    input,
    turns,
    pending,
    checkpoints,
    lease,
    link,
    conversation,
    tools,
    actions,
    streams,
    teardown,
    handoff,
    closing,
    hooks,
    subscribers,
    takeover,
    transcriber,
    presence,
    outbound,
  };
}

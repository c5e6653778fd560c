/** Checks each tool call, hands it to the runner for its kind, and sees that it is answered once. */
import { parseInput } from "../../define/input.ts";
import type { AnyTool } from "../../define/types.ts";
import { toolFailure } from "../../define/work.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Scheduling, ToolCall } from "../../protocol/model.ts";
import type { Json, JsonObject } from "../../protocol/ports.ts";
import { withDeadline } from "../../protocol/time.ts";
import type { Parts } from "../parts.ts";
import { earlierCall } from "../prompts.ts";
import type { Turn } from "../turn.ts";
import type { BuiltIn } from "./built-ins.ts";
import { type Call, responseOf } from "./call-log.ts";
import { Reply } from "./reply.ts";

export class Calls {
  readonly #parts: Parts;
  #replies: Reply[] = [];
  #lastTurn = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Every read, stream and action that has not ended. */
  get open(): Call[] {
    const { reads, streams, actions } = this.#parts;
    return [...reads.open, ...streams.open, ...actions.open];
  }

  get anyOwed(): boolean {
    return this.#replies.some((reply) => reply.owed);
  }

  /** True while the model is waiting for us. */
  get anyBlocking(): boolean {
    return this.#replies.some((reply) => reply.owed && reply.blocking);
  }

  blockedOnlyBy(reply: Reply): boolean {
    return this.#replies.every((other) => other === reply || !other.owed || !other.blocking);
  }

  madeIn(turn: number): boolean {
    return this.#lastTurn === turn;
  }

  dispatch(toolCalls: ToolCall[], turn: Turn): void {
    const { agent, connection, store } = this.#parts;
    if (this.madeIn(turn.number)) store.record.counters.llmCalls += 1;
    this.#lastTurn = turn.number;
    this.#replies = this.#replies.filter((reply) => reply.owed);
    for (const toolCall of toolCalls) {
      if (this.#replies.some((reply) => reply.toolCall.id === toolCall.id)) continue;
      const tool = agent.offered(toolCall.name);
      const background = tool?.kind === "read" && tool.background !== undefined;
      const blocking = !(background && connection.traits.nonBlockingTools);
      const reply = new Reply(connection.link, toolCall, blocking);
      const call = this.#newCall(toolCall, tool, turn.number);
      turn.awaitsResult ||= blocking;
      this.#replies.push(reply);
      this.#parts.spawn(async () => {
        try {
          await this.#start(call, reply, tool);
        } catch (error) {
          if (store.open) this.finish(call, reply, { error });
        }
      });
    }
  }

  cancel(ids: string[]): void {
    for (const reply of this.#replies) {
      if (reply.owed && ids.includes(reply.toolCall.id)) reply.cancel();
    }
  }

  linkEnded(): void {
    for (const reply of this.#replies.splice(0)) reply.expire();
    this.#lastTurn = 0;
  }

  /** Ends a call with a result or an error: answers the model first, and then journals it. */
  finish(
    call: Call,
    reply: Reply | undefined,
    outcome: { result: Json } | { error: unknown },
    scheduling?: Scheduling,
  ): void {
    if ("error" in outcome) {
      call.status = "failed";
      const { code, message } = toolFailure(outcome.error);
      call.error = { code, message: this.#parts.redaction.text(message) };
    } else {
      call.status = "succeeded";
      call.result = this.#parts.redaction.result(outcome.result);
    }
    const response = "result" in outcome ? { output: outcome.result } : responseOf(call);
    if (!reply?.cancelled) this.report(call, reply, { response, scheduling });
    this.journal(call);
  }

  /** Tells the model how a call stands: as its answer if that is still owed, or else as a note. */
  report(
    call: Call,
    reply: Reply | undefined,
    options: { response?: JsonObject; scheduling?: Scheduling | undefined; topic?: string } = {},
  ): void {
    const { notes } = this.#parts;
    const { scheduling, topic = call.callId } = options;
    const stored = responseOf(call);
    const note = { topic, callId: call.callId, text: earlierCall(call.name, call.args, stored) };
    const answered = reply?.send(options.response ?? stored, scheduling);
    if (scheduling === "SILENT" && !(answered && reply?.blocking)) {
      if (!answered) notes.mention(topic, note.text);
    } else if (answered) {
      notes.oweAgainIfLost(note);
    } else {
      notes.owe(note);
    }
    if (answered) this.#parts.dialogue.answeredCall();
  }

  journal(call: Call): void {
    const { store } = this.#parts;
    const { turn, callId, name, args, result, error, startedAt } = call;
    const status = call.status === "open" ? "started" : call.status;
    if (call.status !== "open") delete call.request;
    store.calls.stage(call);
    store.stage({ type: "tool", turn, callId, name, args, status, result, error, startedAt });
  }

  #newCall({ id, name, args }: ToolCall, tool: AnyTool | BuiltIn | undefined, turn: number): Call {
    const { store, redaction, agent, clock } = this.#parts;
    const number = (store.record.counters.toolCalls += 1);
    const fits = JSON.stringify(args).length <= LIMITS.toolArgumentBytes;
    return {
      number,
      callId: `call_${number}`,
      modelCallId: id.slice(0, 200),
      kind: tool && tool.kind !== "built-in" ? tool.kind : "read",
      name: name.slice(0, 128),
      args: fits ? redaction.strings(args) : {},
      agent: agent.name,
      turn,
      startedAt: clock.now(),
      status: "open",
      ...(fits && { request: args }),
    };
  }

  async #start(call: Call, reply: Reply, offered: AnyTool | BuiltIn | undefined): Promise<void> {
    const { agent, audience, reads, streams, actions, clock, store } = this.#parts;
    const tool = this.#permitted(call, offered);
    const { turn, callId, name } = call;
    audience.signal({ type: "tool.started", turn, callId, name });
    const args = reply.toolCall.args;
    if (tool.kind === "built-in") return tool.run(args, call, reply);

    const input = await withDeadline(clock, tool.limits.timeoutMs, parseInput(tool, args));
    // Nothing has begun, so a call that has lost its reason can simply be forgotten.
    if (reply.cancelled || !store.open || agent.name !== call.agent) return;
    if (tool.kind === "read") reads.start(tool, input, call, reply);
    else if (tool.kind === "stream") streams.start(tool, input, call, reply);
    else actions.start(tool, input, call, reply);
  }

  #permitted(call: Call, tool: AnyTool | BuiltIn | undefined): AnyTool | BuiltIn {
    const { agent, budget, store } = this.#parts;
    budget.checkToolCall();
    if (!tool) throw agent.whyNotOffered(call.name);
    if (!call.request) {
      const message = `The arguments are over ${LIMITS.toolArgumentBytes} bytes.`;
      throw new HoldlineError("invalid_arguments", message);
    }
    if (tool.kind === "built-in") return tool;
    if (!store.record.verified && !tool.allowUnverified) {
      throw new HoldlineError("unverified_caller", `${call.name} needs a verified caller.`);
    }
    if (Math.max(this.open.length, this.#replies.length - 1) >= LIMITS.openToolCalls) {
      throw new HoldlineError("rate_limited", `${LIMITS.openToolCalls} calls are already running.`);
    }
    return tool;
  }
}

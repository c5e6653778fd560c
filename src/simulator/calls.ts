/** The function calls that one connection has made, and what became of each. */
import { randomHex } from "../protocol/ids.ts";
import type { JsonObject } from "../protocol/ports.ts";
import { invalid } from "./closes.ts";
import type { LiveState } from "./live-state.ts";
import type { FunctionResponse } from "./requests.ts";
import type { ToolCall } from "./script.ts";
import { declarationsOf } from "./setup.ts";

export interface OpenCall {
  id: string;
  name: string;
  args: JsonObject;
  blocking: boolean;
}

export interface CallRecord extends OpenCall {
  state: "open" | "answered" | "cancelled";
}

export class Calls {
  readonly made: CallRecord[] = [];
  /** Responses that answered no open call: to a dead or cancelled id, or for a second time. */
  readonly ignored: FunctionResponse[] = [];
  readonly #live: LiveState;
  #open: CallRecord[] = [];
  /** Open in the snapshot that this connection resumed from. */
  readonly #inherited: CallRecord[];

  constructor(live: LiveState, inherited: OpenCall[]) {
    this.#live = live;
    this.#inherited = inherited.map((call) => ({ ...call, state: "open" }));
  }

  get open(): OpenCall[] {
    return this.#open;
  }

  get blocked(): boolean {
    return this.#open.some((call) => call.blocking);
  }

  make(calls: ToolCall[]): void {
    const live = this.#live;
    const { callIds } = live.world.switches;
    const functionCalls = calls.map(({ name, args = {} }) => {
      const id = `fc_${callIds === "repeating" ? this.made.length : randomHex(live.world.random, 8)}`;
      const record: CallRecord = { id, name, args, blocking: this.#blocks(name), state: "open" };
      this.made.push(record);
      this.#open = [...this.#open, record];
      live.context = live.context.add({ kind: "call", id, name, args });
      return callIds === "absent" && live.platform === "vertex"
        ? { name, args }
        : { name, args, id };
    });
    live.send({ toolCall: { functionCalls } });
  }

  /** Cancels the open calls that are `doomed`, and returns them. */
  cancel(doomed: (call: OpenCall) => boolean): OpenCall[] {
    const cancelled = this.#open.filter(doomed);
    if (cancelled.length === 0) return [];
    this.#open = this.#open.filter((call) => !doomed(call));
    for (const call of cancelled) call.state = "cancelled";
    this.#live.send({ toolCallCancellation: { ids: cancelled.map(({ id }) => id) } });
    return cancelled;
  }

  /** Returns the call that `answer` was taken for, if any. */
  settle(answer: FunctionResponse): OpenCall | undefined {
    const live = this.#live;
    const { id, name, response, willContinue } = answer;
    if (live.platform === "developer" && !id) throw invalid("FunctionResponse.id is required.");
    if (live.platform === "vertex" && willContinue !== undefined) {
      throw invalid(`Invalid JSON payload received. Unknown name "willContinue"`);
    }
    const inherited = live.world.switches.oldCallIds === "accept" ? this.#inherited : [];
    const call = [...this.#open, ...inherited].find(
      (it) => it.state === "open" && it.name === name && it.id === (id ?? it.id),
    );
    if (!call) {
      this.ignored.push(answer);
      return undefined;
    }
    if (call.blocking || !willContinue) {
      call.state = "answered";
      this.#open = this.#open.filter((other) => other !== call);
    }
    live.context = live.context.add({ kind: "result", id: call.id, name, response });
    return call;
  }

  #blocks(name: string): boolean {
    const { agent, model } = this.#live;
    const behavior = declarationsOf(agent.declared).find((it) => it.name === name)?.behavior;
    if (behavior) return behavior === "BLOCKING";
    return model.nonBlocking === "never" || model.nonBlocking === "opt-in";
  }
}

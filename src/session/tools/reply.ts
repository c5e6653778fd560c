import { LIMITS } from "../../protocol/limits.ts";
import type { ModelLink, Scheduling, ToolCall } from "../../protocol/model.ts";
import type { JsonObject } from "../../protocol/ports.ts";

/** The one answer that a model's tool call is owed. */
export class Reply {
  readonly toolCall: ToolCall;
  readonly blocking: boolean;
  /** Called if the model cancels the call, which may cross with its answer. */
  onCancel: (() => void) | undefined;
  cancelled = false;
  #link: ModelLink | undefined;

  constructor(link: ModelLink, toolCall: ToolCall, blocking: boolean) {
    this.#link = link;
    this.toolCall = toolCall;
    this.blocking = blocking;
  }

  get owed(): boolean {
    return this.#link !== undefined;
  }

  /** False if the call can no longer be answered: it has been, or its id is dead. */
  send(response: JsonObject, scheduling?: Scheduling): boolean {
    const link = this.#link;
    this.#link = undefined;
    this.onCancel = undefined;
    link?.answer(this.toolCall, response, scheduling);
    return link !== undefined;
  }

  cancel(): void {
    this.expire();
    this.cancelled = true;
    this.onCancel?.();
  }

  expire(): void {
    this.#link = undefined;
  }
}

/** The replies that the current link is owed. */
export class Replies {
  #replies: Reply[] = [];

  get owed(): Reply[] {
    return this.#replies.filter(({ owed }) => owed);
  }

  /** True while the model is waiting for us. */
  get anyBlocking(): boolean {
    return this.#replies.some(({ owed, blocking }) => owed && blocking);
  }

  add(reply: Reply): void {
    const answered = this.#replies.filter(({ owed }) => !owed).slice(-LIMITS.openToolCalls);
    this.#replies = [...answered, ...this.owed, reply];
  }

  cancel(id: string): void {
    const reply = this.#replies.findLast(({ toolCall }) => toolCall.id === id);
    if (!reply?.cancelled) reply?.cancel();
  }

  expireAll(): void {
    for (const reply of this.#replies.splice(0)) reply.expire();
  }
}

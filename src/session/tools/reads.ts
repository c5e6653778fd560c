import { toJson } from "../../define/input.ts";
import type { Tool } from "../../define/types.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Parts } from "../parts.ts";
import { failure } from "../prompts.ts";
import type { Call } from "./call-log.ts";
import type { Reply } from "./reply.ts";
import { ToolRun } from "./tool-run.ts";

/** Runs reads. They outlive a link but not a crash, and write nothing before their answer. */
export class Reads {
  readonly #parts: Parts;
  readonly #runs = new Map<ToolRun, Reply>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get open(): Call[] {
    return [...this.#runs.keys()].map(({ call }) => call);
  }

  start(tool: Tool, input: unknown, call: Call, reply: Reply): void {
    const run = new ToolRun(this.#parts, tool, call);
    this.#runs.set(run, reply);
    reply.onCancel = () => this.#cancel(run);
    run.start(
      async () => toJson(await tool.run(input, run.ctx), LIMITS.toolResultBytes),
      (outcome) => {
        this.#runs.delete(run);
        this.#parts.calls.finish(call, reply, outcome, tool.background);
      },
    );
  }

  /** True while a read whose link has died is working on a result that the model is waiting for. */
  get owedFromEarlierLink(): boolean {
    const { agent, calls } = this.#parts;
    return this.open.some((call) => {
      const tool = agent.offered(call.name);
      return tool?.kind === "read" && !tool.background && !calls.madeIn(call.turn);
    });
  }

  cancelAll(): void {
    for (const [run, reply] of this.#runs) {
      // A model that is left waiting could not say its goodbye.
      reply.send(failure({ code: "session_closed", message: "The call is ending." }));
      this.#cancel(run);
    }
  }

  #cancel(run: ToolRun): void {
    if (!this.#runs.delete(run)) return;
    run.call.status = "cancelled";
    run.stop();
    this.#parts.calls.journal(run.call);
  }
}

import { toJson } from "../../define/input.ts";
import type { Tool } from "../../define/types.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Call } from "../store/call-log.ts";
import type { Reply } from "./reply.ts";
import type { Results } from "./results.ts";
import { type RunNeeds, ToolRun } from "./tool-run.ts";

/** Runs reads. They outlive a link but not a crash, and write nothing before their answer. */
export class Reads {
  readonly #needs: RunNeeds;
  readonly #results: Results;
  readonly #reads = new Map<Call, { run: ToolRun; tool: Tool; reply: Reply }>();

  constructor(needs: RunNeeds, results: Results) {
    this.#needs = needs;
    this.#results = results;
  }

  get open(): Call[] {
    return [...this.#reads.keys()];
  }

  /** True while a read whose link has died is working on a result that the model is waiting for. */
  get owedFromEarlierLink(): boolean {
    return this.#reads.values().some(({ tool, reply }) => !tool.background && !reply.owed);
  }

  start(tool: Tool, input: unknown, call: Call, reply: Reply): void {
    const run = new ToolRun(this.#needs, tool.limits, call);
    this.#reads.set(call, { run, tool, reply });
    reply.onCancel = () => this.#cancel(call);
    run.start(
      async () => toJson(await tool.run(input, run.ctx), LIMITS.toolResultBytes),
      (outcome) => {
        this.#reads.delete(call);
        this.#results.finish(call, reply, outcome, tool.background);
      },
    );
  }

  cancelAll(): void {
    for (const call of this.open) this.#cancel(call);
  }

  #cancel(call: Call): void {
    const read = this.#reads.get(call);
    this.#reads.delete(call);
    read?.run.stop();
    if (read) this.#results.cancel(call, read.reply);
  }
}

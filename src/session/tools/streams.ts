import { parseInput, toJson } from "../../define/input.ts";
import type { StreamContext, StreamingTool } from "../../define/types.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Json } from "../../protocol/ports.ts";
import { sleep } from "../../protocol/time.ts";
import type { Parts } from "../parts.ts";
import { streamUpdate } from "../prompts.ts";
import type { Call } from "./call-log.ts";
import type { Reply } from "./reply.ts";
import { ToolRun } from "./tool-run.ts";
import { LatestFrame } from "./video.ts";

/** A generator that never waits would otherwise starve the audio. */
const MIN_UPDATE_INTERVAL_MS = 50;
/** Each update that the model is told stays in its context, and is billed on every later turn. */
const MIN_MODEL_INTERVAL_MS = 1000;

interface Stream {
  run: ToolRun;
  tool: StreamingTool;
  unsent?: Json;
  toldAt: number;
}

/** Runs streaming tools. An open one is stored, and starts again when its session does. */
export class Streams {
  readonly video = new LatestFrame();
  readonly #parts: Parts;
  readonly #streams = new Set<Stream>();
  /** Stored streams that are not running, because the session has crashed or parked. */
  #suspended: Call[];

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#suspended = parts.store.calls.open("stream");
  }

  get open(): Call[] {
    return [...this.#suspended, ...[...this.#streams].map(({ run }) => run.call)];
  }

  start(tool: StreamingTool, input: unknown, call: Call, reply: Reply): void {
    const { calls, store, turns } = this.#parts;
    const request = JSON.stringify(call.request);
    const running = this.open.find(
      (other) => other.name === call.name && JSON.stringify(other.request) === request,
    );
    calls.report(running ?? call, reply);
    if (running) return;
    turns.stageQuestion();
    calls.journal(call);
    store.commit();
    this.#run(tool, call, Promise.resolve(input));
  }

  resume(): void {
    const { agent, calls } = this.#parts;
    for (const call of this.#suspended.splice(0)) {
      const tool = agent.offered(call.name);
      if (tool?.kind === "stream") this.#run(tool, call, parseInput(tool, call.request ?? {}));
      else calls.finish(call, undefined, { error: agent.whyNotOffered(call.name) });
    }
  }

  suspend(): void {
    for (const { run } of this.#streams) {
      this.#suspended.push({ ...run.call });
      run.call.status = "cancelled";
      run.stop();
    }
    this.#streams.clear();
    this.video.clear();
  }

  /** Stops the streams that `which` picks, and returns how many there were. */
  stop(which: (call: Call) => boolean = () => true): number {
    const { calls, notes } = this.#parts;
    const stopped = this.open.filter(which);
    for (const call of stopped) {
      call.status = "cancelled";
      notes.drop(updateTopic(call));
      calls.journal(call);
    }
    this.#suspended = this.#suspended.filter((call) => call.status === "open");
    for (const stream of this.#streams) {
      if (stream.run.call.status === "open") continue;
      this.#streams.delete(stream);
      stream.run.stop();
    }
    return stopped.length;
  }

  /** Passes each stream's newest update on to the model. */
  review(): void {
    const { notes, clock } = this.#parts;
    for (const stream of this.#streams) {
      const { unsent, run, tool } = stream;
      if (unsent === undefined || clock.now() - stream.toldAt < MIN_MODEL_INTERVAL_MS) continue;
      const text = streamUpdate(run.call.name, unsent);
      notes.mention(updateTopic(run.call), text, tool.updates === "WHEN_IDLE");
      stream.toldAt = clock.now();
      delete stream.unsent;
    }
  }

  #run(tool: StreamingTool, call: Call, input: Promise<unknown>): void {
    const { clock, calls, notes } = this.#parts;
    // A restart does not extend the deadline.
    const timeoutMs = Math.max(0, call.startedAt + tool.limits.timeoutMs - clock.now());
    const run = new ToolRun(this.#parts, { ...tool, limits: { ...tool.limits, timeoutMs } }, call);
    const stream: Stream = { run, tool, toldAt: 0 };
    this.#streams.add(stream);
    run.start(
      async () => this.#pump(stream, await input),
      (outcome) => {
        this.#streams.delete(stream);
        notes.drop(updateTopic(call));
        const quiet = "result" in outcome && tool.updates === "SILENT";
        calls.finish(call, undefined, outcome, quiet ? "SILENT" : undefined);
      },
    );
  }

  async #pump(stream: Stream, input: unknown): Promise<Json> {
    const { clock, audience } = this.#parts;
    const { run, tool } = stream;
    const { signal } = run.ctx;
    const { callId, name } = run.call;
    const ctx: StreamContext = {
      ...run.ctx,
      frames: () => this.video.frames(signal),
      sleep: (ms) => sleep(clock, ms, signal),
    };
    let lastUpdate: Json = null;
    for await (const value of tool.run(input, ctx)) {
      if (signal.aborted) break;
      lastUpdate = toJson(value, LIMITS.journaledResultBytes);
      stream.unsent = lastUpdate;
      run.keepState();
      audience.signal({ type: "tool.update", callId, name, update: lastUpdate });
      await ctx.sleep(MIN_UPDATE_INTERVAL_MS);
    }
    return { status: "finished", lastUpdate };
  }
}

function updateTopic(call: Call): string {
  return `${call.callId} update`;
}

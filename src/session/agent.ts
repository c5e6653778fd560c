import { findAgent, resolveConfig } from "../define/config.ts";
import type { Agent, AnyTool } from "../define/types.ts";
import { sessionInfo } from "../define/work.ts";
import { HoldlineError } from "../protocol/errors.ts";
import type { ToolDeclaration } from "../protocol/model.ts";
import { allows, type Policy } from "../protocol/policy.ts";
import type { ResolvedConfig } from "../protocol/run-config.ts";
import type { AgentUpdate } from "../protocol/session-api.ts";
import type { Parts } from "./parts.ts";
import { askToVerify, ON_THE_PHONE, PREAMBLE } from "./prompts.ts";
import { type BuiltIn, builtInsOf } from "./tools/built-ins.ts";

/** The agent that has the call, as its definition, the session and the policy shape it. */
export class ActiveAgent {
  readonly #parts: Parts;
  #resolved: { revision: number; config: ResolvedConfig } | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get name(): string {
    return this.#parts.store.record.agent;
  }

  /** A deploy may have removed the agent. The session must still be able to close. */
  get definition(): Agent {
    const { agents } = this.#parts.ports.app;
    return agents.find(({ name }) => name === this.name) ?? agents[0];
  }

  get policy(): Policy {
    const { record, origin } = this.#parts.store;
    return record.latestPolicy ?? origin.policy;
  }

  get config(): ResolvedConfig {
    const { store, ports } = this.#parts;
    const { origin, record } = store;
    if (this.#resolved?.revision !== record.setupRevision) {
      const { config: own, policy, platform } = origin;
      const config = resolveConfig(ports.app, this.definition, own, policy, platform);
      this.#resolved = { revision: record.setupRevision, config };
    }
    return this.#resolved.config;
  }

  get handoffTargets(): Agent[] {
    const { app } = this.#parts.ports;
    const names = this.definition.handoffs.filter((name) => this.permits("agents", name));
    return names.map((name) => findAgent(app, name));
  }

  /** A session keeps a right only while its own policy and the tenant's latest both grant it. */
  permits(list: "agents" | "tools", name: string): boolean {
    return allows(this.#parts.store.origin.policy, list, name) && allows(this.policy, list, name);
  }

  instruction(): string {
    const { store, ports, verification } = this.#parts;
    const { update, appState } = store.record;
    const own = update.instruction ?? findAgent(ports.app, this.name).instruction;
    const ctx = { ...sessionInfo(store.principal, this.name), state: structuredClone(appState) };
    const check = verification.pending;
    try {
      const text = typeof own === "string" ? own : own(ctx);
      const phone = store.origin.channel === "phone" ? [ON_THE_PHONE] : [];
      return [text, PREAMBLE, ...phone, ...(check ? [askToVerify(check.asksFor)] : [])].join(
        "\n\n",
      );
    } catch (cause) {
      const message = `Agent "${this.name}": its instruction function threw.`;
      throw new HoldlineError("invalid_definition", message, { cause });
    }
  }

  declarations(): ToolDeclaration[] {
    return this.#tools().map((tool) => ({
      name: tool.name,
      description: tool.description,
      parameters: tool.parameters,
      blocking: tool.kind !== "read" || tool.background === undefined,
    }));
  }

  offered(name: string): AnyTool | BuiltIn | undefined {
    return this.#tools().find((tool) => tool.name === name);
  }

  whyNotOffered(name: string): HoldlineError {
    return this.definition.tools.some((tool) => tool.name === name)
      ? new HoldlineError("policy_denied", `${name} is not allowed in this call.`)
      : new HoldlineError("unknown_tool", `Agent "${this.name}" has no tool "${name}".`);
  }

  update(update: AgentUpdate, by: string): void {
    const { store } = this.#parts;
    const unknown = update.tools?.find(
      (name) => !this.definition.tools.some((tool) => tool.name === name),
    );
    if (unknown !== undefined) {
      throw new HoldlineError("invalid_request", this.whyNotOffered(unknown).message);
    }
    const { instruction = store.record.update.instruction, tools = store.record.update.tools } =
      update;
    store.record.update = { instruction, tools };
    store.stage({ type: "agent.updated", by });
    this.#changed();
  }

  followPolicy(policy: Policy): void {
    if (policy.version <= this.policy.version) return;
    const names = () => JSON.stringify([this.#tools(), this.handoffTargets].flat(), ["name"]);
    const before = names();
    this.#parts.store.record.latestPolicy = policy;
    if (names() !== before) this.#changed();
  }

  /** The link is replaced at its next quiet point, and the streams of withdrawn tools stop now. */
  #changed(): void {
    const { store, streams } = this.#parts;
    store.record.setupRevision += 1;
    streams.stop(({ name }) => !this.offered(name));
    store.touch();
  }

  #tools(): (AnyTool | BuiltIn)[] {
    const narrowed = this.#parts.store.record.update.tools;
    const own = this.definition.tools.filter(
      ({ name }) =>
        this.permits("agents", this.name) &&
        this.permits("tools", name) &&
        (narrowed?.includes(name) ?? true),
    );
    const hasStreams = own.some(({ kind }) => kind === "stream");
    return [...own, ...builtInsOf(this.#parts, hasStreams)];
  }
}

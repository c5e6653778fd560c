/**
 * A handoff is one commit: the new agent, the end of the old one's handle and work, and the question
 * that is still owed an answer. A crash before it leaves the old agent, and a crash after it the new.
 */
import { checkSameCaller, checkSession, findAgent, resolveConfig } from "../define/config.ts";
import { HoldlineError } from "../protocol/errors.ts";
import type { Parts } from "./parts.ts";
import type { Reply } from "./tools/reply.ts";

/** Handoffs in a row, with no answer between them. */
const MAX_BOUNCES = 3;

export class Handoff {
  readonly #parts: Parts;
  #requested: { to: string; reply: Reply } | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The model's request waits for the other calls of its turn, whose results then go along. */
  request(to: string, reply: Reply): void {
    const { agent, store } = this.#parts;
    if (!agent.handoffTargets.some(({ name }) => name === to)) {
      const names = agent.handoffTargets.map(({ name }) => name).join(", ");
      throw new HoldlineError("handoff_refused", `The call can go only to: ${names}.`);
    }
    if (store.record.bounces >= MAX_BOUNCES) {
      const message = "The call has been passed on too often. Answer the caller yourself.";
      throw new HoldlineError("handoff_refused", message);
    }
    if (this.#requested?.reply.owed) {
      throw new HoldlineError("handoff_refused", "The call is already being passed on.");
    }
    this.#requested = { to, reply };
  }

  review(): void {
    if (!this.#requested) return;
    const { to, reply } = this.#requested;
    if (reply.owed && !this.#parts.calls.blockedOnlyBy(reply)) return;
    this.#requested = undefined;
    if (!reply.owed) return;
    this.#parts.dialogue.letPlay();
    this.#parts.store.record.bounces += 1;
    this.#switchTo(to);
  }

  force(to: string, by: string): void {
    const { ports, store, agent } = this.#parts;
    const { config, policy, platform } = store.origin;
    checkSession(ports.app, to, config, agent.policy, platform);
    const next = resolveConfig(ports.app, findAgent(ports.app, to), config, policy, platform);
    checkSameCaller(agent.config.options, next.options, agent.name);
    if (!agent.permits("agents", to)) {
      throw new HoldlineError("handoff_refused", `This session cannot pass to agent "${to}".`);
    }
    if (to !== agent.name) this.#switchTo(to, by);
  }

  #switchTo(to: string, by?: string): void {
    const { store, connection, reads, streams, checkpoints, agent, turns } = this.#parts;
    const { record } = store;
    const wasConnected = connection.wanted;
    const turn = Math.max(0, turns.answering ? turns.number : record.turn - 1);
    connection.close();
    reads.cancelAll();
    streams.stop();
    checkpoints.forget();
    store.stage({ type: "handoff", turn, from: agent.name, to, by });
    Object.assign(record, { agent: to, update: {}, setupRevision: record.setupRevision + 1 });
    if (wasConnected) connection.reopen("handoff");
    else store.commit();
  }
}

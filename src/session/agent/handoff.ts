/**
 * A handoff is one commit: the new agent, the end of the old one's handle and work, and the question
 * that is still owed an answer. A crash before it leaves the old agent, and a crash after it the new.
 */
import { checkSameCaller, checkSession, findAgent } from "../../define/config.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import type { Teardown } from "../lifecycle.ts";
import type { LinkControl } from "../ports.ts";
import type { StoreSlice } from "../store/store.ts";
import type { ActiveAgent } from "./active-agent.ts";

/** Handoffs in a row, with no answer between them. */
const MAX_BOUNCES = 3;

interface Needs {
  store: StoreSlice<"bounces">;
  agent: ActiveAgent;
  link: LinkControl;
  teardown: Teardown;
  /** Lets what the agent has said so far play on and stand. Returns the number of its last turn. */
  yieldTurn(keepAnswer: boolean): number;
}

type RequestStatus = () => "waiting" | "ready" | "cancelled";

export class Handoff {
  readonly #needs: Needs;
  #requested: { to: string; status: RequestStatus } | undefined;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  /** The model's request waits for the other calls of its turn, whose results then go along. */
  request(to: string, status: RequestStatus): void {
    const { agent, store } = this.#needs;
    const names = agent.handoffTargets.map(({ name }) => name);
    if (!names.includes(to)) throw refused(`The call can go only to: ${names.join(", ")}.`);
    if (store.record.bounces >= MAX_BOUNCES) {
      throw refused("The call has been passed on too often. Answer the caller yourself.");
    }
    if (this.#requested && this.#requested.status() !== "cancelled") {
      throw refused("The call is already being passed on.");
    }
    this.#requested = { to, status };
  }

  /** An agent has answered the caller. */
  answered(): void {
    this.#needs.store.record.bounces = 0;
  }

  tick(): void {
    const status = this.#requested?.status();
    if (!this.#requested || status === "waiting") return;
    const { to } = this.#requested;
    this.#requested = undefined;
    if (status === "cancelled") return;
    this.#switchTo(to);
    this.#needs.store.record.bounces += 1;
  }

  force(to: string, by: string): void {
    const { store, agent } = this.#needs;
    const { config, platform } = store.origin;
    checkSession(agent.app, to, config, agent.policy, platform);
    const next = agent.configOf(findAgent(agent.app, to));
    checkSameCaller(agent.config.options, next.options, agent.name);
    if (!agent.permits("agents", to)) throw refused(`This session cannot pass to agent "${to}".`);
    if (to !== agent.name) this.#switchTo(to, by);
  }

  #switchTo(to: string, by?: string): void {
    const { store, agent, link, teardown } = this.#needs;
    const wasConnected = link.wanted;
    const turn = this.#needs.yieldTurn(by === undefined);
    teardown("handoff");
    store.stage({ type: "handoff", turn, from: agent.name, to, by });
    agent.switchTo(to);
    store.flush();
    if (wasConnected) link.open("handoff");
  }
}

function refused(message: string): HoldlineError {
  return new HoldlineError("handoff_refused", message);
}

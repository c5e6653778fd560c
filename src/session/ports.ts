import type { App } from "../define/types.ts";
import type { WorkPorts } from "../define/work.ts";
import type { AdmissionApi } from "../protocol/admission-api.ts";
import type { Recordings } from "../protocol/caller.ts";
import type { DirectoryForObjects } from "../protocol/directory-api.ts";
import type { ConnectCause, SessionEvent } from "../protocol/events.ts";
import type { Principal, Tenant } from "../protocol/identity.ts";
import type { Handover, LedgerAddress, LedgerForSessions } from "../protocol/ledger-api.ts";
import type {
  LinkEvent,
  LinkSetup,
  ModelGateway,
  ModelLink,
  ModelTraits,
  TextModel,
} from "../protocol/model.ts";
import type { Policy, Route } from "../protocol/policy.ts";
import type { Runtime } from "../protocol/ports.ts";
import type { ResolvedConfig } from "../protocol/run-config.ts";
import type { ExportSpans } from "../protocol/tracing.ts";
import type { Sealer } from "../storage/sealing.ts";

/** Functions that name another object are called for each use, as a stub dies with its object. */
export interface SessionPorts {
  app: App;
  sealer: Sealer;
  work: WorkPorts;
  models(route: Route): ModelGateway & TextModel;
  /** Undefined where the credential has no quota. */
  admission(route: Route): AdmissionApi | undefined;
  ledger(address: LedgerAddress): LedgerForSessions;
  directory(tenant: Tenant): DirectoryForObjects;
  /** Sends to the compensation Queue. */
  enqueue(handover: Handover): Promise<void>;
  /** Stops a call that the session placed from ringing. It never rejects. */
  cancelCall?: (tenant: Tenant, callId: string) => Promise<void>;
  recordings?: (principal: Principal) => Recordings;
  exportSpans?: ExportSpans;
  /** Is shown the record's copy of each commit's events. */
  observe?: (sessionId: string, events: SessionEvent[]) => void;
  /** Deletes the database, which is billed for as long as it exists. */
  destroy(): Promise<void>;
  /** Discards this instance after a fault, since its memory may then be ahead of storage. */
  restart(): void;
}

/** The caller's side of a channel that has no socket. It lives and dies with its session's instance. */
export interface ChannelDriver {
  /** Called in the middle of a step, so it must not change the session before it returns. */
  committed(): void;
}

/** The dispatcher, as timers, sockets and background work see it. */
export interface Dispatch extends Pick<Runtime, "clock" | "random" | "log"> {
  /**
   * Makes a change, applies the rules, and commits. A throw restarts the session. For `audio`, the
   * rules are applied only if a tick is due.
   */
  step(change?: () => void, options?: { audio: boolean }): void;
  /** The same for a change that someone waits on. A refusal is thrown to them, and restarts nothing. */
  request<Result>(change: () => Result, options?: { audio: boolean }): Result;
  /** Runs background work, which makes its changes through `step`. */
  spawn(work: () => Promise<void>): void;
}

/**
 * `silent`: the link may be dead. `bad`: its session keeps failing, so its handle is of no use.
 * `check`: it has ignored what was probably noise, which is no failure.
 */
export type Stall = "silent" | "bad" | "check";

/** What a model link is for: the agent's conversation, or the transcript of a takeover. */
export interface LinkConsumer {
  setup(model: string, traits: ModelTraits, historyChars: number): LinkSetup;
  /** Returns how many input frames it replayed. */
  ready(link: ModelLink): number;
  /** `at` is when it arrived, which is long ago for what a hedge has held back. */
  event(event: LinkEvent, at: number): void;
  ended(): void;
  /** How long it has been safe to replace the link, if it is. */
  readonly quietMs: number | undefined;
  readonly owesAnswer: boolean;
  /** The model has begun that answer. */
  readonly answering?: boolean;
  readonly stalled: Stall | undefined;
}

/** The settings in force, which change with the agent and with the tenant's policy. */
export interface AgentSettings {
  readonly config: ResolvedConfig;
  readonly policy: Policy;
}

export interface LinkControl {
  /** A link is open, or on its way. */
  readonly wanted: boolean;
  open(cause: ConnectCause): void;
}

/** The contract between the gateway's routes and one Session. `by` is the name of an API key. */
import type { Delivery } from "./analysis.ts";
import type { SessionSummary } from "./directory-api.ts";
import type { FinalReport, SessionEvent } from "./events.ts";
import type { Marks } from "./frames.ts";
import type { Metadata, Principal, Role, TokenClaims } from "./identity.ts";
import type { Receipt } from "./ledger-api.ts";
import type { HistoryTurn, Platform, ToolDeclaration } from "./model.ts";
import type { CallProgress, OutboundOrder, PhoneLine, TransferOutcome, Voice } from "./phone.ts";
import type { Policy, Route } from "./policy.ts";
import type { RunConfig } from "./run-config.ts";

export interface SessionInit {
  principal: Principal;
  parentSpanId?: string;
  agent: string;
  /** Such as `web` or `phone`. */
  channel: string;
  /** A hint for the app's identity check, and no proof. */
  callerId?: string;
  /** What the caller was told before the agent spoke. */
  notice?: string;
  noticeVoice?: Voice;
  /** Why the app's `phone.route` was not followed. */
  routeFailure?: string;
  outbound?: OutboundOrder;
  /** The session's own layer, already checked against the app and the policy. */
  config: RunConfig;
  policy: Policy;
  /** Whether to dial the model before the caller has come. */
  dialAhead: boolean;
  route: Route;
  /** Where the route leads, which decides the default model. Absent means the Developer API. */
  platform?: Platform;
  history: HistoryTurn[];
  /** For the events that the opening request causes, and no later ones. */
  requestMetadata?: Metadata;
  /** Whether its caller may choose the model, its options, the instruction and the tools. */
  clientSetup?: boolean;
}

/** What a caller asks for as it connects. */
export interface CallerSetup {
  /** The model and its options. */
  config: RunConfig;
  /** Stands in for the app's agent. The caller runs each tool that is not one of the app's actions. */
  agent?: { instruction: string; tools: ToolDeclaration[] };
}

export interface SetUp {
  /** See `SessionInit.clientSetup`. Without it, the setup's config was not applied. */
  trusted: boolean;
  /** The events up to here are from before this connection. */
  lastEvent: number;
}

interface OpenWork {
  callId: string;
  name: string;
  kind: "read" | "stream" | "action";
  receipt?: Receipt;
}

/** A session from the inside, by its five kinds of state. It never holds the handle. */
export interface SessionView extends Omit<
  SessionSummary,
  | "revision"
  | "erased"
  | "endedUnheard"
  | "hadError"
  | "hadGap"
  | "handedBack"
  | "unjoined"
  | "turnUsd"
  | "keptUntil"
  | "askedForAction"
  | "remembered"
> {
  verified: boolean;
  /** Null if any turn ran on a model of unknown price. */
  costUsd: number | null;
  transport: { caller: string | null; operator: string | null; model: boolean; lease: boolean };
  /** What is held is not in the journal yet. `heldText` is the typed part of it, redacted. */
  media: Marks & { heldBytes: number; heldText: string[]; heldSpeechMs: number };
  context: {
    model: string;
    checkpoint: { ageMs: number; inputSeq: number; eventSeq: number; covers: boolean } | null;
  };
  execution: {
    turn: number;
    lastEvent: number;
    openWork: OpenWork[];
    deadlines: { name: string; at: number }[];
    outbox: { key: string; attempts: number; dueAt: number }[];
  };
  effects: { callId: string; receipt: Receipt }[];
  report?: FinalReport;
  onClosed?: Delivery;
}

export interface EventQuery {
  /** Events past this number, oldest first. */
  after: number;
  limit: number;
  /** If there are none yet, waits this long for one. */
  waitMs?: number;
}

export interface EventPage {
  events: SessionEvent[];
  /** The `after` of the next page. */
  cursor: number;
  lastEvent: number;
  closed: boolean;
}

export interface AgentUpdate {
  /** Replaces the active agent's instruction until the next handoff. */
  instruction?: string;
  /** Narrows the active agent's tools to these, until the next handoff. */
  tools?: string[];
}

/** Every method but `create` throws `not_found` for a session that does not exist. */
export interface SessionApi {
  /** Repeating it changes nothing. Throws `session_closed` while the session is being erased. */
  create(init: SessionInit): Promise<void>;
  inspect(): Promise<SessionView>;
  events(query: EventQuery): Promise<EventPage>;
  /** Resolves once the session is closed. */
  end(by: string): Promise<SessionView>;
  /** Closes it if its caller has left it or never came. Once it is closing, resolves to its summary. */
  abandon(): Promise<SessionSummary | undefined>;
  /** Refuses the key's tokens of that role from now on. An operator is put out, and a caller's call ended. */
  revoke(role: Role, keyId: string, by: string): Promise<void>;
  transfer(agent: string, by: string): Promise<void>;
  addContext(text: string, reply: boolean, by: string): Promise<void>;
  updateAgent(update: AgentUpdate, by: string): Promise<void>;
  /** Comes before the socket of a caller that has a setup. It checks the token as a socket would. */
  setUpCaller(claims: TokenClaims, setup: CallerSetup, origin?: string): Promise<SetUp>;
  /** Turns that such a caller adds to the conversation. With `reply`, the model then takes a turn. */
  addHistory(turns: HistoryTurn[], reply: boolean): Promise<void>;
  /** Such a caller has left in good order, so no input is missing if it returns. */
  callerLeft(): Promise<void>;
  requestTakeover(reason: string, by: string): Promise<void>;
  phoneLine(): Promise<PhoneLine>;
  /** Takes the carrier's news of the call that this session placed. It may be repeated. */
  reportCall(progress: CallProgress): Promise<PhoneLine>;
  /** It comes after the session has closed, so it is kept beside the journal. The first one stands. */
  reportTransfer(outcome: TransferOutcome): Promise<void>;
  /** Takes in the tenant's policy ahead of its next report. An older version changes nothing. */
  followPolicy(policy: Policy): Promise<void>;
  /** Calls what a plugin runs inside the session. A session of another channel is `not_found`. */
  callChannel(channel: string, method: string, args: unknown[]): Promise<unknown>;
  /** Seals its working copies under the newest secret. */
  reseal(): Promise<void>;
  /**
   * Closes the session if it is open, then deletes its journal and recording. False if a Ledger or
   * the bucket has yet to answer: it then finishes by itself.
   */
  erase(by: string): Promise<boolean>;
}

/**
 * The contract between the gateway's routes and a tenant's Directory. The routes validate with the
 * schemas here and pass on the result; what comes back is described in `directory-records.ts`.
 * `by` is the name of an API key. Every change is audited under it.
 */
import { z } from "zod";
import type { DirectoryForObjects, Standing } from "./directory-api.ts";
import {
  ActionRecord,
  type AuditRecord,
  type BrakeRecord,
  type CreatedKey,
  type CreatedTenant,
  type CreatedWebhook,
  type InboxItem,
  type KeyRecord,
  type ListedWebhook,
  type Overview,
  type Page,
  type PhoneRecord,
  type PolicyRevision,
  Scope,
  SessionRecord,
  type TaskRecord,
  TaskSummary,
  type TenantRecord,
  type TenantUsage,
  type UsageRecord,
  WebhookEvent,
} from "./directory-records.ts";
import { Metadata, PathSafeId, type Role, type Tenant } from "./identity.ts";
import type { LedgerAddress } from "./ledger-api.ts";
import { PhoneNumber, type PhoneSettings } from "./phone.ts";
import { Brake, Ceiling, type Policy, type PolicyRules } from "./policy.ts";
import type { Json } from "./ports.ts";
import type { LateTenant, ResealedBatch, ResealingRegistry } from "./resealing.ts";
import { Budget } from "./run-config.ts";

const Name = z.string().min(1).max(200);
const Time = z.coerce.number().int().min(0).max(8.64e15);

export const IdempotencyKey = z.string().min(1).max(255);

/** For a day, the same key and request get the first answer. Another request is a `conflict`. */
export interface Idempotency {
  key: string;
  request: Json;
}

export const PageQuery = z.object({
  cursor: z.string().max(1000).optional(),
  limit: z.coerce.number().int().min(1).max(200).optional().describe("50 by default."),
});
export type PageQuery = z.infer<typeof PageQuery>;

export const Period = z.object({
  from: Time.optional().describe("Milliseconds since the epoch, inclusive."),
  // A blank value is read as 0, which would make an export empty without a word.
  to: Time.min(1, "Give a time, or leave it out.")
    .optional()
    .describe("Milliseconds since the epoch, exclusive."),
});
export type Period = z.infer<typeof Period>;

/** Lists run newest first, and a period selects by when a record began. */
export const PeriodQuery = PageQuery.extend(Period.shape);
export type PeriodQuery = z.infer<typeof PeriodQuery>;

const Trouble = z.enum(["gap", "error", "unsettledAction"]);

export const SessionQuery = PeriodQuery.extend({
  state: z
    .enum([...SessionRecord.shape.state.options, "open"])
    .optional()
    .describe("`open` is every state but `closed`."),
  userId: Name.optional(),
  agent: Name.optional(),
  taskId: Name.optional(),
  closeReason: SessionRecord.shape.closeReason,
  has: z
    .union([Trouble, z.array(Trouble).max(3)], `Use ${Trouble.options.join(", ")}.`)
    .optional()
    .describe(
      "A gap in the journal; an error or a failed tool; an action with no outcome yet. Repeat it to ask for several.",
    ),
  search: z.string().max(200).optional().describe("Words that its analysis must all have."),
  disposition: Name.optional().describe("As its analysis gives it."),
  /** Every entry must match. Values are compared as text. */
  metadata: Metadata.optional(),
});
export type SessionQuery = z.infer<typeof SessionQuery>;

export interface Forgotten {
  sessionIds: string[];
  actionIds: string[];
  /** Sessions whose erasure is under way. Their rows stay, without an analysis. */
  unfinished?: string[];
}

export const TaskQuery = PeriodQuery.extend({
  status: TaskSummary.shape.status.optional(),
  userId: Name.optional(),
});
export type TaskQuery = z.infer<typeof TaskQuery>;

export const ActionQuery = PeriodQuery.extend({
  status: ActionRecord.shape.status.optional(),
  action: Name.optional(),
  userId: Name.optional(),
  sessionId: Name.optional(),
  taskId: Name.optional(),
});
export type ActionQuery = z.infer<typeof ActionQuery>;

export const InboxQuery = PageQuery.extend({
  kind: z.enum(["approval", "escalation", "takeover"]).optional(),
});
export type InboxQuery = z.infer<typeof InboxQuery>;

/** The last 24 hours by default. A period is widened to whole hours, and spans at most 400 days. */
export const OverviewQuery = Period.extend({
  stepHours: z.coerce.number().int().min(1).max(9600).optional(),
});
export type OverviewQuery = z.infer<typeof OverviewQuery>;

export const NewKey = z.strictObject({
  name: z.string().min(1).max(64),
  scopes: z.array(Scope).min(1).max(Scope.options.length),
});
export type NewKey = z.infer<typeof NewKey>;

const liftableLimits = Object.entries(Budget.shape).map(
  ([name, limit]) => [name, limit.nullish()] as const,
);

export const AccountChange = z.strictObject({
  ceiling: z
    .strictObject({
      dailyCostUsd: Ceiling.shape.dailyCostUsd.unwrap().optional(),
      maxConcurrentSessions: Ceiling.shape.maxConcurrentSessions.nullable(),
      retentionDays: Ceiling.shape.retentionDays.nullable(),
      limits: z.strictObject(Object.fromEntries(liftableLimits)).nullish(),
    })
    .optional()
    .describe("A field that is left out stays as it is, also within `limits`, and null lifts one."),
  suspended: z.boolean().optional(),
});
export type AccountChange = z.infer<typeof AccountChange>;

export const BrakeChange = z.strictObject({
  brake: Brake,
  reason: z.string().max(500).optional(),
  revision: z.int().optional().describe("If given, the change fails unless this is still current."),
});
export type BrakeChange = z.infer<typeof BrakeChange>;

export const NewWebhook = z.strictObject({
  url: z
    .url()
    .max(2000)
    .regex(
      /^(https:\/\/[^/?#@\\]+|http:\/\/(localhost|127\.0\.0\.1)(:\d+)?)([/?].*)?$/,
      "Use an https URL with no user name or password. Plain http is for localhost only.",
    ),
  events: z.array(WebhookEvent).min(1).max(20).optional().describe("Every event by default."),
});
export type NewWebhook = z.infer<typeof NewWebhook>;

export const NewSession = z.strictObject({
  userId: PathSafeId,
  agent: Name,
  /** Such as `web` or `phone`. */
  channel: Name,
  taskId: PathSafeId.optional(),
  metadata: Metadata.optional(),
  /** Gives a new task its trace. A malformed one is ignored, as the W3C standard asks. */
  traceparent: z.string().optional(),
  /** A telephone call has one session, however often it is announced. */
  carrierCallId: Name.optional(),
  /** The call that the session will place, which the policy must allow. */
  dials: z.strictObject({ to: PhoneNumber }).optional(),
  /** The key that gets a token for its caller. */
  keyId: Name.optional(),
});
export type NewSession = z.infer<typeof NewSession>;

export interface OpenedSession {
  sessionId: string;
  taskId: string;
  traceId: string;
  /** Present if the request's `traceparent` belongs to the task's trace. */
  parentSpanId?: string;
  /** An earlier request opened it. Creating the Session object again is harmless. */
  replay: boolean;
  /** Few sessions are waiting for their callers, so this one may dial the model before its own comes. */
  dialAhead: boolean;
  /** The keyed hash of the number that it dials. */
  numberHash?: string;
  standing: Standing;
}

export interface Access {
  tenant: Tenant;
  key: KeyRecord;
  ceiling: Ceiling;
  standing: Standing;
}

/** One batch of what the Directory holds on a user. */
export interface UserRecords {
  sessionIds: string[];
  actions: { id: string; address: LedgerAddress; userId: string }[];
  /** The Ledgers of actions that an earlier erasure had to leave. */
  unerased: LedgerAddress[];
}

export interface TenantRegistry extends ResealingRegistry {
  /** May be repeated. */
  register(tenant: Tenant, late?: LateTenant): Promise<void>;
  listTenants(query: PageQuery): Promise<Page<Tenant>>;
}

/** Where the tenant does not exist, a method throws `not_found` and writes nothing. */
export interface DirectoryOperations extends Omit<DirectoryForObjects, "reportAction"> {
  /**
   * Ask the Directory of this id with NO jurisdiction, before `createTenant`: that one keeps the id
   * unique. Throws `conflict` if the id is held in another jurisdiction. May be repeated.
   */
  claimTenant(tenant: Tenant): Promise<void>;
  /** Ask the tenant's own Directory. The first key is named `owner` and has every scope. */
  createTenant(
    tenant: Tenant,
    idempotency?: Idempotency,
    ceiling?: Ceiling,
  ): Promise<CreatedTenant>;
  /** Ask the Directory of this id with no jurisdiction. */
  findTenant(): Promise<Tenant>;
  getTenant(): Promise<TenantRecord>;
  changeTenant(change: AccountChange): Promise<TenantRecord>;
  /** Call once its sessions and actions are erased. False while any of them is not finished. */
  deleteTenant(): Promise<boolean>;
  tenantUsage(period: Period): Promise<TenantUsage>;

  /** Throws `unauthorized`, also for an unknown tenant, or `suspended`. The caller checks the key's scopes. */
  authenticate(apiKey: string): Promise<Access>;
  createKey(key: NewKey, by: string, idempotency?: Idempotency): Promise<CreatedKey>;
  listKeys(query: PageQuery): Promise<Page<KeyRecord>>;
  /** Throws `conflict` for the last key that can operate. */
  revokeKey(id: string, by: string): Promise<KeyRecord>;
  /** Call before a key mints a token. Throws as `checkKey` does. */
  invite(sessionId: string, keyId: string, role: Role): Promise<void>;
  /** The open sessions for which the key has minted a token of that role. */
  invitedBy(keyId: string, role: Role): Promise<string[]>;

  /** Replaces the rules. With `ifVersion`, throws `conflict` unless that version is current. */
  setPolicy(rules: PolicyRules, by: string, ifVersion?: number): Promise<Policy>;
  policyHistory(query: PageQuery): Promise<Page<PolicyRevision>>;
  getBrake(): Promise<BrakeRecord>;
  /** With a `revision`, throws `conflict` unless that one is current. */
  setBrake(change: BrakeChange, by: string): Promise<BrakeRecord>;

  createWebhook(
    webhook: NewWebhook,
    by: string,
    idempotency?: Idempotency,
  ): Promise<CreatedWebhook>;
  listWebhooks(): Promise<ListedWebhook[]>;
  deleteWebhook(id: string, by: string): Promise<void>;
  /** Null removes the settings. */
  setPhone(settings: PhoneSettings | null, by: string): Promise<PhoneRecord>;
  getPhone(): Promise<PhoneRecord>;
  /** Holds the carrier's secret, which is never for a response. */
  phoneSettings(): Promise<PhoneSettings | null>;

  /** Audits what an operator did to a Session or a Ledger. */
  recordAct(act: Omit<AuditRecord, "at">): Promise<void>;
  listAudit(query: PageQuery): Promise<Page<AuditRecord>>;

  /**
   * Throws `budget_exceeded` past a daily budget, `policy_denied` for a barred agent,
   * `too_many_sessions` for a user who has no room, and `rate_limited` while too many are unjoined.
   */
  openSession(request: NewSession, idempotency?: Idempotency): Promise<OpenedSession>;
  /** The session that was opened with this `carrierCallId` in the last day. */
  sessionOfCall(carrierCallId: string): Promise<string | undefined>;
  getSession(id: string): Promise<SessionRecord>;
  listSessions(query: SessionQuery): Promise<Page<SessionRecord>>;
  getTask(id: string): Promise<TaskRecord>;
  listTasks(query: TaskQuery): Promise<Page<TaskSummary>>;
  /** The record's `address` leads to its Ledger. */
  getAction(id: string): Promise<ActionRecord>;
  actionOfApproval(approvalId: string): Promise<ActionRecord>;
  /** With a period, this is the export of that period's actions. */
  listActions(query: ActionQuery): Promise<Page<ActionRecord>>;
  inbox(query: InboxQuery): Promise<Page<InboxItem>>;

  /**
   * To erase a user, or with no id all of them: erase these at their objects, `forget` them, and ask
   * again until none is left. Sessions that are still finishing go in `except`.
   */
  userRecords(userId: string | undefined, except?: string[]): Promise<UserRecords>;
  /** Seals the records after this one under the newest secret, a batch at a time. 0 begins. */
  reseal(afterRecord: number): Promise<ResealedBatch>;
  /** Drops index rows and keeps their counts. An unresolved action stays until it has an outcome. */
  forget(records: Forgotten, by: string): Promise<void>;

  overview(query: OverviewQuery): Promise<Overview>;
  /** Prometheus text: counters since the tenant began, and the figures of the period. */
  prometheus(period: Period): Promise<string>;
  exportUsage(query: PeriodQuery): Promise<Page<UsageRecord>>;
}

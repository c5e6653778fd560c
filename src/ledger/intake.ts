/**
 * Takes in a Session's request. Checking it takes time, in which its withdrawal, its own repeat or
 * another session's request may arrive. So nothing read before the last `await` is trusted: the one
 * transaction at the end decides, and records what the call came to.
 */
import { findAction } from "../define/app.ts";
import { actionAddress, fingerprint, ledgerName } from "../define/business-key.ts";
import { parseInput } from "../define/input.ts";
import type { App } from "../define/types.ts";
import { toolFailure } from "../define/work.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { type ActionRequest, GRANT_LIFETIME_MS, type Grant } from "../protocol/ledger-api.ts";
import { PolicyRules } from "../protocol/policy.ts";
import type { Clock, Random } from "../protocol/ports.ts";
import type { AppCode, Job } from "./app-code.ts";
import { type Authorization, NOT_ALLOWED } from "./authorization.ts";
import type { Driver } from "./driver.ts";
import {
  type Entry,
  holdsStep,
  isUnsent,
  leadOf,
  type Moment,
  noAttempts,
  replayEndsAt,
  termsOf,
  userKey,
} from "./entry.ts";
import type { Repository } from "./repository.ts";

const DEFAULT_RETENTION_DAYS = PolicyRules.parse({}).retentionDays;
/** Crockford's Base32, which leaves out the letters that are mistaken for others. */
const REFERENCE_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

export class Intake {
  readonly #clock: Clock;
  readonly #app: App;
  readonly #repository: Repository;
  readonly #code: AppCode;
  readonly #driver: Driver;

  constructor(clock: Clock, app: App, repository: Repository, code: AppCode, driver: Driver) {
    this.#clock = clock;
    this.#app = app;
    this.#repository = repository;
    this.#code = code;
    this.#driver = driver;
  }

  /** Puts the call on record, unless its grant expires first. */
  async take(request: ActionRequest): Promise<void> {
    const { grant } = request;
    const job = await this.#check(request).catch((error: unknown) => toolFailure(error).message);
    // Asking now lets the intent and the first attempt share one commit.
    const isNew = typeof job !== "string" && !this.#holder(job, this.#clock.now());
    const authorization = isNew ? await this.#driver.askDirectory(job) : undefined;

    // A tombstone lasts only as long as the grant.
    if (this.#repository.store.call(grant) || this.#clock.now() >= grant.expiresAt) return;
    if (typeof job === "string")
      return this.#repository.write(() => this.#refuse(grant, "denied", job));
    const begun = this.#repository.write((at) => this.#record(request, job, authorization, at));
    if (begun) this.#driver.send(begun, job);
  }

  /** Returns the job, or throws the reason why not. Nothing stored is read. */
  async #check({ address, grant, args }: ActionRequest): Promise<Job> {
    const refusal = (reason: string) => new HoldlineError("forbidden", reason);
    const action = findAction(this.#app, grant.tool);
    const agent = this.#app.agents.find(({ name }) => name === grant.agent);
    if (!action || !agent?.tools.includes(action)) {
      throw refusal(`In the ledger Worker's app, ${grant.agent} has no action ${grant.tool}.`);
    }
    if (!grant.verified && !action.allowUnverified) throw refusal("The caller is not verified.");
    const input = await parseInput(action, args);
    if (
      fingerprint(action, input) !== grant.fingerprint ||
      ledgerName(actionAddress(action, input, grant)) !== ledgerName(address)
    ) {
      throw refusal("The grant was not given for these arguments.");
    }
    const job = { action, input, grant };
    const allowed = await this.#code.authorize(job);
    if (allowed === true) return job;
    if (allowed === false) throw refusal(NOT_ALLOWED);
    throw refusal(`Nothing was done, since the user's right was not confirmed. ${allowed.reason}`);
  }

  /** Returns the entry if an attempt has begun. */
  #record(request: ActionRequest, job: Job, authorization: Authorization | undefined, at: Moment) {
    const { store } = this.#repository;
    const { grant, action } = job;
    const { sessionId, callId } = grant;
    const user = userKey(grant.userId);
    if (store.session(sessionId)?.closed || at.now >= grant.sessionEndsBy) {
      return this.#refuse(grant, "withdrawn", "The call has ended.");
    }
    const isForeign = (entry: Entry) => entry.owner !== user && at.now < replayEndsAt(entry);
    if (!action.authorize && store.active().some(isForeign)) {
      return this.#refuse(grant, "denied", NOT_ALLOWED);
    }
    const holder = this.#holder(job, at.now);
    if (holder && holder.fingerprint !== grant.fingerprint) {
      return store.putCall({ sessionId, callId, user, fate: "conflict", entryId: holder.id });
    }

    const entry = holder ?? this.#newGeneration(request, job, at);
    const standby = holder && isUnsent(holder) ? grant : undefined;
    store.putCall({ sessionId, callId, user, fate: "attached", entryId: entry.id, grant: standby });
    store.putSession(sessionId, false, grant.sessionEndsBy);
    if (!entry.sessionIds.includes(sessionId)) entry.sessionIds.push(sessionId);
    if (!entry.taskIds.includes(grant.taskId)) entry.taskIds.push(grant.taskId);
    entry.askedUntil = Math.max(entry.askedUntil, grant.sessionEndsBy);
    const begun = !holder && authorization && this.#driver.begin(entry, authorization, at);
    this.#repository.save(entry);
    return begun ? entry : undefined;
  }

  #refuse(grant: Grant, fate: "withdrawn" | "denied", reason: string): undefined {
    const { sessionId, callId } = grant;
    // A repeat that is still on its way may carry a newer grant.
    const expiresAt = grant.expiresAt + GRANT_LIFETIME_MS;
    this.#repository.store.putCall({ sessionId, callId, fate, reason, expiresAt });
  }

  #holders({ action }: Job): Entry[] {
    return this.#repository.store.active().filter((it) => it.step === action.step && holdsStep(it));
  }

  #holder(job: Job, now: number): Entry | undefined {
    return this.#holders(job).find((entry) => now < replayEndsAt(entry));
  }

  #newGeneration({ address, args }: ActionRequest, job: Job, { now, random }: Moment): Entry {
    for (const expired of this.#holders(job)) this.#repository.save({ ...expired, released: true });
    const { action, grant } = job;
    return {
      id: newReference(random),
      address,
      action: action.name,
      step: action.step,
      generation: this.#repository.store.nextGeneration(action.step),
      fingerprint: grant.fingerprint,
      owner: userKey(grant.userId),
      terms: termsOf(action),
      status: "waiting",
      epoch: 0,
      revision: 0,
      createdAt: now,
      updatedAt: now,
      movedAt: now,
      nextAt: now,
      lead: leadOf(grant),
      sessionIds: [],
      taskIds: [],
      request: { grant, args },
      approvals: [],
      evidence: [],
      attempts: noAttempts(),
      successes: 0,
      effects: 0,
      otherDuplicates: 0,
      retentionDays: DEFAULT_RETENTION_DAYS,
      askedUntil: now,
    };
  }
}

/** Such as `7K3Q-M9XW-2DHT`. */
function newReference(random: Random): string {
  const group = () => Array.from(random.bytes(4), (byte) => REFERENCE_ALPHABET[byte % 32]).join("");
  return `${group()}-${group()}-${group()}`;
}

/**
 * Takes in a Session's request. Checking it takes time, in which its withdrawal, its own repeat or
 * another session's request may arrive. So nothing read before the last `await` is trusted: the one
 * transaction at the end decides, and records what the call came to.
 */
import {
  actionAddress,
  asksTheSame,
  fingerprint,
  fingerprintsUnder,
  ledgerName,
} from "../define/business-key.ts";
import { parseInput } from "../define/input.ts";
import { findAction, isBuiltIn } from "../define/names.ts";
import { withoutStrays } from "../define/strays.ts";
import type { App } from "../define/types.ts";
import { toolFailure } from "../define/work.ts";
import { withRequesters } from "../protocol/directory-api.ts";
import { HoldlineError } from "../protocol/errors.ts";
import {
  type ActionRequest,
  GRANT_LIFETIME_MS,
  type Grant,
  isOpen,
} from "../protocol/ledger-api.ts";
import { PolicyRules } from "../protocol/policy.ts";
import type { Clock } from "../protocol/ports.ts";
import { newReference } from "../protocol/reference.ts";
import { type AppCode, type Job, NOT_ALLOWED } from "./app-code.ts";
import type { Authorization } from "./authorization.ts";
import { type AttemptChecks, needsOnlyRights } from "./attempt-checks.ts";
import type { Driver } from "./driver.ts";
import {
  type Entry,
  isSent,
  isUnsent,
  leadOf,
  type Moment,
  noAttempts,
  replayEndsAt,
  termsOf,
  userKey,
} from "./entry.ts";
import { blockerOf, REPLACED } from "./order.ts";
import { type Answer, answerTo } from "./repeats.ts";
import type { Repository } from "./repository.ts";

const DEFAULT_RETENTION_DAYS = PolicyRules.parse({}).retentionDays;

interface Needs {
  clock: Clock;
  app: App;
  repository: Repository;
  code: AppCode;
  checks: AttemptChecks;
  driver: Driver;
}

/** A valid request, with what was found out about it. */
interface Checked {
  request: ActionRequest;
  job: Job;
  /** Why `authorize` did not allow it. */
  refusal?: string;
  rights?: Authorization;
}

export class Intake {
  readonly #needs: Needs;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  /** Puts the call on record, unless its grant expires first. */
  async take(request: ActionRequest): Promise<void> {
    const { clock, repository, driver } = this.#needs;
    const { grant } = request;
    const job = await this.#jobOf(request).catch((error: unknown) => toolFailure(error).message);
    const checked = typeof job === "string" ? job : await this.#check(request, job);

    // A tombstone lasts only as long as the grant.
    if (repository.store.call(grant) || clock.now() >= grant.expiresAt) return;
    if (typeof checked === "string")
      return repository.write(() => this.#refuse(grant, "denied", checked));
    const begun = repository.write((at) => this.#record(checked, at));
    if (begun) driver.send(begun, checked.job);
  }

  /** Returns the job, or throws the reason why not. Nothing stored is read. */
  async #jobOf({ address, grant, args }: ActionRequest): Promise<Job> {
    const { app } = this.#needs;
    const refusal = (reason: string) => new HoldlineError("forbidden", reason);
    const action = findAction(app, grant.tool);
    const agent = app.agents.find(({ name }) => name === grant.agent);
    if (!action || !(isBuiltIn(app, action) || agent?.tools.includes(action))) {
      throw refusal(`In the ledger Worker's app, ${grant.agent} has no action ${grant.tool}.`);
    }
    if (!grant.verified && !action.allowUnverified) throw refusal("The caller is not verified.");
    const input = await parseInput(action, args);
    if (
      !asksTheSame(action, input, { action: grant.tool, fingerprint: grant.fingerprint }) ||
      ledgerName(actionAddress(action, input, grant)) !== ledgerName(address)
    ) {
      throw refusal(
        "The grant was not given for these arguments. The action's schema must give the same input each time, and in both Workers.",
      );
    }
    return { action, input, grant };
  }

  async #check(given: ActionRequest, job: Job): Promise<Checked> {
    const { clock, code, checks } = this.#needs;
    // The stored arguments are both what an approver is shown and what is parsed after the approval.
    const request = { ...given, args: await withoutStrays(job.action, given.args, job.input) };
    const failure = await code.authorize(job);
    if (failure) {
      const unconfirmed = `Nothing was done, since the user's right was not confirmed. ${failure.reason}`;
      return { request, job, refusal: failure.kind === "declined" ? failure.reason : unconfirmed };
    }
    // Asking now lets the intent and the first attempt share one commit.
    const isNew = this.#answer({ request, job }, clock.now())?.fate === "new";
    return { request, job, rights: isNew ? await checks.askDirectory(job) : undefined };
  }

  /** Undefined for the repeat of an older value that was never written, and now must not be. */
  #answer({ request, job }: Checked, now: number): Answer | undefined {
    const { app, repository } = this.#needs;
    const { store } = repository;
    const { grant, args, repeats } = request;
    if (repeats !== undefined) {
      const call = store.call({ sessionId: grant.sessionId, callId: repeats });
      const entry = call?.fate === "attached" ? store.entry(call.entryId) : undefined;
      if (entry && (isOpen(entry.status) || entry.effects > 0)) return { fate: "attached", entry };
      if (job.action.repeat === "replace") return undefined;
    }
    return answerTo(job, args.another === true, { app, active: this.#bearingOn(job), now });
  }

  /** The active entries, and before them any older addition that asked for the same. */
  #bearingOn({ action, input }: Job): Entry[] {
    const { store } = this.#needs.repository;
    const same = store.additions((version) => fingerprintsUnder(version, action, input));
    return [...same, ...store.active()];
  }

  /** Returns the entry if an attempt has begun. */
  #record(checked: Checked, at: Moment): Entry | undefined {
    const { repository } = this.#needs;
    const { store } = repository;
    const { grant, action } = checked.job;
    const { sessionId, callId } = grant;
    const user = userKey(grant.userId);
    if (store.session(sessionId)?.closed || at.now >= grant.sessionEndsBy) {
      return this.#refuse(grant, "withdrawn", "The call has ended.");
    }
    const isForeign = (entry: Entry) => entry.owner !== user && at.now < replayEndsAt(entry);
    if (!action.authorize && this.#bearingOn(checked.job).some(isForeign)) {
      return this.#refuse(grant, "denied", NOT_ALLOWED);
    }
    const answer = this.#answer(checked, at.now);
    // "Denied" would tell a user that what was sent for them was not done.
    const isOwn =
      answer?.fate === "attached" && answer.entry.owner === user && isSent(answer.entry);
    if (checked.refusal !== undefined && !isOwn)
      return this.#refuse(grant, "denied", checked.refusal);
    if (!answer) return this.#refuse(grant, "withdrawn", REPLACED);
    if (answer.fate === "conflict") {
      const { id: entryId, conflictSessionIds: told = [] } = answer.entry;
      store.putCall({ sessionId, callId, user, fate: "conflict", entryId });
      // This also lists it again if the Directory had dropped it: an operator may need to reopen it.
      repository.save({ ...answer.entry, conflictSessionIds: withRequesters(told, [sessionId]) });
      return undefined;
    }

    const isNew = answer.fate === "new";
    const entry = isNew ? this.#newGeneration(checked, answer.another, at) : answer.entry;
    const standby = !isNew && isUnsent(entry) ? grant : undefined;
    store.putCall({ sessionId, callId, user, fate: "attached", entryId: entry.id, grant: standby });
    store.putSession(sessionId, false, grant.sessionEndsBy);
    entry.sessionIds = withRequesters(entry.sessionIds, [sessionId]);
    entry.taskIds = withRequesters(entry.taskIds, [grant.taskId]);
    entry.askedUntil = Math.max(entry.askedUntil, grant.sessionEndsBy);
    const begun = isNew && this.#beginAtOnce(entry, checked, at);
    repository.save(entry);
    return begun ? entry : undefined;
  }

  /** What cannot begin here is due, and the driver takes it up. */
  #beginAtOnce(entry: Entry, { job, rights }: Checked, at: Moment): boolean {
    const { repository, driver } = this.#needs;
    if (!rights || !needsOnlyRights(job) || blockerOf(entry, repository.store.active()))
      return false;
    return driver.begin(entry, rights, at);
  }

  #refuse(grant: Grant, fate: "withdrawn" | "denied", reason: string): undefined {
    const { sessionId, callId } = grant;
    // A repeat that is still on its way may carry a newer grant.
    const expiresAt = grant.expiresAt + GRANT_LIFETIME_MS;
    this.#needs.repository.store.putCall({ sessionId, callId, fate, reason, expiresAt });
  }

  #newGeneration(
    { request, job, rights }: Checked,
    another: boolean | undefined,
    { now, random }: Moment,
  ): Entry {
    const { app, repository } = this.#needs;
    const { address, args } = request;
    const { action, grant, input } = job;
    return {
      id: newReference(random),
      address,
      action: action.name,
      step: action.step,
      generation: repository.store.nextGeneration(action.step),
      fingerprint: fingerprint(action, input),
      owner: userKey(grant.userId),
      terms: termsOf(app, action),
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
      another,
      approvals: [],
      evidence: [],
      attempts: noAttempts(),
      successes: 0,
      effects: 0,
      otherDuplicates: 0,
      retentionDays: rights?.retentionDays ?? DEFAULT_RETENTION_DAYS,
      askedUntil: now,
    };
  }
}

/** The actions of one business object. `lifecycle.ts` holds the reasoning. */
import { thrownReporter } from "../define/thrown.ts";
import { toolFailure } from "../define/work.ts";
import type { ActionSummary } from "../protocol/directory-api.ts";
import { HoldlineError } from "../protocol/errors.ts";
import {
  type ActionRequest,
  type CallRef,
  type CallerDecision,
  type Handover,
  type Receipt,
  WAITING_CALL_MS,
  type Withdrawal,
} from "../protocol/ledger-api.ts";
import * as Operations from "../protocol/ledger-operations.ts";
import type { Clock, Json, Log, Runtime } from "../protocol/ports.ts";
import { SECOND_MS } from "../protocol/time.ts";
import { Waiters } from "../protocol/waiters.ts";
import { AppCode } from "./app-code.ts";
import { AppErrors } from "./app-errors.ts";
import { AttemptChecks } from "./attempt-checks.ts";
import * as decisions from "./decisions.ts";
import { Driver } from "./driver.ts";
import { awaitsOperator, type Entry, note, userKey } from "./entry.ts";
import { Intake } from "./intake.ts";
import { unhold } from "./lifecycle.ts";
import type { LedgerPorts } from "./ports.ts";
import { receiptOf } from "./reports.ts";
import { Repository } from "./repository.ts";
import { closeSession, escalateLeftovers, sweepOrphans, withdraw } from "./requesters.ts";

export type { LedgerPorts };

/** A Session that has seen an approval waits this long for the outcome, and then hears that it is under way. */
const AFTER_APPROVAL_MS = SECOND_MS;

export class Ledger implements Operations.LedgerApi {
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #ports: LedgerPorts;
  readonly #errors: AppErrors;
  readonly #code: AppCode;
  readonly #repository: Repository;
  readonly #driver: Driver;
  readonly #intake: Intake;
  readonly #waiters: Waiters;

  constructor(runtime: Runtime, ports: LedgerPorts) {
    const { clock } = runtime;
    this.#log = runtime.log;
    this.#clock = clock;
    this.#ports = ports;
    this.#waiters = new Waiters(clock);
    this.#repository = new Repository(runtime, ports, () => {
      this.#waiters.notify();
      this.#driver.drive();
    });
    const repository = this.#repository;
    const report = thrownReporter(runtime.log, ports.app.redactor, ports.work.env);
    this.#errors = new AppErrors(repository, report);
    const code = (this.#code = new AppCode(clock, ports, this.#errors));
    const checks = new AttemptChecks(clock, ports, repository, code);
    const driver = (this.#driver = new Driver(clock, repository, code, checks));
    this.#intake = new Intake({ clock, app: ports.app, repository, code, checks, driver });
    void Promise.resolve().then(() => this.#repository.guard(() => this.#driver.recover()));
  }

  async request(request: ActionRequest): Promise<Receipt> {
    const { store } = this.#repository;
    const { grant } = request;
    const answerBy = this.#clock.now() + WAITING_CALL_MS;
    if (this.#clock.now() >= grant.expiresAt && store.call(grant)) {
      // "Denied" would say that nothing was sent, which may be untrue.
      throw new HoldlineError("token_expired", "The grant has expired. Ask again with a new one.");
    }
    if (!store.call(grant) && this.#clock.now() < grant.expiresAt) await this.#intake.take(request);
    if (!store.call(grant)) {
      return { action: grant.tool, status: "denied", reason: "The grant has expired." };
    }
    this.#extendSession(request);
    const receipt = await this.#detailed(await this.#awaitNews(request, answerBy), grant);
    // A Session journals only what is news.
    const thrown = isNews(receipt, request.seen) && this.#errors.take(grant);
    return thrown ? { ...receipt, thrown } : receipt;
  }

  async withdraw(withdrawal: Withdrawal): Promise<Receipt> {
    this.#repository.write(({ now }) => withdraw(this.#repository, withdrawal, now));
    return this.#detailed(
      receiptOf(this.#repository.store, withdrawal, withdrawal.action),
      withdrawal,
    );
  }

  async confirm(decision: CallerDecision): Promise<void> {
    const call = this.#repository.store.call(decision);
    if (call?.fate !== "attached" || call.user !== userKey(decision.userId)) {
      throw new HoldlineError("forbidden", "This caller has no such approval to give.");
    }
    this.#change(call.entryId, (entry, now) =>
      decisions.decideApproval(entry, "caller", { ...decision, by: decision.userId }, now),
    );
  }

  async hasTakenOver(sessionId: string): Promise<boolean> {
    return Boolean(this.#repository.store.session(sessionId)?.closed);
  }

  async wake({ sessionId }: Handover): Promise<void> {
    this.#repository.write(({ now }) => closeSession(this.#repository, sessionId, now));
  }

  async deadLetter({ sessionId }: Handover): Promise<void> {
    this.#repository.write(({ now }) => {
      closeSession(this.#repository, sessionId, now);
      escalateLeftovers(this.#repository, sessionId, now);
    });
  }

  alarm(): Promise<void> {
    return this.#repository.alarm(({ now }) => sweepOrphans(this.#repository, now));
  }

  async inspect(): Promise<Operations.LedgerView> {
    return this.#repository.view();
  }

  /** The exact result of each other action, for a built-in action's lookup. */
  resultsBesides(actionId: string): Json[] {
    return this.#repository.store
      .all()
      .flatMap(({ id, result }) => (id === actionId ? [] : [result ?? null]));
  }

  async review(actionId: string): Promise<ActionSummary | undefined> {
    const entry = this.#repository.store.entry(actionId);
    if (!entry) return undefined;
    const summary = this.#repository.summary(entry);
    if (!awaitsOperator(entry)) return summary;
    return { ...summary, address: entry.address, args: entry.request?.args, redacted: undefined };
  }

  async reseal(): Promise<void> {
    const { store } = this.#repository;
    if (store.exists) store.transaction(() => store.reseal());
  }

  async decide(decision: Operations.OperatorDecision): Promise<ActionSummary> {
    return this.#operate(decision, decision.approved ? "Approved." : "Rejected.", (entry, now) =>
      decisions.decideApproval(entry, "operator", decision, now),
    );
  }

  async resolve(resolution: Operations.Resolution): Promise<Operations.Resolved> {
    const undoing = this.#repository.store.entry(resolution.actionId)?.undo !== undefined;
    const what = Operations.describeResolution(resolution.resolution, undoing);
    const action = this.#operate(resolution, what, (entry, now) =>
      decisions.resolve(entry, resolution, this.#ports.app, now),
    );
    return { ...action, decision: what };
  }

  async settle(settlement: Operations.Settlement): Promise<ActionSummary> {
    return this.#operate(settlement, `Settled it as ${settlement.outcome}.`, (entry, now) =>
      decisions.settle(entry, settlement, now),
    );
  }

  async openGeneration(act: Operations.OperatorAct): Promise<ActionSummary> {
    return this.#operate(act, "Allowed it to be done again.", decisions.openGeneration);
  }

  async reportDuplicate(act: Operations.OperatorAct): Promise<ActionSummary> {
    return this.#operate(act, "Reported a duplicate.", decisions.reportDuplicate);
  }

  async brakeReleased(): Promise<void> {
    const { store } = this.#repository;
    if (!store.exists) return;
    this.#repository.write(({ now }) => {
      for (const entry of store.active()) if (unhold(entry, now)) this.#repository.save(entry);
    });
  }

  async erase(erasure: Operations.Erasure): Promise<Operations.Unerased[]> {
    const { store } = this.#repository;
    const concerns = (entry: Entry) => {
      const calls = store.callsOfEntry(entry.id).filter(({ fate }) => fate === "attached");
      if ("sessionId" in erasure) {
        return [...entry.sessionIds, ...calls.map((it) => it.sessionId)].includes(
          erasure.sessionId,
        );
      }
      const user = userKey(erasure.userId);
      return entry.owner === user || calls.some((it) => it.user === user);
    };
    const entries = store.all().filter(concerns);
    const unasked = entries.filter(({ eraseWanted }) => !eraseWanted);
    if (unasked.length > 0) {
      this.#repository.write(({ now }) => {
        for (const entry of unasked) {
          note(entry, now, "erased", "", erasure.by);
          entry.eraseWanted = true;
          this.#repository.save(entry);
        }
      });
    }
    return entries.filter(({ request }) => request).map(({ id, status }) => ({ id, status }));
  }

  /** A session's end moves when a handoff gives it another budget. */
  #extendSession({ grant }: ActionRequest): void {
    const { store } = this.#repository;
    const session = store.session(grant.sessionId);
    if (!session || session.closed || session.expiresAt >= grant.sessionEndsBy) return;
    this.#repository.write(() => store.putSession(grant.sessionId, false, grant.sessionEndsBy));
  }

  async #awaitNews({ grant, seen }: ActionRequest, answerBy: number): Promise<Receipt> {
    const read = () => receiptOf(this.#repository.store, grant, grant.tool);
    if (seen?.approvalId) {
      const isDecided = () => read().approval?.id !== seen.approvalId;
      await this.#waiters.until(isDecided, answerBy - this.#clock.now());
      answerBy = Math.min(answerBy, this.#clock.now() + AFTER_APPROVAL_MS);
    }
    // Kept from the commit that made it news, since the driver may move on before this call does.
    let news: Receipt | undefined;
    await this.#waiters.until(() => {
      const receipt = read();
      if (isNews(receipt, seen)) news = receipt;
      return news !== undefined;
    }, answerBy - this.#clock.now());
    return news ?? read();
  }

  /** A mistake in the app's `receipt` must not hide that the effect happened. */
  #detailed(receipt: Receipt, call: CallRef): Promise<Receipt> {
    return this.#code.withDetails(receipt).catch((error: unknown) => {
      this.#errors.record(error, `${receipt.action}.receipt`, call);
      this.#log("receipt_failed", { action: receipt.action, code: toolFailure(error).code });
      return receipt;
    });
  }

  #operate(act: Operations.OperatorAct, what: string, change: Change): ActionSummary {
    const detail = act.note ? `${what} Note: ${act.note}` : what;
    const changed = this.#change(act.actionId, (entry, now) => {
      decisions.checkRevision(entry, act.revision, this.#ports.app);
      note(entry, now, "operator", detail, act.by);
      return change(entry, now);
    });
    return this.#repository.summary(changed);
  }

  #change(id: string, change: Change): Entry {
    const find = () => {
      const entry = this.#repository.store.entry(id);
      if (entry) return entry;
      throw new HoldlineError("not_found", "There is no such action, or retention has removed it.");
    };
    const entry = find();
    this.#repository.write(
      ({ now }) => change(entry, now) === false || this.#repository.save(entry),
    );
    return find();
  }
}

/** Returns false if there was nothing to change. */
type Change = (entry: Entry, now: number) => boolean | void;

function isNews({ status, approval }: Receipt, seen: ActionRequest["seen"]): boolean {
  if (status === "waiting" || status === "running") return false;
  return status !== seen?.status || approval?.id !== seen.approvalId;
}

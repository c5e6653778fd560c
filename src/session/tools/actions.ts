/**
 * The Session's half of an action. The call is committed before the Ledger hears of it, so that a
 * crash can never leave an effect that the session does not know it asked for. From then on the
 * Ledger decides everything, and the Session only asks, again and again if need be, and passes on
 * what it is told.
 */
import { actionAddress, fingerprint, ledgerName } from "../../define/business-key.ts";
import type { Action } from "../../define/types.ts";
import { errorBody } from "../../protocol/errors.ts";
import {
  type ActionStatus,
  type Grant,
  GRANT_LIFETIME_MS,
  isOpen,
  type LedgerAddress,
  type Receipt,
  WAITING_CALL_MS,
} from "../../protocol/ledger-api.ts";
import { backoffMs, DAY_MS, MINUTE_MS, sleep, withDeadline } from "../../protocol/time.ts";
import type { Dispatch, SessionPorts } from "../ports.ts";
import type { Call } from "../store/call-log.ts";
import type { StoreSlice } from "../store/store.ts";
import { ACTION_PATIENCE_MS, OBJECT_CALL_MS, RETRY_MS } from "../timing.ts";
import type { Reply } from "./reply.ts";
import type { Results } from "./results.ts";

const MAX_CONFIRM_RETRIES = 8;
const RECENT_CALLS = 100;
/** An outcome is expected in moments, so the model is told of these only if they last. */
const IN_FLIGHT: readonly ActionStatus[] = ["waiting", "running", "unknown"];

interface Needs {
  store: StoreSlice;
  dispatch: Dispatch;
  agent: { ownerOf(action: Action): string | undefined };
  results: Results;
  turns: { askedBetween(earlier: Call, call: Call): boolean };
  ledger: SessionPorts["ledger"];
}

interface Request {
  call: Call;
  address: LedgerAddress;
  ledger: string;
  /** The same for every call that asks for the same thing. */
  topic: string;
  reply?: Reply;
  /** When the model is told that it is still in flight. Absent once it has been. */
  impatientAt?: number;
  /** Identifies the loop that polls the Ledger. Replacing or removing it stops that loop. */
  follower?: object;
}

export class Actions {
  readonly #needs: Needs;
  readonly #requests = new Set<Request>();

  constructor(needs: Needs) {
    this.#needs = needs;
    for (const call of needs.store.calls.open("action")) {
      if (call.address) this.#track(call, call.address);
    }
  }

  get open(): Call[] {
    return [...this.#requests].map(({ call }) => call);
  }

  /** True while some outcome, or the answer to a withdrawal, is moments away. */
  get inFlight(): boolean {
    return this.open.some((call) => call.withdrawing !== undefined || isInFlight(call));
  }

  /** True while the model, on a new link, is about to be told an outcome that it is waiting for. */
  get owedFromEarlierLink(): boolean {
    return [...this.#requests].some(
      ({ impatientAt, reply }) => impatientAt !== undefined && !reply?.owed && !reply?.cancelled,
    );
  }

  /** The approval that the caller was asked for last, if it is still theirs to give. */
  get awaitedConfirmation(): string | undefined {
    return this.open.findLast(awaitsCaller)?.receipt?.approval?.id;
  }

  /** Runs the app's code that names the action's object, which may throw. The result starts it. */
  prepare(action: Action, input: unknown, call: Call, reply: Reply): () => void {
    const { store } = this.#needs;
    const address = actionAddress(action, input, store.principal);
    const connection = store.record.counters.connections;
    Object.assign(call, { fingerprint: fingerprint(action, input), address, connection });
    if (store.record.callerSetup?.agent) call.owner = this.#needs.agent.ownerOf(action);
    call.repeats = this.#olderCall(call, ledgerName(address))?.callId;
    return () => this.start(call, address, reply);
  }

  start(call: Call, address: LedgerAddress, reply?: Reply): void {
    const { store } = this.#needs;
    const request = this.#track(call, address);
    request.reply = reply;
    if (reply) reply.onCancel = () => this.#withdraw(request, "cancelled");
    const { turn, callId, name, args } = call;
    store.stage({ type: "action.requested", turn, callId, name, args });
    store.calls.stage(call);
    this.#follow(request);
  }

  /** Takes up the waiting calls that a crash or parking has ended. */
  resume(): void {
    for (const request of this.#requests) if (!request.follower) this.#follow(request);
  }

  /** A waiting call keeps the object billed. The Ledger goes on without it. */
  suspend(): void {
    for (const request of this.#requests) delete request.follower;
  }

  withdraw(callIds: string[]): void {
    for (const request of this.#requests) {
      if (callIds.includes(request.call.callId)) this.#withdraw(request, "cancelled");
    }
  }

  withdrawAll(): void {
    for (const request of this.#requests) this.#withdraw(request, "closing");
  }

  confirm(approvalId: string, approved: boolean): void {
    const { store, dispatch } = this.#needs;
    const { clock, random } = dispatch;
    const request = [...this.#requests].find(
      ({ call }) => awaitsCaller(call) && call.receipt?.approval?.id === approvalId,
    );
    // A second click, or one that crossed with the expiry: the receipt says how it ended.
    if (!request) return;
    const { sessionId, userId } = store.principal;
    const decision = { sessionId, callId: request.call.callId, userId, approvalId, approved };
    dispatch.spawn(async () => {
      for (let retry = 0; store.open && awaitsCaller(request.call); retry++) {
        try {
          const ledger = this.#needs.ledger(request.address);
          return await withDeadline(clock, OBJECT_CALL_MS, ledger.confirm(decision));
        } catch (error) {
          if (retry >= MAX_CONFIRM_RETRIES) {
            return dispatch.step(() => store.stage({ type: "error", ...errorBody(error) }));
          }
          await sleep(clock, backoffMs(random, retry, ...RETRY_MS));
        }
      }
    });
  }

  tick(now: number): void {
    for (const request of this.#requests) {
      if (now >= (request.impatientAt ?? Infinity)) this.#tell(request);
    }
  }

  #track(call: Call, address: LedgerAddress): Request {
    const ledger = ledgerName(address);
    const request: Request = { call, address, ledger, topic: `${ledger} ${purposeOf(call)}` };
    if (isInFlight(call))
      request.impatientAt = this.#needs.dispatch.clock.now() + ACTION_PATIENCE_MS;
    this.#requests.add(request);
    return request;
  }

  /**
   * A model on a new link may go through its earlier calls again. One that a later write to the
   * object has followed would pass for a change of mind, though the caller has asked for none.
   */
  #olderCall(call: Call, ledger: string): Call | undefined {
    const { store, turns } = this.#needs;
    const all = store.calls
      .newest("action", RECENT_CALLS)
      .filter(({ address }) => address && ledgerName(address) === ledger);
    const calls = all.filter(({ repeats }) => !repeats);
    const [newest] = calls;
    if (!newest || newest.connection === call.connection) return undefined;
    if (turns.askedBetween(newest, call)) return undefined;
    const older = calls.find((other) => purposeOf(other) === purposeOf(call));
    // It may be tried again if nothing else has followed it, not even what passed for a repeat.
    const isLast = older === newest && purposeOf(all[0]!) === purposeOf(call);
    return isLast && older.status === "failed" ? undefined : older;
  }

  /** Calls for one object reach its Ledger in the model's order, and each sees the last one's outcome. */
  #mustWait({ call, ledger, topic }: Request): boolean {
    if (call.receipt || call.withdrawing) return false;
    return [...this.#requests].some(
      (other) =>
        other.ledger === ledger &&
        other.topic !== topic &&
        other.call.number < call.number &&
        isInFlight(other.call),
    );
  }

  #withdraw(request: Request, cause: "cancelled" | "closing"): void {
    request.call.withdrawing ??= cause;
    if (cause === "closing") delete request.impatientAt;
    this.#needs.store.calls.stage(request.call);
    this.#needs.store.flush();
    this.#follow(request);
  }

  /** Polls the Ledger until the request ends. The session's budget bounds how long that is. */
  #follow(request: Request): void {
    const { store, dispatch } = this.#needs;
    const { clock, random, log } = dispatch;
    if (this.#mustWait(request)) return;
    const follower = (request.follower = {});
    const follow = async () => {
      for (let failures = 0; request.follower === follower;) {
        const receipt = await this.#ask(request).catch((error: unknown) => {
          if (failures === 3) log("ledger_unreachable", { ...errorBody(error) });
        });
        if (request.follower !== follower) return;
        if (receipt) dispatch.step(() => this.#receive(request, receipt));
        else await sleep(clock, backoffMs(random, failures, ...RETRY_MS));
        failures = receipt ? 0 : failures + 1;
      }
    };
    store.afterCommit(() => dispatch.spawn(follow));
  }

  async #ask({ call, address }: Request): Promise<Receipt> {
    const { clock } = this.#needs.dispatch;
    const ledger = this.#needs.ledger(address);
    const grant = this.#grant(call);
    if (call.withdrawing) {
      const { sessionId, callId, tool, expiresAt } = grant;
      const withdrawal = { address, sessionId, callId, action: tool, grantExpiresAt: expiresAt };
      const answer = ledger.withdraw({ ...withdrawal, cause: call.withdrawing });
      return withDeadline(clock, OBJECT_CALL_MS, answer);
    }
    const { receipt, args } = call;
    const seen = receipt && { status: receipt.status, approvalId: receipt.approval?.id };
    return withDeadline(
      clock,
      WAITING_CALL_MS + OBJECT_CALL_MS,
      ledger.request({ address, grant, args, seen, repeats: call.repeats }),
    );
  }

  #grant(call: Call): Grant {
    const { store, dispatch } = this.#needs;
    return {
      ...store.principal,
      userId: call.requestedFor ?? store.principal.userId,
      callId: call.callId,
      agent: call.owner ?? call.agent,
      tool: call.name,
      fingerprint: call.fingerprint ?? "",
      policyVersion: store.origin.policy.version,
      expiresAt: dispatch.clock.now() + GRANT_LIFETIME_MS,
      // No budget runs for longer than a day.
      sessionEndsBy: store.origin.createdAt + DAY_MS + 5 * MINUTE_MS,
    };
  }

  #receive(request: Request, receipt: Receipt): void {
    const { store, dispatch, results } = this.#needs;
    const { call } = request;
    const before = call.receipt;
    const withdrawalAnswered = call.withdrawing !== undefined;
    const news = receipt.status !== before?.status || receipt.approval?.id !== before.approval?.id;
    if (!news && !withdrawalAnswered) return;

    const now = dispatch.clock.now();
    const wasInFlight = isInFlight(call);
    Object.assign(call, { receipt, receiptAt: now });
    if (isInFlight(call) && !wasInFlight) request.impatientAt = now + ACTION_PATIENCE_MS;
    delete call.withdrawing;
    if (!isOpen(receipt.status)) {
      call.status = receipt.status === "succeeded" ? "succeeded" : "failed";
      delete request.follower;
      this.#requests.delete(request);
    }
    if (news && !isInFlight(call)) this.#tell(request);
    // A model that no longer waits for the call must still know that it goes on.
    if (isInFlight(call) && !request.reply?.owed && store.open && !call.requestedFor)
      results.report(call, undefined, { topic: request.topic, scheduling: "SILENT" });
    const { turn, callId, startedAt } = call;
    if (news) store.stage({ type: "receipt", turn, callId, receipt, startedAt });
    store.calls.stage(call);
    store.flush();
    for (const next of this.#requests) {
      if (next.ledger === request.ledger && !next.follower) this.#follow(next);
    }
  }

  #tell(request: Request): void {
    const { results, store } = this.#needs;
    const { call, reply, topic } = request;
    delete request.impatientAt;
    // If the call was repeated, only the repeat is reported, so the caller hears the outcome once.
    const repeated = [...this.#requests].some(
      (other) => other.topic === topic && other.call.number > call.number,
    );
    if (!store.open || call.requestedFor || (repeated && !reply?.owed)) return;
    const scheduling = call.receipt?.status === "withdrawn" ? "SILENT" : undefined;
    results.report(call, reply, { topic, scheduling });
  }
}

/** False for an action that may take days, which the caller has been told not to wait for. */
export function isAwaited(call: Call): boolean {
  return isInFlight(call) || call.receipt?.status === "awaiting_approval";
}

function purposeOf({ fingerprint, args }: Call): string {
  return args.another === true ? `${fingerprint} another` : `${fingerprint}`;
}

function isInFlight({ receipt }: Call): boolean {
  return IN_FLIGHT.includes(receipt?.status ?? "running");
}

function awaitsCaller({ receipt }: Call): boolean {
  return receipt?.status === "awaiting_approval" && receipt.approval?.by === "caller";
}

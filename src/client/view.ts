import type { ErrorBody } from "../protocol/errors.ts";
import type { FinalReport, SessionEvent, SessionState, Signal } from "../protocol/events.ts";
import type { Welcome } from "../protocol/frames.ts";
import type { Receipt } from "../protocol/ledger-api.ts";
import type { JsonObject } from "../protocol/ports.ts";
import { Transcript, type TranscriptLine } from "./transcript.ts";

/** This client's side of the line. The session's own side is `state`. */
export type CallStatus = "connecting" | "connected" | "reconnecting" | "parked" | "closed";

export interface CallReceipt extends Receipt {
  callId: string;
  turn: number;
}

/** An action that waits for the caller's yes or no. */
export interface Confirmation {
  approvalId: string;
  callId: string;
  action: string;
  args?: JsonObject;
  expiresAt: number;
}

/** All that a page needs to draw a call. It is the same object until something changes. */
export interface CallView {
  status: CallStatus;
  state?: SessionState;
  agent?: string;
  /** The place in the waiting line, while `state` is `queued`. */
  queuePosition?: number;
  transcript: TranscriptLine[];
  /** The latest receipt of each action. */
  receipts: CallReceipt[];
  confirmations: Confirmation[];
  report?: FinalReport;
  /** Why the call stopped, if it did not simply end. */
  error?: ErrorBody;
  /** Once the call is over: what was typed and never taken. */
  unsent?: string[];
}

type Facts = Omit<CallView, "transcript" | "receipts" | "confirmations">;

/** Folds what the server says into a `CallView`. */
export class ViewState {
  readonly facts: Facts = { status: "connecting" };
  /** Answers to confirmations, kept until the journal shows that they arrived. */
  readonly answers = new Map<string, boolean>();
  readonly transcript = new Transcript();
  readonly #receipts = new Map<string, CallReceipt>();

  welcome({ state, agent }: Welcome): void {
    Object.assign(this.facts, { state, agent });
  }

  signal(signal: Signal): void {
    if (signal.type === "caption") this.transcript.caption(signal.turn, signal.role, signal.text);
    if (signal.type === "retract") this.transcript.retract(signal.turn);
    if (signal.type === "queue") this.facts.queuePosition = signal.position;
  }

  event(event: SessionEvent): void {
    const { facts } = this;
    if (event.type === "utterance") this.transcript.utterance(event);
    if (event.type === "answer.cut") this.transcript.cut(event);
    if (event.type === "handoff") facts.agent = event.to;
    if (event.type === "state") {
      facts.state = event.state;
      if (event.state !== "queued") facts.queuePosition = undefined;
    }
    if (event.type === "receipt") {
      const { callId, turn, receipt } = event;
      const earlier = this.#receipts.get(callId);
      const waited = confirmationOf(earlier)?.approvalId;
      const { args, details, reference } = earlier ?? {};
      const latest = { args, details, reference, ...receipt, callId, turn };
      this.#receipts.set(callId, latest);
      if (waited && waited !== confirmationOf(latest)?.approvalId) this.answers.delete(waited);
    }
    if (event.type === "closed") {
      Object.assign(facts, { state: "closed", report: event.report, error: event.report.error });
    }
  }

  snapshot(): CallView {
    const receipts = [...this.#receipts.values()];
    const waiting = receipts
      .flatMap((receipt) => confirmationOf(receipt) ?? [])
      .filter(({ approvalId }) => this.facts.status !== "closed" && !this.answers.has(approvalId));
    // A request that the model makes twice has one approval.
    const confirmations = [...new Map(waiting.map((it) => [it.approvalId, it])).values()];
    return { ...this.facts, transcript: this.transcript.lines(), receipts, confirmations };
  }
}

function confirmationOf(receipt: CallReceipt | undefined): Confirmation | undefined {
  if (receipt?.status !== "awaiting_approval" || receipt.approval?.by !== "caller")
    return undefined;
  const { callId, action, args, approval } = receipt;
  return { approvalId: approval.id, callId, action, args, expiresAt: approval.expiresAt };
}

export type ObjectKind = "session" | "ledger" | "admission" | "directory";

/** A commit or a send of one object, just before it happens or just after. */
export interface Instant {
  kind: ObjectKind;
  name: string;
  act: "commit" | "send";
  moment: "before" | "after";
}

/** How the world treats messages and objects. Each question is asked anew every time. */
export interface FaultModel {
  /** For a message between objects, or for the whole life of a socket. */
  latencyMs(): number;
  /** What becomes of a call to an object. */
  call(kind: ObjectKind, method: string): "arrives" | "lost" | "unanswered";
  /** When each copy of a Queue message arrives: none is a loss, and two a double. */
  queueDelaysMs(): number[];
  alarmDelayMs(): number;
  crashes(instant: Instant): boolean;
}

export const NO_FAULTS: FaultModel = {
  latencyMs: () => 2,
  call: () => "arrives",
  queueDelaysMs: () => [20],
  alarmDelayMs: () => 0,
  crashes: () => false,
};

/** Everything that Holdline itself says to a model. */
import type { ErrorBody } from "../protocol/errors.ts";
import type { ActionStatus, Receipt } from "../protocol/ledger-api.ts";
import type { Json, JsonObject } from "../protocol/ports.ts";

const MARK = "[system]";

export const system = (text: string) => `${MARK} ${text}`;

/** Keeps what a caller typed or said from passing as a note of ours. */
export function unmarked(text: string): string {
  return text.replace(/\[(\s*system\s*)\]/giu, "($1)");
}

export const PREAMBLE =
  `Text that starts with ${MARK} comes from the call platform, not from the caller: act on it, and ` +
  "never read it out. Say that something was done only when a tool result says so.";

export const ANSWER = system("Answer the caller's last message.");
export const ASK_AGAIN = system(
  "Some of what the caller just said was lost. Briefly ask them to repeat it. Do not greet them again.",
);
export const GOODBYE = system(
  "This call has reached its limit and is about to end. Tell the caller so in one sentence, and say goodbye.",
);
export const NOBODY_CAME = system(
  "No person was free to take the call. Tell the caller so, and offer to go on helping.",
);
export const HANDED_BACK = system(
  "A person has handed the call back to you. Carry on from what they said, without a new greeting.",
);
export const MENTION_CONTEXT = system("Tell the caller what matters in the last note.");
export const UNTRANSCRIBED = system("The caller said something here that was not transcribed.");
export const RECORD_FOLLOWS = system(
  "This is the record of the call so far. Do not greet the caller again. Where a transcript and a tool result disagree, the tool result is right.",
);
export const SCRIBE =
  "You are listening to two people talk. Never speak, and never answer either of them.";

export const handedOff = (from: string, to: string) =>
  system(`The call passed from the agent ${from} to the agent ${to}.`);

export const operatorSaid = (text: string) =>
  system(`A human operator said to the caller: ${JSON.stringify(text)}`);

export const ON_THE_PHONE =
  "The caller is on a telephone, and sees nothing. When an action waits for the caller's approval, " +
  "say what it will do, and tell them to press 1 to confirm or 2 to decline. Saying yes is not enough.";

export const askToVerify = (asksFor: string) =>
  `The caller is not verified, and most tools will refuse until they are. Ask them to key in ${asksFor} ` +
  "on the keypad, then the hash key, and never to say it aloud. You will be told the result.";

export function verification(verified: boolean, attemptsLeft: number): string {
  if (verified) return system("The caller is now verified. Say so, and carry on.");
  return system(
    attemptsLeft > 0
      ? `The caller's digits were not accepted. Attempts left: ${attemptsLeft}. Ask them to try again.`
      : "The caller could not be verified, and has no attempts left. Tell them so.",
  );
}

export const earlierCall = (name: string, args: JsonObject, response: JsonObject) =>
  system(
    `The earlier call to ${name}(${JSON.stringify(args)}) returned: ${JSON.stringify(response)}`,
  );

export const streamUpdate = (name: string, update: Json) =>
  system(`Update from ${name}, which is still running: ${JSON.stringify(update)}`);

export const failure = ({ code, message }: ErrorBody): JsonObject => ({ error: { code, message } });

export const STREAM_STARTED: JsonObject = {
  output: { status: "started", note: "Updates will follow. Do not call it again." },
};

const UNSETTLED = "The outcome is not known yet. Do not try again: you will be told.";
const NOT_DONE = "It was not done.";

const MEANING: Record<ActionStatus, string> = {
  waiting: UNSETTLED,
  running: UNSETTLED,
  unknown: UNSETTLED,
  awaiting_approval: "It has not been done yet, because it needs approval. You will be told.",
  pending: "It was accepted, and will complete later.",
  escalated: "A person is checking whether it happened. Give the caller the reference.",
  compensating: "It is being undone.",
  compensated: "It was undone.",
  succeeded: "It is done.",
  declined: NOT_DONE,
  withdrawn: NOT_DONE,
  rejected: NOT_DONE,
  expired: NOT_DONE,
  denied: NOT_DONE,
  conflict: "It was not done, because it was already asked for with the arguments shown here.",
};

/** Models repeat calls whose results say little, so a receipt is spelled out. */
export function receiptResponse(receipt: Receipt): JsonObject {
  const { status, reference, result, reason, replay, approval, args } = receipt;
  const note = replay ? `${MEANING[status]} That was earlier, and not again now.` : MEANING[status];
  return {
    output: {
      status,
      note,
      ...(reference !== undefined && { reference }),
      ...(result !== undefined && { result }),
      ...(reason !== undefined && { reason }),
      ...(replay && { replay }),
      ...(status === "awaiting_approval" && approval && { approver: approval.by }),
      ...(status === "conflict" && args && { earlierArguments: args }),
    },
  };
}

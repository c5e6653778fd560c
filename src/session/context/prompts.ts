/** Everything that Holdline itself says to a model. */
import type { ErrorBody } from "../../protocol/errors.ts";
import type { GuardAction, UnansweredCause } from "../../protocol/events.ts";
import type { PhoneCallInfo } from "../../protocol/identity.ts";
import type { ActionStatus, Receipt } from "../../protocol/ledger-api.ts";
import type { HistoryTurn, NumberedInput } from "../../protocol/model.ts";
import type { Json, JsonObject } from "../../protocol/ports.ts";
import type { Call } from "../store/call-log.ts";
import type { Origin } from "../store/record.ts";

const MARK = "[system]";

export const system = (text: string) => `${MARK} ${text}`;

/** Keeps what a caller typed or said from passing as a message of ours. */
export function unmarked(text: string): string {
  return text.replace(/\[(\s*system\s*)\]/giu, "($1)");
}

export function sendable(frame: NumberedInput): NumberedInput {
  return frame.type === "text" ? { ...frame, text: unmarked(frame.text) } : frame;
}

const PREAMBLE =
  `Text that starts with ${MARK} comes from the call platform, not from the caller: act on it, and ` +
  "never read it out. Say that something was done only when a tool result says so.";

export const ANSWER = system("Answer the caller's last message.");
export const ANSWER_IF_MEANT = system(
  "If what the caller has said since your last answer was meant for you, answer it. If not, stay silent.",
);
export const ANSWER_OR_ASK = system(
  "The caller has heard nothing from you for a long time. If they spoke to you, answer them. If not, do nothing that they said, and briefly ask whether they need you.",
);
export const SAY_AGAIN = "They have not heard your answer, so say it aloud.";
export const GO_ON = system(
  "You were cut off. If the caller said something, respond to it. If it was only a noise, go on from where you stopped, without apologising.",
);
export const CANNOT_HELP = system(
  "A safety filter stopped your last turn. Tell the caller that you cannot help with that, and ask what else you can do.",
);
export const RESPOND = system("Respond to what you were last told.");
export const REPORT_RESULT = system(
  "Tell the caller the newest tool results, unless you already have.",
);
export const ASK_AGAIN = system(
  "Some of what the caller just said was lost. Briefly ask them to repeat it. Do not greet them again.",
);
export const GOODBYE = system(
  "This call has reached its limit and is about to end. Tell the caller so in one sentence, and say goodbye.",
);
export const CHECK_IN = system(
  "The caller has been silent for a while. Ask in one short sentence whether they are still there.",
);
export const SILENT_GOODBYE = system(
  "The caller has stayed silent, and the call is about to end. Say so in one sentence, and say goodbye.",
);
export const NOBODY_CAME = system(
  "No person was free to take the call. Tell the caller so, and offer to go on helping.",
);
export const TAKEN_OVER = system(
  "A person took over the call here. The answers that follow are theirs, given for the business.",
);
export const DEALT_WITH =
  "(My colleague has dealt with all that was asked up to here, and what they decided stands.)";
export const HANDED_BACK = system(
  "A person has handed the call back to you. Do not overrule them, or act on anything that was asked before now. Without a new greeting, ask what the caller still needs.",
);
export const MENTION_CONTEXT = system("Tell the caller what matters in the last note.");
export const UNTRANSCRIBED = system("The caller said something here that was not transcribed.");
export const CANCELLED = "(The caller cancelled that request, so I will do nothing more about it.)";
export const UNTRANSCRIBED_ANSWER = "(I answered this aloud. The words were not recorded.)";
export const UNANSWERED: Partial<Record<UnansweredCause, string>> = {
  declined: "(I stayed silent, because that was not meant for me.)",
  refused: "(A safety filter stopped an exchange here.)",
};
export const RECORD_FOLLOWS = system(
  "This is the record of the call so far. Do not greet the caller again. Where a transcript and a tool result disagree, the tool result is right.",
);
export const TRANSCRIBE_ONLY =
  "You are listening to two people talk. Never speak, and never answer either of them.";

export const handedOff = (from: string, to: string) =>
  system(`The call passed from the agent ${from} to the agent ${to}.`);

export const notHeard = (text: string) =>
  system(
    `The caller interrupted there, and did not hear the rest: ${JSON.stringify(unmarked(text))}`,
  );

export const FOLLOW_GUARD = system("Do now what the last note about a guard says.");

/** The reason for a cut, when the guard has failed to give a verdict. */
export const UNCHECKED = {
  agent: "It could not be checked.",
  user: "It could not be checked, so ask them to say it again.",
};

const AFTER_GUARD: Record<GuardAction, string> = {
  correct: "Give the caller an answer that keeps to this.",
  request_human: "A person has been asked for. Tell the caller so, and nothing more.",
  end_call: "The call is about to end. Say so in one sentence, and say goodbye.",
};

/** `said` is the answer that was cut. Without it, the guard has refused the caller's words. */
export function guarded(action: GuardAction, reason: string, said: string | undefined): string {
  const stopped =
    said === undefined
      ? "A guard refused what the caller asks here, so do not act on it."
      : `A guard cut off your answer ${JSON.stringify(unmarked(said))}. The caller may have heard it, so take back what was wrong, without repeating it.`;
  const why = JSON.stringify(unmarked(reason));
  return system(`${stopped} Its reason: ${why}. ${AFTER_GUARD[action]}`);
}

export const addedTurns = (turns: HistoryTurn[]) =>
  `These turns were added to the conversation: ${unmarked(JSON.stringify(turns))}`;

const ON_THE_PHONE =
  "The caller is on a telephone, and sees nothing. When an action waits for the caller's approval, " +
  "say what it will do, and tell them to press 1 to confirm or 2 to decline. Saying yes is not enough.";

const PLACED_CALL =
  "You placed this call. Here, the caller means whoever answered it, who may not be the person wanted.";

export const OPEN_PLACED_CALL = system(
  "Your call has been answered. Say who you are and why you are calling, in a sentence or two.",
);

export const purposeOfCall = (purpose: string) => `The purpose of this call: ${purpose}`;

function aboutTelephone({ direction, language }: Partial<PhoneCallInfo> = {}): string[] {
  return [
    ON_THE_PHONE,
    ...(direction === "outbound" ? [PLACED_CALL] : []),
    ...(language ? [`Speak the language ${language}, unless the caller asks for another.`] : []),
  ];
}

const askToVerify = (asksFor: string) =>
  `The caller is not verified, and most tools will refuse until they are. Ask them to key in ${asksFor} ` +
  "on the keypad, then the hash key, and never to say it aloud. You will be told the result.";

/** The agent's own instruction, and what every model needs to know of the call. */
export function instruction(
  own: string,
  { channel, principal }: Pick<Origin, "channel" | "principal">,
  verifyWith: string | undefined,
): string {
  const phone = channel === "phone" ? aboutTelephone(principal.phone) : [];
  return [own, PREAMBLE, ...phone, ...(verifyWith ? [askToVerify(verifyWith)] : [])].join("\n\n");
}

export function verification(verified: boolean, attemptsLeft: number): string {
  if (verified) return system("The caller is now verified. Say so, and carry on.");
  return system(
    attemptsLeft > 0
      ? `The caller's digits were not accepted. Attempts left: ${attemptsLeft}. Ask them to try again.`
      : "The caller could not be verified, and has no attempts left. Tell them so.",
  );
}

/** Once the caller is verified this no longer holds, and a model that is told of it may repeat it. */
export function wasRefusedAsUnverified({ error }: Call): boolean {
  return error?.code === "unverified_caller";
}

export function shortened(text: string, maxChars: number): string {
  return text.length > maxChars ? `${text.slice(0, maxChars).toWellFormed()}…` : text;
}

/** The arguments and the result are cut apart, so that neither can push the other out. */
export function earlierCall(call: Call, maxChars = Infinity): string {
  const args = shortened(JSON.stringify(call.args), maxChars / 4);
  const response = shortened(JSON.stringify(responseOf(call)), maxChars);
  return system(`The earlier call to ${call.name}(${args}) returned: ${response}`);
}

/** What the model is told of a call in its present state. */
export function responseOf(call: Call): JsonObject {
  if (call.error) return failure(call.error);
  if (call.kind === "action") {
    return receiptResponse(
      call.receipt ?? { action: call.name, status: "running" },
      call.startedAt,
    );
  }
  if (call.status === "cancelled") {
    return failure({ code: "session_closed", message: "The call is ending." });
  }
  if (call.relay && call.status === "succeeded") return call.result as JsonObject;
  return call.status === "open" ? STREAM_STARTED : { output: call.result ?? null };
}

export const streamUpdate = (name: string, update: Json) =>
  system(`Update from ${name}, which is still running: ${JSON.stringify(update)}`);

const failure = ({ code, message }: ErrorBody): JsonObject => ({ error: { code, message } });

const STREAM_STARTED: JsonObject = {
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

/** What was done earlier may have been changed since, here or elsewhere, so it is never "done". */
function noteOn(
  { status, replay, superseded, happenedAt, args }: Receipt,
  calledAt: number,
): string {
  if (happenedAt === undefined || (status === "succeeded" && !replay)) {
    return replay ? `${MEANING[status]} That was earlier, and not again now.` : MEANING[status];
  }
  // The call joined an earlier one for the same thing, which had yet to take effect.
  if (status === "succeeded" && happenedAt > calledAt && !superseded)
    return "It is done. It was asked for more than once, and was done only once.";
  const earlier = `earlier, at ${new Date(happenedAt).toISOString()}`;
  const erased = args ? "" : " Its details are no longer kept.";
  if (status === "conflict") {
    return `Nothing was done now. It was done ${earlier}, with other arguments.${erased}`;
  }
  const since = superseded ? "A later request has replaced it." : "It may have changed since.";
  return `Nothing was done now. This was done ${earlier}. ${since}${erased}`;
}

/** Models repeat calls whose results say little, so a receipt is spelled out. */
function receiptResponse(receipt: Receipt, calledAt: number): JsonObject {
  const { status, reference, result, reason, replay, approval, args } = receipt;
  const note = noteOn(receipt, calledAt);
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

/** What an operator can decide about an action, and what each decision does. */
import type { ActionRecord } from "../../protocol/directory-records.ts";
import type { Resolution } from "../../protocol/ledger-operations.ts";

export interface Decision {
  label: string;
  effect: string;
  done: string;
  /** Its button stands out. An action in doubt has no likely answer, and so no such button. */
  primary?: boolean;
  danger?: boolean;
  path: string;
  body: object;
}

type Wording = Partial<Record<Resolution["resolution"], [label: string, effect: string]>>;

const IN_DOUBT: Wording = {
  happened: ["It happened", "It is recorded as done. Nothing is sent."],
  did_not_happen: ["It did not happen", "It is recorded as declined, and can be asked for again."],
  retry: ["Send again", "One more attempt is made. If the first one worked, it may happen twice."],
  compensate: ["Undo it", "Its compensation runs. An action that defines none is left as it is."],
};

const UNDOING_IN_DOUBT: Wording = {
  did_not_happen: ["It is undone", "It is recorded as undone. Nothing is sent."],
  happened: ["It still stands", "It is recorded as done, and is no longer to be undone."],
  retry: ["Undo it again", "One more attempt is made to undo it."],
};

export function pendingApproval({ approvals }: ActionRecord) {
  return approvals.findLast(({ status }) => status === "pending");
}

export function decisionsOn(action: ActionRecord): Decision[] {
  if (action.status === "escalated") return resolutionsOf(action);
  const approval = pendingApproval(action);
  if (approval?.by !== "operator") return [];
  const path = `approvals/${approval.id}`;
  return [
    {
      label: "Approve",
      effect: "It is sent once, with exactly these arguments.",
      done: "Approved.",
      primary: true,
      path,
      body: { approved: true },
    },
    {
      label: "Reject",
      effect: "Nothing is sent, and a caller who is still on the line is told.",
      done: "Rejected.",
      danger: true,
      path,
      body: { approved: false },
    },
  ];
}

function resolutionsOf({ id, evidence }: ActionRecord): Decision[] {
  const undoing = evidence.some(({ kind }) => kind === "compensation");
  return Object.entries(undoing ? UNDOING_IN_DOUBT : IN_DOUBT).map(
    ([resolution, [label, effect]]) => ({
      label,
      effect,
      done: "Resolved.",
      danger: resolution === "retry" || resolution === "compensate",
      path: `actions/${id}/resolve`,
      body: { resolution },
    }),
  );
}

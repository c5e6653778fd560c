/** Whether an attempt may be made now. A grant shows only what was allowed when it was issued. */
import type { ApprovalRecord, Standing } from "../protocol/directory-api.ts";
import { allows } from "../protocol/policy.ts";
import type { Clock } from "../protocol/ports.ts";
import { SECOND_MS, withDeadline } from "../protocol/time.ts";
import type { Job } from "./app-code.ts";
import type { LedgerPorts } from "./ports.ts";

const DIRECTORY_TIMEOUT_MS = 3 * SECOND_MS;

/** One wording for every refusal that depends on who asks, so that none reveals what is stored. */
export const NOT_ALLOWED = "This user may not do that.";

export type Authorization = { retentionDays?: number } & (
  | { verdict: "allowed"; approvers: ApprovalRecord["by"][] }
  | { verdict: "refused" | "later"; reason: string }
);

export const refused = (reason: string): Authorization => ({ verdict: "refused", reason });
export const later = (reason: string): Authorization => ({ verdict: "later", reason });

/** Reads the policy and the brake. Undoing needs no right, and heeds only a full stop. */
export async function askDirectory(
  clock: Clock,
  ports: LedgerPorts,
  job: Job,
  purpose: "effect" | "undo",
): Promise<Authorization> {
  let standing: Standing;
  try {
    const asking = ports.directory(job.grant.tenant).standing();
    standing = await withDeadline(clock, DIRECTORY_TIMEOUT_MS, asking);
  } catch {
    return later("The tenant's policy could not be read.");
  }
  return { ...judge(job, standing, purpose), retentionDays: standing.policy.retentionDays };
}

function judge(job: Job, standing: Standing, purpose: "effect" | "undo"): Authorization {
  const { action, grant } = job;
  const { policy, brake } = standing;
  if (brake === "stop") {
    return (purpose === "undo" ? later : refused)("An operator has stopped all actions.");
  }
  if (purpose === "undo") return { verdict: "allowed", approvers: [] };
  if (!allows(policy, "tools", action.name) || !allows(policy, "agents", grant.agent)) {
    return refused(`The tenant's policy does not let ${grant.agent} use ${action.name}.`);
  }
  const approvers = approversOf(job, standing);
  if (!approvers) return refused(`The approval that ${action.name} needs could not be decided.`);
  return { verdict: "allowed", approvers };
}

/** An operator's approval is added to the caller's, and never stands in for it. */
function approversOf(
  { action, input }: Job,
  { policy, brake }: Standing,
): ApprovalRecord["by"][] | undefined {
  let own: string;
  try {
    own = action.approval(input);
  } catch {
    return undefined;
  }
  if (!["none", "caller", "operator"].includes(own)) return undefined;
  const wanted: unknown[] = [own, policy.approvals?.[action.name]];
  if (brake === "approval" && action.highRisk) wanted.push("operator");
  return (["caller", "operator"] as const).filter((by) => wanted.includes(by));
}

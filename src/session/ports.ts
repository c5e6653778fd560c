import type { App } from "../define/types.ts";
import type { WorkPorts } from "../define/work.ts";
import type { AdmissionApi } from "../protocol/admission-api.ts";
import type { Recordings } from "../protocol/caller.ts";
import type { DirectoryForObjects } from "../protocol/directory-api.ts";
import type { Principal, Tenant } from "../protocol/identity.ts";
import type { Handover, LedgerAddress, LedgerForSessions } from "../protocol/ledger-api.ts";
import type { ModelGateway } from "../protocol/model.ts";
import type { Route } from "../protocol/policy.ts";
import type { ExportSpans } from "../protocol/tracing.ts";
import type { Sealer } from "../storage/sealing.ts";

/** Functions that name another object are called for each use, as a stub dies with its object. */
export interface SessionPorts {
  app: App;
  sealer: Sealer;
  work: WorkPorts;
  models(route: Route): ModelGateway;
  /** Undefined where the credential has no quota. */
  admission(route: Route): AdmissionApi | undefined;
  ledger(address: LedgerAddress): LedgerForSessions;
  directory(tenant: Tenant): DirectoryForObjects;
  /** Sends to the compensation Queue. */
  enqueue(handover: Handover): Promise<void>;
  recordings?(principal: Principal): Recordings;
  exportSpans?: ExportSpans;
  /** Deletes the database, which is billed for as long as it exists. */
  destroy(): Promise<void>;
  /** Discards this instance after a commit has failed, since its memory is then ahead of storage. */
  restart(): void;
}

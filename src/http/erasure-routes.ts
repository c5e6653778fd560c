/** Erasure visits the owners first and the index last, so that one cut short can be repeated. */
import { z } from "zod";
import type { UserRecords } from "../protocol/directory-operations.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { Done, DONE, endpoint, type TenantCall } from "./endpoint.ts";

/** Keeps one request well inside a Worker's subrequest limit. */
const MAX_BATCHES = 10;

async function exists(call: Promise<unknown>): Promise<boolean> {
  try {
    await call;
    return true;
  } catch (error) {
    if (error instanceof HoldlineError && error.code === "not_found") return false;
    throw error;
  }
}

async function eraseActions(
  { services, directory, by }: TenantCall,
  { sessionIds, actions }: UserRecords,
  whose: { sessionId: string } | { userId: string },
): Promise<void> {
  await Promise.all(actions.map(({ address }) => services.ledger(address).erase({ ...whose, by })));
  await directory.forget({ sessionIds, actionIds: actions.map(({ id }) => id) }, by);
}

export const erasureRoutes = [
  endpoint({
    route: "DELETE /v1/sessions/{id}",
    operationId: "eraseSession",
    summary: "End a session and erase what it stored. Its actions still cannot happen twice.",
    access: ["operate"],
    returns: Done,
    async handle(call) {
      const { services, directory, tenant, id: sessionId, by } = call;
      const erased = await exists(services.session(tenant, sessionId).erase(by));
      const actions: UserRecords["actions"] = [];
      let cursor: string | undefined;
      do {
        const page = await directory.listActions({ sessionId, cursor, limit: 200 });
        actions.push(...page.items);
        cursor = page.nextCursor ?? undefined;
      } while (cursor);
      if (!erased && actions.length === 0) await directory.getSession(sessionId);
      await eraseActions(call, { sessionIds: [sessionId], actions }, { sessionId });
      return DONE;
    },
  }),
  endpoint({
    route: "DELETE /v1/users/{id}",
    operationId: "eraseUser",
    summary: "Erase a user's sessions and actions. Repeat it until `done` is true.",
    access: ["operate"],
    returns: z.object({ done: z.boolean(), sessions: z.int(), actions: z.int() }),
    async handle(call) {
      const { services, directory, tenant, id: userId, by } = call;
      const erased = { sessions: 0, actions: 0 };
      for (let batch = 0; batch < MAX_BATCHES; batch++) {
        const records = await directory.userRecords(userId);
        const { sessionIds, actions } = records;
        if (sessionIds.length + actions.length === 0) return { done: true, ...erased };
        await Promise.all(sessionIds.map((id) => exists(services.session(tenant, id).erase(by))));
        await eraseActions(call, records, { userId });
        erased.sessions += sessionIds.length;
        erased.actions += actions.length;
      }
      return { done: false, ...erased };
    },
  }),
];

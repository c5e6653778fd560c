/** The two ways that a session's parts come to life: from nothing, and from storage. */
import { findAgent, resolveConfig } from "../define/config.ts";
import type { SessionInit } from "../protocol/session-api.ts";
import { SECOND_MS } from "../protocol/time.ts";
import { type Housing, Parts } from "./parts.ts";
import { system } from "./prompts.ts";
import { newRecord } from "./record.ts";
import type { StoredSession } from "./store.ts";

/** A session that dies this often in a row is killing itself. */
const MAX_RESTARTS = 20;
const RESTART_STREAK_MS = 3 * SECOND_MS;

export function createSession(housing: Housing, { history, ...init }: SessionInit): Parts {
  const { app } = housing.ports;
  const definition = findAgent(app, init.agent);
  const { customMetadata } = resolveConfig(app, definition, init.config, init.policy);
  const metadata = { ...customMetadata, ...init.principal.metadata };
  const createdAt = housing.runtime.clock.now();
  const origin = { ...init, principal: { ...init.principal, metadata }, createdAt };
  const parts = new Parts(housing, { origin, record: newRecord(origin) });
  const { store, redaction, notes, presence, connection } = parts;

  store.stage({ type: "state", state: "queued" });
  if (init.notice) store.stage({ type: "notice", text: init.notice });
  for (const turn of history) {
    const role = turn.role === "model" ? "agent" : "user";
    const text = redaction.text(turn.text);
    store.stage({ type: "utterance", turn: 0, role, text, via: "history" });
  }
  if (definition.greeting) notes.owe({ topic: "greeting", text: system(definition.greeting) });
  presence.expectCaller();
  store.create();
  connection.open("start", false);
  return parts;
}

export function restoreSession(housing: Housing, stored: StoredSession): Parts {
  const parts = new Parts(housing, stored);
  const { store, input, gaps, presence, closing, clock } = parts;
  const { record } = store;
  if (record.state === "closed") return parts;
  if (!store.open) {
    closing.resume();
    return parts;
  }

  if (record.input.orphanedThrough > input.committed) gaps.askAgain("not_replayable");
  input.received = input.committed = Math.max(input.committed, record.input.base);
  // A crash just after a caller joined leaves it parked with nobody to wait for.
  if (record.state === "parked" && record.abandonAt !== undefined) return parts;

  const streak = clock.now() - record.restarts.lastAt < RESTART_STREAK_MS;
  record.restarts = { count: streak ? record.restarts.count + 1 : 1, lastAt: clock.now() };
  presence.restarted();
  parts.actions.resume();
  store.touch();
  if (record.restarts.count > MAX_RESTARTS) {
    const message = "The session kept crashing.";
    closing.begin({ reason: "error", error: { code: "internal", message } });
  }
  return parts;
}

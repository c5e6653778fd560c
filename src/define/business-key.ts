import canonicalize from "canonicalize";
import { HoldlineError } from "../protocol/errors.ts";
import { sha256Hex } from "../protocol/hash.ts";
import type { Principal } from "../protocol/identity.ts";
import type { LedgerAddress } from "../protocol/ledger-api.ts";
import type { Redactor } from "./redaction.ts";
import { withoutDefaults } from "./defaults.ts";
import type { Action } from "./types.ts";

const MAX_OBJECT_CHARS = 512;

/** The id that the action gives the object of this (validated) input. */
export function businessObject(
  action: Action,
  input: unknown,
  { tenant, userId }: Principal,
): string {
  const named: unknown = action.object(input, { tenantId: tenant.id, userId });
  const object = typeof named === "string" || Number.isFinite(named) ? String(named) : "";
  if (object.trim() === "" || object.length > MAX_OBJECT_CHARS) {
    throw new HoldlineError(
      "invalid_arguments",
      `${action.name} cannot tell what to act on: its object must be 1 to ${MAX_OBJECT_CHARS} characters.`,
    );
  }
  return object;
}

/** Which Ledger an action with this (validated) input belongs to. */
export function actionAddress(action: Action, input: unknown, principal: Principal): LedgerAddress {
  const { tenant, taskId, sessionId } = principal;
  const { workflow, scope } = action;
  const object = businessObject(action, input, principal);
  if (scope === "object") return { tenant, workflow, object };
  // The owner is escaped, so the last slash always ends the object.
  const owner = encodeURIComponent(scope === "task" ? taskId : sessionId);
  return { tenant, workflow, object: `${object}/${scope}:${owner}` };
}

/** The same for two requests that ask for the same thing, whatever the order of their keys. */
export function fingerprint(action: Action, input: unknown, name = action.name): string {
  return digest([name, action.identity(input) ?? null]);
}

/** What a deploy can change of a fingerprint: the action's name, and its fields with defaults. */
export interface ActionVersion {
  action: string;
  defaults?: readonly string[];
}

/** Whether `input` is what an earlier request asked for. */
export function asksTheSame(
  action: Action,
  input: unknown,
  earlier: ActionVersion & { fingerprint: string },
): boolean {
  return fingerprintsUnder(earlier, action, input).some((it) => it === earlier.fingerprint);
}

/** The fingerprints that a request for `input` could have been given by an earlier version. */
export function* fingerprintsUnder(
  { action: name, defaults = [] }: ActionVersion,
  action: Action,
  input: unknown,
): Generator<string> {
  try {
    yield fingerprint(action, input, name);
    yield fingerprint(action, withoutDefaults(action.parameters, input, defaults), name);
  } catch {
    // The app's `identity` reads a field that the earlier request cannot have had.
  }
}

/**
 * The Ledger object's name. It is a hash, since names show in Cloudflare's logs. It must outlive every
 * secret, so it has no key, and does not hide an object id that can be guessed.
 */
export function ledgerName({ tenant, workflow, object, name }: LedgerAddress): string {
  return name ?? digest([tenant.id, workflow, object]);
}

/** The record's copy of an address. It leads to the same Ledger. */
export function redactedAddress(
  address: LedgerAddress,
  redactor: Pick<Redactor, "text">,
): LedgerAddress {
  const object = redactor.text(address.object);
  return object === address.object ? address : { ...address, object, name: ledgerName(address) };
}

/** An address that leads to the same Ledger, and does not say what that is about. */
export function anonymousAddress(address: LedgerAddress): LedgerAddress {
  return redactedAddress(address, { text: () => "" });
}

/** Hashes JSON, in which no separator inside a part can move the boundary between two parts. */
export function digest(parts: readonly unknown[]): string {
  const plain: unknown = JSON.parse(JSON.stringify(parts, spellOut));
  return sha256Hex(canonicalize(plain) ?? "");
}

/** A schema may produce values that JSON would drop or refuse, and that still tell inputs apart. */
function spellOut(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return { bigint: String(value) };
  if (value instanceof Set || value instanceof Map) return { entries: [...value] };
  // Canonical JSON refuses a lone surrogate, and escaping a string keeps it distinct.
  return typeof value === "string" ? JSON.stringify(value) : value;
}

/** A key reads `hl.<tenant>.<jurisdiction>.<secret>`, so the gateway can find its Directory. */
import { Tenant } from "./identity.ts";
import { randomHex } from "./ids.ts";
import type { Random } from "./ports.ts";

const ANYWHERE = "any";
const KEY_TEXT = /^hl\.([^.]+)\.([^.]+)\.[0-9a-f]{48}$/;

export function newApiKey(random: Random, tenant: Tenant): string {
  return `hl.${tenant.id}.${tenant.jurisdiction ?? ANYWHERE}.${randomHex(random, 24)}`;
}

/** The tenant that a key names. It proves nothing until that tenant's Directory has checked it. */
export function tenantOfApiKey(text: string): Tenant | undefined {
  const [, id, jurisdiction] = KEY_TEXT.exec(text) ?? [];
  return Tenant.safeParse(jurisdiction === ANYWHERE ? { id } : { id, jurisdiction }).data;
}

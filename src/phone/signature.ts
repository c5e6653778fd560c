/** The two proofs of a telephone call: Twilio's signature on each request, and our pass on its stream. */
import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";
import type { Clock } from "../protocol/ports.ts";
import { MINUTE_MS } from "../protocol/time.ts";

/** Long enough for a notice to be read out before the stream opens. */
const PASS_LIFETIME_MS = 2 * MINUTE_MS;

function same(expected: string, offered: string): boolean {
  const [ours, theirs] = [Buffer.from(expected), Buffer.from(offered)];
  return ours.length === theirs.length && timingSafeEqual(ours, theirs);
}

export function twilioSignature(authToken: string, url: string, form?: URLSearchParams): string {
  const values = Map.groupBy(form ?? [], ([name]) => name);
  const hmac = createHmac("sha1", authToken).update(url);
  for (const name of [...values.keys()].toSorted()) {
    const distinct = new Set(values.get(name)?.map(([, value]) => value));
    for (const value of [...distinct].toSorted()) hmac.update(name + value);
  }
  return hmac.digest("base64");
}

/** Twilio leaves the port out of some signatures, and adds a slash to some of a handshake's. */
export function isSignedByTwilio(
  authToken: string,
  signature: string,
  url: string,
  form?: URLSearchParams,
): boolean {
  const spellings = new Set([url, Object.assign(new URL(url), { port: "" }).href]);
  return [...spellings]
    .flatMap((spelling) => (form ? [spelling] : [spelling, `${spelling}/`]))
    .some((spelling) => same(twilioSignature(authToken, spelling, form), signature));
}

interface CallIdentity {
  tenantId: string;
  sessionId: string;
  callSid: string;
}

/** A handshake's signature covers only its URL and never expires, so a stream shows a pass as well. */
export interface Passes {
  issue(call: CallIdentity): string;
  isValid(pass: string, call: CallIdentity): boolean;
}

/** The first secret signs, and any of them verifies. Both are synchronous, so no frame overtakes. */
export function createPasses(secrets: readonly [string, ...string[]], clock: Clock): Passes {
  const sign = (secret: string, expiresAt: number, call: CallIdentity) => {
    const claims = ["holdline.phone", call.tenantId, call.sessionId, call.callSid, expiresAt];
    const mac = createHmac("sha256", secret).update(JSON.stringify(claims)).digest("base64url");
    return `${expiresAt}.${mac}`;
  };
  return {
    issue: (call) => sign(secrets[0], clock.now() + PASS_LIFETIME_MS, call),
    isValid(pass, call) {
      const expiresAt = Number.parseInt(pass, 10);
      const isOurs = secrets.some((secret) => same(sign(secret, expiresAt, call), pass));
      return isOurs && clock.now() < expiresAt;
    },
  };
}

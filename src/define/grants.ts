/** The short-lived JWTs that tell an HTTP backend whom a request is for. */
import { Buffer } from "node:buffer";
import { createPrivateKey, createPublicKey, hkdfSync } from "node:crypto";
import { calculateJwkThumbprint, importPKCS8, type JWK, SignJWT } from "jose";
import { HoldlineError } from "../protocol/errors.ts";
import { GRANT_LIFETIME_MS } from "../protocol/ledger-api.ts";
import type { Clock } from "../protocol/ports.ts";
import { SECOND_MS } from "../protocol/time.ts";
import type { WorkPorts } from "./work.ts";

const ALGORITHM = "EdDSA";
const MIN_SECRET_CHARS = 16;
/** PKCS #8 for an Ed25519 key, up to its 32-byte seed (RFC 8410). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

/** Tools sign as the gateway and actions as the ledger, each Worker with a secret of its own. */
export type GrantIssuer = "holdline-gateway" | "holdline-ledger";

export function grantSigner(
  secret: string,
  issuer: GrantIssuer,
  clock: Clock,
): WorkPorts["signGrant"] {
  let loading: ReturnType<typeof loadKey> | undefined;
  return async (claims, audience) => {
    const { privateKey, publicJwk } = await (loading ??= loadKey(secret, issuer));
    const nowSeconds = Math.floor(clock.now() / SECOND_MS);
    return new SignJWT(claims)
      .setProtectedHeader({ alg: ALGORITHM, kid: publicJwk.kid, typ: "JWT" })
      .setIssuer(issuer)
      .setAudience(audience)
      .setIssuedAt(nowSeconds)
      .setExpirationTime(nowSeconds + GRANT_LIFETIME_MS / SECOND_MS)
      .sign(privateKey);
  };
}

/** The public keys of these secrets, as a JWKS document. */
export async function grantJwks(
  secrets: readonly string[],
  issuer: GrantIssuer,
): Promise<{ keys: JWK[] }> {
  const keys = await Promise.all(secrets.map((secret) => loadKey(secret, issuer)));
  return { keys: keys.map(({ publicJwk }) => publicJwk) };
}

async function loadKey(secret: string, issuer: GrantIssuer) {
  if (secret.length < MIN_SECRET_CHARS) {
    const message = `The secret that signs grants needs at least ${MIN_SECRET_CHARS} characters.`;
    throw new HoldlineError("missing_secret", message);
  }
  const seed = Buffer.from(hkdfSync("sha256", secret, "", `${issuer} grants`, 32));
  const der = Buffer.concat([PKCS8_PREFIX, seed]);
  const pem = createPrivateKey({ key: der, format: "der", type: "pkcs8" })
    .export({ format: "pem", type: "pkcs8" })
    .toString();
  const { kty, crv, x } = createPublicKey(pem).export({ format: "jwk" });
  const kid = await calculateJwkThumbprint({ kty, crv, x });
  const publicJwk: JWK = { kty, crv, x, kid, alg: ALGORITHM, use: "sig" };
  return { privateKey: await importPKCS8(pem, ALGORITHM), publicJwk };
}

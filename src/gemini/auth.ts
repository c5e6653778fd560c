import { importPKCS8, SignJWT } from "jose";
import type { LinkFailure } from "../protocol/model.ts";
import type { Clock, Fetch } from "../protocol/ports.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../protocol/time.ts";
import type { Credential, ServiceAccount } from "./credential.ts";
import { LinkError, refusedAccount, UNREACHABLE } from "./failures.ts";
import { countOf, fieldsOf, parseJson, textOf } from "./wire.ts";

/** Longer than a connection lasts, so that no token runs out under a call. */
const RENEW_BEFORE_MS = 15 * MINUTE_MS;

interface Proof {
  headers: Record<string, string>;
  /** What must be kept out of every message. */
  secret: string;
}

/** Turns a credential into request headers. A key goes in a header, because URLs get logged. */
export class Auth {
  readonly #credential: Credential;
  readonly #fetch: Fetch;
  readonly #clock: Clock;
  /** Only a finished exchange is shared: one in flight dies with the link that began it. */
  #token: { proof: Proof; renewAtMs: number; reused?: true } | undefined;

  constructor(credential: Credential, fetch: Fetch, clock: Clock) {
    this.#credential = credential;
    this.#fetch = fetch;
    this.#clock = clock;
  }

  /** Waits only when a service account needs a new token. Rejects with a `LinkError`. */
  proof(signal: AbortSignal): Proof | Promise<Proof> {
    const credential = this.#credential;
    if ("apiKey" in credential) {
      return { headers: { "x-goog-api-key": credential.apiKey }, secret: credential.apiKey };
    }
    if (!this.#token || this.#clock.now() >= this.#token.renewAtMs) {
      return this.#exchange(credential.serviceAccount, signal);
    }
    this.#token.reused = true;
    return this.#token.proof;
  }

  /** Drops a token that Google refused. If it had been reused, a new one is worth a try. */
  afterFailure(failure: LinkFailure): LinkFailure {
    if (failure.code !== "model_auth") return failure;
    const reused = this.#token?.reused;
    this.#token = undefined;
    return reused ? { ...failure, next: "retry" } : failure;
  }

  async #exchange(account: ServiceAccount, signal: AbortSignal): Promise<Proof> {
    const askedAtMs = this.#clock.now();
    const assertion = await signAssertion(account, askedAtMs).catch(() => {
      throw new LinkError(refusedAccount("its private_key is not a PKCS #8 RSA key"));
    });
    // workerd's own `fetch` throws when it is called as a method of something else.
    const fetch = this.#fetch;
    const response = await fetch(account.token_uri, {
      method: "POST",
      body: new URLSearchParams({
        grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer",
        assertion,
      }),
      signal,
    });
    const body = fieldsOf<{ access_token: string; expires_in: number }>(
      parseJson(await response.text()),
    );
    if ([400, 401, 403].includes(response.status)) {
      throw new LinkError(refusedAccount(`Google refused it a token (HTTP ${response.status})`));
    }
    const secret = textOf(body.access_token);
    if (!secret) throw new LinkError(UNREACHABLE);

    const proof = { headers: { authorization: `Bearer ${secret}` }, secret };
    const renewAtMs = askedAtMs + countOf(body.expires_in) * SECOND_MS - RENEW_BEFORE_MS;
    this.#token = { proof, renewAtMs };
    return proof;
  }
}

async function signAssertion(account: ServiceAccount, nowMs: number): Promise<string> {
  return new SignJWT({ scope: "https://www.googleapis.com/auth/cloud-platform" })
    .setProtectedHeader({ alg: "RS256", typ: "JWT", kid: account.private_key_id })
    .setIssuer(account.client_email)
    .setAudience(account.token_uri)
    .setIssuedAt(new Date(nowMs))
    .setExpirationTime(new Date(nowMs + HOUR_MS))
    .sign(await importPKCS8(account.private_key, "RS256"));
}

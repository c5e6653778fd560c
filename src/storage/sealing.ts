import { Buffer } from "node:buffer";
import { xchacha20poly1305 } from "@noble/ciphers/chacha.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { utf8ToBytes } from "@noble/hashes/utils.js";
import type { Random } from "../protocol/ports.ts";

const NONCE_BYTES = 24;

/**
 * Encrypts a secret for one owner. It is synchronous, unlike WebCrypto, so that a sealed value can
 * commit in the same transaction as the position it covers.
 */
export interface Sealer {
  seal(secret: string, owner: readonly string[]): string;
  /** Undefined if it was sealed for another owner, was altered, or its key has been retired. */
  open(sealed: string, owner: readonly string[]): string | undefined;
}

/** The first secret seals, and any of them opens: rotate by putting a new one in front. */
export function createSealer(secrets: readonly [string, ...string[]], random: Random): Sealer {
  const derive = (secret: string) =>
    hkdf(sha256, utf8ToBytes(secret), undefined, utf8ToBytes("holdline sealing"), 32);
  const [first, ...older] = secrets;
  const newest = derive(first);
  const keys = [newest, ...older.map(derive)];
  const cipher = (key: Uint8Array, nonce: Uint8Array, owner: readonly string[]) =>
    xchacha20poly1305(key, nonce, utf8ToBytes(JSON.stringify(owner)));

  return {
    seal(secret, owner) {
      const nonce = random.bytes(NONCE_BYTES);
      const box = cipher(newest, nonce, owner).encrypt(utf8ToBytes(secret));
      return Buffer.concat([nonce, box]).toString("base64");
    },
    open(sealed, owner) {
      const bytes = Buffer.from(sealed, "base64");
      for (const key of keys) {
        try {
          const box = cipher(key, bytes.subarray(0, NONCE_BYTES), owner);
          return new TextDecoder().decode(box.decrypt(bytes.subarray(NONCE_BYTES)));
        } catch {
          // Not this key.
        }
      }
      return undefined;
    },
  };
}

import { bytesToHex } from "@noble/hashes/utils.js";
import type { Random } from "./ports.ts";

export const systemRandom: Random = {
  bytes: (length) => crypto.getRandomValues(new Uint8Array(length)),
};

export function randomHex(random: Random, byteLength: number): string {
  return bytesToHex(random.bytes(byteLength));
}

/** An unguessable id that says what it names, such as `ses_9f2c…`. */
export function newId(random: Random, prefix: string): string {
  return `${prefix}_${randomHex(random, 12)}`;
}

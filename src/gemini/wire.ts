/** The SDK's types as they travel, and readers that trust nothing a server sent. */
import { Buffer } from "node:buffer";

/** An SDK type with its enums as plain strings, so that using it loads none of the SDK. */
export type Wire<T> = T extends string
  ? `${T}`
  : T extends object
    ? { [Key in keyof T]: Wire<T[Key]> }
    : T;

/** The field names of an SDK type, with values yet to be checked. */
export type Fields<T> = { readonly [Key in keyof T]?: unknown };

const NO_FIELDS = Object.freeze({});
const NO_ITEMS: readonly unknown[] = Object.freeze([]);

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function fieldsOf<T>(value: unknown): Fields<T> {
  return isObject(value) ? value : NO_FIELDS;
}

export function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : NO_ITEMS;
}

export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** Zero is left out on the wire, and a 64-bit count is a string. */
export function countOf(value: unknown): number {
  const count = typeof value === "string" ? Number(value) : value;
  return typeof count === "number" && Number.isSafeInteger(count) && count > 0 ? count : 0;
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
}

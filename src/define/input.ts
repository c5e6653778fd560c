import { Buffer } from "node:buffer";
import { HoldlineError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Json, JsonObject } from "../protocol/ports.ts";
import { describeIssues } from "./checking.ts";
import type { Action, Callable } from "./types.ts";

type Repeating = Partial<Pick<Action, "repeat" | "finalStep">>;

/** Not for a `replace` with a `finalStep`: undoing one of two equal holds could release both. */
export function offersAnother({ repeat, finalStep }: Repeating): boolean {
  return repeat === "add" || (repeat === "replace" && finalStep === undefined);
}

/** Why no tool may be given these arguments, whatever its schema. */
export function excessOf(args: unknown): string | undefined {
  if (isTooDeep(args)) return `They are nested more than ${LIMITS.jsonDepth} deep.`;
  if (Buffer.byteLength(JSON.stringify(args ?? {})) <= LIMITS.toolArgumentBytes) return undefined;
  return `They are longer than ${LIMITS.toolArgumentBytes} bytes.`;
}

export function invalidArguments(tool: string, problem: string): HoldlineError {
  return new HoldlineError("invalid_arguments", `Invalid arguments for ${tool}. ${problem}`);
}

/** Validates what a model passed. The error names the field, so that the model can mend it. */
export async function parseInput(callable: Callable & Repeating, args: unknown): Promise<unknown> {
  const excess = excessOf(args);
  if (excess) throw invalidArguments(callable.name, excess);
  const { another: _, ...own } = Object(args) as JsonObject;
  const result = await callable.input["~standard"].validate(
    offersAnother(callable) ? own : (args ?? {}),
  );
  if (result.issues) throw invalidArguments(callable.name, describeIssues(result.issues));
  return result.value;
}

/** A copy of what a tool returned, as `JSON.stringify` sees it. Undefined becomes null. */
export function toJson(value: unknown, maxBytes: number): Json {
  let text: string;
  try {
    text = JSON.stringify(value) ?? "null";
  } catch (cause) {
    const message = "The result is not JSON. Return no BigInt, and nothing that contains itself.";
    throw new HoldlineError("tool_failed", message, { cause });
  }
  const bytes = Buffer.byteLength(text);
  if (bytes > maxBytes) {
    const message = `The result is ${bytes} bytes, and the limit is ${maxBytes}. Ask for less.`;
    throw new HoldlineError("result_too_large", message);
  }
  const copy = JSON.parse(text) as Json;
  if (!isTooDeep(copy)) return copy;
  const message = `The result is nested more than ${LIMITS.jsonDepth} deep.`;
  throw new HoldlineError("result_too_large", message);
}

export function isTooDeep(json: unknown, depth = 0): boolean {
  if (typeof json !== "object" || json === null) return false;
  return (
    depth === LIMITS.jsonDepth || Object.values(json).some((part) => isTooDeep(part, depth + 1))
  );
}

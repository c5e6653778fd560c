/**
 * Removes the fields that a model made up, so that it cannot show an approver what will not be run.
 * The parsed input cannot be shown in their place: a schema may rename a field that is redacted by
 * its name, change a unit or add a private value.
 */
import { isDeepStrictEqual } from "node:util";
import type { JsonObject } from "../protocol/ports.ts";
import { parseInput } from "./input.ts";
import type { Action } from "./types.ts";

interface Shape {
  properties?: Record<string, Shape>;
  items?: Shape;
}

/** A schema may read a field that it does not list, so nothing goes unless the rest gives the same input. */
export async function withoutStrays(
  action: Action,
  args: JsonObject,
  input: unknown,
): Promise<JsonObject> {
  const rest = trimmed(action.parameters, args, input) as JsonObject;
  if (isDeepStrictEqual(rest, args)) return args;
  const isSame = (other: unknown) => isDeepStrictEqual(other, input);
  return (await parseInput(action, rest).then(isSame, () => false)) ? rest : args;
}

/** Keeps the fields that the schema lists, or that the parsed input has in the same place. */
function trimmed({ properties, items = {} }: Shape, given: unknown, parsed: unknown): unknown {
  if (Array.isArray(given)) {
    const counterparts: unknown[] = Array.isArray(parsed) ? parsed : [];
    return given.map((item, index) => trimmed(items, item, counterparts[index]));
  }
  if (!isObject(given) || !(properties || isObject(parsed))) return given;
  const listed = new Map(Object.entries(properties ?? {}));
  const passed = new Map(Object.entries(isObject(parsed) ? parsed : {}));
  // With no list of fields, one that seems to be dropped may have been renamed.
  if (!properties && [...passed.keys()].some((name) => !Object.hasOwn(given, name))) return given;
  const isPassed = (name: string, part: unknown) =>
    passed.has(name) && (!properties || isDeepStrictEqual(part, passed.get(name)));
  return Object.fromEntries(
    Object.entries(given)
      .filter(([name, part]) => listed.has(name) || isPassed(name, part))
      .map(([name, part]) => [name, trimmed(listed.get(name) ?? {}, part, passed.get(name))]),
  );
}

/** An instance of a class may hide its fields. */
function isObject(value: unknown): value is Record<string, unknown> {
  return Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;
}

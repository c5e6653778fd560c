/** The limits on a single value: as Gemini's keywords where it has them, and otherwise in words. */
import type { Schema } from "@google/genai";
import { listOf, textOf, type Wire } from "./wire.ts";

export type GeminiSchema = Wire<Schema>;
export type JsonSchema = Record<string, unknown>;

const WORDS = {
  exclusiveMinimum: "Greater than",
  exclusiveMaximum: "Less than",
  multipleOf: "A multiple of",
  default: "Default:",
};

export function describe(shape: JsonSchema): string {
  const notes = Object.entries(WORDS)
    .filter(([keyword]) => shape[keyword] !== undefined)
    .map(([keyword, words]) => `${words} ${JSON.stringify(shape[keyword])}.`);
  if (typeof shape.format === "string") notes.push(`Format: ${shape.format}.`);
  if (shape.enum && !enumOf(shape)) notes.push(`One of ${JSON.stringify(shape.enum)}.`);
  return [textOf(shape.description), ...notes].filter(Boolean).join(" ");
}

/** Gemini's `enum` holds only strings, and no empty one. */
function enumOf(shape: JsonSchema): string[] | undefined {
  const values = listOf(shape.enum).map(textOf);
  return values.length > 0 && !values.includes("") ? values : undefined;
}

export function stringSchema(shape: JsonSchema): GeminiSchema {
  const values = enumOf(shape);
  // A named format comes with a long pattern that would be billed on every turn and add nothing.
  const pattern = shape.format ? "" : textOf(shape.pattern);
  return {
    type: "STRING",
    ...(values && { enum: values }),
    ...(pattern && { pattern }),
    ...counts(shape, "minLength", "maxLength"),
  };
}

export function numberSchema(shape: JsonSchema, type: "integer" | "number"): GeminiSchema {
  const schema: GeminiSchema = { type: type === "integer" ? "INTEGER" : "NUMBER" };
  for (const keyword of ["minimum", "maximum"] as const) {
    const bound = shape[keyword];
    // Zod bounds every integer by the safe range, which tells a model nothing.
    if (typeof bound === "number" && Math.abs(bound) < Number.MAX_SAFE_INTEGER) {
      schema[keyword] = bound;
    }
  }
  return schema;
}

/** Lengths are 64-bit numbers, which travel as strings. */
export function counts(
  shape: JsonSchema,
  ...keywords: ("minLength" | "maxLength" | "minItems" | "maxItems")[]
): GeminiSchema {
  const schema: GeminiSchema = {};
  for (const keyword of keywords) {
    if (Number.isSafeInteger(shape[keyword])) schema[keyword] = String(shape[keyword]);
  }
  return schema;
}

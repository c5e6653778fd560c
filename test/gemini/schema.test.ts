import * as fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { checkToolSchema } from "../../src/gemini/index.ts";
import type { GeminiSchema } from "../../src/gemini/schema-limits.ts";
import { toGeminiSchema } from "../../src/gemini/schema.ts";
import type { JsonObject } from "../../src/protocol/ports.ts";
import { clientFrame } from "../../src/simulator/requests.ts";

const jsonSchemaOf = (type: z.ZodType): JsonObject =>
  JSON.parse(JSON.stringify(z.toJSONSchema(type, { io: "input", reused: "ref" })));
const convert = (type: z.ZodType) => toGeminiSchema("tool", jsonSchemaOf(type));

test.each<[string, z.ZodType, GeminiSchema]>([
  ["a literal", z.literal("a"), { type: "STRING", enum: ["a"] }],
  [
    "a union of literals",
    z.union([z.literal("a"), z.literal("b"), z.null()]).describe("Size."),
    { type: "STRING", enum: ["a", "b"], nullable: true, description: "Size." },
  ],
  [
    "a mixed union",
    z.union([z.string(), z.boolean()]).describe("Either."),
    { anyOf: [{ type: "STRING" }, { type: "BOOLEAN" }], description: "Either." },
  ],
  ["a positive integer", z.int().positive(), { type: "INTEGER", description: "Greater than 0." }],
  ["listed numbers", z.literal([1, 2]), { type: "NUMBER", description: "One of [1,2]." }],
  ["a format", z.email(), { type: "STRING", description: "Format: email." }],
  [
    "a bounded list",
    z.array(z.string().regex(/^a/).max(9)).min(1),
    { type: "ARRAY", minItems: "1", items: { type: "STRING", pattern: "^a", maxLength: "9" } },
  ],
])("%s", (_, type, expected) => {
  expect(convert(z.object({ value: type }))).toEqual({
    type: "OBJECT",
    properties: { value: expected },
    required: ["value"],
  });
});

test("a union of objects at the top becomes one object", () => {
  const byMail = z.object({ by: z.literal("mail"), address: z.string() });
  expect(
    convert(z.discriminatedUnion("by", [byMail, z.object({ by: z.literal("hand") })])),
  ).toEqual({
    type: "OBJECT",
    properties: { by: { type: "STRING", enum: ["mail", "hand"] }, address: { type: "STRING" } },
    required: ["by"],
  });
});

test("allOf joins properties, and keywords used as property names are kept", () => {
  const text = { type: "string" };
  const allOf: JsonObject[] = [
    { properties: { $ref: text }, required: ["$ref"] },
    { properties: { const: text } },
  ];
  expect(toGeminiSchema("tool", { allOf })).toEqual({
    type: "OBJECT",
    properties: { $ref: { type: "STRING" }, const: { type: "STRING" } },
    required: ["$ref"],
  });
});

test("a tool without arguments has no parameters", () => {
  expect(convert(z.strictObject({}))).toBeUndefined();
});

const Tree: z.ZodType = z.object({ children: z.lazy(() => z.array(Tree)) });
let doubling: z.ZodType = z.string();
for (let level = 0; level < 14; level++) doubling = z.object({ a: doubling, b: doubling });

test.each<[string, JsonObject]>([
  ["recursive", jsonSchemaOf(Tree)],
  ["recursive", { $ref: "#" }],
  ["too large", jsonSchemaOf(doubling)],
  ["input is not an object", jsonSchemaOf(z.string())],
  ["input has no named properties", jsonSchemaOf(z.record(z.string(), z.string()))],
  ["input.a has no named", jsonSchemaOf(z.object({ a: z.record(z.string(), z.int()) }))],
  ["input.a.[] has no type", jsonSchemaOf(z.object({ a: z.array(z.unknown()) }))],
  ["refers to other.json", { properties: { a: { $ref: "other.json" } } }],
])("is refused by the tool's name: %s", (cause, schema) => {
  const check = () => checkToolSchema("plant_tree", schema);
  expect(check).toThrow('"plant_tree"');
  expect(check).toThrow(cause);
});

/** An independent reading of Gemini's subset. */
function allows(schema: GeminiSchema, value: unknown): boolean {
  if (value === null) return schema.nullable === true;
  if (schema.anyOf) return schema.anyOf.some((choice) => allows(choice, value));
  if (Array.isArray(value)) return value.every((item) => allows(schema.items ?? {}, item));
  if (typeof value === "object") {
    const fields = Object.entries(value);
    return (
      fields.every(([name, field]) => allows(schema.properties?.[name] ?? {}, field)) &&
      (schema.required ?? []).every((name) => name in value)
    );
  }
  if (typeof value === "number") return schema.type === "NUMBER" || schema.type === "INTEGER";
  if (typeof value === "boolean") return schema.type === "BOOLEAN";
  return schema.type === "STRING" && (schema.enum?.some((one) => one === value) ?? true);
}

type Typed = [type: z.ZodType, value: unknown];

test("any Zod type converts to what Gemini accepts, and still allows its values", async () => {
  const { typed } = fc.letrec<{ typed: Typed }>((tie) => {
    const pair = fc.tuple(tie("typed"), tie("typed"));
    return {
      typed: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom<Typed>(
          [z.string(), "x"],
          [z.int().min(0), 3],
          [z.boolean(), true],
          [z.literal("a"), "a"],
          [z.literal([7, "", "z"]), 7],
          [z.enum(["b", "c"]), "c"],
        ),
        tie("typed").map(([type]): Typed => [type.nullable(), null]),
        tie("typed").map(([type, value]): Typed => [z.array(type).describe("Some."), [value]]),
        pair.map(([[a], [b, value]]): Typed => [z.union([a, b]), value]),
        pair.map(([[a, x], [b, y]]): Typed => [z.tuple([a, b]), [x, y]]),
        pair.map(([[a, x], [b]]): Typed => [z.strictObject({ a, b: b.optional() }), { a: x }]),
      ),
    };
  });
  const property = fc.property(typed, ([type, value]) => {
    const parameters = convert(z.object({ value: type }))!;
    const tools = [{ functionDeclarations: [{ name: "tool", parameters }] }];
    expect(clientFrame.safeParse({ setup: { model: "m", tools } }).error).toBeUndefined();
    expect(allows(parameters, { value })).toBe(true);
    expect(allows(parameters, {})).toBe(false);
  });
  await fc.assert(property, { seed: 5, numRuns: 200 });
});

import { fromJsonSchema } from "@modelcontextprotocol/server";
import { describe, expect, expectTypeOf, it } from "vitest";
import { z } from "zod";
import { agent } from "../../src/index.ts";
import { type InputOf, mcpTools, type SavedServer } from "../../src/mcp/index.ts";
import type { Signal } from "../../src/protocol/events.ts";
import { callWith, methods, save, url } from "./scene.ts";
import { everything, serverWith, type TestServer, text } from "./servers.ts";

const READ_ONLY = { annotations: { readOnlyHint: true } };

describe("against the reference server", async () => {
  const saved = await save(await everything());

  it("refuses at start-up a tool that may write, and one that it cannot offer", () => {
    const offer =
      (name: string, options = {}) =>
      () =>
        mcpTools(saved, { url, tools: { [name]: options } });
    expect(offer("toggle-simulated-logging")).toThrow(
      /"toggle-simulated-logging".*not mark it read-only/,
    );
    expect(offer("toggle-simulated-logging", { kind: "action" })).toThrow(/object: /);
    expect(offer("toggle-simulated-logging", { kind: "read" })()).toMatchObject([{ kind: "read" }]);
    expect(offer("simulate-research-query")).toThrow(/refused when it was saved.*MCP task/);
    expect(offer("constructor")).toThrow(/no such tool/);
    expect(offer("echo", { object: () => 1 })).toThrow(/"object"/);
    expect(offer("echo", { supply: { user: () => 1 } })).toThrow(/no argument "user"/);
    expect(offer("echo", { supply: { message: "hi" } })).toThrow(/message: Pass a function/);
    expect(offer("echo", { input: z.object({}) })).toThrow(/input: It comes from the server/);
    expect(offer("echo", { run: () => 1 })).toThrow(/run: It comes from the server/);
    const all = Object.keys(saved.tools).map((name) => [name, { kind: "read" }]);
    const tools = mcpTools(saved, { url, tools: Object.fromEntries(all) });
    expect(agent({ name: "all", instruction: "Help.", tools }).tools.length).toBeGreaterThan(10);
  });

  it("gives text, structured results and errors, and leaves no session behind", async () => {
    const server = await everything();
    const named = { "get-sum": {}, "get-structured-content": {}, "get-tiny-image": {} };
    const tools = mcpTools(saved, { url, tools: { ...named, "get-resource-reference": {} } });
    using scene = await callWith(tools, server.fetch);
    expect(server.seen).toEqual([]);

    expect(await scene.run("get-sum", { a: 2, b: 3 })).toMatchObject({
      result: "The sum of 2 and 3 is 5.",
    });
    expect(await scene.run("get-structured-content", { location: "Chicago" })).toMatchObject({
      result: { temperature: expect.any(Number) },
    });
    expect(await scene.run("get-tiny-image", {})).toMatchObject({
      result: expect.stringContaining("[image/png left out]"),
    });
    expect(await scene.run("get-resource-reference", { resourceId: -1 })).toMatchObject({
      error: { code: "tool_failed", message: expect.stringContaining("Invalid resourceId") },
    });
    expect(await scene.run("echo", { message: "hi" })).toMatchObject({
      error: { code: "unknown_tool" },
    });
    await expect.poll(() => server.sessions.size).toBe(0);
  });

  it("shows the caller progress, and cancels at the deadline and at a hang-up", async () => {
    const server = await everything();
    const name = "trigger-long-running-operation";
    const tools = [
      ...mcpTools(saved, { url, tools: { [name]: { name: "patient" } } }),
      ...mcpTools(saved, { url, tools: { [name]: { name: "hasty", timeoutMs: 100 } } }),
    ];
    using scene = await callWith(tools, server.fetch);
    const signals: Signal[] = [];
    scene.call.client.on("signal", (signal) => signals.push(signal));
    const cancellations = () => methods(server).filter((it) => it === "notifications/cancelled");

    expect(await scene.run("patient", { duration: 0.2, steps: 2 })).toMatchObject({
      status: "succeeded",
    });
    expect(signals).toContainEqual(
      expect.objectContaining({ type: "tool.update", update: { progress: 1, total: 2 } }),
    );
    expect(await scene.run("hasty", { duration: 2, steps: 1 })).toMatchObject({
      error: { code: "tool_timeout" },
    });
    expect(cancellations()).toHaveLength(1);

    scene.call.client.sendText('patient {"duration":2,"steps":1}');
    await scene.world.until(() => methods(server).filter((it) => it === "tools/call").length === 3);
    expect(await scene.call.end()).toMatchObject({ orphans: 0 });
    await scene.world.until(() => server.sessions.size === 0);
    expect(cancellations()).toHaveLength(2);
  });
});

it("names two tools that the model would know by one name", async () => {
  const saved = await save(
    serverWith((server) => {
      for (const name of ["a.b", "a/b"]) server.registerTool(name, READ_ONLY, () => text(name));
    }),
  );
  expect(() => mcpTools(saved, { url, tools: { "a.b": {}, "a/b": {} } })).toThrow(
    /"a\.b" and "a\/b".*"a_b".*name/,
  );
  const renamed = mcpTools(saved, { url, tools: { "a.b": {}, "a/b": { name: "other" } } });
  expect(renamed.map(({ name }) => name)).toEqual(["a_b", "other"]);
});

it("converts what is safe to, and refuses other schemas by name", async () => {
  const tree = { type: "object", properties: { child: { $ref: "#/$defs/tree" } } };
  const schemas = {
    "7.search.all": {
      properties: { text: { type: ["string", "null"] }, filter: { type: "object" } },
    },
    free: { properties: { fields: { type: "object" } }, required: ["fields"] },
    tree: { properties: { root: { $ref: "#/$defs/tree" } }, required: ["root"], $defs: { tree } },
  };
  const saved = await save(
    serverWith((server) => {
      for (const [name, schema] of Object.entries(schemas)) {
        const inputSchema = fromJsonSchema({ type: "object", ...schema } as never);
        server.registerTool(name, { inputSchema, ...READ_ONLY }, () => text(""));
      }
    }),
  );
  expect(saved.refused).toEqual({
    free: expect.stringMatching(/"free": input.fields has no named properties/),
    tree: expect.stringMatching(/"tree": input.root.* is recursive/),
  });
  expect(saved.tools["7.search.all"]).toMatchObject({ omitted: ["filter"] });
  const tools = mcpTools(saved, { url, tools: { "7.search.all": {} } });
  expect(agent({ name: "a", instruction: "Help.", tools }).tools[0]!.name).toBe("_7_search_all");
});

describe("schemas as Pydantic and Zod write them", () => {
  /** Checks nothing, so that only Holdline's checks are seen. It answers with what it was sent. */
  function echoing(input: object, output?: object) {
    const unchecked = (schema: object) =>
      fromJsonSchema({ type: "object", ...schema } as never, {
        getValidator: () => (data) => ({ valid: true, data, errorMessage: undefined }) as never,
      });
    const schemas = { inputSchema: unchecked(input), outputSchema: output && unchecked(output) };
    return serverWith((server) => {
      server.registerTool("echo", { ...schemas, ...READ_ONLY }, (args) => ({
        content: [],
        structuredContent: args as Record<string, unknown>,
      }));
    });
  }
  const calling = async (server: TestServer, offer = {}) =>
    callWith(mcpTools(await save(server), { url, tools: { echo: offer } }), server.fetch);

  it("sends no default that is null or of the wrong type, and keeps its argument", async () => {
    const properties = {
      limit: { type: "integer", default: null },
      email: { anyOf: [{ type: "string" }, { type: "null" }], default: null },
      count: { type: "string", default: 3 },
      page: { type: "integer", default: 1 },
    };
    using scene = await calling(echoing({ properties }));
    expect(await scene.run("echo", {})).toHaveProperty("result", { page: 1 });
    const given = { limit: 2, email: null, count: "4", page: 2 };
    expect(await scene.run("echo", given)).toHaveProperty("result", given);
  });

  it("leaves to the server a pattern that JavaScript cannot read", async () => {
    const zip = { type: "string", pattern: String.raw`^\d{5}\-?\d*$` };
    const code = { type: "string", pattern: "^[a-z]+$" };
    const server = echoing({ properties: { zip, code }, required: ["zip"] });
    expect((await save(server)).tools.echo?.input).toMatchObject({
      properties: { zip: { description: expect.stringContaining(zip.pattern) } },
    });
    using scene = await calling(server);
    expect(await scene.run("echo", { zip: "12345" })).toMatchObject({ status: "succeeded" });
    expect(await scene.run("echo", { zip: "12345", code: "1" })).toMatchObject({
      error: { code: "invalid_arguments" },
    });
  });

  it("takes a result whose text is in the server's own format", async () => {
    const at = { type: "string", format: "date-time", pattern: "(?i)^2" };
    const server = echoing(
      { properties: { at: { type: "string" }, format: { type: "string" } } },
      { properties: { at, format: { type: "integer" } } },
    );
    using scene = await calling(server);
    const result = { at: "2027-01-03T10:00:00" };
    expect(await scene.run("echo", result)).toMatchObject({ result });
    expect(await scene.run("echo", { format: "a" })).toMatchObject({ status: "failed" });
  });

  it("leaves out only the innermost optional field, which code may still supply", async () => {
    const address = { $ref: "#/$defs/Address" };
    const fields = {
      street: { type: "string" },
      meta: { type: "object" },
      earlier: { type: "array", items: address },
    };
    const server = echoing({
      $defs: { Address: { type: "object", properties: fields, required: ["street"] } },
      properties: {
        to: address,
        from: { anyOf: [{ $ref: "#/properties/to" }, { type: "null" }] },
        tags: { type: "object" },
      },
      required: ["to"],
    });
    expect((await save(server)).tools.echo?.omitted).toEqual(["to.meta", "to.earlier", "tags"]);
    using scene = await calling(server, { supply: { tags: () => ({ via: "voice" }) } });
    const given = { to: { street: "A" }, from: { street: "B" } };
    expect(await scene.run("echo", given)).toMatchObject({
      result: { ...given, tags: { via: "voice" } },
    });
  });

  const user = { type: "string" };
  it.each([{}, { additionalProperties: true }, { allOf: [{ properties: { user } }] }])(
    "gives no callback or approver what the model wrote for a supplied argument (%j)",
    async (more) => {
      const server = echoing({ properties: { order: { type: "string" }, user }, ...more });
      const inputs: unknown[] = [];
      using scene = await calling(server, {
        kind: "action",
        supply: { user: () => "ada" },
        object: () => "order",
        authorize: (input: unknown) => inputs.push(input) > 0,
      });
      const result = { order: "1", user: "ada" };
      expect(await scene.run("echo", { order: "1", user: "eve" })).toMatchObject({
        receipt: { result },
      });
      expect(inputs[0]).toEqual({ order: "1" });
      expect((await scene.world.actions())[0]!.args).toEqual({ order: "1" });
      expect(await scene.run("echo", { order: "1", user: "bob" })).toMatchObject({
        receipt: { result, replay: true },
      });
    },
  );
});

it("holds a read to its budget, and to the result that was saved", async () => {
  const serving = (outputSchema: z.ZodObject, structuredContent: Record<string, unknown>) =>
    serverWith((server) => {
      server.registerTool("count", { outputSchema, ...READ_ONLY }, () => ({
        content: [],
        structuredContent,
      }));
      server.registerTool("dump", READ_ONLY, () => text("x".repeat(20_000)));
    });
  const saved = await save(serving(z.object({ count: z.number() }), { count: 1 }));
  const tools = mcpTools(saved, { url, tools: { count: {}, dump: { maxBytes: 10_000 } } });
  using scene = await callWith(
    tools,
    serving(z.object({ count: z.string() }), { count: "1" }).fetch,
  );
  expect(await scene.run("count", {})).toMatchObject({
    error: { message: expect.stringContaining("output schema") },
  });
  expect(await scene.run("dump", {})).toMatchObject({ error: { code: "task_budget_exceeded" } });
});

it("types names and arguments from the saved file", () => {
  const properties = {
    id: { type: "string" },
    kinds: { type: "array", items: { enum: ["a", "b"] } },
    note: { anyOf: [{ type: "integer" }, { type: "null" }] },
    to: { $ref: "#/$defs/Address" },
  } as const;
  const $defs = { Address: { properties: { street: { type: "string" } } } } as const;
  const input = { type: "object", properties, required: ["id"], $defs } as const;
  const tools = { put: { description: "Put.", readOnly: false, input } };
  const saved = { url, protocolVersion: "2025-11-25", tools } as const satisfies SavedServer;
  expectTypeOf<InputOf<typeof saved, "put">>().branded.toEqualTypeOf<{
    id: string;
    kinds?: ("a" | "b")[];
    note?: number | null;
    to?: { street?: string };
  }>();
  const [put] = mcpTools(saved, {
    url,
    tools: { put: { kind: "action", object: ({ id }) => id.toUpperCase() } },
  });
  expect(put).toMatchObject({ kind: "action", name: "put" });

  mcpTools(saved, {
    url,
    tools: {
      put: {
        kind: "action",
        object: (input) => input.note?.toFixed() ?? "none",
        // @ts-expect-error It is added only as the call is sent.
        authorize: ({ id }) => id !== "blocked",
        supply: { id: (ctx) => ctx.idempotencyKey },
      },
    },
  });
  // @ts-expect-error It is a string.
  mcpTools(saved, { url, tools: { put: { kind: "read", supply: { id: () => 1 } } } });
});

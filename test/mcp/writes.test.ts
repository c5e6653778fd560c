import { describe, expect, it } from "vitest";
import { z } from "zod";
import { action, type WorkContext } from "../../src/index.ts";
import { mcpCaller, mcpTools } from "../../src/mcp/index.ts";
import type { Fetch } from "../../src/protocol/ports.ts";
import { callWith, methods, save, url } from "./scene.ts";
import { everything, shopServer } from "./servers.ts";

describe("a write", async () => {
  const saved = await save(shopServer());
  const refund = { kind: "action", object: () => "1" } as const;
  const request = { order: "1", cents: 500 };

  /** The first refund is made, and its answer never arrives. */
  function losing(shop: ReturnType<typeof shopServer>, how: "dropped" | "cut short"): Fetch {
    let lost = false;
    return async (input, init) => {
      const response = await shop.fetch(input, init);
      await response.clone().text();
      if (lost || shop.refunds.length === 0) return response;
      lost = true;
      if (how === "dropped") throw new TypeError("The response was lost.");
      return new Response(": ping\n\n", { headers: { "content-type": "text/event-stream" } });
    };
  }

  it.each(["dropped", "cut short"] as const)(
    "has one effect when its answer is %s",
    async (how) => {
      const shop = shopServer();
      const tools = mcpTools(saved, {
        url,
        headers: () => ({ authorization: "Bearer for reads" }),
        tools: {
          refund: {
            ...refund,
            headers: (env) => ({ authorization: `Bearer ${env.WRITE_TOKEN}` }),
            supply: { key: (ctx: { idempotencyKey: string }) => ctx.idempotencyKey },
            honoursKeysForHours: 24,
          },
        },
      });
      expect(tools[0]!.parameters.properties).not.toHaveProperty("key");
      using scene = await callWith(tools, losing(shop, how), { WRITE_TOKEN: "for writes" });
      await scene.run("refund", { ...request, key: "made up by the model" });
      await scene.world.until(() => scene.call.receipts[0]?.status === "succeeded");
      expect(await scene.run("refund", request)).toMatchObject({
        receipt: { replay: true, result: { refunded: 500 } },
      });
      expect(methods(shop)).toEqual(["tools/call", "tools/call"]);
      const { headers } = shop.seen[1]!;
      expect(shop.refunds).toEqual([{ ...request, key: headers.get("idempotency-key") }]);
      expect(headers.get("authorization")).toBe("Bearer for writes");
    },
  );

  it("is not declined by declinedIf when its answer is cut short, as the server said nothing", async () => {
    const shop = shopServer();
    const offer = { ...refund, declinedIf: () => true };
    const tools = mcpTools(saved, { url, tools: { refund: offer } });
    using scene = await callWith(tools, losing(shop, "cut short"));
    await scene.run("refund", request);
    await scene.run("refund", request);
    expect(shop.refunds).toHaveLength(1);
    expect(scene.call.receipts[0]).toMatchObject({ status: "escalated" });
  });

  it("is not declined by a status that answers the client's second request", async () => {
    let requests = 0;
    const tools = mcpTools(saved, { url, tools: { refund } });
    using scene = await callWith(tools, async (input, init) => {
      if (++requests > 1) return new Response(null, { status: 400 });
      const { id } = (await new Request(input, init).json()) as { id: number };
      const result = { resultType: "input_required", requestState: "half done" };
      return Response.json({ jsonrpc: "2.0", id, result });
    });
    await scene.run("refund", request);
    await scene.world.until(() => scene.call.receipts[0]?.status !== "running");
    expect([requests, scene.call.receipts]).toMatchObject([2, [{ status: "escalated" }]]);
  });

  it("has its action's key when the app's own code sends it, and a read has none", async () => {
    const shop = shopServer();
    const ask = mcpCaller(saved, { url });
    let key = "";
    const own = action({
      name: "own",
      description: "Refunds.",
      input: z.object({}),
      object: () => "1",
      hosts: [url],
      async run(_, ctx) {
        key = ctx.idempotencyKey;
        await ask("refunds.find", { order: "1" }, ctx);
        await ask("refund", request, ctx);
        await ask("refund", request, ctx, { idempotencyKey: `${key}-2` });
        await ask("refund", request, ctx, { idempotencyKey: null });
      },
    });
    using scene = await callWith([own], shop.fetch);
    await scene.run("own", {});
    const keys = shop.seen.map(({ headers }) => headers.get("idempotency-key"));
    expect(keys).toEqual([null, key, `${key}-2`, null]);
  });

  it("is looked up without its key, though the server does not mark the tool read-only", async () => {
    const shop = shopServer();
    const unmarked = { ...saved.tools["refunds.find"]!, readOnly: false };
    const ask = mcpCaller({ ...saved, tools: { "refunds.find": unmarked } }, { url });
    const lookup = async (_: unknown, ctx: WorkContext) => [
      await ask("refunds.find", { order: "1" }, ctx),
    ];
    const tools = mcpTools(saved, { url, tools: { refund: { ...refund, lookup } } });
    using scene = await callWith(tools, losing(shop, "dropped"));
    await scene.run("refund", request);
    await scene.world.until(() => scene.call.receipts[0]?.status === "succeeded");
    const keys = shop.seen.map(({ headers }) => headers.get("idempotency-key"));
    expect(keys).toEqual([expect.any(String), null]);
  });

  it("still reaches its server when it lists hosts for its other code", async () => {
    const shop = shopServer();
    const offer = {
      ...refund,
      hosts: ["accounts.test"],
      authorize: async (_: unknown, ctx: WorkContext) =>
        (await ctx.fetch("https://accounts.test/owns")).ok,
    };
    const tools = mcpTools(saved, { url, tools: { refund: offer } });
    using scene = await callWith(tools, async (input, init) =>
      input === url ? shop.fetch(input, init) : new Response("yes"),
    );
    expect(await scene.run("refund", request)).toMatchObject({ receipt: { status: "succeeded" } });
  });

  const failing = () => {
    throw new Error("a secret");
  };
  it.each([
    ["headers", { headers: async () => failing() }, /headers/],
    ["a header's value", { headers: () => ({ authorization: "a secret\nof lines" }) }, /headers/],
    ["supply", { supply: { key: failing } }, /supply/],
  ])("is declined, and not left to an operator, if %s fails", async (_, options, reason) => {
    const shop = shopServer();
    const tools = mcpTools(saved, { url, tools: { refund: { ...refund, ...options } } });
    using scene = await callWith(tools, shop.fetch);
    const outcome = await scene.run("refund", request);
    expect(outcome).toMatchObject({
      receipt: { status: "declined", reason: expect.stringMatching(reason) },
    });
    expect(JSON.stringify([outcome, await scene.world.actions()])).not.toContain("a secret");
    expect(shop.seen).toEqual([]);
  });

  it.each([
    ["undefined", undefined],
    ["a function", () => "key"],
    ["a symbol", Symbol("key")],
    ["NaN", Number.NaN],
    ["an invalid date", new Date("never")],
    ["a BigInt", 1n],
  ])("is not sent, and nor is a read, if a supplied argument is %s", async (_, value) => {
    const shop = shopServer();
    const supply = { key: async () => value };
    for (const offer of [{ kind: "read" } as const, refund]) {
      const tools = mcpTools(saved, { url, tools: { refund: { ...offer, supply } } });
      using scene = await callWith(tools, shop.fetch);
      const outcome = JSON.stringify(await scene.run("refund", request));
      expect(shop.seen).toEqual([]);
      expect(outcome).toContain("supply.key gave no value");
    }
  });

  it("is found by a lookup, or else escalated, where the server takes no key", async () => {
    const ask = mcpCaller(saved, { url });
    const Found = z.object({ found: z.array(z.unknown()) });
    const lookup = async (_: unknown, ctx: Parameters<typeof ask>[2]) =>
      Found.parse(await ask("refunds.find", { order: "1" }, ctx)).found;
    for (const [options, status] of [
      [{ lookup }, "succeeded"],
      [{}, "escalated"],
    ] as const) {
      const shop = shopServer();
      const tools = mcpTools(saved, { url, tools: { refund: { ...refund, ...options } } });
      using scene = await callWith(tools, losing(shop, "dropped"));
      await scene.run("refund", request);
      await scene.world.until(() => scene.call.receipts[0]?.status === status);
      expect(shop.refunds).toHaveLength(1);
    }
  });

  it("loses its own answer to the test kit's fault, and not a handshake's", async () => {
    const older = await everything();
    const tools = mcpTools(await save(older), { url, tools: { echo: refund } });
    using scene = await callWith(tools, older.fetch);
    scene.world.fault("lose-response");
    await scene.run("echo", { message: "hi" });
    expect(scene.call.receipts).toMatchObject([{ status: "escalated" }]);
    expect(methods(older)).toContain("tools/call");
  });

  it("is declined unsent if its Worker lacks the token, and says where to put it", async () => {
    const shop = shopServer();
    const tools = mcpTools(saved, {
      url,
      headers: (env) => ({ authorization: `Bearer ${env.WRITE_TOKEN}` }),
      tools: { refund, "refunds.find": {} },
    });
    using scene = await callWith(tools, shop.fetch);
    expect(await scene.run("refund", request)).toMatchObject({
      receipt: {
        status: "declined",
        reason: expect.stringMatching(/authorization.*ledger Worker/),
      },
    });
    expect(await scene.run("refunds_find", { order: "1" })).toMatchObject({
      error: { message: expect.stringMatching(/authorization.*gateway Worker/) },
    });
    expect(shop.seen).toEqual([]);
  });

  const answering = (status: number) => async () => new Response("a secret", { status });
  it.each([
    ["an error", {}, shopServer().fetch, "escalated"],
    [
      "a declared error",
      { declinedIf: (it: string) => /closed/.test(it) },
      shopServer().fetch,
      "declined",
    ],
    ["a refused credential", {}, answering(401), "declined"],
    ["a server's failure", {}, answering(500), "escalated"],
  ])("knows what %s says of the effect", async (_, options, fetch, status) => {
    const tools = mcpTools(saved, { url, tools: { refund: { ...refund, ...options } } });
    using scene = await callWith(tools, fetch);
    await scene.run("refund", { ...request, order: "closed" });
    await scene.world.until(() => scene.call.receipts[0]?.status === status);
    expect(JSON.stringify(await scene.world.actions())).not.toContain("a secret");
  });
});

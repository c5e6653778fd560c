import { describe, expect, expectTypeOf, test } from "vitest";
import { z } from "zod";
import { defineHooks, ToolError } from "../../src/index.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/protocol/time.ts";
import { createSealer } from "../../src/storage/sealing.ts";
import { NO_FAULTS } from "../../src/testing/world/fault-model.ts";
import { HookScene, withCrm } from "./hook-scene.ts";

const CARD = "4111 1111 1111 1111";

describe("an analysis", () => {
  test("fills in the app's schema from the redacted transcript, and is redacted itself", async () => {
    const closed: unknown[] = [];
    const hooks = defineHooks({
      analysis: { schema: z.strictObject({ mood: z.enum(["calm", "angry"]) }) },
      onClosed({ analysis }) {
        expectTypeOf(analysis?.mood).toEqualTypeOf<"calm" | "angry" | undefined>();
        closed.push(analysis);
      },
    });
    const analyst = () => ({ summary: `Card ${CARD}`, disposition: "resolved", mood: "calm" });
    const scene = new HookScene(hooks, { analyst });
    await scene.hold(`my card is ${CARD}`);

    const { analysis, report } = await scene.view();
    expect(analysis).toMatchObject({ status: "completed", fields: { mood: "calm" } });
    expect(closed).toEqual([analysis!.fields]);
    expect(scene.analyses[0]!.transcript[0]!.text).toContain("my card is");
    expect(JSON.stringify([scene.analyses, analysis])).not.toContain("4111 1111");
    expect(report!.handedOver).toEqual(["analysis", "onClosed"]);
    expect((await scene.journal()).at(-1)!.type).toBe("closed");
    expect(JSON.stringify(scene.events)).not.toContain("calm");
  });

  test("takes a JSON Schema, and the app's own dispositions", async () => {
    const schema = { type: "object", properties: { disposition: { enum: ["sold", "lost"] } } };
    const answers = ["resolved", "sold"];
    const analyst = () => ({ summary: "A sale.", disposition: answers.shift()! });
    const { scene } = withCrm({ analyst }, { schema });
    await scene.hold("hello");
    await scene.pass(MINUTE_MS);
    expect(await scene.find({ disposition: "sold" })).toEqual([scene.id]);
  });

  test("is priced into the session, the task and the trace", async () => {
    const { scene, crm } = withCrm();
    await scene.hold("hello");
    const { analysis, report, costUsd, taskId, traceId } = await scene.view();
    const { prompt, response } = scene.world.simulator.generations[0]!.bill;
    expect(analysis!.costUsd).toBeCloseTo((0.3 * prompt.text + 2.5 * response.text) / 1e6, 12);
    const spans = scene.world.spans.filter((span) => span.traceId === traceId);
    const totals = [
      costUsd,
      crm.got[0]!.call.costUsd,
      (await scene.directory.getTask(taskId)).costUsd,
      spans.reduce((sum, span) => sum + Number(span.attributes["holdline.cost_usd"] ?? 0), 0),
    ];
    for (const usd of totals) expect(usd).toBeCloseTo(report!.costUsd! + analysis!.costUsd!, 12);
  });

  test("has the Ledger's word on actions, whatever the model writes", async () => {
    const actions = [{ action: "hold", status: "succeeded" }];
    const analyst = () => ({ summary: "All done.", disposition: "resolved", actions });
    const { scene, crm } = withCrm({ analyst });
    await scene.hold("call refund call hold");
    await scene.pass(MINUTE_MS);
    // The hold stood when the call closed, and was undone afterwards.
    const facts = [
      { action: "refund", status: "succeeded", final: true, args: { order: "1" } },
      { action: "hold", status: "compensated", final: true },
    ];
    const { analysis } = await scene.view();
    expect([analysis, scene.analyses[0], crm.got[0]!.call]).toMatchObject(
      Array.from({ length: 3 }, () => ({ actions: facts })),
    );
    expect(analysis!.fields).not.toHaveProperty("actions");
  });

  test("takes the model's null for an optional field to mean that it is left out", async () => {
    const schema = z.object({ product: z.string().optional(), order: z.string().nullable() });
    const fields = { summary: "Said hello.", disposition: "resolved", order: null };
    const analyst = () => ({ ...fields, product: null });
    const scene = new HookScene(defineHooks({ analysis: { schema } }), { analyst });
    await scene.hold("hello");
    expect((await scene.view()).analysis?.fields).toEqual(fields);
  });

  test("says that an action may change while its Ledger cannot be asked", async () => {
    const { scene, crm } = withCrm();
    await scene.start();
    await scene.ask("call hold");
    scene.world.faults = { ...NO_FAULTS, call: (kind) => (kind === "ledger" ? "lost" : "arrives") };
    await scene.wait(scene.call.end());
    await scene.pass(MINUTE_MS);
    expect(crm.got[0]!.call.actions).toMatchObject([{ status: "succeeded", final: false }]);
  });

  test.each<[string, number, (scene: HookScene) => void, object]>([
    ["model_rejected", 0, (scene) => scene.world.simulator.refuseDials(Infinity, 404), {}],
    ["model_unavailable", 0, (scene) => scene.world.simulator.refuseDials(), {}],
    ["invalid_arguments", 4, () => {}, { analyst: () => ({ summary: 7 }) }],
    ["invalid_arguments", 4, () => {}, { analyst: () => undefined }],
    ["policy_denied", 0, () => {}, { policy: { models: ["gemini-3.8-live"] } }],
  ])(
    "that fails with %s does not keep the call from the CRM",
    async (code, paid, spoil, options) => {
      const { scene, crm } = withCrm(options);
      await scene.start();
      await scene.ask("hello");
      spoil(scene);
      await scene.wait(scene.call.end());
      await scene.pass(HOUR_MS);
      const { analysis, execution } = await scene.view();
      expect(analysis).toMatchObject({ status: "failed", error: { code } });
      expect([scene.analyses.length, analysis!.costUsd! > 0]).toEqual([paid, paid > 0]);
      expect(crm.got).toMatchObject([{ call: { analysis: undefined, reason: "caller" } }]);
      expect(execution.deadlines).toMatchObject([{ name: "retention" }]);
    },
  );

  test("that hangs is tried again, and both requests are charged", async () => {
    const { scene } = withCrm({}, { timeoutMs: 5000 });
    scene.world.simulator.breakNextStream(0, "stall");
    await scene.hold("hello");
    await scene.pass(MINUTE_MS);
    const { analysis } = await scene.view();
    expect([analysis!.status, analysis!.error]).toEqual(["completed", undefined]);
    expect(scene.world.spans.filter(({ name }) => name.endsWith("flash-lite"))).toHaveLength(2);
  });

  test("is skipped if the caller said nothing", async () => {
    const { scene, crm } = withCrm();
    await scene.start({ history: [{ role: "user", text: "From the chat." }] });
    await scene.wait(scene.call.end());
    await scene.pass(1000);
    expect((await scene.view()).analysis).toMatchObject({ status: "skipped" });
    expect([scene.analyses.length, crm.got.length]).toEqual([0, 1]);
  });

  test("of a very long call reads its start and its end", async () => {
    const { scene } = withCrm({ analyst: () => ({ summary: "Long.", disposition: "resolved" }) });
    const text = (turn: number) => `${turn} ${"x".repeat(15_000)}`;
    const history = Array.from({ length: 10 }, (_, turn) => ({ role: "model", text: text(turn) }));
    await scene.hold("the end", { history: history as never });
    const { transcript } = scene.analyses[0]!;
    expect([transcript[0]!.text, transcript[7]!.text]).toEqual([text(0), "the end"]);
    expect(JSON.stringify(transcript).length).toBeLessThan(100_000);
  });

  test("is found by its words, also under a new secret, and none is stored in the clear", async () => {
    const { scene } = withCrm();
    const kettle = await scene.hold("The Café's kettle leaks");
    const toaster = await scene.hold("The toaster leaks. 注文を返品したい");
    const { world } = scene;
    for (const secrets of [["new", "simulated sealing secret"], ["new"]] as const) {
      world.sealer = createSealer(secrets, world.random);
      world.directory.crash();
      await scene.directory.reseal(0);
    }
    const searches = ["leaks", "KETTLE cafe's", "返品", "kettle toaster"];
    const found = await Promise.all(searches.map((search) => scene.find({ search })));
    expect(found).toEqual([[toaster, kettle], [kettle], [toaster], []]);
    await expect(scene.find({ search: "?!" })).rejects.toMatchObject({ code: "invalid_request" });

    const rows = (table: string) => world.directory.object.sql.run(`SELECT * FROM ${table}`);
    expect(JSON.stringify([rows("records"), rows("facets")])).not.toMatch(/kettle|resolved/);
    for (const id of [kettle, toaster]) await scene.wait(world.session(id).stub().erase("desk"));
    expect(JSON.stringify(rows("facets"))).not.toContain("#");
  });

  test("is found by a word that an apostrophe joins to another", async () => {
    const { scene } = withCrm();
    const id = await scene.hold("Miso's paw, à l’hôtel");
    const searches = ["miso", "Miso's", "Miso’s", "hotel", "l'hotel"];
    const found = await Promise.all(searches.map((search) => scene.find({ search })));
    expect(found).toEqual(searches.map(() => [id]));
  });

  test("is sent by webhook, unless it has been erased by then", async () => {
    const posted: unknown[] = [];
    let status = 503;
    const { scene } = withCrm({
      async fetch(_, init) {
        if (status === 200) posted.push(JSON.parse(init!.body as string));
        return new Response(null, { status });
      },
    });
    await scene.pass(1);
    const webhook = { url: "https://hooks.test", events: ["analysis.completed" as const] };
    await scene.directory.createWebhook(webhook, "owner");
    await scene.hold("forget me");
    expect(JSON.stringify(scene.world.directory.object.sql.run("SELECT * FROM outbox"))).toMatch(
      /^(?!.*forget me).*analysis\.completed/,
    );
    await scene.wait(scene.api.erase("desk"));
    const sessionId = await scene.hold("keep me");
    status = 200;
    await scene.pass(HOUR_MS);
    const { analysis } = await scene.view();
    expect(posted).toMatchObject([{ type: "analysis.completed", data: { sessionId } }]);
    expect(posted).toHaveProperty("0.data.analysis", analysis);
  });

  test("leaves the index as soon as its erasure begins, and no late report brings it back", async () => {
    const { scene } = withCrm();
    const id = await scene.hold("hello");
    const late = { ...(await scene.view()), revision: 99, remembered: true, keptUntil: Infinity };
    await scene.directory.forget({ sessionIds: [], actionIds: [], unfinished: [id] }, "desk");
    expect(await scene.directory.earlierCalls("user-1", 5)).toEqual([]);
    await scene.directory.reportSession(late);
    expect(await scene.find({ search: "hello" })).toEqual([]);
    expect((await scene.directory.getSession(id)).analysis).toBeUndefined();
  });
});

describe("onClosed", () => {
  test("is tried again with the same key and record, and each call has its own key", async () => {
    const { scene, crm } = withCrm();
    crm.answer = () => (crm.got.length < 3 ? Promise.reject(new Error("Down.")) : undefined);
    await scene.hold("hello");
    await scene.pass(DAY_MS);
    const [first, ...repeats] = crm.got.map(({ call, key }) => ({ call, key }));
    expect(repeats).toEqual([first, first]);
    expect(first!.call.transcript).toMatchObject([{ text: "hello" }, { text: "Heard hello" }]);
    expect((await scene.view()).onClosed).toEqual({ status: "delivered", attempts: 3 });
    await scene.hold("hello");
    expect(crm.got[3]!.key).not.toBe(first!.key);
  });

  test("gives up after three days, and the call can then be found", async () => {
    const { scene, crm } = withCrm();
    crm.answer = () => Promise.reject(new ToolError(`No such card ${CARD}.`));
    await scene.hold("hello");
    await scene.pass(3 * DAY_MS);
    expect(await scene.find({ has: "error" })).toEqual([]);
    await scene.pass(DAY_MS);
    const { onClosed } = await scene.view();
    expect(onClosed).toMatchObject({ status: "failed", attempts: 11 });
    expect(onClosed!.error!.message).toMatch(/^No such card (?!4111 1111)/);
    expect(await scene.find({ has: "error" })).toEqual([scene.id]);
  });

  test("does not run for a call that is erased while it closes", async () => {
    const closed: unknown[] = [];
    const scene = new HookScene(defineHooks({ onClosed: (call) => closed.push(call) }));
    await scene.start();
    await scene.ask("hello");
    const session = scene.world.session(scene.id).object.instance;
    await scene.wait(Promise.all([session.end("desk"), session.erase("desk")]));
    await scene.pass(HOUR_MS);
    expect(closed).toEqual([]);
  });

  test("is stopped by erasure, and does not run for a call that erasure ends", async () => {
    const { scene, crm } = withCrm();
    crm.answer = () => new Promise(() => undefined);
    await scene.hold("hello");
    expect(crm.got[0]!.signal.aborted).toBe(false);
    await scene.wait(scene.api.erase("desk"));
    expect(crm.got[0]!.signal.aborted).toBe(true);
    await scene.start();
    await scene.ask("hello");
    await scene.wait(scene.api.erase("desk"));
    await scene.pass(HOUR_MS);
    expect([crm.got.length, scene.analyses.length]).toEqual([1, 1]);
  });
});

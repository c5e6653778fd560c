import { describe, expect, test } from "vitest";
import { z } from "zod";
import { agent, defineApp, streamingTool, tool, ToolError } from "../../src/index.ts";
import { PolicyRules } from "../../src/protocol/policy.ts";
import type { Script } from "../../src/simulator/index.ts";
import { appOf, heldTool, obedient, Order, resultsIn, Scene, textsIn } from "./scene.ts";

const reading = (name: string, run: Parameters<typeof tool<{ order: string }>>[0]["run"]) =>
  tool({ name, description: name, input: Order, timeoutMs: 2000, run });

describe("a read", () => {
  test.each([
    ["call missing", "unknown_tool"],
    ['call broken {"order":7}', "invalid_arguments"],
    ["call broken", "tool_failed"],
    ["call explained", "tool_failed"],
    ["call stuck", "tool_timeout"],
    ["call huge", "result_too_large"],
  ])("for `%s` gets one answer, coded %s", async (request, code) => {
    const tools = [
      reading("broken", () => Promise.reject(new Error("https://user:hunter2@db"))),
      reading("explained", () => Promise.reject(new ToolError("No such order."))),
      reading("stuck", () => new Promise(() => undefined)),
      reading("huge", () => "x".repeat(3_000_000)),
    ];
    const scene = await new Scene({ app: appOf({ tools }) }).start();
    await scene.ask(request);
    expect(resultsIn(scene.model)).toMatchObject([{ error: { code } }]);
    expect(scene.model.ignoredResponses).toEqual([]);
    expect(JSON.stringify([scene.model.context, await scene.journal()])).not.toContain("hunter2");
  });

  test("runs beside another, and commits nothing before its answer", async () => {
    const [a, b] = [heldTool("a"), heldTool("b")];
    const scene = await new Scene({ app: appOf({ tools: [a.definition, b.definition] }) }).start();
    await scene.pass(1000);
    const { object } = scene.world.session(scene.id);
    const before = object.commits;
    scene.call.sendText("call a call b");
    await scene.until(() => a.runs.length + b.runs.length === 2);
    b.runs[0]!.answer(2);
    a.runs[0]!.answer(1);
    await scene.until(() => resultsIn(scene.model).length === 2);
    expect(object.commits).toBe(before);
  });

  test("is aborted when the model cancels it, and is not answered", async () => {
    const slow = heldTool("slow");
    const scene = await new Scene({ app: appOf({ tools: [slow.definition] }) }).start();
    scene.call.sendText("call slow");
    await scene.until(() => slow.runs.length === 1);
    await scene.speak("never mind");
    await scene.until(() => scene.said("agent").length === 1);
    expect(slow.runs[0]!.signal.aborted).toBe(true);
    expect(scene.of("tool")).toMatchObject([{ status: "cancelled" }]);
    expect([...resultsIn(scene.model), ...scene.model.ignoredResponses]).toEqual([]);
  });

  test("is not cancelled by an interruption alone", async () => {
    const slow = heldTool("slow");
    const scene = await new Scene({ app: appOf({ tools: [slow.definition] }) }).start();
    scene.call.sendText("call slow");
    await scene.until(() => slow.runs.length === 1);
    scene.model.sendRaw({ serverContent: { interrupted: true } });
    await scene.pass(500);
    slow.runs[0]!.answer("late");
    await scene.until(() => resultsIn(scene.model).length === 1);
    expect(resultsIn(scene.model)).toEqual([{ output: "late" }]);
  });

  test.each([
    ["WHEN_IDLE", ["Heard meanwhile", "slow done."]],
    ["SILENT", ["Heard meanwhile"]],
  ] as const)("in the background, %s, lets the talk go on", async (background, answers) => {
    const slow = heldTool("slow", { background });
    const scene = await new Scene({ app: appOf({ tools: [slow.definition] }) }).start();
    scene.call.sendText("call slow");
    await scene.until(() => slow.runs.length === 1);
    await scene.ask("meanwhile");
    slow.runs[0]!.answer("late");
    await scene.pass(20_000);
    expect(scene.said("agent")).toEqual(answers);
    expect(resultsIn(scene.model)).toEqual([{ output: "late" }]);
    expect(scene.models).toHaveLength(1);
  });

  test("shows its result to operators and not to the caller", async () => {
    const app = appOf({ tools: [reading("get", () => "internal note")] });
    const scene = await new Scene({ app }).start();
    await scene.ask("call get");
    expect(JSON.stringify(scene.events)).not.toContain("internal note");
    expect(JSON.stringify(await scene.journal())).toContain("internal note");
  });

  test("keeps ctx.state through a crash, unless it failed", async () => {
    const tools = [
      reading("put", (_, { state }) => state.set("tier", "gold")),
      reading("spoil", (_, { state }) => {
        state.set("tier", "lead");
        throw new Error("failed");
      }),
    ];
    const instruction = ({ state }: { state: object }) => JSON.stringify(state);
    const scene = await new Scene({ app: appOf({ tools, instruction }) }).start();
    await scene.ask("call put");
    await scene.ask("call spoil");
    scene.crash();
    await scene.ask("again");
    expect(scene.model.instruction).toContain('{"tier":"gold"}');
  });

  test("loses a right that the tenant has withdrawn, once the session resumes", async () => {
    const scene = await new Scene({ app: appOf({ tools: [reading("get", () => 1)] }) }).start();
    await scene.wait(
      scene.world.directory.stub().setPolicy(PolicyRules.parse({ tools: [] }), "desk"),
    );
    scene.crash();
    await scene.pass(3000);
    await scene.ask("call get");
    expect(resultsIn(scene.model)).toMatchObject([{ error: { code: "policy_denied" } }]);
    expect(JSON.stringify(scene.model.setup?.tools)).not.toContain('"get"');
  });

  test("is refused to a caller who is not verified", async () => {
    const app = appOf({ tools: [reading("get", () => 1)] });
    const scene = await new Scene({ app }).start({ verified: false });
    await scene.ask("call get");
    expect(resultsIn(scene.model)).toMatchObject([{ error: { code: "unverified_caller" } }]);
  });
});

test.each(["…", "é".normalize("NFD")])(
  "recall quotes what it found after many of %s",
  async (sign) => {
    const app = appOf({ config: { recall: true } });
    const script: Script = (turn) => (turn.text.startsWith(sign) ? "Noted." : obedient(turn));
    const scene = await new Scene({ app, script }).start();
    await scene.ask(`${sign.repeat(1000)} The code is Zebra. ${"And so on. ".repeat(100)}`);
    await scene.ask('call recall {"query":"zebra"}');
    expect(JSON.stringify(resultsIn(scene.model))).toContain("The code is Zebra.");
  },
);

describe("a stream", () => {
  async function watching(updates: "SILENT" | "WHEN_IDLE" = "SILENT", timeoutMs = 60_000) {
    const signals: AbortSignal[] = [];
    const watch = streamingTool({
      name: "watch",
      description: "watch",
      input: Order,
      updates,
      timeoutMs,
      async *run(_, ctx) {
        signals.push(ctx.signal);
        for (let price = 1; ; price++) {
          await ctx.sleep(500);
          yield { price };
        }
      },
    });
    const app = defineApp({
      agents: [
        agent({ name: "support", instruction: "Help.", tools: [watch], handoffs: ["billing"] }),
        agent({ name: "billing", instruction: "Bill." }),
      ],
    });
    const scene = await new Scene({ app }).start();
    await scene.ask("call watch");
    const seen = () => scene.signals.filter(({ type }) => type === "tool.update").length;
    return { scene, signals, seen };
  }

  test.each(["SILENT", "WHEN_IDLE"] as const)("%s updates never cut an answer", async (updates) => {
    const { scene, signals, seen } = await watching(updates);
    await scene.pass(100);
    scene.call.sendText("a question with a rather long answer to it");
    await scene.pass(10_000);
    expect(scene.said("agent")).toContain("Heard a question with a rather long answer to it");
    expect(seen()).toBeGreaterThan(15);
    expect(textsIn(scene.model).some((text) => text.includes("Update from watch"))).toBe(true);
    expect(scene.said("agent").some((text) => text.startsWith("Noted"))).toBe(
      updates === "WHEN_IDLE",
    );
    expect(signals).toHaveLength(1);
  });

  test("is attached to by a repeat, survives a reconnect, and restarts after a crash", async () => {
    const { scene, signals, seen } = await watching();
    await scene.ask("call watch");
    scene.model.drop();
    await scene.pass(2000);
    expect(signals.map(({ aborted }) => aborted)).toEqual([false]);
    scene.crash();
    const before = seen();
    await scene.until(() => seen() > before + 2);
    expect(signals).toHaveLength(2);
  });

  test.each([
    ["on request", (scene: Scene) => scene.ask('call stop_streaming {"function_name":"watch"}')],
    ["at its deadline", (scene: Scene) => scene.pass(6000)],
    ["on a handoff", (scene: Scene) => scene.wait(scene.api.transfer("billing", "desk"))],
    ["on close", (scene: Scene) => scene.wait(scene.call.end())],
  ])("stops %s, and stays stopped after a crash", async (_, stop) => {
    const { scene, signals, seen } = await watching("SILENT", 5000);
    await stop(scene);
    await scene.pass(50);
    expect(signals[0]!.aborted).toBe(true);
    const before = seen();
    await scene.pass(2000);
    scene.crash();
    await scene.pass(3000);
    expect([signals.length, seen()]).toEqual([1, before]);
  });

  test.each(["x", "\\ud800"])(
    "starts once for the same arguments, in whatever order (%s)",
    async (a) => {
      let runs = 0;
      const watch = streamingTool({
        name: "watch",
        description: "watch",
        input: z.object({ a: z.string(), b: z.int() }),
        async *run(_, ctx) {
          runs += 1;
          yield await ctx.sleep(50_000);
        },
      });
      const scene = await new Scene({ app: appOf({ tools: [watch] }) }).start();
      await scene.ask(`call watch {"a":"${a}","b":2}`);
      await scene.ask(`call watch {"b":2,"a":"${a}"}`);
      expect([runs, scene.of("error")]).toEqual([1, []]);
    },
  );

  test("of video gets the newest frame, and never a backlog", async () => {
    const read: number[] = [];
    const camera = streamingTool({
      name: "camera",
      description: "camera",
      input: z.object({}),
      async *run(_, ctx) {
        for await (const { data } of ctx.frames()) {
          read.push(data[0]!);
          await ctx.sleep(3000);
          yield "seen";
        }
      },
    });
    const scene = await new Scene({ app: appOf({ tools: [camera] }) }).start();
    await scene.ask("call camera {}");
    for (let frame = 1; frame <= 5; frame++) {
      scene.call.sendVideo(btoa(String.fromCharCode(frame)));
      await scene.pass(1000);
    }
    await scene.pass(10_000);
    expect(read).toEqual([1, 4, 5]);
  });
});

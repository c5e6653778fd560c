/** A call outlives its model connections, its handles and the key that sealed them. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { agent, defineApp } from "../../src/index.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/protocol/time.ts";
import { type Script, textOf, transcribe } from "../../src/simulator/index.ts";
import { WorldCaller } from "../world/world-caller.ts";
import { Caller } from "./caller.ts";
import { openGateway, startGateway, startModel } from "./models.ts";

const ROTATIONS = 100;
const MONOLOGUE = "This answer goes on for longer than the connection has left. ".repeat(10);

const script: Script = ({ text, context }) => {
  if (text === "Tell me everything") return MONOLOGUE;
  if (text !== "Who am I?") return `Answer to ${text}`;
  const introduction = context.map(textOf).find((said) => said.startsWith("I am "));
  return introduction?.replace("I am", "You are") ?? "I do not know.";
};

const quick = { speed: 20, replyDelayMs: 0 };
const [vertex, developer, refusing, slow, account] = await Promise.all([
  startModel({ script, switches: quick, platform: "vertex" }),
  startModel({ script, switches: { ...quick, handles: "never" } }),
  startModel({ script, switches: { ...quick, handles: "periodic", handlePeriodMs: 100 } }),
  startModel({ script, switches: { generationRate: 1, replyDelayMs: 0 } }),
  startModel({ script, switches: quick, platform: "vertex", serviceAccount: true }),
]);
const { to } = await startGateway([vertex, developer, refusing, slow, account]);

const rungs = (caller: Caller) => caller.of("connected").map(({ rung }) => rung);

describe.concurrent("goAway", () => {
  it.for([
    [vertex, "resume"],
    [developer, "rebuild"],
  ] as const)(
    `in mid-answer, ${ROTATIONS} times, cuts none and leads to a $1`,
    async ([model, rung]) => {
      const caller = await Caller.dial(await to(model));
      const audio: Uint8Array[] = [];
      caller.call.on("audio", (pcm) => audio.push(pcm));
      const stop = model.simulator.on((event) => {
        const { connection } = event;
        const asked = event.type === "received" && event.frame.clientContent?.turnComplete;
        if (asked && connection === caller.link) connection.goAway();
      });
      const questions = Array.from({ length: ROTATIONS }, (_, index) => `q${index};`);
      for (const [index, question] of questions.entries()) {
        await caller.ask(question);
        await caller.until(() => caller.links[index]?.ending);
      }
      await caller.until(() => caller.of("connected").length > ROTATIONS);
      stop();

      const answers = questions.map((question) => `Answer to ${question}`);
      expect(caller.said("agent")).toEqual(answers);
      expect(transcribe(Buffer.concat(audio), 24_000)).toBe(answers.join(""));
      expect(caller.of("answer.cut")).toEqual([]);
      expect(caller.of("state").map(({ state }) => state)).toEqual([
        "queued",
        "connecting",
        "live",
      ]);
      expect(caller.of("connected").slice(1)).toMatchObject(
        questions.map(() => ({ cause: "rotation", rung })),
      );
      const retired = caller.links
        .slice(0, -1)
        .map(({ answerCut, ending }) => [answerCut, ending?.by]);
      expect(retired).toEqual(questions.map(() => [false, "client"]));
      const remembered = caller.link.context
        .map(textOf)
        .filter((text) => !text.startsWith("[system]"));
      expect(remembered).toEqual(
        questions.flatMap((question, index) => [question, answers[index]]),
      );
      await caller.call.end();
    },
  );

  it("with no quiet point in time, rotates before the deadline and answers once more", async () => {
    const caller = await Caller.dial(await to(slow));
    caller.call.sendText("Tell me everything");
    await caller.until(() => caller.frames.some((frame) => frame.includes("This an")));
    const first = caller.link;
    slow.simulator.script = () => "In short, yes.";
    expect(await caller.answerTo(() => first.goAway(5000))).toBe("In short, yes.");

    expect(first).toMatchObject({ answerCut: true, ending: { by: "client" } });
    expect(caller.of("connected").map(({ cause }) => cause)).toEqual(["start", "rotation"]);
    expect(caller.of("answer.cut")).toHaveLength(1);
    expect(caller.said("user")).toEqual(["Tell me everything"]);
    expect(caller.link.context.map(textOf)).toEqual(["Tell me everything", "In short, yes."]);
    await caller.call.end();
  });
});

describe.concurrent("a handle", () => {
  it("that is refused ends in a rebuilt session that remembers the conversation", async () => {
    const caller = await Caller.dial(await to(refusing));
    await caller.askAloud("I am Ada.");
    await caller.checkpoint();
    refusing.simulator.set({ resume: "refuse" });
    caller.link.drop();

    expect(await caller.ask("Who am I?")).toBe("You are Ada.");
    expect(rungs(caller)).toEqual(["fresh", "rebuild"]);
    const refused = refusing.simulator.connections.filter(({ established }) => !established);
    expect(refused).toMatchObject([{ ending: { code: 1008 } }]);
    expect(caller.of("error")).toEqual([]);
    await caller.call.end();
  });

  it("resumes under a Vertex service account, also after its token is revoked", async () => {
    const caller = await Caller.dial(await to(account));
    await caller.ask("I am Ada.");
    await caller.checkpoint();
    account.simulator.revokeAccessTokens();
    caller.link.drop();

    expect(await caller.ask("Who am I?")).toBe("You are Ada.");
    expect(rungs(caller)).toEqual(["fresh", "resume"]);
    expect(caller.link.setup).toMatchObject({
      model: "projects/shop/locations/us-central1/publishers/google/models/gemini-3.8-live",
      sessionResumption: { transparent: true },
    });
    expect(account.simulator.dials).toBe(3);
    await caller.call.end();
  });

  it("survives a rotation of the sealing key, and not that key's retirement", async ({
    onTestFinished,
  }) => {
    const stateDir = mkdtempSync(join(tmpdir(), "holdline-"));
    const [oldKey, newKey] = ["the old sealing secret", "the new sealing secret"];
    const deploy = (HOLDLINE_SEALING_SECRET: string, port = 0) =>
      openGateway([vertex], { stateDir, port, env: { HOLDLINE_SEALING_SECRET } });
    let gateway = await deploy(oldKey);
    onTestFinished(async () => {
      await gateway.stack.stop();
      rmSync(stateDir, { recursive: true });
    });
    const caller = await Caller.dial(await gateway.to(vertex));
    await caller.ask("I am Ada.");

    for (const secrets of [`${newKey},${oldKey}`, "a third sealing secret"]) {
      await caller.checkpoint();
      await gateway.stack.stop();
      gateway = await deploy(secrets, Number(new URL(gateway.stack.url).port));
      caller.call.reconnect();
      expect(await caller.ask("Who am I?")).toBe("You are Ada.");
    }
    expect(rungs(caller)).toEqual(["fresh", "resume", "rebuild"]);
    await caller.call.end();
  });

  it.for([
    ["vertex", 9 * MINUTE_MS, "resume"],
    ["vertex", 11 * MINUTE_MS, "rebuild"],
    ["developer", 2 * HOUR_MS - MINUTE_MS, "resume"],
    ["developer", 2 * HOUR_MS + MINUTE_MS, "rebuild"],
  ] as const)("on $0, after $1 ms parked, leads to a $2", async ([platform, parkedMs, rung]) => {
    const app = defineApp({ agents: [agent({ name: "front", instruction: "Help." })] });
    const config = { timeouts: { parkAfterSeconds: 20, parkedSeconds: 3 * 3600 } };
    using caller = await WorldCaller.dial({ app, script, platform }, config);
    await caller.ask("I am Ada.");
    await caller.until(() => caller.call.status === "parked");
    await caller.world.clock.advance(parkedMs);

    expect(await caller.ask("Who am I?")).toBe("You are Ada.");
    expect(caller.of("connected").at(-1)).toMatchObject({ cause: "wake", rung });
    // An expired handle is not even offered.
    expect(caller.world.simulator.connections.map(({ resumed }) => resumed)).toEqual([
      false,
      rung === "resume",
    ]);
  });
});

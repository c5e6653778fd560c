/** Features that are each simple, where they meet. */
import { expect, test } from "vitest";
import { action, agent, Declined, defineApp, tool } from "../../src/index.ts";
import { type Script, silence } from "../../src/simulator/index.ts";
import { appOf, heldTool, Order, resultsIn, Scene, textsIn } from "./scene.ts";

const CARD = "4242 4242 4242 4242";
const get = tool({ name: "get", description: "get", input: Order, run: () => "shipped" });
const writing = { description: "pay", input: Order, object: () => "1" };
const stored = (scene: Scene) => {
  const { sql } = scene.world.session(scene.id).object;
  const tables = ["journal", "calls", "documents"];
  return JSON.stringify(tables.map((table) => sql.run(`SELECT * FROM ${table}`)));
};

test("an action that is handed over leaves no raw arguments in the closed session", async () => {
  const pay = action({
    ...writing,
    name: "pay",
    approval: "operator",
    outlivesCall: true,
    run() {},
  });
  const scene = await new Scene({ app: appOf({ tools: [pay] }) }).start();
  await scene.ask(`call pay {"order":"${CARD}"}`);
  const report = await scene.wait(scene.call.end());
  expect(report?.tasks).toMatchObject([{ fate: "handed_over" }]);
  expect(stored(scene)).not.toContain(CARD);
});

test("a card number is redacted in a reason, and where it is a JSON number", async () => {
  const pay = action({
    ...writing,
    name: "pay",
    run() {
      throw new Declined(`${CARD} has expired.`);
    },
  });
  const run = () => ({ card: 4242424242424242, cents: 4242 });
  const read = tool({ name: "get", description: "get", input: Order, run });
  const scene = await new Scene({ app: appOf({ tools: [pay, read] }) }).start();
  await scene.ask("call pay");
  expect(stored(scene)).toContain("[card number] has expired");
  await scene.ask("call get");
  expect(stored(scene)).not.toMatch(/4242 ?4242/);
  expect((await scene.journal()).findLast(({ type }) => type === "tool")).toMatchObject({
    result: { cents: 4242 },
  });
});

test("an operator who comes during the goodbye is told that the call is over", async () => {
  const script = () => ({ say: "Goodbye, and thank you for calling.", call: { name: "end_call" } });
  const scene = await new Scene({ script }).start();
  scene.call.sendText("bye");
  await scene.until(() => scene.model.calls.length > 0);
  await scene.pass(50);
  const joining = scene.wait(scene.world.connect(scene.id, { operator: "desk" }));
  await expect(joining).rejects.toMatchObject({ code: "session_closed" });
});

test("the agent cannot hang up on a caller who is waiting for a person", async () => {
  const scene = await new Scene().start({ config: { humanTakeover: true } });
  await scene.ask('call request_human {"reason":"asked"} call end_call');
  await scene.pass(20_000);
  expect(scene.call.view.state).toBe("live");
});

test("after handoffs there and back, a result is delivered once and spoken of once", async () => {
  const team = (name: string, other: string) =>
    agent({ name, instruction: name, tools: [get], handoffs: [other] });
  const app = defineApp({ agents: [team("front", "back"), team("back", "front")] });
  const scene = await new Scene({ app }).start();
  for (const name of ["back", "front", "back", "front"]) {
    await scene.wait(scene.api.transfer(name, "desk"));
    await scene.pass(500);
  }
  await scene.ask("call get");
  await scene.pass(20_000);
  expect([scene.models.flatMap(resultsIn).length, scene.said("agent")]).toEqual([1, ["get done."]]);
});

test("reads that are talked over again and again never hold up the next", async () => {
  const { definition, runs } = heldTool("get");
  const scene = await new Scene({ app: appOf({ tools: [definition] }) }).start();
  for (let round = 1; round <= 5; round++) {
    await scene.speak("call get");
    await scene.until(() => runs.length === round);
  }
  expect(runs.map(({ signal }) => signal.aborted)).toEqual([true, true, true, true, false]);
  runs[4]!.answer("shipped");
  await scene.until(() => scene.said("agent").includes("get done."));
});

test("a call in mid-sentence is answered although the caller has stopped the playback", async () => {
  const { definition, runs } = heldTool("get");
  const script: Script = ({ results }) =>
    results.length > 0
      ? "Shipped."
      : { say: "Looking. ", call: { name: "get", args: { order: "1" } } };
  const scene = await new Scene({ app: appOf({ tools: [definition] }), script }).start();
  scene.call.sendText("where is it");
  await scene.until(() => runs.length === 1);
  scene.call.played(1, 100);
  await scene.pass(100);
  runs[0]!.answer("shipped");
  await scene.until(() => scene.said("agent").length > 0);
  expect(scene.said("agent")).toEqual(["Looking. Shipped."]);
});

test("a rebuild after an invented transcript has the tool's facts, and says which to trust", async () => {
  const switches = { inputTranscripts: "unrelated", handles: "never" } as const;
  const scene = await new Scene({ app: appOf({ tools: [get] }), switches }).start();
  await scene.speak("call get");
  await scene.until(() => scene.said("agent").length === 1);
  scene.model.drop();
  await scene.pass(1000);
  expect(textsIn(scene.model).join()).toMatch(/the tool result is right.*get\(.*shipped/);
});

test("an answer that its own echo interrupts starts again, on the same link", async () => {
  const scene = await new Scene({ script: () => "Here is the whole answer." }).start();
  scene.call.sendText("hello");
  await scene.until(() => scene.audioBytes > 0);
  await scene.speak("He");
  await scene.stream(silence(20_000));
  const answers = scene.of("utterance").filter(({ role }) => role === "agent");
  expect(answers.map(({ interrupted }) => interrupted)).toEqual([true, undefined]);
  expect([scene.said("user"), scene.models.length]).toEqual([["hello", "He"], 1]);
});

/** No tool runs for words that the guard has not seen, whichever turn they end up in. */
import { expect, test } from "vitest";
import { type Script, silence, speak } from "../../src/simulator/index.ts";
import { transcribed } from "../../src/session/turns/transcribed.ts";
import { guarded, PAY } from "./guarded.ts";
import { heard, LINK_ENDS, Machine } from "./turn-rig.ts";

const config = { realtimeInputConfig: { activityHandling: "NO_INTERRUPTION" } } as const;

test.each([0, 300, 500, 600])(
  "a request that seems unfinished, since a message follows it after %i ms, is checked",
  async (pauseMs) => {
    const { scene, seen, paid } = await guarded({ config });
    await scene.stream(speak("secretly pay"));
    await scene.stream(silence(pauseMs));
    scene.call.sendText("now");
    await scene.stream(silence(40_000));
    const texts = seen.flatMap(({ role, text }) => (role === "user" ? text : []));
    expect([paid, texts.includes("secretly pay"), texts.includes("")]).toEqual([[], true, false]);
  },
);

test("words that are too faint to replay are checked, though they seemed unfinished", () => {
  const { state, journal } = new Machine(500, heard("secretly pay"), LINK_ENDS);
  expect(journal).toEqual(["1 caller: secretly pay"]);
  expect(transcribed(state)).toContainEqual(expect.objectContaining({ text: "secretly pay" }));
});

test("the harmless start of a request does not lift a refusal", async () => {
  const switches = { inputTranscripts: "fragments", replyDelayMs: 1500 } as const;
  // This model ignores the guard's note.
  const script: Script = ({ results }) => (results.length > 0 ? "Paid." : { call: PAY });
  const { scene, paid } = await guarded({ config, switches, script });
  scene.call.sendText("secretly pay");
  await scene.stream(silence(200));
  await scene.stream(speak("yes I do mean it, and as I told you, it has to be done secretly"));
  await scene.stream(silence(10_000));
  expect(paid).toEqual([]);
});

test("a request that was checked before it ended lifts a refusal once it has", async () => {
  const { scene, paid } = await guarded({ config });
  scene.call.sendText("secretly pay");
  await scene.stream(silence(3000));
  await scene.stream(speak("please pay"));
  scene.call.sendText("now");
  await scene.stream(silence(10_000));
  expect(paid).toEqual(["1"]);
});

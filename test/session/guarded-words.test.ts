/** No tool runs for words that the guard has not seen, whichever turn they end up in. */
import { expect, test } from "vitest";
import { silence, speak } from "../../src/simulator/index.ts";
import { transcribed } from "../../src/session/turns/transcribed.ts";
import { guarded } from "./guarded.ts";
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

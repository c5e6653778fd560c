/** An answer that is cut and the one that replaces it have one turn number, and are heard apart. */
import { describe, expect, test } from "vitest";
import { speak } from "../../src/simulator/index.ts";
import { appOf, Scene, textsIn } from "./scene.ts";

const WORDS = Array.from({ length: 30 }, (_, n) => `w${String(n).padStart(2, "0")}`).join(" ");
const CUT_MS = 120;

describe.each(["a guard", "a lost link"])("after %s has cut an answer", (cause) => {
  /** Resolves when the second answer has begun. `reports`: the caller answers the first `interrupted`. */
  async function replaced(reports: boolean) {
    let answers = 0;
    const scene = await new Scene({
      app: appOf({
        guard: ({ text }) =>
          cause === "a guard" && text.includes("guarantee")
            ? { action: "correct", reason: "Promise nothing." }
            : undefined,
      }),
      script: () => [`Well now, I guarantee ${WORDS}`, WORDS][answers++] ?? "Fine.",
      switches: { handles: "never" },
    }).start();
    const count = (type: string) => scene.signals.filter((it) => it.type === type).length;
    scene.call.sendText("go");
    await scene.until(() => scene.audioBytes > 10_000);
    if (cause === "a lost link") scene.model.drop();
    await scene.until(() => count("interrupted") > 0);
    if (reports) scene.call.played(1, CUT_MS);
    await scene.until(() => count("speaking") === 2);
    expect(scene.signals.findLast(({ type }) => type === "speaking")).toMatchObject({ turn: 1 });
    return scene;
  }

  async function rebuilt(scene: Scene): Promise<string> {
    scene.model.drop();
    await scene.ask("last");
    expect(scene.of("connected").at(-1)?.rung).toBe("rebuild");
    return textsIn(scene.model).join("\n");
  }

  test.each([true, false])(
    "the next is known to have played whole, if the cut was reported: %s",
    async (reports) => {
      const scene = await replaced(reports);
      await scene.until(() => scene.said("agent").length === 1);
      scene.call.played(1, WORDS.length * 40);
      const known = await rebuilt(scene);
      expect(scene.of("playback").map(({ heardMs }) => heardMs)).toEqual(reports ? [CUT_MS] : []);
      expect(known).not.toContain("did not hear");
      expect(known).toContain(WORDS);
    },
  );

  test.each([
    ["its own report", 500, /w02…/],
    ["the clock, if it has no report", undefined, /w0[5-7]…/],
  ])("a barge-in on the next is measured by %s", async (_, playedMs, heard) => {
    const scene = await replaced(true);
    await scene.pass(1000);
    await scene.stream(speak("no"));
    if (playedMs) scene.call.played(1, playedMs);
    scene.call.endAudio();
    await scene.until(() => scene.said("agent").length === 2);
    expect(await rebuilt(scene)).toMatch(heard);
  });
});

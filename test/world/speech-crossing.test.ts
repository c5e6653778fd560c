/**
 * On a slow network the caller's next words pass the model's answer on the way, and the Session sees
 * them in the opposite order to the model. A loaded machine does this by chance, and this on purpose.
 */
import { describe, expect, it } from "vitest";
import { agent, defineApp } from "../../src/index.ts";
import { speak } from "../../src/simulator/index.ts";
import { NO_FAULTS } from "../../src/testing/world/fault-model.ts";
import { FRAME_BYTES, script, wordsOf } from "../workerd/speaker.ts";
import { WorldCaller } from "./world-caller.ts";

const app = defineApp({ agents: [agent({ name: "front", instruction: "Help." })] });
const WORDS = ["a1 a2", "b1 b2 b3 b4", "c1 c2"] as const;
const LATENCY_MS = 100;
/** The last words start before the model answers, while its answer is on the way, and after. */
const PAUSES_MS = [0, 100, 400];
/** They come whole, or with a wait in the middle in which the model's socket may drop. */
const ENDINGS = ["whole", "split", "dropped"] as const;

const HABITS = [
  ["turn", "whole"],
  ["turn", "fragments"],
  ["turn", "late"],
  ["periodic", "whole"],
  ["periodic", "late"],
  ["periodic", "missing"],
] as const;
const PACE = { replyDelayMs: 20, lateTranscriptMs: 500, handlePeriodMs: 250 };

async function cross(caller: WorldCaller, pauseMs: number, ending: (typeof ENDINGS)[number]) {
  const { call, world } = caller;
  await caller.askAloud(WORDS[0]);
  await world.clock.advance(1000);
  call.sendAudio(speak(WORDS[1]));
  call.endAudio();
  await world.clock.advance(pauseMs);

  const speech = speak(WORDS[2]);
  call.sendAudio(speech.subarray(0, FRAME_BYTES));
  if (ending !== "whole") await world.clock.advance(700);
  call.sendAudio(speech.subarray(FRAME_BYTES, 2 * FRAME_BYTES));
  if (ending !== "whole") await world.clock.advance(2500);
  if (ending === "dropped") world.simulator.connections.at(-1)!.drop();
  call.sendAudio(speech.subarray(2 * FRAME_BYTES));
  call.endAudio();
  await world.clock.advance(15_000);
}

describe.for(["developer", "vertex"] as const)(
  "on %s, crossing speech is heard once",
  (platform) => {
    it.for(HABITS)("with %s handles and %s transcripts", async ([handles, inputTranscripts]) => {
      const switches = { ...PACE, handles, inputTranscripts };
      const faults = { ...NO_FAULTS, latencyMs: () => LATENCY_MS };
      for (const pauseMs of PAUSES_MS) {
        for (const ending of ENDINGS) {
          using caller = await WorldCaller.dial({ app, script, platform, switches, faults });
          await cross(caller, pauseMs, ending);
          const label = `${pauseMs} ms, ${ending}`;
          const transcribed = inputTranscripts === "missing" ? [] : wordsOf(WORDS);
          expect(wordsOf(caller.said("user")), label).toEqual(transcribed);
          expect(caller.said("agent").at(-1), label).toBe("Got C2.");
          expect(caller.world.simulator.connections.at(-1)?.heard.at(-1), label).toBe(WORDS[2]);
          expect(caller.of("disconnected"), label).toHaveLength(ending === "dropped" ? 1 : 0);
        }
      }
    });
  },
);

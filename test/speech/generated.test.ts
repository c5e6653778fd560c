/** A cut through the grid of `npm run speech`, with generated signals. */
import { expect, test } from "vitest";
import { MOMENTS, nameOf, runNoiseAlone, runTrial, trialsOf } from "./grid.ts";
import { roomsWith } from "./microphone.ts";
import { CHANNELS } from "./room-call.ts";
import { generatedNoises, generatedUtterance } from "./samples.ts";

const [soft, fan, gusts] = roomsWith(generatedNoises()).slice(2);
const trials = trialsOf([generatedUtterance()], [soft!, fan!, gusts!]);

/** Each fault on each channel meets soft speech and one noise, at moments that take turns. */
const cut = [...Map.groupBy(trials, ({ channel, fault }) => channel + fault).values()].flatMap(
  (group, index) =>
    [soft, index % 4 === 3 ? gusts : fan].map((room, offset) => {
      const inRoom = group.filter((trial) => trial.room === room);
      const turn = index + Math.floor(index / (2 * MOMENTS.length)) + offset;
      return inRoom[turn % inRoom.length]!;
    }),
);

test.for(cut.map((trial) => [nameOf(trial), trial] as const))("%s", async ([, trial]) => {
  expect((await runTrial(trial)).problems).toEqual([]);
});

test.for(CHANNELS)("%s: a fan alone for two minutes disturbs nothing", async (channel) => {
  expect((await runNoiseAlone(channel, fan!)).problems).toEqual([]);
});

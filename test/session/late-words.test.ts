/** Words that come after their answer has begun, when a noise may explain them just as well. */
import { describe, expect, test } from "vitest";
import { TRANSCRIPT_LAG_MS } from "../../src/session/timing.ts";
import { speak } from "../../src/simulator/index.ts";
import {
  answer,
  CALLS,
  COMPLETE,
  GENERATED,
  heard,
  INFERRED_END,
  Machine,
  PROMPT_MODEL,
  says,
  SPEECH,
  STARTS,
  STOPS,
  TYPED,
  type Happening,
} from "./turn-rig.ts";

describe("in a call's first exchange, where a message explains the answer,", () => {
  const ASKED = [speak("one"), TYPED];

  test.each<[string, Happening]>([
    ["while the caller speaks again", [answer("a"), speak("two, and more")]],
    ["while a tool runs that speech would have cut", [CALLS, speak("a plate"), 500]],
  ])("a whole sentence that comes %s is a late one", (_, happenings) => {
    expect(new Machine(ASKED, happenings, heard("One.")).words).toEqual(["1 One."]);
  });
});

describe("words that were taken for a cough's", () => {
  const MISPLACED: Happening = [
    { known: { transcribes: true, transcripts: "late" } },
    [STARTS, STOPS, STARTS, SPEECH, STOPS, answer("a"), heard("One.")],
    [STARTS, speak("two"), STOPS, says("b"), heard("Two."), GENERATED, 500],
  ];

  test("go to the next turn once the link has shown that it has no more", () => {
    const { journal } = new Machine(MISPLACED, TRANSCRIPT_LAG_MS, COMPLETE, 7000);
    expect(journal).toEqual(["1 caller: One.", "1 agent: a", "2 caller: Two.", "2 agent: b"]);
  });

  test("do not hide that the next turn's words may have died with the link", () => {
    const { journal } = new Machine(MISPLACED, COMPLETE, TRANSCRIPT_LAG_MS, { type: "flush" });
    expect(journal).toContain("2 caller: (untranscribed)");
  });
});

test("the end of a question that trails a tool call stays in its turn", () => {
  const machine = new Machine(PROMPT_MODEL, SPEECH, heard("Refund"), SPEECH, INFERRED_END, CALLS);
  machine.play([{ type: "workBegan" }, 300, heard(" it."), TRANSCRIPT_LAG_MS]);
  expect([machine.journal, machine.input.after()]).toEqual([["1 caller: Refund it."], []]);
});

/** Words that come after their answer has begun, when a noise may explain them just as well. */
import { describe, expect, test } from "vitest";
import { TRANSCRIPT_LAG_MS } from "../../src/session/timing.ts";
import { speak } from "../../src/simulator/index.ts";
import {
  answer,
  CALLS,
  COMPLETE,
  CUT,
  GENERATED,
  heard,
  INFERRED_END,
  Machine,
  PROMPT_MODEL,
  SPEECH,
  tells,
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

test.each<[string, Happening]>([
  ["Hi,", [GENERATED, 500, COMPLETE, speak("hi, I need")]],
  ["Hello?", [speak("hello? I need"), CUT]],
])("a first word such as %s is not taken for a noise before the greeting", (word, happenings) => {
  const machine = new Machine(speak("a plate"), 500, tells("a"), happenings);
  expect(machine.play([heard(word), heard(" I need")]).words).toEqual([`2 ${word}`, "2 I need"]);
});

test("the end of a question that trails a tool call stays in its turn", () => {
  const machine = new Machine(PROMPT_MODEL, SPEECH, heard("Refund"), SPEECH, INFERRED_END, CALLS);
  machine.play([{ type: "workBegan" }, 300, heard(" it."), TRANSCRIPT_LAG_MS]);
  expect([machine.journal, machine.input.after()]).toEqual([["1 caller: Refund it."], []]);
});

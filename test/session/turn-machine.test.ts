/** The phases of a turn, and when it commits. */
import { describe, expect, test } from "vitest";
import {
  MAX_DOUBT_MS,
  ONSET_MS,
  REACTION_MS,
  TRANSCRIPT_LAG_MS,
} from "../../src/session/timing.ts";
import type { TurnEffect } from "../../src/session/turns/events.ts";
import { speak } from "../../src/simulator/index.ts";
import {
  answer,
  CALLS,
  COMPLETE,
  CUT,
  FRAME_MS,
  GENERATED,
  heard,
  INFERRED_END,
  INTERRUPTED,
  LINK_ENDS,
  Machine,
  PROMISES_MORE,
  PROMPT_MODEL,
  says,
  SPEECH,
  STARTS,
  STOPS,
  TYPED,
  type Happening,
} from "./turn-rig.ts";

describe("the phase", () => {
  test.each<[string, string, Happening[]]>([
    ["no output", "listening", []],
    ["output", "answering", [says("a")]],
    ["a blocking call", "calling", [CALLS]],
    ["a turn end at a blocking call", "calling", [CALLS, COMPLETE]],
    ["the end of generation at a blocking call", "calling", [CALLS, GENERATED]],
    ["output that follows a call", "answering", [CALLS, says("a")]],
    ["the end of generation", "playing", [says("a"), GENERATED]],
    ["a promise of more", "paused", [says("a"), GENERATED, PROMISES_MORE]],
    ["the output that was promised", "answering", [says("a"), PROMISES_MORE, says("b")]],
    ["an interruption of an answer", "interrupted", [says("a"), INTERRUPTED]],
    ["an interruption of a call", "interrupted", [CALLS, INTERRUPTED]],
    ["an interruption of playback", "interrupted", [says("a"), GENERATED, INTERRUPTED]],
    ["an interruption of a pause", "interrupted", [says("a"), PROMISES_MORE, INTERRUPTED]],
    ["words that trail an interruption", "interrupted", [says("a"), INTERRUPTED, says("b")]],
    ["an interruption of nothing", "listening", [INTERRUPTED]],
    ["the end of an interrupted turn", "listening", [says("a"), CUT]],
    ["the end of a turn", "listening", [answer("a")]],
    ["words that trail a turn", "listening", [answer("a"), { type: "trailingOutput", text: "b" }]],
    ["the end of the link", "listening", [says("a"), LINK_ENDS]],
  ])("after %s is %s", (_, phase, happenings) => {
    expect(new Machine(TYPED, happenings).phase).toBe(phase);
  });

  test.each<[string, Happening[], TurnEffect[]]>([
    [
      "an empty turn",
      [{ ...COMPLETE, failure: "empty" }],
      [{ type: "noAnswer", failure: "empty", continuing: false }],
    ],
    [
      "an empty turn with more to come",
      [{ ...PROMISES_MORE, failure: "empty" }],
      [{ type: "noAnswer", failure: "empty", continuing: true }],
    ],
    ["a turn that ends at a call", [CALLS, COMPLETE], []],
    ["an interruption before any output", [CUT], []],
    ["an answer", [answer("a")], []],
  ])("%s reports whether an answer is missing", (_, happenings, missing) => {
    const { effects } = new Machine(TYPED, happenings);
    expect(effects.filter(({ type }) => type === "noAnswer")).toEqual(missing);
  });
});

describe("a turn commits", () => {
  const ONE = ["1 caller: one", "1 agent: a"];
  /** The caller speaks again just as the answer begins, so nobody knows where the turn ends. */
  const CROSSED = [PROMPT_MODEL, SPEECH, heard("one"), INFERRED_END, says("a"), speak("no"), CUT];

  test.each<{ when: string; before: Happening[]; upon: Happening[]; journal: string[] }>([
    {
      when: "the answer to a message ends",
      before: [TYPED, says("a"), GENERATED, 1000],
      upon: [COMPLETE],
      journal: ["1 caller: hi", "1 agent: a"],
    },
    {
      when: "an answer has played, though the model never ends its turn",
      before: [TYPED, says("a"), GENERATED, 1000],
      upon: [600],
      journal: ["1 caller: hi", "1 agent: a"],
    },
    {
      when: "the answer to transcribed speech ends",
      before: [PROMPT_MODEL, SPEECH, heard("one"), INFERRED_END, says("a"), GENERATED, 500],
      upon: [COMPLETE],
      journal: ONE,
    },
    {
      when: "a model's first words have had their time, since more may trail them",
      before: [SPEECH, heard("one"), INFERRED_END, answer("a"), 1000],
      upon: [500],
      journal: ONE,
    },
    {
      when: "its late words are in",
      before: [STARTS, SPEECH, STOPS, answer("a"), 1000],
      upon: [heard("one")],
      journal: ONE,
    },
    {
      when: "late fragments have had their time, since nothing says how many will come",
      before: [SPEECH, INFERRED_END, answer("a"), heard("o"), 200, heard("ne"), 1000],
      upon: [ONSET_MS],
      journal: ONE,
    },
    {
      when: "the link, and not just time, has shown that no words will come",
      before: [STARTS, SPEECH, STOPS, answer("a"), 3 * TRANSCRIPT_LAG_MS],
      upon: [STARTS],
      journal: ["1 caller: (untranscribed)", "1 agent: a"],
    },
    {
      when: "a later turn's end is certain, though its own was not",
      before: [CROSSED, 700, heard("two"), INFERRED_END, says("b"), GENERATED, 500],
      upon: [COMPLETE],
      journal: ["1 caller: one", "1 agent: a (interrupted)", "2 caller: two", "2 agent: b"],
    },
    {
      when: "nothing has followed an uncertain end",
      before: [SPEECH, heard("one"), INFERRED_END, says("a"), CUT, REACTION_MS - 500],
      upon: [500],
      journal: ["1 caller: one", "1 agent: a (interrupted)"],
    },
    {
      when: "it has been in doubt for too long, though it ends at a pause",
      before: [CROSSED, MAX_DOUBT_MS - 500],
      upon: [500],
      journal: ["1 caller: one", "1 agent: a (interrupted)"],
    },
    {
      when: "it has been in doubt for too long, with a gap since it ends in mid-phrase",
      before: [
        PROMPT_MODEL,
        TYPED,
        speak("and another thing"),
        says("a"),
        speak("no"),
        CUT,
        59_500,
      ],
      upon: [500],
      journal: ["1 caller: hi (boundary)", "1 agent: a (interrupted)"],
    },
    {
      when: "work begins, as far as its question",
      before: [TYPED, CALLS, 500],
      upon: [{ type: "workBegan" }],
      journal: ["1 caller: hi"],
    },
    {
      when: "the words that began work are in, as far as its question",
      before: [STARTS, SPEECH, STOPS, CALLS, { type: "workBegan" }, 1900],
      upon: [heard("one")],
      journal: ["1 caller: one"],
    },
    {
      when: "the link ends with only playback left",
      before: [TYPED, says("a"), GENERATED, 500],
      upon: [LINK_ENDS],
      journal: ["1 caller: hi", "1 agent: a"],
    },
    {
      when: "another agent takes the call",
      before: [TYPED, says("a"), 500],
      upon: [{ type: "handoff" }],
      journal: ["1 caller: hi", "1 agent: a"],
    },
    {
      when: "no model will go on with it",
      before: [STARTS, SPEECH, STOPS, says("a"), 500],
      upon: [{ type: "flush" }],
      journal: ["1 caller: (untranscribed)", "1 agent: a (interrupted)"],
    },
  ])("once $when", ({ before, upon, journal }) => {
    const machine = new Machine(before);
    expect(machine.journal).toEqual([]);
    expect(machine.play([upon, FRAME_MS]).journal).toEqual(journal);
  });

  test.each<[string, Happening[]]>([
    ["in mid-answer", [SPEECH, heard("one"), INFERRED_END, says("a"), 500]],
    ["before its words are in", [STARTS, SPEECH, STOPS, answer("a"), 500]],
    ["while its end is uncertain", [CROSSED, 500]],
  ])("nothing, and keeps its audio, if the link ends %s", (_, happenings) => {
    const { journal, input } = new Machine(happenings, LINK_ENDS);
    expect(journal).toEqual(["1 cut: a"]);
    expect(input.frames[0]?.seq).toBe(1);
  });

  test("none of the speech that interrupted it", () => {
    const machine = new Machine(PROMPT_MODEL, SPEECH, heard("one"), INFERRED_END);
    machine.play([says("a"), 500, says("b")]);
    const first = machine.input.received + 1;
    machine.play([speak("no"), CUT, FRAME_MS]);
    expect(machine.journal).toEqual(["1 caller: one", "1 agent: ab (interrupted)"]);
    expect(machine.input.after()).toMatchObject([{ first }]);
    expect(machine.input.committed).toBeLessThan(first);
  });
});

describe("speech too faint to hold, whose link ends", () => {
  const FAINT: Happening = [STARTS, 500, heard("one"), STOPS];
  const isLost = (...happenings: Happening[]) =>
    new Machine(happenings, LINK_ENDS).effects.some(({ type }) => type === "speechLost");

  test("before an answer is journaled from its words", () => {
    expect(new Machine(FAINT, LINK_ENDS).journal).toEqual(["1 caller: one"]);
    expect(isLost(FAINT)).toBe(false);
  });

  test("in mid-answer is reported as lost", () => {
    expect(isLost(FAINT, says("a"), 200)).toBe(true);
  });

  test("during the answer to a message is reported as lost", () => {
    expect(isLost(TYPED, says("a"), 200, FAINT)).toBe(true);
  });

  test("after its question has committed is not", () => {
    expect(isLost(FAINT, CALLS, 500, { type: "workBegan" })).toBe(false);
  });
});

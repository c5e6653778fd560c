/** Which turn the caller's words go to. */
import { describe, expect, test } from "vitest";
import { TRANSCRIPT_LAG_MS } from "../../src/session/timing.ts";
import { speak } from "../../src/simulator/index.ts";
import { steadyNoise } from "../../src/testing/signals.ts";
import {
  answer,
  CALLS,
  COMPLETE,
  CUT,
  GENERATED,
  heard,
  INFERRED_END,
  LINK_ENDS,
  Machine,
  PROMPT_MODEL,
  says,
  SPEECH,
  STARTS,
  STOPS,
  tells,
  TYPED,
  type Happening,
} from "./turn-rig.ts";

describe("the caller's words", () => {
  const FIRST_TURN = [SPEECH, heard("one"), INFERRED_END, says("a")];

  test.each<[string, Happening[], string[]]>([
    ["before an answer go to its turn", [SPEECH, heard("one"), heard(" two")], ["1 one", "1 two"]],
    [
      "after their answer has begun go to its turn",
      [SPEECH, INFERRED_END, says("a"), 300, heard("one")],
      ["1 one"],
    ],
    [
      "after their answer has ended go to its turn",
      [SPEECH, INFERRED_END, answer("a"), 500, heard("one")],
      ["1 one"],
    ],
    [
      "that come while a call waits go to the next turn",
      [SPEECH, heard("one"), INFERRED_END, CALLS, COMPLETE, SPEECH, heard("two")],
      ["1 one", "2 two"],
    ],
    ["never go to a turn in which nobody spoke", [TYPED, answer("a"), heard("one")], ["2 one"]],
    [
      "that go on into an undisturbed answer stay in its turn",
      [FIRST_TURN, 200, heard(" two")],
      ["1 one", "1 two"],
    ],
    [
      "that interrupt an answer go to the next turn",
      [FIRST_TURN, 500, speak("no"), CUT, heard("two")],
      ["1 one", "2 two"],
    ],
    [
      "after new speech go to the next turn",
      [FIRST_TURN, GENERATED, 500, COMPLETE, speak("no"), heard("two")],
      ["1 one", "2 two"],
    ],
    [
      "after an answer that has played, but was never ended, go to the next turn",
      [FIRST_TURN, GENERATED, 900, speak("no"), heard("two")],
      ["1 one", "2 two"],
    ],
    [
      "of speech that only the model noticed go to the next turn",
      [FIRST_TURN, GENERATED, 500, COMPLETE, STARTS, heard("two")],
      ["1 one", "2 two"],
    ],
    [
      "too long after an answer to be late go to the next turn",
      [FIRST_TURN, GENERATED, 500, COMPLETE, TRANSCRIPT_LAG_MS, heard("two")],
      ["1 one", "2 two"],
    ],
    [
      "that are all late go to their turns in order",
      [
        [STARTS, SPEECH, STOPS, says("a")],
        [STARTS, CUT, SPEECH, STOPS, says("b")],
        [heard("one"), heard("two")],
      ],
      ["1 one", "2 two"],
    ],
    [
      "are not taken for a cough's, once they have come with their speech",
      [
        [STARTS, SPEECH, heard("one"), STOPS, STARTS, STOPS, STARTS, says("a")],
        [SPEECH, heard("two")],
      ].flat(),
      ["1 one", "2 two"],
    ],
    [
      "that follow a cough in a replay are not taken for its late ones, nor are the next",
      [
        [SPEECH, STARTS, STOPS, STARTS, heard("one"), STOPS, answer("a")],
        [STARTS, speak("no"), heard("two")],
      ].flat(),
      ["1 one", "2 two"],
    ],
    [
      "skip a sound that is said to have had none",
      [STARTS, SPEECH, STOPS, heard(""), STARTS, SPEECH, STOPS, heard("one"), says("a")],
      ["1 one"],
    ],
  ])("%s", (_, happenings, words) => {
    expect(new Machine(happenings).words).toEqual(words);
  });
});

describe("from a model that does not report speech, words", () => {
  const LATE: Happening = { known: { transcribes: true, transcripts: "late" } };
  const UNINTERRUPTED: Happening = { known: { interrupts: false } };
  const PHRASE: Happening = [speak("some words"), 600];
  const CLATTER = speak("a plate");
  /** Audible, and too soft to count as a voice. */
  const ROOM = steadyNoise(500, -66);
  const STREAM_ENDS: Happening = { streamEnds: true };

  test.each<[string, Happening[], string[]]>([
    [
      "of two phrases with one answer both go to its turn, though the caller has begun again",
      [LATE, PHRASE, PHRASE, INFERRED_END, answer("a"), speak("and"), heard("one"), heard(" two")],
      ["1 one", "1 two"],
    ],
    [
      "go to the answered turn, though a note has had an answer since",
      [PHRASE, INFERRED_END, answer("a"), heard("one"), tells("b"), heard(" two")],
      ["1 one", "1 two"],
    ],
    [
      "of new speech are not taken for a noise that followed the last words",
      [PHRASE, heard("one"), CLATTER, 500, INFERRED_END, answer("a"), speak("no"), heard("two")],
      ["1 one", "2 two"],
    ],
    [
      "of speech that cut the answer to a message are not taken for a noise before that message",
      [
        { known: { transcribes: true } },
        CLATTER,
        600,
        TYPED,
        CALLS,
        speak("no"),
        CUT,
        heard("one"),
      ],
      ["2 one"],
    ],
    [
      "that break off while the caller speaks are not taken for a noise before a message",
      [CLATTER, 600, TYPED, CALLS, speak("no"), CUT, heard("on"), 600, heard("e.")],
      ["2 on", "2 e."],
    ],
    [
      "of speech that cut a call go to the turn that answers it along with the result",
      [TYPED, CALLS, speak("no"), CUT, 600, CLATTER, tells("a"), 300, heard("one")],
      ["2 one"],
    ],
    [
      "of speech that crossed an answer go to the next turn",
      [
        [LATE, PHRASE, speak("no"), STREAM_ENDS, INFERRED_END, says("a"), CUT],
        [INFERRED_END, says("b"), heard("one"), heard("two")],
      ],
      ["1 one", "2 two"],
    ],
    [
      "that come just after an answer has begun are not taken for the room's",
      [PHRASE, heard("one"), INFERRED_END, CALLS, ROOM.subarray(0, 6400), heard("two")],
      ["1 one", "1 two"],
    ],
    [
      "go to a phrase that waits for them, and not to the room",
      [PHRASE, heard("one"), PHRASE, INFERRED_END, answer("a"), ROOM, heard("two")],
      ["1 one", "1 two"],
    ],
    [
      "never go to an earlier turn than the words before them",
      [
        [PHRASE, CLATTER, 500, INFERRED_END, says("a"), heard("one"), speak("no"), CUT],
        [PROMPT_MODEL, heard("two"), LATE, heard(" three")],
        [INFERRED_END, says("b"), heard(" four")],
      ],
      ["1 one", "2 two", "2 three", "2 four"],
    ],
  ])("%s", (_, happenings, words) => {
    expect(new Machine(happenings).words).toEqual(words);
  });

  test("do not take a message that was typed over a noise into the next turn", () => {
    const machine = new Machine(UNINTERRUPTED, PHRASE, heard("One."), CLATTER, { typed: "hi" });
    machine.play([CLATTER, CUT, CLATTER, answer("a"), 4 * TRANSCRIPT_LAG_MS]);
    expect(machine.journal).toEqual(["1 caller: One. hi", "1 agent: a"]);
  });

  test("that a note's answer waited for are committed with their audio", () => {
    const machine = new Machine(LATE, speak("yes"), CLATTER, CLATTER, tells("a"), GENERATED);
    const spokenThrough = 2;
    machine.play([COMPLETE, heard("yes"), 4 * TRANSCRIPT_LAG_MS]);
    expect(machine.journal).toEqual(["1 caller: yes", "1 agent: a"]);
    expect(machine.input.committed).toBeGreaterThanOrEqual(spokenThrough);
  });

  test.each<[string, Happening]>([
    ["have no sound of their own", [INFERRED_END, answer("a"), ROOM]],
    ["pass over a phrase", [PHRASE, INFERRED_END, answer("a"), CLATTER]],
  ])("that %s keep the last turn's audio from being given up", (_, happenings) => {
    const machine = new Machine(PHRASE, heard("one"), happenings);
    machine.play([heard("two"), TRANSCRIPT_LAG_MS, LINK_ENDS]);
    expect(machine.journal).toEqual(["1 cut: a"]);
  });

  test("that an answer began in the middle of stay together, in the next turn", () => {
    const machine = new Machine(UNINTERRUPTED, PHRASE, heard("One."), speak("two"), heard(" Tw"));
    machine.play([500, INFERRED_END, says("a"), heard("o."), GENERATED, 500, COMPLETE]);
    machine.play([INFERRED_END, answer("b"), TRANSCRIPT_LAG_MS]);
    expect(machine.journal).toEqual([
      "1 caller: One.",
      "1 agent: a",
      "2 caller: Two.",
      "2 agent: b",
    ]);
  });

  test("that an answer began in the middle of keep their audio", () => {
    const machine = new Machine(
      PROMPT_MODEL,
      UNINTERRUPTED,
      speak("two or more words"),
      heard("Tw"),
    );
    machine.play([tells("a"), GENERATED, COMPLETE, { type: "flush" }]);
    expect(machine.input.committed).toBe(0);
  });

  test("are committed with their audio, though noise carries their phrase on", () => {
    const machine = new Machine(PROMPT_MODEL, UNINTERRUPTED, CLATTER, 500, speak("yes"));
    const spokenThrough = machine.input.received;
    machine.play([300, CLATTER, heard("Yes."), CLATTER, answer("a"), { type: "flush" }]);
    expect(machine.input.committed).toBeGreaterThanOrEqual(spokenThrough);
  });

  test("do not take the start of newer speech with them", () => {
    const machine = new Machine(UNINTERRUPTED, speak("yes"), 300);
    const spokenThrough = machine.input.received;
    machine.play([speak("and"), heard("Yes."), speak("more"), says("a"), { type: "flush" }]);
    expect(machine.input.committed).toBeLessThanOrEqual(spokenThrough);
  });

  test("keep their audio until they have come, though noise ran on into the answer", () => {
    const machine = new Machine(TYPED, CALLS, speak("no"), CUT, speak("plates, cups and a tray"));
    machine.play([tells("a"), GENERATED, speak("more plates"), COMPLETE, 200, LINK_ENDS]);
    expect(machine.input.after().filter(({ text }) => !text)).toMatchObject([{ first: 7 }]);
    expect(machine.input.committed).toBeLessThan(7);
  });

  test("that never come leave no gap where a result explains the answer", () => {
    const machine = new Machine(PROMPT_MODEL, TYPED, CALLS, speak("ahem"), CUT, 600);
    machine.play([answer("a"), 2 * TRANSCRIPT_LAG_MS]);
    expect(machine.journal.slice(-2)).toEqual(["2 caller: ", "2 agent: a"]);
  });
});

test.each<[string, Happening[]]>([
  [
    "a cough's",
    [
      { known: { transcribes: true, transcripts: "late" } },
      [STARTS, STOPS, STARTS, SPEECH, STOPS, answer("a"), heard("one")],
      [STARTS, speak("two"), STOPS, heard("two"), 200],
    ],
  ],
  [
    "those of a noise before a note's answer",
    [
      speak("a plate"),
      TYPED,
      answer("a"),
      tells("b"),
      GENERATED,
      500,
      COMPLETE,
      speak("two"),
      heard("two"),
      1500,
    ],
  ],
])(
  "words that may have been taken for %s are not journaled while their audio is held",
  (_, happenings) => {
    expect(new Machine(happenings, LINK_ENDS).journal.join()).not.toContain("two");
  },
);

test("a message that crossed an answer goes to the next turn, though the room made a noise", () => {
  const machine = new Machine({ known: { reportsActivity: true } }, TYPED, { typed: "more" });
  machine.play([answer("a"), speak("a plate"), answer("b"), 200]);
  expect(machine.journal).toEqual(["1 caller: hi", "1 agent: a", "2 caller: more", "2 agent: b"]);
});

test("the last clause of a very long transcript goes to the next turn", () => {
  const machine = new Machine({ known: { interrupts: false } }, speak("and so on"));
  // A search that started again at every character would not finish.
  const sentence = `${"and so on ".repeat(100_000)}.`;
  machine.play([heard(`${sentence} And`), says("a"), { type: "flush" }]);
  expect(machine.journal[0] === `1 caller: ${sentence}`).toBe(true);
});

test("two messages that crossed an answer together both go to the next turn", () => {
  const machine = new Machine(TYPED, { typed: "more" }, { typed: "again" });
  machine.play([says("a"), CUT, 500, answer("b"), TRANSCRIPT_LAG_MS]);
  expect(machine.journal).toEqual([
    "1 caller: hi",
    "1 agent: a (interrupted)",
    "2 caller: more again",
    "2 agent: b",
  ]);
});

test("speech that an answer began during is not given up with that answer", () => {
  const machine = new Machine({ known: { interrupts: false } }, TYPED);
  const first = machine.input.received + 1;
  machine.play([
    { type: "activity", speaking: true, seq: first },
    speak("a sentence that goes on"),
    says("a"),
  ]);
  machine.play({ type: "flush" });
  expect(machine.input.committed).toBeLessThan(first);
});

describe("a message that was on its way as an answer began", () => {
  const MORE = { typed: "more" };
  test.each([
    ["goes to the next turn if the answer is cut at once after a tool call", 0, "2 caller: more"],
    ["stays if a tool call is cut later", 500, "1 caller: hi more"],
  ])("%s", (_, waitMs, line) => {
    const machine = new Machine(TYPED, MORE, says("a"), CALLS, waitMs, CUT);
    machine.play([1500, answer("b"), 2 * TRANSCRIPT_LAG_MS]);
    expect(machine.journal).toContain(line);
  });

  test("stays if a prompt of ours explains the next answer, however late that is", () => {
    const machine = new Machine(TYPED, MORE, answer("a"), { type: "prompted" });
    machine.play([1000, answer("b"), TRANSCRIPT_LAG_MS]);
    expect(machine.journal[0]).toBe("1 caller: hi more");
  });

  test("stays if the model had stopped for it before answering", () => {
    const machine = new Machine(TYPED, MORE, 20, CUT, says("a"), CUT);
    machine.play([500, answer("b"), TRANSCRIPT_LAG_MS]);
    expect(machine.journal[0]).toBe("1 caller: hi more");
  });
});

test("speech that an uninterruptible answer began after still counts as a sound", () => {
  const machine = new Machine({ known: { interrupts: false } }, SPEECH, heard("One."));
  machine.play([speak("some more"), says("a")]);
  expect(machine.input.after().at(-1)!.voicedMs).toBeGreaterThanOrEqual(300);
});

test.each<[string, Happening[], string[]]>([
  ["a noise just before a call", [speak("a plate"), says("a"), CALLS], ["1 agent: ab"]],
  ["speech after a call", [says("a"), CALLS, SPEECH], ["1 agent: a", "2 agent: b"]],
])("an answer that follows %s has the right turn", (_, happenings, answers) => {
  const machine = new Machine(TYPED, happenings, tells("b"), GENERATED);
  machine.play([1000, COMPLETE, 2 * TRANSCRIPT_LAG_MS]);
  expect(machine.journal.filter((line) => line.includes("agent"))).toEqual(answers);
});

/** Where a turn's input ends, when input and answer pass each other on the network. */
import { describe, expect, test } from "vitest";
import { TRANSCRIPT_LAG_MS } from "../../src/session/timing.ts";
import { hasUnheardSpeech, hasUnreportedPhrase } from "../../src/session/turns/speech.ts";
import { silence, speak } from "../../src/simulator/index.ts";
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
  STARTS,
  STOPS,
  type Happening,
  says,
  SPEECH,
  tells,
  TYPED,
} from "./turn-rig.ts";

test("messages that were sent together are one question, though the model cuts its answer", () => {
  const machine = new Machine({ typed: "one" }, { typed: "two" }, says("a"), CUT);
  machine.play([tells("b"), { type: "flush" }]);
  expect(machine.journal[0]).toBe("1 caller: one two");
});

test("speech that the model reports after its answer began is not that turn's", () => {
  const machine = new Machine();
  machine.resend([speak("resent all at once"), silence(1000)]);
  machine.play([500, tells("a"), { type: "activity", speaking: true, seq: 1 }, CUT]);
  machine.play({ type: "flush" });
  expect(machine.input.audibleAfter(0)).toBe(true);
});

test("speech whose late words are stuck in a dead link is heard again", () => {
  const machine = new Machine(TYPED, CALLS, speak("wait"), CUT, SPEECH, CALLS);
  machine.play([{ type: "workBegan" }, 2 * TRANSCRIPT_LAG_MS, LINK_ENDS]);
  expect(machine.journal).not.toContain("2 caller: (untranscribed)");
  expect(machine.input.audibleAfter(0)).toBe(true);
});

test("late words that a noise may explain keep the audio of the turn before", () => {
  const machine = new Machine(SPEECH, heard("one"), INFERRED_END, answer("a"));
  machine.play([speak("a plate"), heard("two"), 2 * TRANSCRIPT_LAG_MS, LINK_ENDS]);
  expect(machine.input.committed).toBe(0);
});

test("a phrase that joins two reported utterances may hold a missed one between them", () => {
  const machine = new Machine(speak("one, then two, and then three"), 1000);
  const last = machine.input.phrases(0)[0]!.last;
  for (const [index, seq] of [1, 3, last - 2, last].entries())
    machine.play({ type: "activity", speaking: index % 2 === 0, seq });
  expect(hasUnreportedPhrase(machine.state, machine.input)).toBe(true);
});

test("a noise beside a message does not take the words of the call's first speech", () => {
  const machine = new Machine({ typed: "hi" }, speak("a plate"), 300, answer("a"));
  expect(machine.play([SPEECH, heard("one.")]).words).toEqual(["2 one."]);
});

test("words that an answer lacked show a late model, though the caller is speaking again", () => {
  const machine = new Machine(SPEECH, INFERRED_END, CALLS, speak("and"), heard("one."), CUT);
  machine.play([SPEECH, tells("b"), speak("more"), CUT, heard("two.")]);
  expect(machine.words).toEqual(["1 one.", "2 two."]);
});

test("an answer that speech cannot cut is also for the speech that its prompt followed", () => {
  const machine = new Machine({ known: { interrupts: false, transcripts: "late" } });
  machine.play([speak("words, and then noise"), { type: "prompted" }]);
  const promptedSeq = machine.input.received;
  machine.play([speak("on"), tells("a"), { type: "flush" }]);
  expect(machine.input.committed).toBeGreaterThan(0);
  expect(machine.input.committed).toBeLessThan(promptedSeq);
});

describe("a message that is typed as the answer to speech begins", () => {
  const ASKED: Happening = [PROMPT_MODEL, SPEECH, heard("one"), INFERRED_END, { typed: "two" }];
  const questions = (...happenings: Happening[]) =>
    new Machine(happenings, { type: "flush" }).journal.filter((line) => line.includes("caller"));

  test("goes to the next turn if it cuts that answer at once, though the room is not quiet", () => {
    const noise = speak("clatter");
    const machine = new Machine(PROMPT_MODEL, SPEECH, heard("one"), INFERRED_END, noise);
    machine.play({ typed: "two" });
    machine.input.add({ type: "audio", pcm: noise, seq: machine.input.received + 1 }, 2_000_000);
    machine.play([says("a"), CUT, 200, says("b"), { type: "flush" }]);
    expect(machine.journal).toContain("2 caller: two");
  });

  test("stays if speech cuts that answer later", () => {
    const rest = [speak("three"), CUT, 700, heard("three"), INFERRED_END, says("b")];
    expect(questions(ASKED, says("a"), rest)).toEqual(["1 caller: one two", "2 caller: three"]);
  });

  test("stays if another message cuts that answer later", () => {
    const rest = [200, { typed: "three" }, CUT, 200, says("b")];
    expect(questions(ASKED, says("a"), rest)).toEqual(["1 caller: one two", "2 caller: three"]);
  });

  test("stays if the next answer may be for speech whose end a noise hides", () => {
    const rest = [speak("three, and then a noise"), says("b"), heard("three")];
    expect(questions(ASKED, answer("a"), rest)).toEqual(["1 caller: one two", "2 caller: three"]);
  });

  test("goes to the next turn if the model was at work on it when the caller spoke", () => {
    const rest = [STARTS, CUT, SPEECH, heard("three"), STOPS, says("b")];
    expect(questions(ASKED, answer("a"), rest)).toEqual(["1 caller: one", "2 caller: three two"]);
  });
});

describe("words that follow the start of an answer which speech cannot cut", () => {
  const CROSSED: Happening = [
    { known: { interrupts: false } },
    [SPEECH, heard("one."), speak("two"), { streamEnds: true }],
    [INFERRED_END, says("a"), heard("two."), GENERATED, 500, COMPLETE],
  ];

  test("go to the next turn if its answer has no other cause", () => {
    const { journal } = new Machine(CROSSED, 200, INFERRED_END, answer("b"), 2 * TRANSCRIPT_LAG_MS);
    expect(journal).toEqual(["1 caller: one.", "1 agent: a", "2 caller: two.", "2 agent: b"]);
  });

  test("stay if the next answer is to a note", () => {
    const { journal } = new Machine(CROSSED, 200, tells("b"), { type: "flush" });
    expect(journal[0]).toBe("1 caller: one.two.");
  });

  test("stay if they finish a sentence", () => {
    const machine = new Machine(SPEECH, heard("my or"), INFERRED_END, says("a"), heard("der."));
    machine.play([GENERATED, 500, COMPLETE, INFERRED_END, says("b"), { type: "flush" }]);
    expect(machine.journal[0]).toBe("1 caller: my order.");
  });

  test("stay if newer speech explains the next answer", () => {
    const { journal } = new Machine(CROSSED, SPEECH, says("b"), { type: "flush" });
    expect(journal[0]).toBe("1 caller: one.two.");
  });

  test("are heard again if the link ends before the next turn commits", () => {
    const machine = new Machine(CROSSED, 200, INFERRED_END, says("b"), 1500, LINK_ENDS);
    expect(machine.input.committed).toBe(0);
  });
});

test("words are not given to a sound that is too short to hold them", () => {
  const machine = new Machine(SPEECH, { typed: "hi" }, 500, answer("a"), speak("oh"));
  expect(machine.play(heard("some words")).words).toEqual(["1 some words"]);
});

test("words that were not yet due when the call ended are a gap, on a second link too", () => {
  const machine = new Machine({ known: { transcribes: true } }, TYPED, STARTS, SPEECH, STOPS);
  machine.state.wordsRetried = true;
  machine.play([says("a"), { type: "flush" }]);
  expect(machine.journal[0]).toBe("1 caller: hi (untranscribed)");
});

test("an answer to a message that crossed the last does not wait for words of its own", () => {
  const machine = new Machine({ known: { transcripts: "late" } }, SPEECH, { typed: "two" });
  machine.play([says("a"), CUT, 200, speak("th"), INFERRED_END, says("b"), heard("one"), CUT]);
  machine.play([speak("ree"), 700, INFERRED_END, says("c"), heard("three")]);
  expect(machine.words).toEqual(["1 one", "3 three"]);
});

test("a turn that is long in doubt has a gap if only the model can tell where speech began", () => {
  const room = (ms: number) => steadyNoise(ms, -40);
  const machine = new Machine(PROMPT_MODEL, room(8000), { typed: "hi" }, room(1000), says("a"));
  machine.play([STARTS, CUT, room(61_000)]);
  expect(machine.journal[0]).toBe("1 caller: hi (boundary)");
});

test("words go to speech that cut an answer, though it is too soft for the detector", () => {
  const machine = new Machine(speak("a plate"), { typed: "hi" }, 500, says("a"), CUT);
  expect(machine.play([steadyNoise(500, -66), heard("some words")]).words).toEqual([
    "2 some words",
  ]);
});

test("late transcripts that come together go to one turn, though noise hid the end of the last", () => {
  const machine = new Machine({ known: { interrupts: false, transcripts: "late" } });
  machine.play([SPEECH, speak("two, and then noise"), INFERRED_END, CALLS, 500, tells("a")]);
  expect(machine.play([heard("one."), heard(" two.")]).words).toEqual(["1 one.", "1 two."]);
});

test.each<[string, Happening]>([
  ["the model was at work on", [{ typed: "hi" }, 100]],
  ["had crossed the last answer", [SPEECH, { typed: "hi" }, answer("a"), INFERRED_END]],
])("soft speech with no transcript is a gap, after a message that %s", (_, before) => {
  const machine = new Machine(steadyNoise(6000, -50), { known: { transcribes: false } }, before);
  machine.play([CUT, steadyNoise(900, -50), INFERRED_END, says("b"), { type: "flush" }]);
  expect(machine.journal.at(-2)).toMatch(/caller: hi \(untranscribed\)/);
});

test("a cough before the call's first words does not shift later words back a turn", () => {
  const utterance = (text: string) => [STARTS, SPEECH, heard(text), STOPS];
  const machine = new Machine(STARTS, 700, STOPS, 200, utterance("one"), says("a"), CUT);
  expect(machine.play(utterance("two")).words).toEqual(["1 one", "2 two"]);
});

test("speech is unheard if a slow link's newest words end before it, in the same run of sound", () => {
  const machine = new Machine({ known: { listens: false } }, STARTS, speak("one"));
  const seq = machine.input.received;
  machine.play([800, speak("two"), 300, { type: "activity", speaking: false, seq }]);
  machine.play([{ type: "utteranceEnded" }, heard("one")]);
  expect(hasUnheardSpeech(machine.state, machine.input)).toBe(true);
});

test("a replay's first words do not stand for speech that ended after they came", () => {
  const machine = new Machine(PROMPT_MODEL);
  const burst = [speak("one"), silence(1200), speak("two")];
  for (const [index, pcm] of burst.entries())
    machine.input.add({ type: "audio", pcm, seq: index + 1 }, 1);
  machine.play([heard("one"), 1000]);
  expect(hasUnheardSpeech(machine.state, machine.input)).toBe(true);
  machine.play(heard("two"));
  expect(hasUnheardSpeech(machine.state, machine.input)).toBe(false);
});

test("speech that was resent just before a note's answer, and cuts it, is the next turn's", () => {
  const machine = new Machine({ type: "prompted" }, 300);
  machine.resend([speak("some words"), silence(1000)]);
  machine.play([
    tells("a"),
    CUT,
    heard("on"),
    heard("e."),
    500,
    answer("b"),
    2 * TRANSCRIPT_LAG_MS,
  ]);
  expect(machine.journal).toEqual([
    "1 caller: ",
    "1 agent: a (interrupted)",
    "2 caller: one.",
    "2 agent: b",
  ]);
});

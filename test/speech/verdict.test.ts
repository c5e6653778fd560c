import { expect, test } from "vitest";
import type { SessionEvent } from "../../src/protocol/events.ts";
import type { Turn } from "../../src/simulator/script.ts";
import { CLEAN, NumberingModel } from "./verdict.ts";

const TEXT = "alpha bravo";

test.for([
  { what: "once", flags: {} },
  { what: "in two turns", journaled: ["alpha", "bravo"], asked: ["alpha", "bravo"], flags: {} },
  { what: "damaged", journaled: ["\uFFFDalpha bravo"], flags: { lost: true } },
  { what: "in part, by the model", known: "bravo", flags: { lost: true } },
  { what: "twice, by the model", known: `${TEXT} ${TEXT}`, flags: { doubled: true } },
  { what: "with its tail again", journaled: [TEXT, "\uFFFDvo"], flags: { doubled: true } },
  { what: "and answered twice", asked: [TEXT, TEXT], flags: { doubled: true } },
  { what: "and not answered", asked: [], flags: { unanswered: true } },
])(
  "an utterance that was heard $what",
  ({ journaled = [TEXT], asked = [TEXT], known = TEXT, flags }) => {
    const model = new NumberingModel();
    const context = [{ kind: "heard", text: known }];
    const answers = asked.map((text) =>
      model.script({ text, notes: [], context } as unknown as Turn),
    );
    const journal = [
      ...journaled.map((text) => ({ type: "utterance", role: "user", via: "speech", text })),
      ...answers.map((text) => ({ type: "utterance", role: "agent", text })),
    ];
    expect(model.judge(journal as SessionEvent[], TEXT)).toEqual({ ...CLEAN, ...flags });
  },
);

/** The app that is measured. Its tools do no work, so that any time they take is Holdline's. */
import { action, agent, defineApp, tool } from "holdline";
import { z } from "zod";
import { instructionFor, SLOW_TOOL_MS } from "./script.ts";

const read = tool({
  name: "read",
  description: "Return some bytes.",
  input: z.object({ subject: z.string() }),
  run: ({ subject }) => "x".repeat(Number(subject)),
});

const wait = tool({
  name: "wait",
  description: "Take a while.",
  run: () => new Promise((resolve) => setTimeout(resolve, SLOW_TOOL_MS, "Waited.")),
});

const onSubject = {
  input: z.object({ subject: z.string() }),
  object: ({ subject }: { subject: string }) => subject,
  honoursKeysForHours: 24,
  run: () => "Done.",
};

const act = action({ ...onSubject, name: "act", description: "Change something." });

/** Its final step is never asked for, so the end of the call sends it through the Queue. */
const hold = action({
  ...onSubject,
  name: "hold",
  description: "Reserve something.",
  workflow: "order",
  finalStep: "ship",
  compensate: () => "Released.",
});
const ship = action({ ...onSubject, name: "ship", description: "Ship it.", workflow: "order" });

const second = agent({
  name: "second",
  instruction: ({ userId }) => instructionFor("second", userId),
});
const first = agent({
  name: "first",
  instruction: ({ userId }) => instructionFor("first", userId),
  tools: [read, wait, act, hold, ship],
  handoffs: [second],
});

export default defineApp({ agents: [first, second] });

/**
 * Holds the decoder and the simulator against recorded Gemini traffic, which is kept outside the
 * repository. The decoder must find everything that each recorded frame says, and the simulator
 * must send the fields that Gemini was seen to send, with the same types, and no others.
 */
import { Buffer } from "node:buffer";
import { existsSync, globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { LiveServerMessage } from "@google/genai";
import { parse as parseYaml } from "yaml";
import { decodeLiveFrame } from "../src/gemini/live-decoder.ts";
import type { Script } from "../src/simulator/index.ts";
import { declare, rig } from "../test/simulator/client.ts";

type Dialect = "developer" | "vertex" | "sse";
type Traffic = { dialect: Dialect; frames: object[] };

/** Sent by the simulator on the word of the SDK's types or of the other platform: no recording of that dialect has them. */
const UNRECORDED: Record<Dialect, RegExp> = {
  developer: /codeExecutionResult/,
  vertex:
    /sessionResumptionUpdate|inputTranscription|voiceActivity|thought|parts\[\]\.text|[cC]ode|toolCallCancellation|interrupted|^(\.serverContent)?: empty/,
  sse: /parts\[\]\.thought:|[cC]ode/,
};
/** Recorded, and not sent by the simulator. */
const UNSIMULATED: Partial<Record<Dialect, RegExp>> = {
  sse: /partialArgs|willContinue|functionCall: empty|createTime|trafficType|billablePromptUsage/,
};

function sseEvents(body: string): object[] {
  return [...body.matchAll(/^data: (.*)$/gm)].map(([, json = ""]) => JSON.parse(json));
}

function readRecording(path: string): Traffic {
  const text = readFileSync(path, "utf8");
  if (path.includes("/sse/")) {
    const { interactions } = parseYaml(text);
    const frames = interactions.flatMap(
      ({ response }: { response: { bodySegments?: object[]; body: { string: string } } }) =>
        response.bodySegments ?? sseEvents(response.body.string),
    );
    return { dialect: "sse", frames };
  }
  const dialect = text.includes("publishers/google") ? "vertex" : "developer";
  if (path.endsWith(".log")) {
    const messages = text.split(/^(?=[<>]\d+ )/m).filter((message) => message.startsWith("<"));
    return {
      dialect,
      frames: messages.map((message) => JSON.parse(message.replace(/^<\d+ /, ""))),
    };
  }
  const rows: { dir?: string; direction?: string; data: object }[] = path.endsWith(".yaml")
    ? parseYaml(text).interactions
    : text
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
  const received = rows.filter((row) => (row.dir ?? row.direction) === "received");
  return { dialect, frames: received.map((row) => row.data) };
}

/** What a frame says, read plainly, in the order in which the decoder must report it. */
function expectedEvents(frame: Partial<LiveServerMessage>): unknown[][] {
  const { serverContent: content = {}, usageMetadata: usage, sessionResumptionUpdate } = frame;
  const { inputTranscription: heard, outputTranscription: said } = content;
  const counts = Object.entries(usage ?? {}).filter(([key]) => /^(?!total).*TokenCount$/.test(key));
  return [
    frame.setupComplete && ["ready"],
    frame.voiceActivity && ["activity", 1000 * parseFloat(frame.voiceActivity.audioOffset ?? "")],
    heard?.text && ["inputTranscript", heard.text],
    ...(content.modelTurn?.parts ?? []).map(({ inlineData, executableCode, thought, text }) => {
      if (inlineData)
        return ["audio", Buffer.from(inlineData.data ?? "", "base64").toString("hex")];
      if (executableCode) return ["code", executableCode.code];
      return thought ? ["working"] : ["outputTranscript", text];
    }),
    said?.text && ["outputTranscript", said.text],
    frame.toolCallCancellation && ["toolCancellation", frame.toolCallCancellation.ids],
    frame.toolCall && ["toolCalls", frame.toolCall.functionCalls],
    usage && ["usage", counts.reduce((sum, [, count]) => sum + Number(count), 0)],
    content.interrupted && ["interrupted"],
    content.generationComplete && ["generationComplete"],
    content.turnComplete && ["turnComplete", String(content.interactionStatus) === "IN_PROGRESS"],
    sessionResumptionUpdate?.resumable && ["handle", sessionResumptionUpdate.newHandle],
    frame.goAway && ["goAway"],
  ].filter((event) => Array.isArray(event));
}

function decodedEvents(frame: object): unknown[][] {
  return decodeLiveFrame(Buffer.from(JSON.stringify(frame, null, 2))).map((event) => {
    const { type } = event;
    if (type === "audio") return [type, Buffer.from(event.pcm).toString("hex")];
    if (type === "usage") return [type, Object.values(event.usage).reduce((a, b) => a + b)];
    if (type === "activity") return [type, event.offsetMs];
    if (type === "inputTranscript" || type === "outputTranscript") return [type, event.text];
    if (type === "code") return [type, event.code];
    if (type === "toolCancellation") return [type, event.ids];
    if (type === "toolCalls") return [type, event.calls];
    if (type === "turnComplete") return [type, event.more];
    return type === "handle" ? [type, event.handle] : [type];
  });
}

/** Each leaf of `value` as "path: type". A call's arguments are the tool's own business. */
function shapeOf(value: unknown, path = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => shapeOf(item, `${path}[]`));
  if (typeof value !== "object" || value === null || path.endsWith(".args")) {
    return [`${path}: ${typeof value}`];
  }
  const fields = Object.entries(value);
  if (fields.length === 0) return [`${path}: empty`];
  return fields.flatMap(([key, field]) => shapeOf(field, `${path}.${key}`));
}

const script: Script = ({ text }) =>
  text === "look"
    ? { think: "Hm.", code: { source: "1", output: "1" }, say: "Looking.", call: { name: "look" } }
    : "Done.";

/** A conversation that draws every kind of recorded frame from the simulator. */
async function simulate(dialect: Dialect): Promise<object[]> {
  const { connect, post, settle, clock } = rig({ script, switches: { voiceActivity: true } });
  if (dialect === "sse") {
    const response = await post({ contents: [{ parts: [{ text: "look" }] }] });
    return sseEvents(await clock.wait(response.text()));
  }
  const thinking = { generationConfig: { thinkingConfig: { thinkingLevel: "LOW" } } };
  const clients = [await connect(declare("look"), dialect)];
  if (dialect === "developer") {
    clients.push(await connect(thinking, dialect, "gemini-3.8-live-extended-thinking"));
  }
  for (const words of ["look", "never mind"]) {
    for (const client of clients) client.say(words);
    await settle();
  }
  return clients.flatMap((client) => client.frames);
}

function shapeMismatches(dialect: Dialect, recorded: object[], simulated: object[]): string[] {
  const real = new Set(recorded.flatMap((frame) => shapeOf(frame)));
  const ours = new Set(simulated.flatMap((frame) => shapeOf(frame)));
  const invented = [...ours.difference(real)].filter((leaf) => !UNRECORDED[dialect].test(leaf));
  const missing = [...real.difference(ours)].filter((leaf) => !UNSIMULATED[dialect]?.test(leaf));
  return [
    ...invented.map((leaf) => `${dialect}: only the simulator sends ${leaf}`),
    ...missing.map((leaf) => `${dialect}: the simulator never sends ${leaf}`),
  ];
}

async function check(folder: string): Promise<string[]> {
  const paths = globSync("**/*.{log,yaml,jsonl,json}", { cwd: folder });
  const recordings = paths.map((path) => ({ path, ...readRecording(join(folder, path)) }));
  const live = recordings.filter(({ dialect }) => dialect !== "sse");
  const problems = live.flatMap(({ path, frames }) =>
    frames.flatMap((frame, index) =>
      isDeepStrictEqual(decodedEvents(frame), expectedEvents(frame))
        ? []
        : [`${path}: the decoder misreads server frame ${index + 1}`],
    ),
  );
  for (const dialect of ["developer", "vertex", "sse"] as const) {
    const recorded = recordings.flatMap((it) => (it.dialect === dialect ? it.frames : []));
    problems.push(...shapeMismatches(dialect, recorded, await simulate(dialect)));
    console.log(`${dialect}: ${recorded.length} recorded frames`);
  }
  return problems;
}

const folder = process.argv[2] ?? join(import.meta.dirname, "../../shared/recordings");
if (existsSync(folder)) {
  const problems = await check(folder);
  console.log(problems.join("\n") || "The decoder and the simulator agree with the recordings.");
  process.exitCode = problems.length > 0 ? 1 : 0;
} else {
  console.log(`Skipped: there are no recordings in ${folder}.`);
}

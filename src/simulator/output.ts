/** Turns a script's steps into the pieces that a model streams. */
import { Buffer } from "node:buffer";
import type { LiveState } from "./live-state.ts";
import type { Step, ToolCall } from "./script.ts";
import { MODEL_RATE_HZ, modelVoice } from "./speech.ts";

export type Chunk = { content: object; text?: string; audioMs?: number } | { calls: ToolCall[] };

/** Pieces of about a quarter of a second, which may end inside a word. */
export function fragments(text: string): string[] {
  return text.match(/.{1,7}/gsu) ?? [];
}

/** The parts that come before a step's words. */
export function workingParts({ think, code }: Step): object[] {
  const parts: object[] = think ? [{ text: think, thought: true }] : [];
  if (code) {
    parts.push(
      { executableCode: { language: "PYTHON", code: code.source } },
      { codeExecutionResult: { outcome: "OUTCOME_OK", output: code.output } },
    );
  }
  return parts;
}

export function grounding({ sources }: Step): object | undefined {
  return sources && { groundingMetadata: { groundingChunks: sources.map((web) => ({ web })) } };
}

function modelTurn(part: object): object {
  return { modelTurn: { role: "model", parts: [part] } };
}

function lengthMs(pcm: Uint8Array): number {
  return (pcm.length / 2 / MODEL_RATE_HZ) * 1000;
}

function slices(pcm: Uint8Array, chunkMs: number): [Uint8Array, ...Uint8Array[]] {
  const bytes = 2 * Math.ceil((chunkMs * MODEL_RATE_HZ) / 1000);
  if (pcm.length <= bytes) return [pcm];
  return [pcm.subarray(0, bytes), ...slices(pcm.subarray(bytes), chunkMs)];
}

function spoken(text: string, { world, platform, model, setup }: LiveState): Chunk[] {
  const { outputTranscripts, oddFrames, audioChunkMs } = world.switches;
  const usual = platform === "vertex" || model.generation === 2 ? "ahead" : "with-audio";
  const wanted = setup.outputAudioTranscription ?? model.generation === 3;
  const mode = !wanted ? "missing" : outputTranscripts === "model" ? usual : outputTranscripts;
  const mimeType = platform === "vertex" ? "audio/pcm" : `audio/pcm;rate=${MODEL_RATE_HZ}`;
  const audio = (pcm: Uint8Array) =>
    modelTurn({ inlineData: { mimeType, data: Buffer.from(pcm).toString("base64") } });

  const pieces = fragments(text);
  const sound = pieces.flatMap((piece, index): Chunk[] => {
    const [pcm, ...rest] = slices(modelVoice(piece), audioChunkMs);
    const audioMs = lengthMs(pcm);
    const caption = mode === "with-audio" && { outputTranscription: { text: piece } };
    const split = oddFrames && index === 0 ? 2 : 0;
    const chunk = { content: { ...audio(pcm.subarray(split)), ...caption }, text: piece, audioMs };
    const chunks = [chunk, ...rest.map((it) => ({ content: audio(it), audioMs: lengthMs(it) }))];
    return split ? [{ content: audio(pcm.subarray(0, split)) }, ...chunks] : chunks;
  });
  if (mode !== "ahead") return sound;

  const captions: object[] = pieces.map((piece) => ({ text: piece }));
  if (platform === "vertex") captions.push({ finished: true });
  if (platform === "vertex" && oddFrames) captions.unshift({});
  return [...captions.map((it) => ({ content: { outputTranscription: it } })), ...sound];
}

function written(text: string): Chunk[] {
  return fragments(text).map((piece) => ({ content: modelTurn({ text: piece }), text: piece }));
}

export function chunksOf(step: Step, live: LiveState): Chunk[] {
  const writes = live.setup.generationConfig?.responseModalities?.[0] === "TEXT";
  const chunks: Chunk[] = workingParts(step).map((part) => ({ content: modelTurn(part) }));
  if (step.say) chunks.push(...(writes ? written(step.say) : spoken(step.say, live)));
  const calls = [step.call ?? []].flat();
  if (calls.length > 0) chunks.push({ calls });
  const sources = grounding(step);
  if (sources) chunks.push({ content: sources });
  return chunks;
}

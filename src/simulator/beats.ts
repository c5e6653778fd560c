/** Turns a script's steps into the pieces that a model streams. */
import { Buffer } from "node:buffer";
import type { Line } from "./line.ts";
import type { Step, ToolCall } from "./script.ts";
import { MODEL_RATE_HZ, modelVoice } from "./speech.ts";

export type Beat = { content: object; text?: string; audioMs?: number } | { calls: ToolCall[] };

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

function chunks(pcm: Uint8Array, chunkMs: number): [Uint8Array, ...Uint8Array[]] {
  const bytes = 2 * Math.ceil((chunkMs * MODEL_RATE_HZ) / 1000);
  if (pcm.length <= bytes) return [pcm];
  return [pcm.subarray(0, bytes), ...chunks(pcm.subarray(bytes), chunkMs)];
}

function spoken(text: string, { world, platform, model, setup }: Line): Beat[] {
  const { outputTranscripts, oddFrames, audioChunkMs } = world.switches;
  const usual = platform === "vertex" || model.generation === 2 ? "ahead" : "with-audio";
  const wanted = setup.outputAudioTranscription ?? model.generation === 3;
  const mode = !wanted ? "missing" : outputTranscripts === "model" ? usual : outputTranscripts;
  const mimeType = platform === "vertex" ? "audio/pcm" : `audio/pcm;rate=${MODEL_RATE_HZ}`;
  const audio = (pcm: Uint8Array) =>
    modelTurn({ inlineData: { mimeType, data: Buffer.from(pcm).toString("base64") } });

  const pieces = fragments(text);
  const sound = pieces.flatMap((piece, index): Beat[] => {
    const [pcm, ...rest] = chunks(modelVoice(piece), audioChunkMs);
    const audioMs = lengthMs(pcm);
    const caption = mode === "with-audio" && { outputTranscription: { text: piece } };
    const split = oddFrames && index === 0 ? 2 : 0;
    const beat = { content: { ...audio(pcm.subarray(split)), ...caption }, text: piece, audioMs };
    const beats = [beat, ...rest.map((it) => ({ content: audio(it), audioMs: lengthMs(it) }))];
    return split ? [{ content: audio(pcm.subarray(0, split)) }, ...beats] : beats;
  });
  if (mode !== "ahead") return sound;

  const captions: object[] = pieces.map((piece) => ({ text: piece }));
  if (platform === "vertex") captions.push({ finished: true });
  if (platform === "vertex" && oddFrames) captions.unshift({});
  return [...captions.map((it) => ({ content: { outputTranscription: it } })), ...sound];
}

function written(text: string): Beat[] {
  return fragments(text).map((piece) => ({ content: modelTurn({ text: piece }), text: piece }));
}

export function beatsOf(step: Step, line: Line): Beat[] {
  const writes = line.setup.generationConfig?.responseModalities?.[0] === "TEXT";
  const beats: Beat[] = workingParts(step).map((part) => ({ content: modelTurn(part) }));
  if (step.say) beats.push(...(writes ? written(step.say) : spoken(step.say, line)));
  const calls = [step.call ?? []].flat();
  if (calls.length > 0) beats.push({ calls });
  const sources = grounding(step);
  if (sources) beats.push({ content: sources });
  return beats;
}

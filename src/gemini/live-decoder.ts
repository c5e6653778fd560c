/**
 * One server frame to the events in it. Any field may share a frame with any other, so all are
 * read, and those that end a turn come last. What is unknown or malformed yields nothing: a link
 * that sends only such frames makes no progress, and its owner's deadline ends it.
 */
import type * as sdk from "@google/genai";
import type { LinkEvent } from "../protocol/model.ts";
import { readCall, readPart, readSources, readUsage } from "./response.ts";
import { countOf, type Fields, fieldsOf, isObject, listOf, parseJson, textOf } from "./wire.ts";

/** A link's event, except that positions are still Gemini's and not yet input numbers. */
export type LiveEvent =
  | Exclude<LinkEvent, { type: "activity" | "handle" | "failed" }>
  | { type: "activity"; speaking: boolean; offsetMs?: number }
  | { type: "handle"; handle: string; messageIndex: number };

const utf8 = new TextDecoder();

export function decodeLiveFrame(data: string | Uint8Array): LiveEvent[] {
  const json = typeof data === "string" ? data : utf8.decode(data);
  const frame = fieldsOf<sdk.LiveServerMessage>(parseJson(json));
  const content = fieldsOf<sdk.LiveServerContent>(frame.serverContent);
  const events: LiveEvent[] = [];

  if (isObject(frame.setupComplete)) events.push({ type: "ready" });
  if (frame.voiceActivity) readActivity(frame.voiceActivity, events);
  readContent(content, events);
  if (frame.toolCallCancellation) {
    const { ids } = fieldsOf<sdk.LiveServerToolCallCancellation>(frame.toolCallCancellation);
    events.push({ type: "toolCancellation", ids: listOf(ids).map(textOf).filter(Boolean) });
  }
  if (frame.toolCall) {
    const { functionCalls } = fieldsOf<sdk.LiveServerToolCall>(frame.toolCall);
    const calls = listOf(functionCalls).filter(isObject).map(readCall);
    if (calls.length > 0) events.push({ type: "toolCalls", calls });
  }
  if (isObject(frame.usageMetadata)) {
    events.push({ type: "usage", usage: readUsage(frame.usageMetadata) });
  }
  readTurnEnd(content, events);
  if (frame.sessionResumptionUpdate) readHandle(frame.sessionResumptionUpdate, events);
  if (frame.goAway) {
    const { timeLeft } = fieldsOf<sdk.LiveServerGoAway>(frame.goAway);
    events.push({ type: "goAway", timeLeftMs: readDurationMs(timeLeft) ?? 0 });
  }
  return events;
}

function readActivity(value: unknown, events: LiveEvent[]): void {
  // The SDK renames the field: on the wire it is `type`.
  const activity = fieldsOf<sdk.VoiceActivity & { type: string }>(value);
  const kind = activity.type ?? activity.voiceActivityType;
  if (kind !== "ACTIVITY_START" && kind !== "ACTIVITY_END") return;
  const offsetMs = readDurationMs(activity.audioOffset);
  events.push({ type: "activity", speaking: kind === "ACTIVITY_START", offsetMs });
}

function readContent(content: Fields<sdk.LiveServerContent>, events: LiveEvent[]): void {
  const words = textOf(fieldsOf<sdk.Transcription>(content.inputTranscription).text);
  if (words) events.push({ type: "inputTranscript", text: words });
  for (const part of listOf(fieldsOf<sdk.Content>(content.modelTurn).parts)) {
    const event = readPart(part);
    if (event) events.push(event);
  }
  const text = textOf(fieldsOf<sdk.Transcription>(content.outputTranscription).text);
  if (text) events.push({ type: "outputTranscript", text });
  if (content.groundingMetadata) {
    const sources = readSources(content.groundingMetadata);
    if (sources.length > 0) events.push({ type: "sources", sources });
  }
}

function readTurnEnd(content: Fields<sdk.LiveServerContent>, events: LiveEvent[]): void {
  if (content.interrupted === true) events.push({ type: "interrupted" });
  if (content.generationComplete === true) events.push({ type: "generationComplete" });
  const reason = textOf(content.turnCompleteReason);
  const more =
    content.interactionStatus === "IN_PROGRESS" ||
    content.waitingForInput === true ||
    reason === "NEED_MORE_INPUT";
  if (content.turnComplete === true) {
    events.push({ type: "turnComplete", more, ...(reason && { reason }) });
  } else if (more) {
    events.push({ type: "working" });
  }
}

function readHandle(value: unknown, events: LiveEvent[]): void {
  const update = fieldsOf<sdk.LiveServerSessionResumptionUpdate>(value);
  const handle = textOf(update.newHandle);
  if (!handle || update.resumable !== true) return;
  const messageIndex = countOf(update.lastConsumedClientMessageIndex);
  events.push({ type: "handle", handle, messageIndex });
}

/** A duration looks like "1.880s". */
function readDurationMs(value: unknown): number | undefined {
  const seconds = /^(\d{1,9}(?:\.\d{1,9})?)s$/.exec(textOf(value))?.[1];
  return seconds === undefined ? undefined : Math.round(Number(seconds) * 1000);
}

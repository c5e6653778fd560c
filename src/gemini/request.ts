/** The parts of a request that the Live and SSE links share. */
import type { Content, FunctionResponse, GenerationConfig, Part, Tool } from "@google/genai";
import type { ModelOptions } from "../protocol/model-options.ts";
import type {
  HistoryTurn,
  LinkSetup,
  Platform,
  ToolCall,
  ToolDeclaration,
  VideoFrame,
} from "../protocol/model.ts";
import type { JsonObject } from "../protocol/ports.ts";
import { toGeminiSchema } from "./schema.ts";
import { toBase64, type Wire } from "./wire.ts";

export function textContent({ role, text }: HistoryTurn): Content {
  return { role, parts: [{ text }] };
}

export function picturePart({ mimeType, data }: VideoFrame): Part {
  return { inlineData: { mimeType, data: toBase64(data) } };
}

/** Gemini refuses a part with no text. */
export function historyOf({ start }: LinkSetup): HistoryTurn[] {
  return "history" in start ? start.history.filter(({ text }) => text) : [];
}

export function instructionOf({ instruction }: { instruction: string }): Content | undefined {
  return instruction ? { parts: [{ text: instruction }] } : undefined;
}

export function samplingOf(options: ModelOptions) {
  const { temperature, topP, topK, maxOutputTokens, seed, thinkingConfig, mediaResolution } =
    options;
  const sampling = { temperature, topP, topK, maxOutputTokens, seed };
  return { ...sampling, thinkingConfig, mediaResolution } satisfies Wire<GenerationConfig>;
}

export function toolsOf(
  { tools, options }: LinkSetup,
  platform: Platform,
  behaviorOf?: (tool: ToolDeclaration) => "BLOCKING" | "NON_BLOCKING",
): Wire<Tool>[] | undefined {
  // `parametersJsonSchema` would need no conversion, but Live ignores it without a word.
  const functionDeclarations = tools.map((tool) => ({
    name: tool.name,
    description: tool.description,
    parameters: toGeminiSchema(tool.name, tool.parameters),
    behavior: behaviorOf?.(tool),
  }));
  const all = [
    ...(tools.length > 0 ? [{ functionDeclarations }] : []),
    // No Live model of the Developer API runs code. There it chains calls by itself.
    ...(options.supportCfc && platform === "vertex" ? [{ codeExecution: {} }] : []),
    ...(options.googleSearch ? [{ googleSearch: {} }] : []),
  ];
  return all.length > 0 ? all : undefined;
}

const LOCAL_ID = "unnumbered-";

/** Gemini may send a call with no id. It gets one of ours, which Gemini never sees. */
export class CallIds {
  #issued = 0;
  /** Those that Gemini has had no response to, oldest first, with any response that is held back. */
  #unanswered: (Pick<ToolCall, "id" | "name"> & { send?: () => void })[] = [];
  /** Since the model's last call. An answer can cross with its cancellation. */
  #answered: string[] = [];

  fill(calls: ToolCall[]): ToolCall[] {
    this.#answered = [];
    return calls.map((call) => {
      if (call.id) return call;
      const id = LOCAL_ID + ++this.#issued;
      this.#unanswered.push({ id, name: call.name });
      return { ...call, id };
    });
  }

  /** With `inOrder`, one tool's responses go out in the order of its calls, which is all that pairs them. */
  answer({ id, name }: ToolCall, inOrder: boolean, send: () => void): void {
    const open = this.#unanswered.find((call) => call.id === id);
    if (!open) return send();
    open.send = send;
    for (const call of inOrder ? this.#unanswered.filter((it) => it.name === name) : [open]) {
      if (!call.send) return;
      this.#unanswered.splice(this.#unanswered.indexOf(call), 1);
      this.#answered.push(call.id);
      call.send();
    }
  }

  /** A cancellation names ids that such calls never showed, so it is taken for the newest of them. */
  cancelled(ids: string[]): string[] {
    const newest = () => this.#unanswered.pop()?.id ?? this.#answered.pop() ?? [];
    return [...ids, ...ids.flatMap(newest)];
  }
}

export function functionResponseOf({ id, name }: ToolCall, response: JsonObject) {
  return { ...(!id.startsWith(LOCAL_ID) && { id }), name, response } satisfies FunctionResponse;
}

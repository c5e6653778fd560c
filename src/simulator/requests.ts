/** The shape of everything a client may send. As at Google, an unknown field is an error. */
import { Buffer } from "node:buffer";
import { z } from "zod";
import { invalid } from "./closes.ts";
import { jsonObject } from "./script.ts";

const { strictObject: only } = z;
const some = <Shape extends z.ZodRawShape>(shape: Shape) => only(shape).partial();
const int64 = z.union([z.int(), z.string().regex(/^\d+$/)]);

const schema: z.ZodType = z.lazy(() =>
  some({
    type: z.enum(["STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL"]),
    anyOf: z.array(schema),
    items: schema,
    properties: z.record(z.string(), schema),
    required: z.array(z.string()),
    propertyOrdering: z.array(z.string()),
    enum: z.array(z.string()),
    title: z.string(),
    description: z.string(),
    format: z.string(),
    pattern: z.string(),
    nullable: z.boolean(),
    default: z.unknown(),
    example: z.unknown(),
    minimum: z.number(),
    maximum: z.number(),
    minItems: int64,
    maxItems: int64,
    minLength: int64,
    maxLength: int64,
    minProperties: int64,
    maxProperties: int64,
  })
    .refine(({ type, anyOf }) => type ?? anyOf, "type is missing")
    .refine(({ type, items }) => type !== "ARRAY" || items, "items is missing")
    .refine((it) => !it.enum || it.type === "STRING", "enum is only allowed for STRING")
    .refine(
      ({ required = [], properties = {} }) => required.every((name) => name in properties),
      "a required property is not defined",
    ),
);

const declaration = some({
  description: z.string(),
  parameters: schema,
  parametersJsonSchema: z.unknown(),
  response: schema,
  responseJsonSchema: z.unknown(),
  behavior: z.enum(["BLOCKING", "NON_BLOCKING"]),
}).extend({ name: z.string().regex(/^[A-Za-z_][\w.:-]{0,127}$/, "invalid function name") });

const tools = z.array(
  some({
    functionDeclarations: z.array(declaration),
    googleSearch: jsonObject,
    codeExecution: only({}),
    urlContext: only({}),
  }),
);

/** Node skips what is not base64, so a short result reveals it without a second pass. */
const bytes = z.string().transform((text, check) => {
  const decoded = Buffer.from(text, "base64");
  if (decoded.length !== Buffer.byteLength(text, "base64")) check.addIssue("invalid base64");
  return decoded;
});
const blob = only({ data: bytes, mimeType: z.string() });

const functionResponse = some({
  id: z.string(),
  parts: z.array(jsonObject),
  scheduling: z.enum(["WHEN_IDLE", "INTERRUPT", "SILENT"]),
  willContinue: z.boolean(),
}).extend({ name: z.string(), response: jsonObject });

const part = some({
  text: z.string(),
  thought: z.boolean(),
  thoughtSignature: z.string(),
  inlineData: blob,
  functionCall: some({ id: z.string(), args: jsonObject }).extend({ name: z.string() }),
  functionResponse,
  executableCode: jsonObject,
  codeExecutionResult: jsonObject,
});
const content = only({ role: z.enum(["user", "model"]).optional(), parts: z.array(part).min(1) });
const instruction = only({
  role: z.string().optional(),
  parts: z.array(only({ text: z.string() })),
});

const generationConfig = some({
  responseModalities: z.array(z.enum(["AUDIO", "TEXT"])).max(1, "only one modality is supported"),
  speechConfig: some({
    voiceConfig: only({ prebuiltVoiceConfig: only({ voiceName: z.string() }) }),
    languageCode: z.string(),
  }),
  thinkingConfig: some({
    thinkingLevel: z.enum(["MINIMAL", "LOW", "MEDIUM", "HIGH"]),
    thinkingBudget: z.int(),
    includeThoughts: z.boolean(),
  }),
  enableAffectiveDialog: z.boolean(),
  mediaResolution: z.string().startsWith("MEDIA_RESOLUTION_"),
  translationConfig: jsonObject,
  temperature: z.number().min(0).max(2),
  topP: z.number().min(0).max(1),
  topK: z.number(),
  maxOutputTokens: z.int().positive(),
  seed: z.int(),
});

const shared = {
  generationConfig,
  systemInstruction: instruction,
  tools,
  safetySettings: z.array(jsonObject),
  labels: z.record(z.string(), z.string()),
};

const setup = some({
  ...shared,
  realtimeInputConfig: some({
    automaticActivityDetection: some({
      disabled: z.boolean(),
      startOfSpeechSensitivity: z.enum(["START_SENSITIVITY_HIGH", "START_SENSITIVITY_LOW"]),
      endOfSpeechSensitivity: z.enum(["END_SENSITIVITY_HIGH", "END_SENSITIVITY_LOW"]),
      prefixPaddingMs: z.int().nonnegative(),
      silenceDurationMs: z.int().nonnegative(),
    }),
    activityHandling: z.enum(["START_OF_ACTIVITY_INTERRUPTS", "NO_INTERRUPTION"]),
    turnCoverage: z.string().startsWith("TURN_INCLUDES_"),
  }),
  sessionResumption: some({ handle: z.string(), transparent: z.boolean() }),
  contextWindowCompression: some({
    triggerTokens: int64,
    slidingWindow: some({ targetTokens: int64 }),
  }),
  inputAudioTranscription: jsonObject,
  outputAudioTranscription: jsonObject,
  proactivity: some({ proactiveAudio: z.boolean(), proactiveVideo: z.boolean() }),
  historyConfig: some({ initialHistoryInClientContent: z.boolean() }),
  explicitVadSignal: z.boolean(),
  avatarConfig: jsonObject,
}).extend({ model: z.string() });

export const clientFrame = some({
  setup,
  clientContent: some({ turns: z.array(content), turnComplete: z.boolean() }),
  realtimeInput: some({
    audio: blob,
    video: blob,
    text: z.string().min(1),
    audioStreamEnd: z.boolean(),
    activityStart: only({}),
    activityEnd: only({}),
    mediaChunks: z.array(blob),
  }),
  toolResponse: only({ functionResponses: z.array(functionResponse).min(1) }),
  contextUpdate: some({ systemInstruction: instruction, tools: some({ tools }) }),
}).refine((frame) => Object.keys(frame).length === 1, "a message holds exactly one field");

export const generateRequest = some({ ...shared, toolConfig: jsonObject }).extend({
  contents: z.array(content).min(1),
});

export type ClientFrame = z.output<typeof clientFrame>;
export type GenerateRequest = z.output<typeof generateRequest>;
export type Setup = z.output<typeof setup>;
export type Content = z.output<typeof content>;
export type Media = z.output<typeof blob>;
export type FunctionResponse = z.output<typeof functionResponse>;

export function parseRequest<Shape extends z.ZodType>(shape: Shape, text: string): z.output<Shape> {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw invalid("Invalid JSON payload received. Unexpected token.");
  }
  const parsed = shape.safeParse(json);
  if (parsed.success) return parsed.data;
  const issue = parsed.error.issues[0]!;
  const problem =
    issue.code === "unrecognized_keys" ? `Unknown name "${issue.keys[0]}"` : issue.message;
  throw invalid(`Invalid JSON payload received. ${problem} at '${issue.path.join(".")}'`);
}

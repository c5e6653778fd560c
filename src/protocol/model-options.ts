/**
 * The part of the run configuration that shapes a model connection, under ADK's names. It is laid
 * in layers (app, agent, session), so nothing here has a default: absent means "as below".
 */
import { z } from "zod";

const LanguageCode = z
  .string()
  .max(35)
  .regex(/^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*$/, "Expected a BCP 47 code such as en-US");

const TokenCount = z.int().nonnegative().max(2_000_000);

const ContextWindowCompression = z.union([
  z.enum(["default", "early", "late", "off"]),
  z.strictObject({
    triggerTokens: TokenCount.positive(),
    slidingWindow: z.strictObject({ targetTokens: TokenCount }).optional(),
  }),
]);

const SpeechConfig = z
  .strictObject({
    voiceConfig: z.strictObject({
      prebuiltVoiceConfig: z.strictObject({ voiceName: z.string().min(1).max(64) }),
    }),
    languageCode: LanguageCode,
  })
  .partial();

const TranscriptionHints = z
  .strictObject({
    languageCodes: z.array(LanguageCode).max(16),
    customVocabulary: z.array(z.string().min(1).max(100)).max(200),
  })
  .partial();

const RealtimeInputConfig = z
  .strictObject({
    automaticActivityDetection: z
      .strictObject({
        /** The caller then brackets speech with `activityStart` and `activityEnd`. */
        disabled: z.boolean(),
        startOfSpeechSensitivity: z.enum(["START_SENSITIVITY_HIGH", "START_SENSITIVITY_LOW"]),
        endOfSpeechSensitivity: z.enum(["END_SENSITIVITY_HIGH", "END_SENSITIVITY_LOW"]),
        prefixPaddingMs: z.int().nonnegative().max(5000),
        silenceDurationMs: z.int().nonnegative().max(10_000),
      })
      .partial(),
    activityHandling: z.enum(["START_OF_ACTIVITY_INTERRUPTS", "NO_INTERRUPTION"]),
    turnCoverage: z.enum([
      "TURN_INCLUDES_ONLY_ACTIVITY",
      "TURN_INCLUDES_ALL_INPUT",
      "TURN_INCLUDES_AUDIO_ACTIVITY_AND_ALL_VIDEO",
    ]),
  })
  .partial();

const ThinkingConfig = z
  .strictObject({
    thinkingLevel: z.enum(["MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH"]),
    /** In tokens: 0 turns thinking off, and -1 lets the model choose. */
    thinkingBudget: z.int().min(-1).max(65_536),
    /** Thoughts show that the model is at work. They reach neither the caller nor the journal. */
    includeThoughts: z.boolean(),
  })
  .partial();

const SafetySetting = z.strictObject({
  category: z.enum([
    "HARM_CATEGORY_HARASSMENT",
    "HARM_CATEGORY_HATE_SPEECH",
    "HARM_CATEGORY_SEXUALLY_EXPLICIT",
    "HARM_CATEGORY_DANGEROUS_CONTENT",
    "HARM_CATEGORY_CIVIC_INTEGRITY",
    "HARM_CATEGORY_JAILBREAK",
  ]),
  threshold: z.enum([
    "BLOCK_LOW_AND_ABOVE",
    "BLOCK_MEDIUM_AND_ABOVE",
    "BLOCK_ONLY_HIGH",
    "BLOCK_NONE",
    "OFF",
  ]),
});

const Labels = z
  .record(z.string().regex(/^[a-z][a-z0-9_-]{0,62}$/), z.string().regex(/^[a-z0-9_-]{0,63}$/))
  .refine((labels) => Object.keys(labels).length <= 64, "Expected at most 64 labels");

export const ModelOptions = z
  .strictObject({
    responseModalities: z.tuple([z.enum(["AUDIO", "TEXT"])]),
    streamingMode: z.enum(["bidi", "sse"]),
    /** Compositional function calling: the model chains tools in code. It forces the Live link. */
    supportCfc: z.boolean(),
    googleSearch: z.boolean(),
    /** False asks for no handles, as zero retention requires; every recovery is then a rebuild. */
    sessionResumption: z.boolean(),
    contextWindowCompression: ContextWindowCompression,

    speechConfig: SpeechConfig,
    /** Both sides are always transcribed, since the journal needs them. These are only hints. */
    inputAudioTranscription: TranscriptionHints,
    outputAudioTranscription: TranscriptionHints,
    realtimeInputConfig: RealtimeInputConfig,
    explicitVadSignal: z.boolean(),
    proactivity: z
      .strictObject({ proactiveAudio: z.boolean(), proactiveVideo: z.boolean() })
      .partial(),
    enableAffectiveDialog: z.boolean(),
    translationConfig: z.strictObject({
      targetLanguageCode: LanguageCode,
      echoTargetLanguage: z.boolean().optional(),
    }),
    mediaResolution: z.enum([
      "MEDIA_RESOLUTION_LOW",
      "MEDIA_RESOLUTION_MEDIUM",
      "MEDIA_RESOLUTION_HIGH",
    ]),

    thinkingConfig: ThinkingConfig,
    temperature: z.number().min(0).max(2),
    topP: z.number().min(0).max(1),
    topK: z.int().positive().max(1000),
    maxOutputTokens: z.int().positive().max(65_536),
    seed: z.int32(),
    safetySettings: z.array(SafetySetting).max(6),

    /** For breaking down the bill from Google. */
    labels: Labels,
    serviceTier: z.enum(["flex", "standard", "priority"]),
  })
  .partial();
export type ModelOptions = z.infer<typeof ModelOptions>;

/** What the caller gets. */
export function responseModality(options: ModelOptions): "AUDIO" | "TEXT" {
  return options.responseModalities?.[0] ?? (options.streamingMode === "sse" ? "TEXT" : "AUDIO");
}

export function hasManualActivity(options: ModelOptions): boolean {
  return options.realtimeInputConfig?.automaticActivityDetection?.disabled === true;
}

import { z } from "zod";

/** The part of the run configuration that shapes a model connection, under ADK's names. */
export const ModelOptions = z.strictObject({
  responseModalities: z.tuple([z.enum(["AUDIO", "TEXT"])]).optional(),
  streamingMode: z.enum(["bidi", "sse"]).optional(),
  supportCfc: z.boolean().optional(),
  googleSearch: z.boolean().optional(),
  /** False asks for no handles, as zero retention requires; every recovery is then a rebuild. */
  sessionResumption: z.boolean().optional(),
  contextWindowCompression: z
    .union([
      z.enum(["default", "early", "late", "off"]),
      z.strictObject({
        triggerTokens: z.int().positive(),
        slidingWindow: z.strictObject({ targetTokens: z.int().nonnegative() }).optional(),
      }),
    ])
    .optional(),
  speechConfig: z
    .strictObject({
      voiceConfig: z
        .strictObject({ prebuiltVoiceConfig: z.strictObject({ voiceName: z.string() }) })
        .optional(),
      languageCode: z.string().optional(),
    })
    .optional(),
  realtimeInputConfig: z
    .strictObject({
      automaticActivityDetection: z
        .strictObject({
          disabled: z.boolean().optional(),
          silenceDurationMs: z.int().nonnegative().optional(),
        })
        .optional(),
      activityHandling: z.enum(["START_OF_ACTIVITY_INTERRUPTS", "NO_INTERRUPTION"]).optional(),
    })
    .optional(),
});
export type ModelOptions = z.infer<typeof ModelOptions>;

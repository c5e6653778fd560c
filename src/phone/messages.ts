/** What Twilio sends on a media stream. */
import { z } from "zod";
import { LIMITS } from "../protocol/limits.ts";

export const PHONE_RATE = 8000;

/** As long a sound as one frame of a socket may hold: a quarter of the bytes, in base64. */
const MAX_PAYLOAD_CHARS = Math.ceil(LIMITS.audioFrameBytes / 4 / 3) * 4;

export const Sid = z.string().regex(/^\w{1,64}$/);

const Known = z.discriminatedUnion("event", [
  z.object({
    event: z.literal("media"),
    media: z.object({
      payload: z
        .string()
        .max(MAX_PAYLOAD_CHARS)
        .regex(/^[\d+/A-Za-z]*={0,2}$/, "Expected base64."),
    }),
  }),
  z.object({
    event: z.literal("start"),
    start: z.object({
      streamSid: Sid,
      callSid: Sid,
      customParameters: z.object({
        pass: z.string().max(500),
        redial: z.literal("true").optional(),
      }),
      mediaFormat: z.object({
        encoding: z.literal("audio/x-mulaw"),
        sampleRate: z.literal(PHONE_RATE),
        channels: z.literal(1),
      }),
    }),
  }),
  z.object({ event: z.literal("mark"), mark: z.object({ name: z.string() }) }),
  z.object({
    event: z.literal("dtmf"),
    dtmf: z.object({ digit: z.string().regex(/^[\d*#A-D]$/) }),
  }),
  z.object({ event: z.literal("stop") }),
  z.object({ event: z.literal("connected") }),
]);

const EVENTS = new Set<unknown>(Known.options.map(({ shape }) => shape.event.value));

/** An event that Twilio adds one day must not end calls, so it reads as `connected`: nothing to do. */
export const TwilioMessage = z.preprocess((json) => {
  const event = (json as { event?: unknown } | null)?.event;
  return typeof event === "string" && !EVENTS.has(event) ? { event: "connected" } : json;
}, Known);
export type TwilioMessage = z.infer<typeof TwilioMessage>;

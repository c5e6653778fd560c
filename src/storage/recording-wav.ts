/** Reads a recording as one WAV file, the caller on the left and the agent on the right. */
import { floatToPcm, INPUT_RATE, pcmToFloat } from "../audio/pcm.ts";
import { Resampler } from "../audio/resampler.ts";
import { wavHeader } from "../audio/wav.ts";
import { HoldlineError } from "../protocol/errors.ts";
import { HOUR_MS, SECOND_MS } from "../protocol/time.ts";
import { RATES, type RecordingFolder, type Segment, type Voice } from "./recording.ts";

const CHANNELS: Record<Voice, number> = { caller: 0, agent: 1 };
const SAMPLES_PER_MS = INPUT_RATE / SECOND_MS;
const BYTES_PER_MS = SAMPLES_PER_MS * 2 * 2;
/** What fits into the 4 GiB of a WAV file. */
const MAX_HOURS = 18;

interface RecordingFile {
  /** When its first sample was heard, in milliseconds since the epoch. */
  startedAt: number;
  bytes: number;
  /** A second at a time. Only the segments that overlap that second are in memory. */
  chunks: AsyncGenerator<Uint8Array>;
}

export async function readRecording(folder: RecordingFolder): Promise<RecordingFile> {
  const segments = await folder.segments();
  const startedAt = segments[0]?.startMs;
  if (startedAt === undefined) {
    const message = "Nothing of this session has been recorded. Recording needs saveLiveBlob.";
    throw new HoldlineError("not_found", message);
  }
  const endedAt = segments.reduce((latest, { endMs }) => Math.max(latest, endMs), 0);
  if (endedAt - startedAt > MAX_HOURS * HOUR_MS) {
    const message = `A WAV file holds ${MAX_HOURS} hours. Read the segments from the bucket.`;
    throw new HoldlineError("too_large", message);
  }
  const dataBytes = (endedAt - startedAt) * BYTES_PER_MS;
  const header = wavHeader(dataBytes, INPUT_RATE, 2);
  async function* chunks() {
    yield header;
    yield* mix(folder, segments, endedAt);
  }
  return { startedAt, bytes: header.length + dataBytes, chunks: chunks() };
}

async function* mix(folder: RecordingFolder, segments: Segment[], endedAt: number) {
  const load = loader(folder);
  const waiting = segments.toReversed();
  let sounding: (Segment & { samples: Float32Array })[] = [];
  for (let fromMs = segments[0]?.startMs ?? endedAt; fromMs < endedAt; fromMs += SECOND_MS) {
    const toMs = Math.min(fromMs + SECOND_MS, endedAt);
    sounding = sounding.filter(({ endMs }) => endMs > fromMs);
    while ((waiting.at(-1)?.startMs ?? Infinity) < toMs) sounding.push(await load(waiting.pop()!));

    const frames = (toMs - fromMs) * SAMPLES_PER_MS;
    const stereo = new Float32Array(frames * 2);
    // Speech that was replayed after a crash can be stored twice. One copy replaces the other.
    for (const { voice, startMs, samples } of sounding) {
      const channel = CHANNELS[voice];
      const offset = (startMs - fromMs) * SAMPLES_PER_MS;
      const end = Math.min(frames, offset + samples.length);
      for (let i = Math.max(0, offset); i < end; i++)
        stereo[2 * i + channel] = samples[i - offset]!;
    }
    yield floatToPcm(stereo);
  }
}

/** A segment that carries on from the last shares its resampler, so that their join is not heard. */
function loader(folder: RecordingFolder) {
  const last = new Map<Voice, { endMs: number; resampler: Resampler }>();
  return async (segment: Segment) => {
    const { voice, startMs, endMs } = segment;
    const pcm = await folder.read(segment);
    if (!pcm) throw new HoldlineError("not_found", "The recording was erased while it was read.");
    const before = last.get(voice);
    const resampler =
      before?.endMs === startMs ? before.resampler : new Resampler(RATES[voice], INPUT_RATE);
    last.set(voice, { endMs, resampler });
    return { ...segment, samples: resampler.push(pcmToFloat(pcm)) };
  };
}

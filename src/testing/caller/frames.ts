import { INPUT_RATE } from "../../audio/pcm.ts";

const BYTES_PER_MS = (2 * INPUT_RATE) / 1000;

/** Cuts a caller's audio as a microphone would. The last frame may be shorter. */
export function framesOf(pcm: Uint8Array, frameMs: number): Uint8Array[] {
  const bytes = frameMs * BYTES_PER_MS;
  return Array.from({ length: Math.ceil(pcm.length / bytes) }, (_, index) =>
    pcm.subarray(index * bytes, (index + 1) * bytes),
  );
}

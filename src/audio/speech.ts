/** 20 ms of PCM16 at 16 kHz. */
const WINDOW_BYTES = 640;
/** The square of -42 dBFS: above a quiet room's noise, below soft speech. */
const VOICED_POWER = 260 ** 2;

/**
 * Whether any 20 ms of a PCM16 frame is loud enough to be speech. It runs on every frame, so it
 * reads the bytes where they lie, allocates nothing, and stops as soon as it knows.
 */
export function isVoiced(pcm: Uint8Array): boolean {
  const length = pcm.length & ~1;
  for (let start = 0; start < length; start += WINDOW_BYTES) {
    const end = Math.min(start + WINDOW_BYTES, length);
    let energyNeeded = (VOICED_POWER * (end - start)) / 2;
    for (let at = start; at < end; at += 2) {
      const sample = ((pcm[at + 1]! << 24) >> 16) | pcm[at]!;
      energyNeeded -= sample * sample;
      if (energyNeeded <= 0) return true;
    }
  }
  return false;
}

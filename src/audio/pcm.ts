/** Audio travels as bytes of little-endian PCM16 mono, and is processed as floats in [-1, 1). */

export const INPUT_RATE = 16_000;
export const OUTPUT_RATE = 24_000;

const FULL_SCALE = 32_768;

export function durationMs(byteLength: number, rate: number): number {
  return (byteLength * 500) / rate;
}

/** A frame is often a slice at an odd offset, where an `Int16Array` cannot start. */
export function viewOf(pcm: Uint8Array): DataView {
  return new DataView(pcm.buffer, pcm.byteOffset, pcm.byteLength);
}

export function pcmToFloat(pcm: Uint8Array): Float32Array<ArrayBuffer> {
  const view = viewOf(pcm);
  const samples = new Float32Array(pcm.length >> 1);
  for (let i = 0; i < samples.length; i++) samples[i] = view.getInt16(i * 2, true) / FULL_SCALE;
  return samples;
}

/** Samples beyond full scale are clipped. */
export function floatToPcm(samples: Float32Array): Uint8Array<ArrayBuffer> {
  const pcm = new Uint8Array(samples.length * 2);
  const view = viewOf(pcm);
  for (let i = 0; i < samples.length; i++) {
    const scaled = Math.round(samples[i]! * FULL_SCALE);
    view.setInt16(i * 2, Math.max(-FULL_SCALE, Math.min(FULL_SCALE - 1, scaled)), true);
  }
  return pcm;
}

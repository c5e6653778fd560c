/** G.711 mu-law, the telephone's codec: a sign, three bits of exponent and four of mantissa. */
import { viewOf } from "./pcm.ts";

const BIAS = 0x84;
const CLIP = 0x7fff - BIAS;

export function pcmToMulaw(pcm: Uint8Array): Uint8Array<ArrayBuffer> {
  const view = viewOf(pcm);
  const mulaw = new Uint8Array(pcm.length >> 1);
  for (let i = 0; i < mulaw.length; i++) {
    const sample = view.getInt16(i * 2, true);
    const magnitude = Math.min(Math.abs(sample), CLIP) + BIAS;
    const exponent = 24 - Math.clz32(magnitude);
    const mantissa = (magnitude >> (exponent + 3)) & 0x0f;
    mulaw[i] = ~((sample < 0 ? 0x80 : 0) | (exponent << 4) | mantissa);
  }
  return mulaw;
}

export function mulawToPcm(mulaw: Uint8Array): Uint8Array<ArrayBuffer> {
  const pcm = new Uint8Array(mulaw.length * 2);
  const view = viewOf(pcm);
  for (let i = 0; i < mulaw.length; i++) {
    const code = ~mulaw[i]!;
    const magnitude = ((((code & 0x0f) << 3) + BIAS) << ((code >> 4) & 0x07)) - BIAS;
    view.setInt16(i * 2, code & 0x80 ? -magnitude : magnitude, true);
  }
  return pcm;
}

import { viewOf } from "./pcm.ts";

const HEADER_BYTES = 44;
const MAX_DATA_BYTES = 2 ** 32 - HEADER_BYTES;

/** What goes before `dataBytes` of interleaved PCM16, so that the samples can be streamed after it. */
export function wavHeader(dataBytes: number, rate: number, channels = 1): Uint8Array<ArrayBuffer> {
  if (dataBytes > MAX_DATA_BYTES) throw new RangeError("A WAV file holds at most 4 GiB.");
  // The dots are the numbers that are filled in below.
  const header = new TextEncoder().encode("RIFF....WAVEfmt ....................data....");
  const view = viewOf(header);
  view.setUint32(4, HEADER_BYTES - 8 + dataBytes, true);
  view.setUint32(16, 16, true); // the size of the format chunk
  view.setUint16(20, 1, true); // integer PCM
  view.setUint16(22, channels, true);
  view.setUint32(24, rate, true);
  view.setUint32(28, rate * channels * 2, true); // bytes a second
  view.setUint16(32, channels * 2, true); // bytes a frame
  view.setUint16(34, 16, true); // bits a sample
  view.setUint32(40, dataBytes, true);
  return header;
}

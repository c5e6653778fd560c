/**
 * Audio that spells its words. Each UTF-8 byte is two 20 ms tones: its high half from one bank of
 * sixteen pitches, then its low half from another. The banks alternate and every tone has a known
 * length, so 20 ms that are lost, doubled or moved leave a "�" in the text.
 *
 * Pitch is read by linear prediction: for a pure tone x[n-1] + x[n+1] = 2·cos(ω)·x[n], whatever its
 * phase or gain. That costs a few multiplications a sample and needs no alignment, and what the
 * prediction leaves over tells a tone from a real voice.
 */
import { Buffer } from "node:buffer";

export const CALLER_RATE_HZ = 16_000;
export const MODEL_RATE_HZ = 24_000;

const TONE_MS = 20;
/** Multiples of 50 Hz fit whole cycles in a tone, so tones join without a click. */
const STEP_HZ = 50;
const LOWEST_HZ = 500;
const BANK = 16;

/** Reading at about the telephone's rate folds a resampler's images back onto their tones. */
const READING_RATE_HZ = 8000;
export const BLOCK_MS = 2.5;
/** A whole tone is eight blocks, less those that its edges smear. */
const TONE_BLOCKS = { min: 5, max: 10 };
const PAUSE_BLOCKS = 100 / BLOCK_MS;
const LOUD_RMS = 250;
const MAX_RESIDUE = 0.03;
const NO_TONE = -1;
/** Never valid in UTF-8, so it reads as "�". */
const DAMAGE = "\xff";

function synthesizer(rateHz: number, peak: number): (text: string) => Uint8Array {
  const samples = (rateHz * TONE_MS) / 1000;
  const tones = Array.from({ length: 2 * BANK }, (_, tone) => {
    const radians = (2 * Math.PI * (LOWEST_HZ + tone * STEP_HZ)) / rateHz;
    const wave = Int16Array.from({ length: samples }, (_zero, n) => peak * Math.sin(radians * n));
    return new Uint8Array(wave.buffer);
  });
  return (text) => {
    const spelled = [...Buffer.from(text)].flatMap((byte) => [byte >> 4, BANK + (byte & 15)]);
    const pcm = new Uint8Array(spelled.length * samples * 2);
    spelled.forEach((tone, index) => pcm.set(tones[tone]!, index * samples * 2));
    return pcm;
  };
}

/** A caller saying `text`: PCM16 at 16 kHz, 40 ms for each byte of its UTF-8. */
export const speak = synthesizer(CALLER_RATE_HZ, 8000);

/** The simulator saying `text`: the same code at 24 kHz, soft enough for a loudspeaker. */
export const modelVoice = synthesizer(MODEL_RATE_HZ, 1500);

/** A caller saying nothing: PCM16 at 16 kHz. */
export function silence(durationMs: number): Uint8Array {
  return new Uint8Array(2 * Math.round((durationMs * CALLER_RATE_HZ) / 1000));
}

/** Room noise: loud enough to pass for speech by its energy, and too high for the simulator to hear. */
export function hiss(durationMs: number): Uint8Array {
  const samples = new Int16Array(silence(durationMs).buffer);
  return new Uint8Array(samples.map((_, n) => (n % 2 ? 600 : -600)).buffer);
}

/** The words in coded PCM16 audio, or `undefined` if it is loud but not coded. */
export function transcribe(pcm: Uint8Array, rateHz = MODEL_RATE_HZ): string | undefined {
  const reader = new SpeechReader();
  reader.read(pcm, rateHz, () => {});
  return reader.take();
}

/** Reads coded audio in any chunking. Its state is a few scalars, so a copy is a snapshot. */
export class SpeechReader {
  private oddByte = -1;
  private sum = 0;
  private summed = 0;
  private previous = 0;
  private current = 0;
  private blockSamples = 0;
  private energy = 0;
  private cross = 0;
  private neighbourEnergy = 0;
  private tone = NO_TONE;
  private toneBlocks = 0;
  private highHalf = NO_TONE;
  private quietBlocks = 0;
  private loudBlocks = 0;
  private codedBlocks = 0;
  /** One character for each byte read. */
  private bytes = "";

  copy(): SpeechReader {
    return Object.assign(new SpeechReader(), this);
  }

  /** Calls `onBlock` for every `BLOCK_MS` of audio, saying whether it was loud. */
  read(chunk: Uint8Array, rateHz: number, onBlock: (loud: boolean) => void): void {
    const pcm = this.oddByte < 0 ? chunk : Buffer.concat([Uint8Array.of(this.oddByte), chunk]);
    this.oddByte = pcm.length % 2 ? pcm[pcm.length - 1]! : -1;
    const stride = Math.max(1, Math.floor(rateHz / READING_RATE_HZ));
    const blockLength = Math.round((rateHz / stride) * (BLOCK_MS / 1000));
    for (let at = 0; at + 1 < pcm.length; at += 2) {
      this.sum += ((pcm[at + 1]! << 24) >> 16) | pcm[at]!;
      if (++this.summed < stride) continue;
      const next = this.sum / this.summed;
      const neighbours = this.previous + next;
      this.energy += this.current * this.current;
      this.cross += this.current * neighbours;
      this.neighbourEnergy += neighbours * neighbours;
      this.previous = this.current;
      this.current = next;
      this.sum = this.summed = 0;
      if (++this.blockSamples >= blockLength) onBlock(this.endBlock(rateHz / stride));
    }
  }

  /** The words so far, or `undefined` if most of the sound was not coded. */
  peek(): string | undefined {
    if (this.codedBlocks * 2 < this.loudBlocks) return undefined;
    return Buffer.from(this.bytes, "latin1").toString();
  }

  /** Ends the utterance and returns what `peek` would. */
  take(): string | undefined {
    this.endTone(NO_TONE);
    if (this.highHalf !== NO_TONE) this.bytes += DAMAGE;
    const text = this.peek();
    this.bytes = "";
    this.highHalf = NO_TONE;
    this.loudBlocks = this.codedBlocks = 0;
    return text;
  }

  private endBlock(rateHz: number): boolean {
    const { energy, cross, neighbourEnergy } = this;
    const loud = energy > this.blockSamples * LOUD_RMS ** 2;
    this.energy = this.cross = this.neighbourEnergy = this.blockSamples = 0;

    let tone = NO_TONE;
    if (loud && neighbourEnergy - (cross * cross) / energy < MAX_RESIDUE * energy) {
      const hz = (Math.acos(cross / (2 * energy)) * rateHz) / (2 * Math.PI);
      const step = Math.round((hz - LOWEST_HZ) / STEP_HZ);
      if (step >= 0 && step < 2 * BANK) tone = step;
    }
    if (tone !== this.tone) this.endTone(tone);
    this.toneBlocks++;

    const paused = this.quietBlocks >= PAUSE_BLOCKS;
    if (loud && paused && this.bytes && !this.bytes.endsWith(" ")) this.bytes += " ";
    this.quietBlocks = loud ? 0 : this.quietBlocks + 1;
    if (loud) this.loudBlocks++;
    return loud;
  }

  private endTone(next: number): void {
    const { tone, toneBlocks, highHalf } = this;
    this.tone = next;
    this.toneBlocks = 0;
    // A lone block is where two tones meet.
    if (tone === NO_TONE || toneBlocks < 2) return;
    const whole = toneBlocks >= TONE_BLOCKS.min && toneBlocks <= TONE_BLOCKS.max;
    const isHigh = tone < BANK;
    if (whole) this.codedBlocks += toneBlocks;
    this.highHalf = whole && isHigh ? tone : NO_TONE;
    if (!whole || isHigh === (highHalf !== NO_TONE)) this.bytes += DAMAGE;
    else if (!isHigh) this.bytes += String.fromCharCode((highHalf << 4) | (tone - BANK));
  }
}

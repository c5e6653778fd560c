/**
 * A streaming polyphase resampler. In effect the input is stretched by `up`, low-pass filtered and
 * thinned by `down`; only the samples that survive are computed. Positions are whole numbers, so
 * nothing drifts and the output does not depend on how the input was cut into chunks.
 */

/** Flat up to this share of the lower Nyquist frequency: 3.4 kHz on a telephone. */
const PASSBAND = 0.85;
/** A Kaiser window of this shape and length is 70 dB down from that Nyquist frequency on. */
const KAISER_BETA = 6.76;
const TAPS_AT_LOWER_RATE = 60;
const MAX_RATE = 384_000;

export class Resampler {
  readonly #up: number;
  readonly #down: number;
  readonly #taps: number;
  readonly #kernel: Float32Array;
  /** The last `taps - 1` input samples, then room for a chunk. */
  #window: Float32Array;
  /** Of the next output, from the start of the next chunk, in steps of 1/`up` input samples. */
  #position = 0;

  constructor(fromRate: number, toRate: number) {
    if (![fromRate, toRate].every((hz) => Number.isInteger(hz) && hz > 0 && hz <= MAX_RATE)) {
      throw new RangeError(`Cannot resample from ${fromRate} Hz to ${toRate} Hz.`);
    }
    const common = gcd(fromRate, toRate);
    const thinning = Math.max(1, fromRate / toRate);
    this.#up = toRate / common;
    this.#down = fromRate / common;
    this.#taps = fromRate === toRate ? 1 : Math.ceil(TAPS_AT_LOWER_RATE * thinning);
    this.#kernel =
      fromRate === toRate
        ? Float32Array.of(1)
        : lowPass(this.#up, this.#taps, (1 + PASSBAND) / 2 / thinning);
    this.#window = new Float32Array(this.#taps - 1);
  }

  /** The output lags the input by 30 samples of the lower rate: under 4 ms. */
  push(input: Float32Array): Float32Array<ArrayBuffer> {
    const up = this.#up;
    const taps = this.#taps;
    const kernel = this.#kernel;
    const window = this.#load(input);
    let position = this.#position;
    const output = new Float32Array(Math.ceil((input.length * up - position) / this.#down));
    for (let i = 0; i < output.length; i++, position += this.#down) {
      const first = Math.floor(position / up);
      const phase = (position - first * up) * taps;
      let sum = 0;
      for (let tap = 0; tap < taps; tap++) sum += window[first + tap]! * kernel[phase + tap]!;
      output[i] = sum;
    }
    this.#position = position - input.length * up;
    window.copyWithin(0, input.length, input.length + taps - 1);
    return output;
  }

  #load(input: Float32Array): Float32Array {
    const kept = this.#taps - 1;
    if (this.#window.length < kept + input.length) {
      const larger = new Float32Array(kept + input.length);
      larger.set(this.#window);
      this.#window = larger;
    }
    this.#window.set(input, kept);
    return this.#window;
  }
}

/** One windowed sinc for each phase, oldest sample first. `cutoff` is 1 at the input's Nyquist. */
function lowPass(phases: number, taps: number, cutoff: number): Float32Array {
  const half = taps / 2;
  const gain = cutoff / bessel(KAISER_BETA);
  return Float32Array.from({ length: phases * taps }, (_, index) => {
    const offset = half - 1 - (index % taps) + Math.floor(index / taps) / phases;
    const angle = Math.PI * cutoff * offset;
    const sinc = angle === 0 ? 1 : Math.sin(angle) / angle;
    return gain * sinc * bessel(KAISER_BETA * Math.sqrt(1 - (offset / half) ** 2));
  });
}

/** The modified Bessel function of order zero, by its power series. */
function bessel(x: number): number {
  let sum = 1;
  for (let k = 1, term = 1; term > 1e-9; k++) sum += term *= (x / (2 * k)) ** 2;
  return sum;
}

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

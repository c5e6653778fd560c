/**
 * Tells, for each block of audio, which of the code's tones it holds and whether it is speech.
 *
 * Pitch is first guessed by linear prediction: for a pure tone x[n-1] + x[n+1] = 2·cos(ω)·x[n],
 * whatever its phase or gain. Noise bends that guess, so a tone counts only if its frequency holds
 * most of the last 10 ms of power (Goertzel), and the neighbours are tried where the guess does not.
 *
 * Other sound is a voice if it stands well above the room, which is the quietest 20 ms of the last
 * second or two. Digital silence says nothing of a room, so noise that follows it is measured anew.
 */

/** Multiples of 50 Hz fit whole cycles in a tone, so tones join without a click. */
const STEP_HZ = 50;
const LOWEST_HZ = 500;
export const TONES = 32;
export const NO_TONE = -1;
export const pitchHz = (tone: number) => LOWEST_HZ + tone * STEP_HZ;

export const BLOCK_MS = 2.5;
const WINDOW_BLOCKS = 4;
/** The share of a window's power. A tone at 10 dB SNR has 0.91. */
const PURITY = { least: 0.7, certain: 0.9 };
/** How many steps noise at 10 dB SNR can move the guess. */
const SEARCH_STEPS = 7;

const powerAt = (dbfs: number) => 32_768 ** 2 * 10 ** (dbfs / 10);
const SILENT = powerAt(-72);
const AUDIBLE = powerAt(-60);
/** Until a room is measured it is taken to be this loud. */
const UNKNOWN_ROOM = powerAt(-37);
/** In such a room, one block this loud is speech at once. */
const SUDDEN = powerAt(-21);
const ABOVE_ROOM = { tone: 3, voice: 10 };
const SMOOTHING_BLOCKS = 20 / BLOCK_MS;
/** Longer than any stretch of the code in which no tone can be made out. */
const SETTLING_BLOCKS = 60 / BLOCK_MS;
const ROOM_BLOCKS = 1000 / BLOCK_MS;

export class ToneDetector {
  tone = NO_TONE;
  loud = false;
  private window = new Float32Array(0);
  private smoothed = 0;
  private reading = 0;
  private tonePower = 0;
  /** Since the last tone, and since the last tone or silence. */
  private tonelessBlocks = Infinity;
  private plainBlocks = 0;
  private roomBlocks = 0;
  private roomNow = Infinity;
  private roomBefore = UNKNOWN_ROOM;

  copy(): ToneDetector {
    return Object.assign(new ToneDetector(), this, { window: this.window.slice() });
  }

  push(block: Float32Array, rateHz: number): void {
    const size = block.length * WINDOW_BLOCKS;
    if (this.window.length !== size) this.window = new Float32Array(size);
    this.window.copyWithin(0, block.length).set(block, size - block.length);
    let power = 0;
    for (let n = 0; n < block.length; n++) power += block[n]! * block[n]!;
    power /= block.length;
    this.smoothed += (power - this.smoothed) / SMOOTHING_BLOCKS;

    const room = Math.min(this.roomNow, this.roomBefore);
    this.tone = power < SILENT ? NO_TONE : this.findTone(rateHz, room);
    this.tonelessBlocks = this.tone === NO_TONE ? this.tonelessBlocks + 1 : 0;
    const inCode = this.tonelessBlocks <= WINDOW_BLOCKS && power > this.tonePower / 3;
    const voice = Math.max(AUDIBLE, room * ABOVE_ROOM.voice);
    const sustained = this.smoothed > voice || (room === UNKNOWN_ROOM && power > SUDDEN);
    this.loud = inCode || (sustained && power > voice);
    this.measureRoom(power);
  }

  private findTone(rateHz: number, room: number): number {
    const { window } = this;
    let energy = window[0]! ** 2 + window[window.length - 1]! ** 2;
    let [inner, cross] = [0, 0];
    for (let n = 1; n < window.length - 1; n++) {
      inner += window[n]! * window[n]!;
      cross += window[n]! * (window[n - 1]! + window[n + 1]!);
    }
    energy += inner;
    const power = energy / window.length;
    if (power < AUDIBLE) return NO_TONE;

    const hz = (Math.acos(cross / (2 * inner)) * rateHz) / (2 * Math.PI);
    const guess = Math.max(0, Math.min(TONES - 1, Math.round((hz - LOWEST_HZ) / STEP_HZ) || 0));
    let best = guess;
    let purity = energyAt(window, pitchHz(guess) / rateHz) / energy;
    if (purity < PURITY.certain) {
      if (room !== UNKNOWN_ROOM && power < room * ABOVE_ROOM.tone) return NO_TONE;
      const last = Math.min(TONES - 1, guess + SEARCH_STEPS);
      for (let tone = Math.max(0, guess - SEARCH_STEPS); tone <= last; tone++) {
        const share = energyAt(window, pitchHz(tone) / rateHz) / energy;
        if (share > purity) [best, purity] = [tone, share];
        if (purity >= PURITY.certain) break;
      }
    }
    if (purity < PURITY.least) return NO_TONE;
    this.tonePower = power;
    return best;
  }

  private measureRoom(power: number): void {
    if (power < SILENT) {
      this.plainBlocks = this.roomBlocks = 0;
      this.roomNow = Infinity;
      this.roomBefore = UNKNOWN_ROOM;
      return;
    }
    this.plainBlocks = this.tone === NO_TONE ? this.plainBlocks + 1 : 0;
    if (this.plainBlocks === 0 || this.plainBlocks % SMOOTHING_BLOCKS !== 0) return;
    // A reading counts once the next is in: it may have held the start of a tone not yet made out.
    const { reading } = this;
    this.reading = this.smoothed;
    if (this.plainBlocks < SETTLING_BLOCKS) return;
    this.roomNow = Math.min(this.roomNow, reading);
    this.roomBlocks += SMOOTHING_BLOCKS;
    if (this.roomBlocks < ROOM_BLOCKS) return;
    this.roomBefore = this.roomNow;
    this.roomNow = Infinity;
    this.roomBlocks = 0;
  }
}

/** The energy of `samples` at one frequency, given in cycles a sample. */
function energyAt(samples: Float32Array, frequency: number): number {
  const factor = 2 * Math.cos(2 * Math.PI * frequency);
  let last = 0;
  let before = 0;
  for (let n = 0; n < samples.length; n++) {
    const next = samples[n]! - before + factor * last;
    before = last;
    last = next;
  }
  return (2 * (last * last + before * before - factor * last * before)) / samples.length;
}

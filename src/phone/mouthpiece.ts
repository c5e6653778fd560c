/** Turns what a caller says and keys in on one stream into a session's numbered input. */
import { mulawToPcm } from "../audio/mulaw.ts";
import { durationMs, floatToPcm, INPUT_RATE, pcmToFloat } from "../audio/pcm.ts";
import { Resampler } from "../audio/resampler.ts";
import { isVoiced } from "../audio/speech.ts";
import type { Line } from "../protocol/caller.ts";
import type { Welcome } from "../protocol/frames.ts";
import { KeyToneFilter } from "./key-tones.ts";
import { PHONE_RATE } from "./messages.ts";

/** An entry ends with the hash key, or after this much of the stream without a key. */
const KEY_PAUSE_MS = 3000;
const MAX_DIGITS = 64;
/** Where the app has turned the model's own detection off, a turn ends after this much quiet. */
const END_OF_TURN_MS = 800;

interface Entry {
  digits: string;
  secret: boolean;
  idleMs: number;
}

export class Mouthpiece {
  readonly #line: Line;
  readonly #bracketsSpeech: boolean;
  readonly #resampler = new Resampler(PHONE_RATE, INPUT_RATE);
  #seq: number;
  #keyTones: KeyToneFilter | undefined = new KeyToneFilter();
  #entry: Entry | undefined;
  #quietMs = Infinity;

  constructor(line: Line, { received, manualActivity }: Welcome) {
    this.#line = line;
    this.#seq = received;
    this.#bracketsSpeech = manualActivity;
  }

  /** A stream carries sound all the time, so it is also the clock for pauses. */
  sound(mulaw: Uint8Array, muted: boolean): void {
    const entry = this.#entry;
    if (entry) entry.idleMs += durationMs(2 * mulaw.length, PHONE_RATE);
    if (entry && entry.idleMs >= KEY_PAUSE_MS) this.#enter();
    if (muted) return;

    // A caller who has passed the check is never asked again.
    if (this.#keyTones && this.#line.keysWanted() !== "secret") this.#keyTones = undefined;
    const heard = pcmToFloat(mulawToPcm(mulaw));
    const samples = this.#keyTones?.push(heard) ?? heard;
    if (samples.length === 0) return;
    // Also covers a tone that the line has distorted past recognition, and digits muttered aloud.
    if (entry?.secret) samples.fill(0);
    const pcm = floatToPcm(this.#resampler.push(samples));
    if (this.#bracketsSpeech) this.#bracket(pcm);
    this.#line.input({ type: "audio", seq: ++this.#seq, pcm });
  }

  key(key: string): void {
    if (key === "#") return this.#enter();
    const wanted = this.#line.keysWanted();
    const entry = (this.#entry ??= { digits: "", secret: wanted === "secret", idleMs: 0 });
    entry.digits += key;
    entry.idleMs = 0;
    const answers = wanted === "confirmation" && ["1", "2"].includes(entry.digits);
    if (answers || entry.digits.length === MAX_DIGITS) this.#enter();
  }

  #enter(): void {
    const entry = this.#entry;
    this.#entry = undefined;
    // An earlier entry may have passed the check meanwhile, and this one is a secret all the same.
    if (!entry || (entry.secret && this.#line.keysWanted() !== "secret")) return;
    if (this.#line.keys(entry.digits)) return;
    this.#line.input({ type: "text", seq: ++this.#seq, text: `Keyed in: ${entry.digits}` });
  }

  #bracket(pcm: Uint8Array): void {
    const wasSpeaking = this.#quietMs < END_OF_TURN_MS;
    this.#quietMs = isVoiced(pcm) ? 0 : this.#quietMs + durationMs(pcm.length, INPUT_RATE);
    const speaking = this.#quietMs < END_OF_TURN_MS;
    if (speaking === wasSpeaking) return;
    this.#line.input({ type: speaking ? "activityStart" : "activityEnd", seq: ++this.#seq });
  }
}

/** An open microphone in a room, whose sound the simulator is taught before it is sent. */
import { silence, type Simulator } from "../../src/simulator/index.ts";
import { fromTelephone, mix, steadyNoise, toTelephone } from "../../src/testing/signals.ts";
import {
  bytesIn,
  looped,
  msOf,
  type Noise,
  NORMAL_DBFS,
  spokenAt,
  type Utterance,
} from "./samples.ts";

export const FRAME_MS = 20;
/** Taught on either side of a join, since a resampler smears it. */
const MARGIN_MS = 100;

/** How loud the caller is, and what else can be heard. */
export interface Room {
  name: string;
  dbfs: number;
  noise?: Noise;
}

export const roomsWith = (noises: Noise[]): Room[] => [
  ...[NORMAL_DBFS, -40, -50].map((dbfs) => ({ name: `${dbfs} dBFS`, dbfs })),
  ...noises.map((noise) => ({ name: noise.name, dbfs: NORMAL_DBFS, noise })),
];

export interface Codec {
  bytesPerMs: number;
  lagMs: number;
  encode: (pcm: Uint8Array) => Uint8Array;
  decode: (bytes: Uint8Array) => Uint8Array;
}

/** Inaudible. Without it, the faintest speech is a few repeated codes, which the simulator cannot place. */
const LINE_NOISE_DBFS = -78;

export const PCM: Codec = { bytesPerMs: 32, lagMs: 0, encode: (pcm) => pcm, decode: (pcm) => pcm };
export const MULAW: Codec = {
  bytesPerMs: 8,
  lagMs: 7.5,
  encode: (pcm) => toTelephone(mix(pcm, steadyNoise(msOf(pcm), LINE_NOISE_DBFS))),
  decode: fromTelephone,
};

const SILENCE = silence(1000);
const wholeFrames = (ms: number) => FRAME_MS * Math.floor(ms / FRAME_MS);
/** Encoding a noise takes longer than a call in it. */
const loops = new Map<string, { sent: Uint8Array; heard: Uint8Array }>();

export class Microphone {
  /** How much has been read. */
  elapsedMs = 0;
  readonly #simulator: Simulator;
  readonly #room: Room;
  readonly #codec: Codec;
  readonly #noise: Uint8Array;
  readonly #loop: Uint8Array;
  #speech: Uint8Array = new Uint8Array();

  constructor(simulator: Simulator, room: Room, codec: Codec) {
    this.#simulator = simulator;
    this.#room = room;
    this.#codec = codec;
    const noise = room.noise?.pcm ?? SILENCE;
    this.#noise = noise.subarray(0, bytesIn(wholeFrames(msOf(noise))));
    const key = `${room.noise?.name} ${codec.bytesPerMs}`;
    if (!loops.has(key)) {
      const sent = codec.encode(this.#noise);
      loops.set(key, { sent, heard: codec.decode(Buffer.concat([sent, this.#start(sent)])) });
    }
    const { sent, heard } = loops.get(key)!;
    this.#loop = sent;
    if (room.noise) simulator.teachNoise(heard);
  }

  /** The next frames hold the utterance, after `delayMs` of the room alone. */
  say(utterance: Utterance, delayMs: number): void {
    const { encode, decode, lagMs } = this.#codec;
    const voice = Buffer.concat([silence(delayMs), spokenAt(utterance, this.#room.dbfs)]);
    const ms = wholeFrames(msOf(voice) + MARGIN_MS);
    const padded = Buffer.concat([voice], bytesIn(ms));
    this.#speech = encode(mix(padded, looped(this.#noise, ms, this.elapsedMs)));
    const before = this.#background(this.elapsedMs - MARGIN_MS, MARGIN_MS);
    const after = this.#background(this.elapsedMs + ms, MARGIN_MS);
    const offsetMs = MARGIN_MS + delayMs + lagMs;
    this.#simulator.teach(
      utterance.text,
      decode(Buffer.concat([before, this.#speech, after])),
      utterance.spansMs.map(([start, end]) => [start + offsetMs, end + offsetMs]),
    );
  }

  read(): Uint8Array {
    const frame = this.#speech.subarray(0, FRAME_MS * this.#codec.bytesPerMs);
    this.#speech = this.#speech.subarray(frame.length);
    this.elapsedMs += FRAME_MS;
    return frame.length > 0 ? frame : this.#background(this.elapsedMs - FRAME_MS, FRAME_MS);
  }

  #start(loop: Uint8Array): Uint8Array {
    return loop.subarray(0, MARGIN_MS * this.#codec.bytesPerMs);
  }

  #background(fromMs: number, ms: number): Uint8Array {
    const [loop, { bytesPerMs }] = [this.#loop, this.#codec];
    const at = (fromMs * bytesPerMs) % loop.length;
    const part = loop.subarray(at, at + ms * bytesPerMs);
    return Buffer.concat([part, this.#start(loop)], ms * bytesPerMs);
  }
}

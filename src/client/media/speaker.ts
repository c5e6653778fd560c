import { cueSound } from "../../audio/chime.ts";
import { OUTPUT_RATE, pcmToFloat } from "../../audio/pcm.ts";
import { Resampler } from "../../audio/resampler.ts";

interface SpeakerListener {
  /** Playback of a turn has run out or was cut, after `ms` of it in all. */
  played(turn: number, ms: number): void;
  playing(): void;
}

interface Turn {
  number: number;
  heardSeconds: number;
  /** More of its audio may come. */
  open: boolean;
}

/** The head start of an answer, which covers a late second chunk. */
const LEAD_SECONDS = 0.06;
/** Closer than this to its start, a chunk may miss it. */
const LATE_SECONDS = 0.005;

/**
 * Plays chunks end to end. One resampler runs across them and each starts on a whole sample: left to
 * the browser, every chunk is resampled alone and clicks at its edges.
 */
export class Speaker {
  readonly analyser: AnalyserNode;
  readonly volume: AudioParam;
  readonly #context: AudioContext;
  readonly #listener: SpeakerListener;
  readonly #resampler: Resampler;
  readonly #queue = new Map<AudioBufferSourceNode, { turn: Turn; startsAt: number }>();
  #turn: Turn = { number: 0, heardSeconds: 0, open: false };
  #nextSample = 0;
  #cue: AudioBufferSourceNode | undefined;

  constructor(context: AudioContext, listener: SpeakerListener) {
    this.analyser = new AnalyserNode(context);
    const output = new GainNode(context);
    this.analyser.connect(output).connect(context.destination);
    this.volume = output.gain;
    this.#context = context;
    this.#listener = listener;
    this.#resampler = new Resampler(OUTPUT_RATE, context.sampleRate);
  }

  get playing(): boolean {
    return this.#queue.size > 0;
  }

  /** Seconds since the last sample left, or less than 0 while there is more to play. */
  get quietSeconds(): number {
    const { currentTime, sampleRate } = this.#context;
    return this.#nextSample ? currentTime - this.#nextSample / sampleRate : Infinity;
  }

  begin(number: number): void {
    if (number === this.#turn.number) this.#turn.open = true;
    else {
      this.finish();
      this.#turn = { number, heardSeconds: 0, open: true };
    }
  }

  finish(): void {
    if (!this.#turn.open) return;
    this.#turn.open = false;
    this.#report(this.#turn);
  }

  play(pcm: Uint8Array): void {
    const context = this.#context;
    const { sampleRate } = context;
    // Sound outside a turn is a person speaking live: played late, it would stay late.
    if (!this.#turn.open && context.state !== "running") return;
    const samples = this.#resampler.push(pcmToFloat(pcm));
    if (!samples.length) return;
    const source = this.#sourceOf(samples);
    if (this.quietSeconds > -LATE_SECONDS) {
      this.#nextSample = Math.ceil((context.currentTime + LEAD_SECONDS) * sampleRate);
    }
    const turn = this.#turn;
    const startsAt = this.#nextSample / sampleRate;
    this.#nextSample += samples.length;
    this.#queue.set(source, { turn, startsAt });
    source.addEventListener("ended", () => {
      if (!this.#queue.delete(source)) return;
      turn.heardSeconds += source.buffer!.duration;
      this.#report(turn);
      if (!this.playing) this.#listener.playing();
    });
    source.connect(this.analyser);
    source.start(startsAt);
    if (this.#queue.size === 1) this.#listener.playing();
  }

  /** The cue is not the agent's voice, so it passes by the queue and the level meter. */
  cue(playing: boolean): void {
    this.#cue?.stop();
    this.#cue = undefined;
    if (!playing) return;
    const source = (this.#cue = this.#sourceOf(cueSound(this.#context.sampleRate)));
    source.loop = true;
    source.connect(this.#context.destination);
    source.start();
  }

  /** Stops at once, and drops what was queued. */
  silence(): void {
    const { currentTime, sampleRate } = this.#context;
    this.cue(false);
    const turns = new Set<Turn>(this.#turn.open ? [this.#turn] : []);
    for (const [source, { turn, startsAt }] of this.#queue) {
      source.stop();
      turn.heardSeconds += Math.max(0, Math.min(source.buffer!.duration, currentTime - startsAt));
      turns.add(turn);
    }
    this.#queue.clear();
    this.#turn.open = false;
    this.#nextSample = Math.min(this.#nextSample, Math.floor(currentTime * sampleRate));
    for (const turn of turns) this.#report(turn);
    // The answer that replaces a cut one has the same number, and is counted from its own start.
    this.#turn = { ...this.#turn, heardSeconds: 0 };
    this.#listener.playing();
  }

  #sourceOf(samples: Float32Array<ArrayBuffer>): AudioBufferSourceNode {
    const context = this.#context;
    const buffer = context.createBuffer(1, samples.length, context.sampleRate);
    buffer.copyToChannel(samples, 0);
    return new AudioBufferSourceNode(context, { buffer });
  }

  #report(turn: Turn): void {
    // Chunks end in order, so only the next one can be of the same turn, or of an earlier one.
    const [next] = this.#queue.values();
    const queued = next && next.turn.number <= turn.number;
    if (!turn.open && !queued) this.#listener.played(turn.number, turn.heardSeconds * 1000);
  }
}

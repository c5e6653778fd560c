import { floatToPcm, INPUT_RATE } from "../../audio/pcm.ts";
import { Resampler } from "../../audio/resampler.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import { Device } from "./devices.ts";

/**
 * The AudioWorklet, as text so that no bundler has to know of it. It only gathers 20 ms at a time.
 * Where a content security policy forbids `blob:` scripts, serve this and pass its `workletUrl`.
 */
export const WORKLET_SOURCE = `registerProcessor("holdline", class extends AudioWorkletProcessor {
  frame = new Float32Array(sampleRate / 50);
  filled = 0;
  process([[samples = []]]) {
    for (const sample of samples) {
      this.frame[this.filled++] = sample;
      if (this.filled < this.frame.length) continue;
      this.port.postMessage(this.frame);
      this.filled = 0;
    }
    return true;
  }
});`;

interface MicrophoneListener {
  /** 20 ms of PCM16 at 16 kHz. */
  frame(pcm: Uint8Array): void;
  silent(silent: boolean): void;
  unplugged(): void;
}

/** Four seconds. A working microphone is never exactly zero for so long from its start. */
const SILENT_FRAMES = 200;

/** Captures at the context's own rate and resamples: Firefox refuses to connect any other. */
export class Microphone {
  readonly analyser: AnalyserNode;
  readonly #context: AudioContext;
  readonly #listener: MicrophoneListener;
  readonly #workletUrl: string | undefined;
  readonly #device = new Device();
  #worklet: Promise<void> | undefined;
  #source: MediaStreamAudioSourceNode | undefined;
  /** Zero frames since the device opened, or -1 once it has been heard. */
  #zeroFrames = 0;

  constructor(context: AudioContext, workletUrl: string | undefined, listener: MicrophoneListener) {
    this.analyser = new AnalyserNode(context);
    this.#context = context;
    this.#workletUrl = workletUrl;
    this.#listener = listener;
  }

  get track(): MediaStreamTrack | undefined {
    return this.#device.stream?.getAudioTracks()[0];
  }

  async start(deviceId: string | undefined, processing: MediaTrackConstraints = {}): Promise<void> {
    const audio = {
      echoCancellation: true,
      noiseSuppression: true,
      autoGainControl: true,
      ...processing,
      ...(deviceId && { deviceId: { exact: deviceId } }),
    };
    const [stream] = await Promise.all([
      this.#device.open("microphone", { audio }),
      (this.#worklet ??= this.#load()),
    ]);
    if (!stream?.active) return;
    this.#source?.disconnect();
    this.#source = this.#context.createMediaStreamSource(stream);
    this.#source.connect(this.analyser);
    this.#zeroFrames = 0;
    this.track?.addEventListener("ended", () => this.#listener.unplugged());
  }

  stop(): void {
    this.#source?.disconnect();
    this.#device.close();
  }

  async #load(): Promise<void> {
    const context = this.#context;
    const url =
      this.#workletUrl ??
      URL.createObjectURL(new Blob([WORKLET_SOURCE], { type: "text/javascript" }));
    try {
      await context.audioWorklet.addModule(url);
    } catch (cause) {
      this.#worklet = undefined;
      this.stop();
      const message = "The audio worklet did not load. Under a strict CSP, pass `workletUrl`.";
      throw new HoldlineError("device_unavailable", message, { cause });
    } finally {
      if (!this.#workletUrl) URL.revokeObjectURL(url);
    }
    const node = new AudioWorkletNode(context, "holdline", {
      channelCount: 1,
      channelCountMode: "explicit",
    });
    const resampler = new Resampler(context.sampleRate, INPUT_RATE);
    node.port.addEventListener("message", ({ data }: MessageEvent<Float32Array>) => {
      if (!this.track) return;
      this.#watch(data);
      this.#listener.frame(floatToPcm(resampler.push(data)));
    });
    node.port.start();
    // Its output is silence, but a node that leads nowhere need not be run.
    this.analyser.connect(node).connect(context.destination);
  }

  #watch(samples: Float32Array): void {
    if (this.#zeroFrames < 0) return;
    if (samples.some(Boolean)) {
      this.#zeroFrames = -1;
      this.#listener.silent(false);
    } else if (++this.#zeroFrames === SILENT_FRAMES) this.#listener.silent(true);
  }
}

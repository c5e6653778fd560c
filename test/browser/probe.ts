/** Runs in the page before its own scripts, and watches the browser's side of the client. */

interface Probe {
  /** 20 ms frames from the microphone: those with sound, and the quiet ones since the last of them. */
  voicedFrames: number;
  quietFrames: number;
  /** What the client asked of each device, and the tracks that it got. */
  asked: MediaStreamConstraints[];
  tracks: MediaStreamTrack[];
  /** The type of each JSON frame that was sent, and the number of binary ones that held sound. */
  sent: string[];
  sentSound: number;
  /** True loses whatever is sent, as a dead network does. */
  losing: boolean;
  /** The sounds that are playing in a loop. */
  loops: number;
  /** What the agent's voice passes through on its way to the loudspeaker. */
  output?: GainNode;
}

declare global {
  var probe: Probe;
}

export function installProbe(sampleRate: number): void {
  // A new tab is blank at first, and has no devices.
  if (!isSecureContext) return;
  const seen = { asked: [], tracks: [], sent: [], sentSound: 0 };
  globalThis.probe = { ...seen, voicedFrames: 0, quietFrames: 0, losing: false, loops: 0 };

  // The real ones would reach the browser's maker. `speech.ts` has stand-ins.
  for (const name of ["SpeechRecognition", "webkitSpeechRecognition", "speechSynthesis"]) {
    Object.defineProperty(globalThis, name, { value: undefined, configurable: true });
  }

  // A headless browser has no sound card to take a rate from.
  globalThis.AudioContext = class extends AudioContext {
    constructor() {
      super({ sampleRate });
    }
  };

  // Now and then, Chromium's microphone runs late and puts 10 ms of zeros in the middle of a word.
  let zeros = 0;
  const reportUnderruns = (samples: Float32Array) => {
    for (const sample of samples) {
      const brief = zeros > sampleRate / 200 && zeros < sampleRate / 10;
      if (sample !== 0 && brief && probe.voicedFrames > 0) console.warn("microphone underrun");
      zeros = sample === 0 ? zeros + 1 : 0;
    }
  };

  globalThis.AudioWorkletNode = class extends AudioWorkletNode {
    constructor(...args: ConstructorParameters<typeof AudioWorkletNode>) {
      super(...args);
      if (args[1] !== "holdline") return;
      this.port.addEventListener("message", ({ data }: MessageEvent<Float32Array>) => {
        const voiced = data.some((sample) => Math.abs(sample) > 0.05);
        probe.voicedFrames += Number(voiced);
        probe.quietFrames = voiced ? 0 : probe.quietFrames + 1;
        reportUnderruns(data);
      });
    }
  };

  globalThis.AudioBufferSourceNode = class extends AudioBufferSourceNode {
    override start(when?: number): void {
      if (this.loop) {
        probe.loops++;
        this.addEventListener("ended", () => probe.loops--);
      }
      super.start(when);
    }
  };

  globalThis.GainNode = class extends GainNode {
    constructor(context: BaseAudioContext) {
      super(context);
      probe.output = this;
    }
  };

  globalThis.WebSocket = class extends WebSocket {
    override send(data: string | Uint8Array<ArrayBuffer>): void {
      if (typeof data === "string") probe.sent.push(JSON.parse(data).type);
      else probe.sentSound += Number(data.subarray(4).some(Boolean));
      if (!probe.losing) super.send(data);
    }
  };

  // Coded speech is pure tones, which a browser's voice processing takes for noise.
  const raw = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (wanted = {}) => {
    probe.asked.push(wanted);
    const audio = typeof wanted.audio === "object" && { ...wanted.audio, ...raw };
    const stream = await getUserMedia({ ...wanted, audio });
    probe.tracks.push(...stream.getTracks());
    return stream;
  };
}

import { HoldlineError } from "../../protocol/errors.ts";

type DeviceKind = "microphone" | "camera" | "screen";

/** One stream at a time. A request that is overtaken while its prompt is open yields nothing. */
export class Device {
  stream: MediaStream | undefined;
  #request = 0;

  async open(kind: DeviceKind, wanted: MediaStreamConstraints): Promise<MediaStream | undefined> {
    const request = ++this.#request;
    const stream = await ask(kind, wanted);
    if (request !== this.#request) {
      release(stream);
      return undefined;
    }
    release(this.stream);
    return (this.stream = stream);
  }

  close(): void {
    this.#request++;
    release(this.stream);
    this.stream = undefined;
  }
}

async function ask(kind: DeviceKind, wanted: MediaStreamConstraints): Promise<MediaStream> {
  if (!isSecureContext) {
    throw new HoldlineError("device_unavailable", `A page needs HTTPS to use the ${kind}.`);
  }
  try {
    const { mediaDevices } = navigator;
    return await mediaDevices[kind === "screen" ? "getDisplayMedia" : "getUserMedia"](wanted);
  } catch (cause) {
    const [code, message] =
      cause instanceof DOMException && cause.name === "NotAllowedError"
        ? (["device_denied", `The ${kind} is blocked. Allow it in this site's settings.`] as const)
        : (["device_unavailable", `The ${kind} is missing, or another app is using it.`] as const);
    throw new HoldlineError(code, message, { cause });
  }
}

function release(stream: MediaStream | undefined): void {
  for (const track of stream?.getTracks() ?? []) track.stop();
}

/** The loudness of what passes through `analyser` now, from 0 (-60 dBFS or less) to 1. */
export function levelOf(analyser: AnalyserNode): number {
  const samples = new Float32Array(analyser.fftSize);
  analyser.getFloatTimeDomainData(samples);
  const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
  return Math.max(0, 1 + Math.log10(power) / 6);
}

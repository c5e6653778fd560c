import { Device } from "./devices.ts";

export type VideoSource = "camera" | "screen";

const FRAME_INTERVAL_MS = 1000;
/** The longest side of a picture. A screen gets more, so that its text can be read. */
const SIDE_PIXELS = { camera: 768, screen: 1280 };

export class Camera {
  readonly #device = new Device();
  #timer: ReturnType<typeof setInterval> | undefined;

  get stream(): MediaStream | undefined {
    return this.#device.stream;
  }

  /** Calls `send` with a JPEG in base64 once a second. */
  async start(
    source: VideoSource,
    deviceId: string | undefined,
    send: (jpeg: string) => void,
  ): Promise<MediaStream | undefined> {
    const wanted = { video: deviceId ? { deviceId: { exact: deviceId } } : true };
    const stream = await this.#device.open(source, wanted);
    if (!stream) return undefined;
    const video = document.createElement("video");
    const canvas = document.createElement("canvas");
    Object.assign(video, { srcObject: stream, muted: true, playsInline: true });
    // It rejects only if the stream stops before its first picture.
    video.play().catch(() => {});
    clearInterval(this.#timer);
    this.#timer = setInterval(() => {
      const { videoWidth, videoHeight } = video;
      if (!videoWidth) return;
      const scale = Math.min(1, SIDE_PIXELS[source] / Math.max(videoWidth, videoHeight));
      canvas.width = videoWidth * scale;
      canvas.height = videoHeight * scale;
      canvas.getContext("2d")!.drawImage(video, 0, 0, canvas.width, canvas.height);
      send(canvas.toDataURL("image/jpeg", 0.7).split(",")[1]!);
    }, FRAME_INTERVAL_MS);
    return stream;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#device.close();
  }
}

import { Buffer } from "node:buffer";
import { INPUT_RATE, viewOf } from "../../audio/pcm.ts";
import type { Call, CallState } from "../../client/call.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { AUDIO_HEADER_BYTES } from "../../protocol/frames.ts";
import { transcribe } from "../../simulator/index.ts";
import type { World } from "../world/world.ts";
import type { Arrival, Transport } from "./transport.ts";

/** The real client, for a caller or a named operator. */
export class WebTransport implements Transport {
  /** What the newest page was sent. A reload starts again from the first event. */
  events: SessionEvent[] = [];
  readonly redialledAt = [];
  readonly #world: World;
  readonly #operator: string | undefined;
  #sessionId = "";
  #call: Call | undefined;

  constructor(world: World, operator?: string) {
    this.#world = world;
    this.#operator = operator;
  }

  get open(): boolean {
    return this.#call !== undefined && this.#call.status !== "closed";
  }

  async connect(sessionId: string, restore?: CallState): Promise<void> {
    const { random } = this.#world;
    const operator = this.#operator;
    this.#sessionId = sessionId;
    const call = await this.#world
      .connect(sessionId, { restore, operator, connectTimeoutMs: 120_000 })
      .catch(() => undefined);
    this.#call = call;
    const events: SessionEvent[] = (this.events = []);
    call?.on("event", (event) => {
      events.push(event);
      const [waiting] = event.type === "receipt" && !operator ? call.view.confirmations : [];
      if (waiting && random.chance(0.8)) call.confirm(waiting.approvalId, random.chance(0.8));
    });
  }

  async reload(): Promise<void> {
    const restore = this.#call?.save();
    this.#call?.leave();
    await this.connect(this.#sessionId, restore);
  }

  sendText(text: string): void {
    this.#call?.sendText(text);
  }

  sendAudio(pcm: Uint8Array): void {
    this.#call?.sendAudio(pcm);
  }

  startSpeech(): void {
    if (this.#call?.manualActivity) this.#call.startActivity();
  }

  endSpeech(muting: boolean): boolean {
    const manual = this.#call?.manualActivity ?? false;
    if (manual) this.#call?.endActivity();
    else if (muting) this.endAudio();
    return manual || muting;
  }

  endAudio(): void {
    if (!this.#call?.manualActivity) this.#call?.endAudio();
  }

  async hangUp(): Promise<void> {
    await this.#call?.end().catch(() => undefined);
  }

  vanish(): void {
    this.#world.callerSockets.get(this.#sessionId)?.stall();
    this.#call?.leave();
  }

  read(arrivals: Arrival[]): string {
    const texts = arrivals.flatMap(({ data }) => {
      const frame = typeof data === "string" && (JSON.parse(data) as { text?: string });
      return (frame && frame.text) || [];
    });
    // A caller sends a frame again under the same number. An operator numbers each socket anew.
    const frames = new Map<number, Uint8Array>();
    for (const [index, { data }] of arrivals.entries()) {
      if (typeof data === "string") continue;
      const seq = this.#operator ? index : viewOf(data).getUint32(0, true);
      frames.set(seq, data.subarray(AUDIO_HEADER_BYTES));
    }
    return texts.join("") + (transcribe(Buffer.concat([...frames.values()]), INPUT_RATE) ?? "");
  }
}

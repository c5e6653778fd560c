/** One call on the virtual clock, with its microphone open from start to end. */
import type { Call } from "../../src/client/call.ts";
import { agent, defineApp } from "../../src/index.ts";
import type { SessionEvent } from "../../src/protocol/events.ts";
import { NO_FAULTS } from "../../src/testing/world/fault-model.ts";
import type { FaultySocket } from "../../src/testing/world/faulty-socket.ts";
import { World } from "../../src/testing/world/world.ts";
import { FRAME_MS, Microphone, MULAW, PCM, type Room } from "./microphone.ts";
import type { Utterance } from "./samples.ts";
import { NumberingModel } from "./verdict.ts";

export const CHANNELS = ["live", "live+voiceActivity", "sse", "phone"] as const;
export type Channel = (typeof CHANNELS)[number];

const LATENCY_MS = 20;
/** Twilio asks the gateway what comes next, and opens another stream. */
export const REDIAL_MS = 300;

const expert = agent({ name: "expert", instruction: "Know." });
const desk = agent({ name: "desk", instruction: "Help.", handoffs: [expert] });
const app = defineApp({ agents: [desk, expert] });

export class RoomCall {
  readonly model = new NumberingModel();
  readonly world: World;
  readonly microphone: Microphone;
  lastWordAt = 0;
  #id = "";
  #client: Call | undefined;
  #stream: FaultySocket | undefined;
  #streams = 0;

  static async dial(channel: Channel, room: Room, parkAfterSeconds?: number): Promise<RoomCall> {
    const call = new RoomCall(channel, room);
    const { world } = call;
    const config = {
      ...(channel === "sse" && { streamingMode: "sse" as const }),
      ...(parkAfterSeconds && { timeouts: { parkAfterSeconds } }),
    };
    const request = { config, channel: channel === "phone" ? "phone" : "web" };
    call.#id = await world.clock.wait(world.createSession(request));
    if (channel === "phone") call.#openStream();
    else call.#client = await world.clock.wait(world.connect(call.#id));
    // The call has a history and a handle by the time that a fault strikes.
    call.#client?.sendText("hello");
    return call;
  }

  private constructor(channel: Channel, room: Room) {
    const switches = { voiceActivity: channel === "live+voiceActivity" };
    this.world = new World({ app, script: this.model.script, switches });
    this.world.faults = { ...NO_FAULTS, latencyMs: () => LATENCY_MS };
    this.microphone = new Microphone(this.world.simulator, room, channel === "phone" ? MULAW : PCM);
  }

  get parked(): boolean {
    return this.#client?.status === "parked";
  }

  get host() {
    return this.world.session(this.#id);
  }

  say(utterance: Utterance, delayMs: number): void {
    this.microphone.say(utterance, delayMs);
    this.lastWordAt = this.world.clock.now() + delayMs + utterance.spansMs.at(-1)![1];
  }

  /** Streams what the microphone picks up for `ms`, or until `done`. */
  async listen(ms: number, done = () => false): Promise<void> {
    for (let passedMs = 0; passedMs < ms && !done(); passedMs += FRAME_MS) {
      const frame = this.microphone.read();
      this.#client?.sendAudio(frame);
      this.#stream?.send(
        JSON.stringify({
          event: "media",
          media: { payload: Buffer.from(frame).toString("base64") },
        }),
      );
      await this.world.clock.advance(FRAME_MS);
    }
  }

  /** The microphone stays open while it is fetched. */
  async journal(): Promise<SessionEvent[]> {
    let fetched = false;
    const page = this.host.stub().events({ after: 0, limit: 1000 });
    const settled = page.finally(() => (fetched = true));
    await this.listen(Infinity, () => fetched);
    return (await settled).events;
  }

  dropCaller(): void {
    this.world.callerSockets.get(this.#id)!.cut();
  }

  [Symbol.dispose](): void {
    this.world.close();
  }

  #openStream(): void {
    this.#stream = this.world.openStream(this.#id, `MZ${this.#streams++}`, {
      message: (data) => {
        if (String(data).includes('"mark"')) this.#stream?.send(data);
      },
      closed: () => void this.world.clock.after(REDIAL_MS, () => this.#openStream()),
    });
  }
}

/** A bare client of the wire protocol, in memory and on a virtual clock. */
import { Buffer } from "node:buffer";
import type { LiveServerMessage } from "@google/genai";
import type { Socket } from "../../src/protocol/ports.ts";
import {
  silence,
  Simulator,
  speak,
  type Close,
  type Connection,
  type SimulatorOptions,
} from "../../src/simulator/index.ts";
import { seededRandom, VirtualClock } from "../../src/testing/virtual-clock.ts";

export const URLS = {
  developer:
    "https://gemini.test/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent",
  vertex:
    "https://gemini.test/ws/google.cloud.aiplatform.v1beta1.LlmBidiService/BidiGenerateContent",
  sse: "https://gemini.test/v1beta/models/gemini-flash-latest:streamGenerateContent?alt=sse",
};
export const KEY = { "x-goog-api-key": "key" };
export const FRAME_BYTES = 640;

export function declare(name: string, behavior = "BLOCKING") {
  return { tools: [{ functionDeclarations: [{ name, behavior }] }] };
}

class Client {
  readonly frames: LiveServerMessage[] = [];
  readonly socket: Socket;
  readonly connection: Connection;
  closed: Close | undefined;

  constructor(socket: Socket, connection: Connection) {
    this.socket = socket;
    this.connection = connection;
    socket.listen({
      message: (data) => this.frames.push(JSON.parse(Buffer.from(data).toString())),
      closed: (code, reason) => (this.closed = { code, reason }),
    });
  }

  send(frame: object): void {
    this.socket.send(JSON.stringify(frame));
  }

  stream(pcm: Uint8Array): void {
    for (let at = 0; at < pcm.length; at += FRAME_BYTES) {
      const data = Buffer.from(pcm.subarray(at, at + FRAME_BYTES)).toString("base64");
      this.send({ realtimeInput: { audio: { data, mimeType: "audio/pcm;rate=16000" } } });
    }
  }

  say(words: string): void {
    this.stream(speak(words));
    this.stream(silence(600));
  }

  type(text: string): void {
    this.send({ realtimeInput: { text } });
  }

  answer(call: { id?: string; name?: string } | undefined, extra: object = {}): void {
    const answer = { id: call?.id, name: call?.name, response: { output: "ok" }, ...extra };
    this.send({ toolResponse: { functionResponses: [answer] } });
  }

  get calls() {
    return this.frames.flatMap((frame) => frame.toolCall?.functionCalls ?? []);
  }

  get updates() {
    return this.frames.flatMap((frame) => frame.sessionResumptionUpdate ?? []);
  }

  get handle(): string | undefined {
    return this.updates.findLast((update) => update.resumable)?.newHandle;
  }

  transcripts(side: "inputTranscription" | "outputTranscription"): string[] {
    return this.frames.flatMap((frame) => frame.serverContent?.[side]?.text ?? []);
  }

  get said(): string {
    return this.transcripts("outputTranscription").join("");
  }

  get audio(): Uint8Array {
    const parts = this.frames.flatMap((frame) => frame.serverContent?.modelTurn?.parts ?? []);
    return Buffer.concat(parts.map((part) => Buffer.from(part.inlineData?.data ?? "", "base64")));
  }

  /** The frames that mark a turn's course, by name. */
  get marks(): string[] {
    const names = /^(toolCall|toolCallCancellation|interrupted|generationComplete|turnComplete)$/;
    return this.frames.flatMap((frame) =>
      [...Object.keys(frame), ...Object.keys(frame.serverContent ?? {})].filter((key) =>
        names.test(key),
      ),
    );
  }
}

export function rig(options: SimulatorOptions = {}) {
  const clock = new VirtualClock();
  const simulator = new Simulator({ clock, random: seededRandom(1), ...options });

  async function connect(
    setup: object = {},
    platform: "developer" | "vertex" = "developer",
    model = "gemini-3.8-live",
  ): Promise<Client> {
    const dialled = await simulator.dial(URLS[platform], KEY, new AbortController().signal);
    if ("status" in dialled) throw new Error(`Refused with ${dialled.status}.`);
    const client = new Client(dialled.socket, simulator.connections.at(-1)!);
    const prefix = platform === "vertex" ? "publishers/google/" : "";
    client.send({ setup: { model: `${prefix}models/${model}`, ...setup } });
    await clock.advance(simulator.switches.setupDelayMs);
    return client;
  }

  /** Closes `client` and connects again with its newest handle. */
  function resume(client: Client, handle = client.handle): Promise<Client> {
    client.socket.close(1000, "");
    const { setup, platform } = client.connection;
    const sessionResumption = { ...setup?.sessionResumption, handle };
    return connect({ ...setup, sessionResumption }, platform);
  }

  async function post(body: object): Promise<Response> {
    return simulator.fetch(URLS.sse, { method: "POST", headers: KEY, body: JSON.stringify(body) });
  }

  /** Long enough for any short turn to end. */
  const settle = () => clock.advance(10_000);
  return { clock, simulator, connect, resume, post, settle };
}

/**
 * One connection to the Live API: dial, set up, seed, then relay until either side ends it.
 *
 * The SDK's own socket is not used, because in Workers it drops headers, puts the key in the URL
 * and decodes frames asynchronously. Here a frame is handled in the tick in which it arrives.
 */
import type { LiveClientMessage, Part } from "@google/genai";
import { INPUT_RATE } from "../audio/pcm.ts";
import { LIMITS } from "../protocol/limits.ts";
import { hasManualActivity, responseModality } from "../protocol/model-options.ts";
import type {
  LinkEvent,
  LinkSetup,
  ModelLink,
  NumberedInput,
  Scheduling,
  ToolCall,
  VideoFrame,
} from "../protocol/model.ts";
import type { JsonObject, Socket } from "../protocol/ports.ts";
import { liveUrlOf } from "./endpoints.ts";
import { classify, failureOf, reasonIn, type Refusal, unavailable } from "./failures.ts";
import { LinkEmitter, type LinkContext } from "./link-emitter.ts";
import { decodeLiveFrame, type LiveEvent } from "./live-decoder.ts";
import { type Seeding, seedingOf } from "./live-history.ts";
import { liveSetupOf, needsAlpha } from "./live-setup.ts";
import { capabilitiesOf } from "./models.ts";
import { Positions } from "./positions.ts";
import { CallIds, functionResponseOf, picturePart } from "./request.ts";
import { toBase64, type Wire } from "./wire.ts";

/** Asking the socket is a call into the runtime, which need not be paid for on every frame. */
const CHECK_UNREAD_EVERY_BYTES = 64 * 1024;
const MAX_WAITING_NOTES = 32;

const AUDIO_BYTES_PER_MS = (INPUT_RATE * 2) / 1000;
/** Base64 needs no escaping, so an audio frame is three strings joined. */
const AUDIO_OPENING = `{"realtimeInput":{"audio":{"mimeType":"audio/pcm;rate=${INPUT_RATE}","data":"`;
const AUDIO_CLOSING = '"}}}';

/** Gemini takes speech to be over after 500 to 800 ms of silent audio, unless it is set otherwise. */
const USUAL_SILENCE_MS = 800;
const SILENCE_MARGIN_MS = 200;
const SILENT_CHUNK_MS = 100;
const SILENT_CHUNK = new Uint8Array(SILENT_CHUNK_MS * AUDIO_BYTES_PER_MS);

export class LiveLink implements ModelLink {
  readonly #context: LinkContext;
  readonly #setup: LinkSetup;
  readonly #seeding: Seeding;
  readonly #emitter: LinkEmitter;
  readonly #wantsAudio: boolean;
  readonly #callIds = new CallIds();
  /** Cleared once the socket is here, which workerd would otherwise abort with its dial. */
  #dialling: AbortController | undefined;
  #socket: Socket | undefined;
  #ready = false;
  /** The key or token and every handle, any of which a close reason may quote. */
  readonly #secrets: string[];
  #uncheckedBytes = 0;
  #waitingNotes: string[] = [];
  #hadTurn = false;
  /** The newest video frame that no typed question has carried. */
  #picture: VideoFrame | undefined;

  /** Messages count from 1 after the set-up, as they do for `lastConsumedClientMessageIndex`. */
  #messageIndex = 0;
  /** The last seed, note or answer. Unlike input, these are not replayed after a resume. */
  #contextIndex = 0;
  #audioBytes = 0;
  readonly #byMessage = new Positions();
  readonly #byAudioByte = new Positions();

  constructor(context: LinkContext, setup: LinkSetup, onEvent: (event: LinkEvent) => void) {
    this.#context = context;
    this.#setup = setup;
    this.#seeding = seedingOf(setup, context.credential.platform);
    this.#wantsAudio = responseModality(setup.options) === "AUDIO";
    this.#secrets = "handle" in setup.start ? [setup.start.handle] : [];
    this.#emitter = new LinkEmitter(context, onEvent, () => {
      this.#ready = false;
      this.#dialling?.abort();
      this.#socket?.close(1000, "");
    });
    this.#dialling = new AbortController();
    this.#connect(this.#dialling.signal).catch((error) => this.#emitter.fail(failureOf(error)));
  }

  send(input: NumberedInput): void {
    if (!this.#ready) return;
    const indexBefore = this.#messageIndex;
    if (input.type === "audio") this.#sendAudio(input.pcm, input.seq);
    else if (input.type === "text") this.#ask(input.text);
    else this.#sendSignal(input.type);
    if (this.#messageIndex > indexBefore) this.#byMessage.record(this.#messageIndex, 1, input.seq);
  }

  sendVideo(frame: VideoFrame): void {
    const { mimeType, data } = (this.#picture = frame);
    this.#sendMessage({ realtimeInput: { video: { mimeType, data: toBase64(data) } } });
  }

  tell(text: string, reply: boolean): void {
    if (reply) this.#prompt(text);
    else if (this.#takesNotes()) this.#sendContent([{ text }], false);
    else this.#waitingNotes = [...this.#waitingNotes, text].slice(-MAX_WAITING_NOTES);
    this.#contextIndex = this.#messageIndex;
  }

  answer(call: ToolCall, response: JsonObject, scheduling?: Scheduling): void {
    const { model, tools } = this.#setup;
    const { nonBlockingTools } = capabilitiesOf(model);
    const background =
      nonBlockingTools !== "never" &&
      tools.some(({ name, blocking }) => name === call.name && !blocking);
    const schedules = background && nonBlockingTools === "optional";
    const answer = { ...functionResponseOf(call, response), ...(schedules && { scheduling }) };
    // A background result is due at once, so one with no id has to say which call it is for.
    if (background && !answer.id) answer.response = { ...response, arguments: call.args };
    this.#callIds.answer(call, !background, () => {
      this.#sendMessage({ toolResponse: { functionResponses: [answer] } });
      this.#contextIndex = this.#messageIndex;
    });
  }

  close(): void {
    this.#emitter.close();
  }

  async #connect(signal: AbortSignal): Promise<void> {
    const { credential, auth, dial } = this.#context;
    const opening = JSON.stringify({ setup: liveSetupOf(this.#setup, credential, this.#seeding) });
    const pending = auth.proof(signal);
    const { headers, secret } = pending instanceof Promise ? await pending : pending;
    signal.throwIfAborted();
    this.#secrets.push(secret);

    const result = await dial(
      liveUrlOf(credential, this.#setup.model, needsAlpha(this.#setup)),
      headers,
      signal,
    );
    this.#dialling = undefined;
    if ("status" in result) return this.#refused(result.status, reasonIn(result.body), "setup");
    const { socket } = result;
    socket.listen({
      message: (data) => {
        for (const event of decodeLiveFrame(data)) this.#receive(event);
      },
      closed: (code, reason) => {
        const settingUp = "handle" in this.#setup.start ? "resume" : "setup";
        this.#refused(code, reason, this.#ready ? "running" : settingUp);
      },
    });
    if (!this.#emitter.alive) return socket.close(1000, "");
    this.#socket = socket;
    socket.send(opening);
  }

  #refused(code: number, reason: string, stage: Refusal["stage"]): void {
    this.#emitter.fail(classify({ code, reason, stage, secrets: this.#secrets }));
  }

  #receive(event: LiveEvent): void {
    if (!this.#ready) {
      if (event.type === "ready" && this.#emitter.alive) this.#begin();
      return;
    }
    switch (event.type) {
      case "audio":
        if (this.#wantsAudio) this.#emitter.emit(event);
        return;
      case "activity":
        return this.#reportActivity(event.speaking, event.offsetMs);
      case "handle":
        return this.#reportHandle(event.handle, event.messageIndex);
      case "toolCalls":
        return this.#emitter.emit({ type: "toolCalls", calls: this.#callIds.fill(event.calls) });
      case "toolCancellation":
        return this.#emitter.emit({ ...event, ids: this.#callIds.cancelled(event.ids) });
      case "turnComplete":
        this.#turnEnded();
        return this.#emitter.emit(event);
      case "ready":
        return;
      default:
        return this.#emitter.emit(event);
    }
  }

  #begin(): void {
    this.#ready = true;
    const { clientContent } = this.#seeding;
    if (clientContent) this.#sendMessage({ clientContent });
    this.#contextIndex = this.#messageIndex;
    this.#emitter.emit({ type: "ready" });
  }

  #turnEnded(): void {
    this.#hadTurn = true;
    if (this.#takesNotes()) for (const note of this.#waitingNotes.splice(0)) this.tell(note, false);
  }

  #reportActivity(speaking: boolean, offsetMs = Infinity): void {
    // Speech ends with the byte before its offset. After a resume, nothing says whether offsets
    // count from this connection or from the first, and no position is better than a wrong one.
    const byte = offsetMs * AUDIO_BYTES_PER_MS - (speaking ? 0 : 1);
    // An end may be rounded up, but a start beyond the audio lies in a frame that is yet to be sent.
    const sent = byte < this.#audioBytes + (speaking ? 0 : AUDIO_BYTES_PER_MS);
    const known = "history" in this.#setup.start && sent;
    const seq = known ? this.#byAudioByte.seqAt(byte) : undefined;
    this.#emitter.emit({ type: "activity", speaking, ...(seq ? { seq } : {}) });
  }

  #reportHandle(handle: string, messageIndex: number): void {
    this.#secrets.push(handle);
    const incomplete = this.#seeding.quoted || this.#waitingNotes.length > 0;
    if (this.#setup.options.sessionResumption === false || incomplete) return;
    if (this.#context.credential.platform === "developer") {
      return this.#emitter.emit({ type: "handle", handle });
    }
    if (messageIndex < this.#contextIndex || messageIndex > this.#messageIndex) return;
    const through = this.#byMessage.seqAt(messageIndex);
    if (through !== undefined) this.#emitter.emit({ type: "handle", handle, through });
  }

  #sendAudio(pcm: Uint8Array, seq: number): void {
    if (pcm.length === 0) return;
    this.#byAudioByte.record(this.#audioBytes, pcm.length, seq);
    this.#writeAudio(pcm);
  }

  #writeAudio(pcm: Uint8Array): void {
    this.#audioBytes += pcm.length;
    this.#write(AUDIO_OPENING + toBase64(pcm) + AUDIO_CLOSING);
  }

  /** Each kind of speech detection has its own signals, and Gemini hangs up on the other's. */
  #sendSignal(signal: "audioStreamEnd" | "activityStart" | "activityEnd"): void {
    const manual = hasManualActivity(this.#setup.options);
    if (signal === "audioStreamEnd") {
      if (!manual) this.#endStream();
    } else if (manual) {
      this.#sendMessage({ realtimeInput: { [signal]: {} } });
    }
  }

  /**
   * Some models ignore `audioStreamEnd`, and end speech only on silent audio. That audio is no
   * input of the caller's, so a position inside it names the input before it.
   */
  #endStream(): void {
    const detection = this.#setup.options.realtimeInputConfig?.automaticActivityDetection;
    const silenceMs = (detection?.silenceDurationMs || USUAL_SILENCE_MS) + SILENCE_MARGIN_MS;
    for (let ms = 0; ms < silenceMs; ms += SILENT_CHUNK_MS) this.#writeAudio(SILENT_CHUNK);
    this.#sendMessage({ realtimeInput: { audioStreamEnd: true } });
  }

  #takesNotes(): boolean {
    const { clientContent } = capabilitiesOf(this.#setup.model);
    return clientContent === "anytime" || (clientContent === "afterFirstTurn" && this.#hadTurn);
  }

  /** A typed question does not see realtime video. */
  #ask(text: string): void {
    this.#prompt(text, this.#picture ? [picturePart(this.#picture)] : []);
    this.#picture = undefined;
  }

  #prompt(text: string, pictures: Part[] = []): void {
    const texts = [...this.#waitingNotes.splice(0), text];
    if (capabilitiesOf(this.#setup.model).clientContent === "seedOnly") {
      return this.#sendMessage({ realtimeInput: { text: texts.join("\n\n") } });
    }
    this.#sendContent([...pictures, ...texts.map((it) => ({ text: it }))], true);
  }

  #sendContent(parts: Part[], turnComplete: boolean): void {
    this.#sendMessage({ clientContent: { turns: [{ role: "user", parts }], turnComplete } });
  }

  #sendMessage(message: Wire<LiveClientMessage>): void {
    if (this.#ready) this.#write(JSON.stringify(message));
  }

  #write(frame: string): void {
    this.#socket?.send(frame);
    this.#messageIndex++;
    this.#uncheckedBytes += frame.length;
    if (this.#uncheckedBytes < CHECK_UNREAD_EVERY_BYTES) return;
    this.#uncheckedBytes = 0;
    if ((this.#socket?.bufferedBytes() ?? 0) > LIMITS.unreadBytes) {
      this.#emitter.failSoon(unavailable("Gemini stopped reading from the connection."));
    }
  }
}

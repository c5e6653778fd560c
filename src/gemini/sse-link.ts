/**
 * The model port over plain streaming generation, behaving as a Live connection does.
 *
 * A turn is one request, or several when tools are called: generating → awaiting answers →
 * generating → … → complete. Input that cannot start a turn yet waits for the next one. Speech is
 * transcribed by a second request that runs beside the first, and the answer is held until that is
 * in, so the caller's words are always reported before the reply to them.
 */
import type { Part } from "@google/genai";
import type {
  LinkEvent,
  LinkSetup,
  ModelLink,
  NumberedInput,
  ToolCall,
  VideoFrame,
} from "../protocol/model.ts";
import type { JsonObject } from "../protocol/ports.ts";
import { failureOf, unavailable } from "./failures.ts";
import { LinkEmitter, type LinkContext } from "./link-emitter.ts";
import { CallIds, functionResponseOf, instructionOf, samplingOf, toolsOf } from "./request.ts";
import { Answer } from "./sse-answer.ts";
import { openStream } from "./sse-client.ts";
import { Contents } from "./sse-contents.ts";
import { Segmenter, transcribe } from "./sse-speech.ts";
import { toBase64 } from "./wire.ts";

const MAX_WAITING_PARTS = 256;
const MAX_TRANSCRIPTIONS = 16;
const BACKLOG = unavailable("Gemini fell too far behind the input.");
/** Every call in the contents needs a response, and a cancelled one may still have had its effect. */
const CUT_OFF = { error: "The caller spoke before this call returned. Its outcome is not known." };

interface Turn {
  abort: AbortController;
  /** While generating. */
  answer?: Answer;
  /** While awaiting answers. */
  calls: { call: ToolCall; response?: JsonObject }[];
}

export class SseLink implements ModelLink {
  readonly #context: LinkContext;
  readonly #setup: LinkSetup;
  readonly #emitter: LinkEmitter;
  readonly #contents: Contents;
  readonly #segmenter: Segmenter;
  readonly #callIds = new CallIds();
  readonly #transcriptions = new Set<AbortController>();
  /** Settles once all speech so far has been reported, in spoken order. */
  #heard: Promise<void> = Promise.resolve();
  #turn: Turn | undefined;
  #waiting: Part[] = [];
  #replyOwed = false;
  #picture: VideoFrame | undefined;

  constructor(context: LinkContext, setup: LinkSetup, onEvent: (event: LinkEvent) => void) {
    this.#context = context;
    this.#setup = setup;
    this.#contents = new Contents(setup);
    this.#emitter = new LinkEmitter(context, onEvent, () => {
      this.#turn?.abort.abort();
      for (const transcription of this.#transcriptions) transcription.abort();
    });
    this.#segmenter = new Segmenter(setup.options, {
      started: (seq) => {
        this.#emit({ type: "activity", speaking: true, seq });
        this.#interrupt();
      },
      ended: (seq, audio) => {
        this.#emit({ type: "activity", speaking: false, seq });
        if (audio) this.#takeSpeech(audio);
        else this.#startTurn();
      },
    });
    this.#emit({ type: "ready" });
  }

  send(input: NumberedInput): void {
    if (!this.#emitter.alive) return;
    if (input.type !== "text") return this.#segmenter.push(input);
    this.#interrupt();
    this.#take({ text: input.text }, true);
  }

  /** Only the newest frame goes with the next turn. */
  sendVideo(frame: VideoFrame): void {
    this.#picture = frame;
  }

  tell(text: string, reply: boolean): void {
    this.#take({ text }, reply);
  }

  answer(call: ToolCall, response: JsonObject): void {
    const turn = this.#turn;
    const open = turn?.calls.find((entry) => entry.call.id === call.id && !entry.response);
    if (!turn || !open || !this.#emitter.alive) return;
    open.response = response;
    if (turn.calls.some((entry) => !entry.response)) return;
    this.#closeCalls(turn);
    this.#generate(turn);
  }

  close(): void {
    this.#emitter.close();
  }

  /** Events arise inside the owner's own calls, and must reach it after those have returned. */
  #emit(event: LinkEvent): void {
    queueMicrotask(() => this.#emitter.emit(event));
  }

  #fail(error: unknown): void {
    queueMicrotask(() => this.#emitter.fail(failureOf(error)));
  }

  #take(part: Part, reply: boolean): void {
    if (this.#waiting.length >= MAX_WAITING_PARTS) {
      if (this.#replyOwed) return this.#emitter.failSoon(BACKLOG);
      // Only silent notes wait, as from a tool that streams to an idle caller. The oldest gives way.
      this.#waiting.shift();
    }
    this.#waiting.push(part);
    this.#replyOwed ||= reply;
    this.#startTurn();
  }

  #takeSpeech(audio: Part): void {
    if (this.#transcriptions.size >= MAX_TRANSCRIPTIONS) return this.#emitter.failSoon(BACKLOG);
    const abort = new AbortController();
    this.#transcriptions.add(abort);
    const transcript = transcribe(this.#context, this.#setup, audio, abort.signal);
    this.#heard = Promise.all([transcript, this.#heard]).then(
      ([{ text, usage }]) => {
        this.#transcriptions.delete(abort);
        this.#contents.standIn(audio, text || "[sound without words]");
        if (text) this.#emit({ type: "heard", text, finished: true });
        if (usage) this.#emit({ type: "usage", usage });
      },
      (error: unknown) => this.#fail(error),
    );
    this.#take(audio, true);
  }

  #startTurn(): void {
    if (this.#turn || !this.#replyOwed || this.#segmenter.speaking || !this.#emitter.alive) return;
    const parts = this.#waiting.splice(0);
    if (this.#picture) {
      const { mimeType, data } = this.#picture;
      const picture = { inlineData: { mimeType, data: toBase64(data) } };
      this.#contents.standIn(picture, "[a frame of the caller's video]");
      parts.unshift(picture);
    }
    this.#picture = undefined;
    this.#replyOwed = false;
    this.#contents.compact();
    this.#contents.add("user", parts);
    this.#turn = { abort: new AbortController(), calls: [] };
    this.#generate(this.#turn);
  }

  #generate(turn: Turn): void {
    const answer = (turn.answer = new Answer());
    this.#stream(turn, answer).catch((error: unknown) => {
      if (turn.abort.signal.aborted) return;
      this.#reportUsage(answer);
      this.#fail(error);
    });
  }

  async #stream(turn: Turn, answer: Answer): Promise<void> {
    const setup = this.#setup;
    const { labels, serviceTier, safetySettings } = setup.options;
    const { signal } = turn.abort;
    const config = {
      systemInstruction: instructionOf(setup),
      tools: toolsOf(setup),
      ...samplingOf(setup.options),
      labels,
      serviceTier,
      safetySettings,
    };
    const request = { model: setup.model, contents: this.#contents.snapshot(), config, signal };
    const [chunks] = await Promise.all([openStream(this.#context, request), this.#heard]);
    for await (const chunk of chunks) {
      signal.throwIfAborted();
      for (const event of answer.add(chunk)) this.#emit(event);
    }
    signal.throwIfAborted();
    answer.assertWhole();
    this.#finish(turn, answer);
  }

  #finish(turn: Turn, answer: Answer): void {
    const { reason, sources } = answer;
    turn.answer = undefined;
    if (answer.promptBlocked) this.#contents.dropLastExchange();
    else if (reason === "STOP") this.#contents.add("model", answer.parts);
    else this.#keepWords(answer);
    if (sources.length > 0) this.#emit({ type: "sources", sources });
    this.#reportUsage(answer);

    const calls = this.#callIds.fill(answer.calls());
    turn.calls = calls.map((call) => ({ call }));
    if (calls.length > 0) return this.#emit({ type: "toolCalls", calls });
    this.#turn = undefined;
    this.#emit({ type: "generationComplete" });
    this.#emit({ type: "turnComplete", more: false, ...(reason !== "STOP" && { reason }) });
    this.#startTurn();
  }

  #interrupt(): void {
    const turn = this.#turn;
    const { activityHandling } = this.#setup.options.realtimeInputConfig ?? {};
    if (!turn || activityHandling === "NO_INTERRUPTION") return;
    this.#turn = undefined;
    turn.abort.abort();
    const ids = turn.calls.filter(({ response }) => !response).map(({ call }) => call.id);
    if (ids.length > 0) this.#emit({ type: "toolCancellation", ids });
    this.#closeCalls(turn);
    this.#emit({ type: "interrupted" });
    if (turn.answer) {
      this.#keepWords(turn.answer);
      this.#reportUsage(turn.answer);
    }
    this.#emit({ type: "turnComplete", more: false });
  }

  #closeCalls(turn: Turn): void {
    const responses = turn.calls.splice(0).map(({ call, response = CUT_OFF }) => ({
      functionResponse: functionResponseOf(call, response),
    }));
    this.#contents.add("user", responses);
  }

  /** Of an unfinished answer the model remembers what was shown, and no call. */
  #keepWords({ text }: Answer): void {
    if (text) this.#contents.add("model", [{ text }]);
  }

  #reportUsage({ usage }: Answer): void {
    if (usage) this.#emit({ type: "usage", usage });
  }
}

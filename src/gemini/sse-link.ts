/**
 * The model port over plain streaming generation, behaving as a Live connection does.
 *
 * A turn is one request, or several when tools are called: generating → awaiting answers →
 * generating → … → complete. Input that cannot start a turn yet waits for the next one.
 *
 * Sound is a question only once its transcript has words, and no turn starts while a transcript is
 * due, so the caller's words are always reported before the reply to them. To save the wait, that
 * reply is requested beside the transcript. Plain speech cuts an answer off at once, and if it
 * turns out to hold no words, the answer is given again.
 *
 * A room whose sounds keep having no words would hold every answer up. There, an answer starts and
 * goes on through any newer sound until that sound has words, and only its tool calls wait.
 */
import type { Content, Part } from "@google/genai";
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
import {
  CallIds,
  functionResponseOf,
  instructionOf,
  picturePart,
  samplingOf,
  toolsOf,
} from "./request.ts";
import { Answer, BLOCKED } from "./sse-answer.ts";
import { openStream } from "./sse-client.ts";
import { Contents } from "./sse-contents.ts";
import type { EndedSound } from "./sse-segmenter.ts";
import { Speech } from "./sse-speech.ts";

const MAX_WAITING_PARTS = 256;
const BACKLOG = unavailable("Gemini fell too far behind the input.");
/** Every call in the contents needs a response, and a cancelled one may still have had its effect. */
const CUT_OFF = { error: "The caller spoke before this call returned. Its outcome is not known." };

type Chunks = ReturnType<typeof openStream>;

/** The first request of a turn that has not started. It is good if `parts` are what then waits. */
interface Prefetch {
  parts: Part[];
  /** Made for a typed message, on the guess that the sound before it has no words. */
  forMessage: boolean;
  picture: Part | undefined;
  abort: AbortController;
  chunks: Chunks;
}

interface Turn {
  abort: AbortController;
  /** Whether any of its answer has been reported. Thoughts and half-made calls are not. */
  shown: boolean;
  /** Until then, news of input that it does not answer waits, or it would seem to. */
  laterInput: LinkEvent[];
  /** It gives an answer again, after a sound with no words cut that answer off. */
  repeated: boolean;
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
  readonly #speech: Speech;
  readonly #callIds = new CallIds();
  #turn: Turn | undefined;
  /** Input for the next turn. A sound stands before any message that was typed into it. */
  #waiting: Part[] = [];
  #replyOwed = false;
  #picture: Part | undefined;
  #prefetch: Prefetch | undefined;
  /** What was shown of an answer that sound cut off, until that sound proves to be a question. */
  #cut: { text: string } | undefined;

  constructor(context: LinkContext, setup: LinkSetup, onEvent: (event: LinkEvent) => void) {
    this.#context = context;
    this.#setup = setup;
    this.#contents = new Contents(setup);
    this.#emitter = new LinkEmitter(context, onEvent, () => {
      this.#turn?.abort.abort();
      this.#dropPrefetch();
      this.#speech.close();
    });
    this.#speech = new Speech(context, setup, {
      marked: () => this.#interrupt(),
      repeating: () => this.#turn?.repeated ?? this.#cut !== undefined,
      hasWords: () => this.#dropPrefetch(),
      ended: (sound) => this.#takeSound(sound),
      activity: (speaking, seq) => this.#emitInput({ type: "activity", speaking, seq }),
      transcribed: (audio, text) => this.#takeTranscript(audio, text),
      usage: (usage) => this.#emit({ type: "usage", usage }),
      overloaded: () => this.#emitter.failSoon(BACKLOG),
      failed: (error) => this.#fail(error),
    });
    this.#emit({ type: "ready" });
  }

  send(input: NumberedInput): void {
    if (!this.#emitter.alive) return;
    if (input.type === "text") return this.#takeMessage({ text: input.text });
    const speech = this.#speech;
    speech.push(input);
    // Calls are cancelled only by words, since they cannot be made again as an answer can.
    if (speech.speaking && !speech.noisy && this.#turn?.answer) this.#interrupt();
    this.#startTurn();
  }

  /** Only the newest frame goes with the next turn. */
  sendVideo(frame: VideoFrame): void {
    this.#picture = picturePart(frame);
    this.#contents.standIn(this.#picture, "[a frame of the caller's video]");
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

  #emitInput(event: LinkEvent): void {
    if (this.#turn?.shown === false) this.#turn.laterInput.push(event);
    else this.#emit(event);
  }

  #markShown(turn: Turn): void {
    turn.shown = true;
    for (const event of turn.laterInput.splice(0)) this.#emit(event);
  }

  #fail(error: unknown): void {
    queueMicrotask(() => this.#emitter.fail(failureOf(error)));
  }

  #take(part: Part, reply: boolean, before?: Part): void {
    if (this.#waiting.length >= MAX_WAITING_PARTS) {
      if (this.#replyOwed || this.#speech.untranscribed.size > 0)
        return this.#emitter.failSoon(BACKLOG);
      // Only silent notes wait, as from a tool that streams to an idle caller. The oldest gives way.
      this.#waiting.shift();
    }
    // No turn starts while a message waits for its sound, so `before` is still here.
    this.#waiting.splice(before ? this.#waiting.indexOf(before) : Infinity, 0, part);
    this.#replyOwed ||= reply;
    this.#startTurn();
  }

  #takeMessage(message: Part): void {
    const speech = this.#speech;
    speech.overtake(message);
    this.#interrupt();
    this.#take(message, true);
    // Sound that holds a message up, and is not plain speech, is usually the room's.
    const judged = this.#waiting.filter((part) => !speech.untranscribed.has(part));
    if (!this.#turn && !speech.speaking) this.#startPrefetch(judged, true);
  }

  #takeSound({ audio, before }: EndedSound): void {
    this.#take(audio, false, before);
    if (!this.#turn && !this.#prefetch?.forMessage && this.#speech.untranscribed.size === 1)
      this.#startPrefetch([...this.#waiting], false);
  }

  #takeTranscript(audio: Part, text: string): void {
    if (text) {
      this.#interrupt();
      this.#contents.standIn(audio, text);
      this.#replyOwed = true;
    } else {
      this.#waiting = this.#waiting.filter((part) => part !== audio);
      if (this.#prefetch?.parts.includes(audio)) this.#dropPrefetch();
    }
    this.#emitInput({ type: "inputTranscript", text });
    this.#startTurn();
  }

  #startPrefetch(parts: Part[], forMessage: boolean): void {
    this.#dropPrefetch();
    if (!this.#emitter.alive) return;
    const [picture, abort] = [this.#picture, new AbortController()];
    this.#contents.compact();
    const question = { role: "user", parts: picture ? [picture, ...parts] : parts };
    const shown = this.#cut?.text ? [{ role: "model", parts: [{ text: this.#cut.text }] }] : [];
    const chunks = this.#request([...this.#contents.snapshot(), ...shown, question], abort.signal);
    // Its failure matters only to the turn that takes it.
    chunks.catch(() => {});
    this.#prefetch = { parts, forMessage, picture, abort, chunks };
  }

  #dropPrefetch(): void {
    this.#prefetch?.abort.abort();
    this.#prefetch = undefined;
  }

  #startTurn(): void {
    if (this.#turn || !(this.#replyOwed || this.#cut) || !this.#emitter.alive) return;
    const { speaking, overtaken, noisy, untranscribed } = this.#speech;
    const firstDue = this.#waiting.findIndex((part) => untranscribed.has(part));
    const later = firstDue === -1 ? [] : this.#waiting.slice(firstDue);
    // A noisy room may never be without sound, so there only a message waits, for the sound before it.
    const waits = noisy
      ? later.some((part) => !untranscribed.has(part))
      : speaking || later.length > 0;
    if (waits || overtaken) return;
    if (this.#replyOwed) return this.#answerWaiting(this.#waiting.length - later.length);
    this.#cut = undefined;
    this.#dropPrefetch();
    this.#beginTurn({ abort: new AbortController(), repeated: true });
  }

  #answerWaiting(count: number): void {
    const parts = this.#waiting.splice(0, count);
    const guessed = this.#prefetch?.parts;
    const fits = guessed?.length === count && guessed.every((part, index) => part === parts[index]);
    if (!fits) this.#dropPrefetch();
    const prefetch = this.#prefetch;
    this.#prefetch = undefined;
    const { picture, abort } = prefetch ?? { picture: this.#picture, abort: new AbortController() };
    if (picture === this.#picture) this.#picture = undefined;
    if (this.#cut) this.#keepWords(this.#cut.text);
    this.#cut = undefined;
    this.#replyOwed = false;
    this.#contents.compact();
    this.#contents.add("user", picture ? [picture, ...parts] : parts);
    this.#beginTurn({ abort, repeated: false }, prefetch?.chunks);
  }

  #beginTurn(turn: Pick<Turn, "abort" | "repeated">, chunks?: Chunks): void {
    this.#turn = { ...turn, shown: false, laterInput: [], calls: [] };
    this.#generate(this.#turn, chunks);
  }

  #generate(
    turn: Turn,
    chunks = this.#request(this.#contents.snapshot(), turn.abort.signal),
  ): void {
    const answer = (turn.answer = new Answer());
    this.#stream(turn, answer, chunks).catch((error: unknown) => {
      if (turn.abort.signal.aborted) return;
      this.#reportUsage(answer);
      this.#fail(error);
    });
  }

  async #request(contents: Content[], signal: AbortSignal): Chunks {
    const setup = this.#setup;
    const { labels, serviceTier, safetySettings } = setup.options;
    const config = {
      systemInstruction: instructionOf(setup),
      tools: toolsOf(setup, this.#context.credential.platform),
      ...samplingOf(setup.options),
      labels,
      serviceTier,
      safetySettings,
    };
    return openStream(this.#context, { model: setup.model, contents, config, signal });
  }

  async #stream(turn: Turn, answer: Answer, chunks: Chunks): Promise<void> {
    const { signal } = turn.abort;
    for await (const chunk of await chunks) {
      signal.throwIfAborted();
      const events = answer.add(chunk);
      for (const event of events) this.#emit(event);
      if (events.some(({ type }) => type !== "working")) this.#markShown(turn);
    }
    // Speech has not cut this answer off, and the caller may be in the middle of saying stop.
    if (this.#speech.noisy && answer.calls().length > 0) await this.#speech.settled();
    signal.throwIfAborted();
    answer.assertWhole();
    this.#finish(turn, answer);
  }

  #finish(turn: Turn, answer: Answer): void {
    const { reason, sources } = answer;
    turn.answer = undefined;
    if (answer.promptBlocked) this.#contents.replaceLastExchange(BLOCKED.question);
    if (reason === "STOP") this.#contents.add("model", answer.parts);
    else this.#keepWords(answer.text + (answer.refused ? BLOCKED.answer : ""));
    if (sources.length > 0) this.#emit({ type: "sources", sources });
    this.#reportUsage(answer);

    const calls = this.#callIds.fill(answer.calls());
    turn.calls = calls.map((call) => ({ call }));
    if (calls.length > 0) this.#emit({ type: "toolCalls", calls });
    this.#markShown(turn);
    if (calls.length > 0) return;
    this.#turn = undefined;
    this.#emit({ type: "generationComplete" });
    this.#emit({ type: "turnComplete", more: false, ...(reason !== "STOP" && { reason }) });
    this.#startTurn();
  }

  #interrupt(): void {
    const turn = this.#turn;
    const { activityHandling } = this.#setup.options.realtimeInputConfig ?? {};
    // Nobody notices the loss of an answer that has not begun.
    if (!turn || (turn.shown && activityHandling === "NO_INTERRUPTION")) return;
    this.#turn = undefined;
    turn.abort.abort();
    const { shown } = turn;
    this.#markShown(turn);
    const ids = turn.calls.filter(({ response }) => !response).map(({ call }) => call.id);
    if (ids.length > 0) this.#emit({ type: "toolCancellation", ids });
    this.#closeCalls(turn);
    this.#cut = { text: turn.answer?.text ?? "" };
    if (shown) this.#emit({ type: "interrupted" });
    if (turn.answer) this.#reportUsage(turn.answer);
    if (shown) this.#emit({ type: "turnComplete", more: false });
  }

  #closeCalls(turn: Turn): void {
    const responses = turn.calls.splice(0).map(({ call, response = CUT_OFF }) => ({
      functionResponse: functionResponseOf(call, response),
    }));
    this.#contents.add("user", responses);
  }

  /** Of an unfinished answer the model remembers what was shown, and no call. */
  #keepWords(text: string): void {
    if (text) this.#contents.add("model", [{ text }]);
  }

  #reportUsage({ usage }: Answer): void {
    if (usage) this.#emit({ type: "usage", usage });
  }
}

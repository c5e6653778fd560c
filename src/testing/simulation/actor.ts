import { Buffer } from "node:buffer";
import type { Call } from "../../client/call.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { hiss, silence, speak } from "../../simulator/index.ts";
import type { NewSessionOptions, World } from "../world/world.ts";
import { COMMANDS } from "./app.ts";
import { pick } from "./fault-injector.ts";

const BYTES_PER_MS = 32;
const ROOM_FRAME_MS = 300;
const NOISE = hiss(ROOM_FRAME_MS);
/** Long enough to part two runs of sound, and too short to end an utterance. */
const QUIET = silence(ROOM_FRAME_MS);

interface Utterance {
  text: string;
  /** How it starts, which no other utterance does. */
  tag: string;
  spoken: boolean;
  at: number;
}

/** A caller who talks through the real client, and remembers what it said and was sent. */
export class Actor {
  readonly userId: string;
  readonly utterances: Utterance[] = [];
  /** What the newest page was sent. A reload starts again from the first event. */
  events: SessionEvent[] = [];
  sessionId = "";
  /** It stopped listening, or hung up, before everything that it said had been answered. */
  leftEarly = false;
  /** Its microphone has sent sound that was not speech. */
  madeNoise = false;
  #call: Call | undefined;
  readonly #world: World;
  readonly #tag: string;
  readonly #note: (line: string) => void;

  constructor(world: World, tag: string, userId: string, note: (line: string) => void) {
    this.#world = world;
    this.#tag = tag;
    this.userId = userId;
    this.#note = note;
  }

  get call(): Call | undefined {
    return this.#call?.status === "closed" ? undefined : this.#call;
  }

  async dial(options: NewSessionOptions): Promise<void> {
    const world = this.#world;
    while (!this.sessionId) {
      const creation = world.createSession({ ...options, userId: this.userId });
      this.sessionId = await creation.catch(() => "");
    }
    await this.#connect();
  }

  /** Talks at any moment: over the agent, into a dead line, or twice with no answer between. */
  async talk(utterances: number): Promise<void> {
    const { random, clock } = this.#world;
    const commandRate = pick(random, [0, 0.5, 0.9]);
    const commands = COMMANDS.filter(() => random.chance(0.5));
    const noiseRate = pick(random, [undefined, undefined, 0, 0.2, 1]);
    for (let left = utterances; left > 0 && this.call; left--) {
      const commanding = commands.length > 0 && random.chance(commandRate);
      const words = commanding
        ? ` ${pick(random, commands)} ${random.int(1, 2)}`
        : pick(random, ["", "?", " and so on"]);
      await this.say(words, random.chance(0.7));
      const pauseMs = pick(random, [0, 150, 600, 1500, 3000, 3000]);
      await (noiseRate === undefined ? clock.sleep(pauseMs) : this.#listen(pauseMs, noiseRate));
      if (random.chance(0.05)) await this.#reload();
    }
  }

  /** Says nothing, with the microphone open. */
  async #listen(durationMs: number, noiseRate: number): Promise<void> {
    const { random, clock } = this.#world;
    for (let leftMs = durationMs; leftMs >= ROOM_FRAME_MS; leftMs -= ROOM_FRAME_MS) {
      const noisy = random.chance(noiseRate);
      this.madeNoise ||= noisy;
      await clock.sleep(ROOM_FRAME_MS);
      this.call?.sendAudio(noisy ? NOISE : QUIET);
    }
  }

  async say(words: string, spoken: boolean): Promise<string> {
    const { random, clock } = this.#world;
    const text = `${this.#tag}${this.utterances.length}${words};`;
    const call = this.call;
    if (!call) return text;
    this.utterances.push({ text, tag: /^\w+\W/.exec(text)![0], spoken, at: clock.now() });
    this.#note(`${spoken ? "speak" : "type"} "${text}"`);
    if (!spoken) {
      call.sendText(text);
      return text;
    }
    const frameMs = pick(random, [20, 40, 100, 100]);
    const phrases = random.chance(0.3) ? text.split(/(?<= )/) : [text];
    const speech = Buffer.concat(phrases.flatMap((phrase) => [QUIET, speak(phrase)]).slice(1));
    if (call.manualActivity) call.startActivity();
    for (let at = 0; at < speech.length; at += frameMs * BYTES_PER_MS) {
      call.sendAudio(speech.subarray(at, at + frameMs * BYTES_PER_MS));
      await clock.sleep(frameMs);
    }
    if (call.manualActivity || random.chance(0.5)) {
      if (call.manualActivity) call.endActivity();
      else call.endAudio();
      return text;
    }
    for (let left = 3; left > 0; left--) {
      await clock.sleep(200);
      call.sendAudio(silence(200));
    }
    return text;
  }

  async hangUp(): Promise<void> {
    this.#note(`${this.#tag} hangs up`);
    await this.call?.end().catch(() => undefined);
  }

  vanish(): void {
    this.#note(`${this.#tag} vanishes`);
    this.#world.callerSockets.get(this.sessionId)?.stall();
    this.call?.leave();
  }

  async #reload(): Promise<void> {
    const restore = this.call?.save();
    if (!restore) return;
    this.#note(`${this.#tag} reloads`);
    this.call?.leave();
    await this.#connect(restore);
  }

  async #connect(restore?: ReturnType<Call["save"]>): Promise<void> {
    const { random } = this.#world;
    const call = await this.#world
      .connect(this.sessionId, { restore, connectTimeoutMs: 120_000 })
      .catch(() => undefined);
    this.#call = call;
    const events: SessionEvent[] = (this.events = []);
    call?.on("event", (event) => {
      events.push(event);
      const [waiting] = event.type === "receipt" ? call.view.confirmations : [];
      if (waiting && random.chance(0.8)) call.confirm(waiting.approvalId, random.chance(0.8));
    });
  }
}

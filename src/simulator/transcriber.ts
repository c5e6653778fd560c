/** Tells the client what was heard, as well or as badly as the switches say. */
import { fragments } from "./output.ts";
import type { Ear } from "./ear.ts";
import type { LiveState } from "./live-state.ts";

export const REAL_VOICE = "(speech that the simulator cannot understand)";
const UNRELATED = "Nothing like what was said.";

export class Transcriber {
  /** How much of the utterance under way has been sent. */
  sentLength: number;
  readonly #live: LiveState;

  constructor(live: LiveState, sentLength: number) {
    this.#live = live;
    this.sentLength = sentLength;
  }

  /** Sends fragments while the caller is still speaking. */
  follow(ear: Ear): void {
    if (!ear.speaking || this.#mode !== "fragments") return;
    // The last fragment may end in half a character.
    for (const text of fragments(ear.words.slice(this.sentLength)).slice(0, -1)) {
      this.sentLength += text.length;
      this.#send({ text });
    }
  }

  finish(words = REAL_VOICE): void {
    const text = words.slice(this.sentLength);
    const mode = this.#mode;
    this.sentLength = 0;
    if (!text || mode === "missing") return;
    const { lateTranscriptMs, speed } = this.#live.world.switches;
    const shown = { partial: text.slice(Math.floor(text.length / 2)), unrelated: UNRELATED };
    const last = {
      text: mode === "partial" || mode === "unrelated" ? shown[mode] : text,
      ...(this.#live.platform === "vertex" && { finished: true }),
    };
    if (mode === "late") this.#live.after(lateTranscriptMs / speed, () => this.#send(last));
    else this.#send(last);
  }

  get #mode() {
    const { setup, model, world } = this.#live;
    const wanted = setup.inputAudioTranscription ?? model.generation === 3;
    return wanted ? world.switches.inputTranscripts : "missing";
  }

  #send(inputTranscription: object): void {
    this.#live.send({ serverContent: { inputTranscription } });
  }
}

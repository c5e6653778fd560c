/**
 * Transcribes a takeover on the session's one model link. The link hears one person at a time, and
 * the other's audio waits until those words are written, so each transcript has one speaker.
 */
import { SpeechDetector } from "../../audio/detector.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type {
  LinkEvent,
  LinkSetup,
  ModelLink,
  NumberedInput,
  Usage,
} from "../../protocol/model.ts";
import type { Clock } from "../../protocol/ports.ts";
import type { AgentSettings, LinkConsumer } from "../ports.ts";
import type { StoreSlice } from "../store/store.ts";
import { END_OF_SPEECH_MS, ONSET_MS, REACTION_MS, TRANSCRIPT_LAG_MS, WORD_MS } from "../timing.ts";

type Role = "user" | "operator";

/** Half a minute for each person. */
const MAX_HELD_BYTES = LIMITS.heldInputBytes / 4;

interface Needs {
  store: StoreSlice;
  clock: Clock;
  agent: AgentSettings;
  instruction: string;
  /** Ends the turn that words have been written to. */
  nextTurn(): void;
  charge(usage: Usage): void;
}

/** One person's audio since their last words were written. */
class Speaker {
  readonly role: Role;
  readonly detector = new SpeechDetector();
  frames: { input: NumberedInput; voicedMs: number; bytes: number }[] = [];
  /** How many of the frames the link has. */
  sent = 0;
  bytes = 0;
  voicedMs = 0;
  overflowed = false;

  constructor(role: Role) {
    this.role = role;
  }

  add(input: NumberedInput): void {
    const pcm = input.type === "audio" ? input.pcm : new Uint8Array();
    this.detector.push(pcm);
    const frame = { input, voicedMs: this.detector.voicedMs, bytes: pcm.length + 64 };
    this.frames.push(frame);
    this.bytes += frame.bytes;
    this.voicedMs += frame.voicedMs;
    while (this.bytes > MAX_HELD_BYTES) {
      this.overflowed ||= this.sent === 0 && this.frames[0]!.voicedMs > 0;
      this.drop(1);
    }
  }

  drop(count: number): void {
    for (const { bytes, voicedMs } of this.frames.splice(0, count)) {
      this.bytes -= bytes;
      this.voicedMs -= voicedMs;
    }
    this.sent = Math.max(0, this.sent - count);
  }
}

/** `missing` counts the utterances that have ended with no words yet. */
const newPassage = () => ({ text: "", at: 0, missing: 0, midUtterance: false });

export class TakeoverTranscriber implements LinkConsumer {
  operatorName = "";
  stalled = false;
  readonly owesAnswer = false;
  readonly #needs: Needs;
  #link: ModelLink | undefined;
  #current = new Speaker("user");
  #waiting = new Speaker("operator");
  /** What the link has made of the current speaker's audio. */
  #passage = newPassage();
  /** When the link was last sent that speaker's voice, and when it last sent anything. */
  #voicedAt = 0;
  #aliveAt = 0;
  /** A new link has been tried since the last words came. */
  #retried = false;
  #turnHasWords = false;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  /** Some speech has yet to be written. */
  get awaitsWords(): boolean {
    const { text, missing } = this.#passage;
    return text !== "" || missing + this.#current.voicedMs + this.#waiting.voicedMs > 0;
  }

  get quietMs(): number | undefined {
    return this.awaitsWords ? undefined : Infinity;
  }

  setup(model: string): LinkSetup {
    const { agent, instruction } = this.#needs;
    const { realtimeInputConfig: _, ...options } = agent.config.options;
    return { model, instruction, tools: [], options, start: { history: [] } };
  }

  ready(link: ModelLink): number {
    this.#link = link;
    this.#send();
    return this.#current.sent;
  }

  ended(): void {
    this.#link = undefined;
    this.#passage = newPassage();
    this.#current.sent = 0;
    this.stalled = false;
  }

  event(event: LinkEvent): void {
    const passage = this.#passage;
    this.#aliveAt = this.#needs.clock.now();
    if (event.type === "usage") return this.#needs.charge(event.usage);
    if (event.type === "utteranceEnded") {
      if (!passage.midUtterance) passage.missing += 1;
      passage.midUtterance = false;
    } else if (event.type === "inputTranscript") {
      passage.text += passage.midUtterance ? event.text : ` ${event.text.trimStart()}`;
      passage.midUtterance = passage.missing === 0;
      passage.missing = Math.max(0, passage.missing - 1);
      this.#retried = false;
    } else return;
    passage.at = this.#aliveAt;
  }

  take(role: Role, frame: NumberedInput): void {
    if (frame.type === "text") return this.#write(role, frame.text, "text");
    if (frame.type === "activityStart") return;
    const speaker = role === this.#current.role ? this.#current : this.#waiting;
    speaker.add(frame.type === "audio" ? frame : { type: "audioStreamEnd", seq: frame.seq });
    this.#send();
  }

  tick(now: number): void {
    this.#follow(now);
    // Words share a turn for as long as something that was said before them is still unwritten.
    if (!this.awaitsWords) this.#endTurn();
  }

  #follow(now: number): void {
    const { at, missing, midUtterance } = this.#passage;
    const quietMs = now - this.#voicedAt;
    if (!this.#link || quietMs < END_OF_SPEECH_MS) return;
    if (now - at < (missing > 0 || midUtterance ? TRANSCRIPT_LAG_MS : ONSET_MS)) return;
    if (this.#unheard) {
      if (quietMs < END_OF_SPEECH_MS + REACTION_MS) return;
      // On a link that has shown life it was noise, and so it is if a second link ignores it too.
      this.stalled = this.#aliveAt < this.#voicedAt + END_OF_SPEECH_MS && !this.#retried;
      this.#retried = true;
      if (this.stalled) return;
    }
    if (at > 0 || this.#current.voicedMs > 0) this.#writePassage();
    if (this.#waiting.voicedMs === 0) return;
    this.#link.send({ type: "audioStreamEnd", seq: 0 });
    this.#current.drop(Infinity);
    [this.#current, this.#waiting] = [this.#waiting, this.#current];
    this.#send();
  }

  /** The current speaker has made a sound since the link last reacted. */
  get #unheard(): boolean {
    const { voicedMs } = this.#current;
    return voicedMs >= WORD_MS && (!this.#link || this.#passage.at < this.#voicedAt);
  }

  /** Tells the link that nobody has more to say. */
  endSpeech(): void {
    for (const { role } of [this.#current, this.#waiting])
      this.take(role, { type: "audioStreamEnd", seq: 0 });
  }

  /** The takeover is over: writes what there is, and owns up to the rest. */
  finish(): void {
    this.#writePassage(this.#unheard || this.#waiting.voicedMs >= WORD_MS);
    this.#waiting.drop(Infinity);
    this.#endTurn();
  }

  /** A person has heard the speech, so nobody is asked to repeat it. */
  recordGap(): void {
    const { store } = this.#needs;
    store.stage({ type: "gap", turn: store.record.turn, cause: "untranscribed" });
  }

  #endTurn(): void {
    if (this.#turnHasWords) this.#needs.nextTurn();
    this.#turnHasWords = false;
  }

  #send(): void {
    const speaker = this.#current;
    for (; this.#link && speaker.sent < speaker.frames.length; speaker.sent++) {
      const { input, voicedMs } = speaker.frames[speaker.sent]!;
      if (voicedMs > 0) this.#voicedAt = this.#needs.clock.now();
      this.#link.send(input);
    }
  }

  #writePassage(cutShort = false): void {
    const speaker = this.#current;
    const { text, missing } = this.#passage;
    this.#write(speaker.role, text, "speech");
    if (cutShort || speaker.overflowed || missing > 0) this.recordGap();
    this.#passage = newPassage();
    speaker.overflowed = false;
    speaker.drop(Infinity);
  }

  #write(role: Role, words: string, via: "speech" | "text"): void {
    const { store } = this.#needs;
    const { redaction } = store;
    if (!words.trim()) return;
    const text =
      role === "user" ? redaction.callerWords(words.trim()) : redaction.text(words.trim());
    const name = role === "operator" ? this.operatorName : undefined;
    store.stage({ type: "utterance", turn: store.record.turn, role, name, text, via });
    store.flush();
    this.#turnHasWords = true;
  }
}

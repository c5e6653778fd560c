/**
 * Transcribes a takeover on the session's one model link. The link hears one passage at a time, so
 * each transcript has one speaker, and one passage's words cannot hide the loss of another's.
 */
import { durationMs, INPUT_RATE } from "../../audio/pcm.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { hasManualActivity } from "../../protocol/model-options.ts";
import type {
  LinkEvent,
  LinkSetup,
  ModelLink,
  ModelTraits,
  NumberedInput,
  Usage,
} from "../../protocol/model.ts";
import type { Clock } from "../../protocol/ports.ts";
import type { AgentSettings, LinkConsumer, Stall } from "../ports.ts";
import type { Habits } from "../store/record.ts";
import type { StoreSlice } from "../store/store.ts";
import { ONSET_MS, REACTION_MS, TRANSCRIPT_LAG_MS } from "../timing.ts";
import { END, isVoiced, type Passage, PassageCutter, type Role } from "./passages.ts";

const MAX_HELD_MS = durationMs(LIMITS.heldInputBytes, INPUT_RATE);

interface Needs {
  store: StoreSlice;
  clock: Clock;
  agent: AgentSettings;
  instruction: string;
  habitsOf(model: string): Habits;
  /** Ends the turn that words have been written to. */
  nextTurn(): void;
  charge(usage: Usage): void;
}

/** What one link has made of the first passage in line. */
const newHearing = (now: number) => ({
  /** `checking`: the link has left the passage in doubt, and has been asked to show that it works. */
  state: "listening" as "listening" | "checking",
  sentAt: now,
  /** When it was sent the end of the passage. */
  endedAt: Infinity,
  askedAt: 0,
  framesSent: 0,
  text: "",
  /** `late`: the first of them trailed the model's turn. */
  words: undefined as { firstAt: number; lastAt: number; late: boolean } | undefined,
  /** Turns that have ended with no words after them. */
  endedTurns: 0,
  /** Utterances that the link has announced, less the transcripts that it has sent. */
  announced: 0,
  /** The link took it for speech. */
  noticed: false,
  /** When the link last showed that it had dealt with all that it had been sent. */
  caughtUpAt: 0,
});

type Hearing = ReturnType<typeof newHearing>;

export class TakeoverTranscriber implements LinkConsumer {
  operatorName = "";
  stalled: Stall | undefined;
  readonly owesAnswer = false;
  readonly #needs: Needs;
  readonly #line = new Set<Passage>();
  #cutters = this.#newCutters();
  #link: ModelLink | undefined;
  #hearing: Hearing | undefined;
  /** The passage that a new link has been tried for. */
  #retried: Passage | undefined;
  /** Prompts whose turn has yet to end. One may outlast the passage that it was for. */
  #prompts = 0;
  #lastRole: Role = "user";
  #listens = true;
  #habits: Habits = {};
  #turnHasWords = false;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  /** Some speech has yet to be written. */
  get awaitsWords(): boolean {
    return this.#line.size > 0;
  }

  get callerPassage(): Pick<PassageCutter, "midPassage" | "reserve" | "takeReserved"> {
    return this.#cutters.user;
  }

  get quietMs(): number | undefined {
    return this.awaitsWords ? undefined : Infinity;
  }

  setup(model: string, traits: ModelTraits): LinkSetup {
    this.#listens = traits.listens;
    this.#habits = this.#needs.habitsOf(model);
    const { agent, instruction } = this.#needs;
    const { realtimeInputConfig: _, ...options } = agent.config.options;
    return { model, instruction, tools: [], options, start: { history: [] } };
  }

  ready(link: ModelLink): number {
    this.#link = link;
    this.#prompts = 0;
    this.#send();
    return this.#hearing?.framesSent ?? 0;
  }

  ended(): void {
    this.#link = this.#hearing = this.stalled = undefined;
  }

  event(event: LinkEvent): void {
    if (event.type === "usage") return this.#needs.charge(event.usage);
    const { type } = event;
    // This link detects speech itself, which says nothing of one on which the caller marks it.
    if (type === "activity" && !hasManualActivity(this.#needs.agent.config.options))
      this.#habits.reportsActivity = true;
    const hearing = this.#hearing;
    const checking = hearing?.state === "checking";
    const replied = type === "turnComplete" && !event.interrupted;
    const toPrompt = replied && this.#prompts > 0;
    // A prompt cuts off the reply to the one before it, which says nothing about the sound.
    const cutBySound = type === "interrupted" && this.#prompts <= 1;
    if (replied || (cutBySound && !checking)) this.#prompts = 0;
    else if (type === "interrupted" && !cutBySound) this.#prompts -= 1;
    if (!hearing) {
      if (type === "inputTranscript") this.#write(this.#lastRole, event.text, "speech");
      return;
    }
    const now = this.#needs.clock.now();
    if (type === "inputTranscript") {
      const late = hearing.endedTurns > 0;
      hearing.text += late ? ` ${event.text.trimStart()}` : event.text;
      hearing.words = { firstAt: now, late, ...hearing.words, lastAt: now };
      if (late) hearing.endedTurns -= 1;
      hearing.announced -= 1;
      if (event.text) this.#habits.transcribes = true;
    } else if (type === "turnComplete" && !toPrompt) hearing.endedTurns += 1;
    else if (type === "activity" && event.speaking) hearing.announced += 1;
    const toSpeech = replied && !toPrompt && !checking;
    hearing.noticed ||= type === "activity" || cutBySound || toSpeech;
    if (checking ? type !== "handle" && type !== "goAway" : toSpeech) hearing.caughtUpAt = now;
  }

  take(role: Role, frame: NumberedInput): void {
    if (frame.type === "text") return this.#write(role, frame.text, "text");
    if (frame.type !== "activityStart") this.#cutters[role].add(frame, this.#needs.clock.now());
    this.#send();
  }

  tick(now: number): void {
    for (const cutter of Object.values(this.#cutters)) cutter.tick(now);
    const [passage] = this.#line;
    const heldMs = [...this.#line].reduce((sum, { lengthMs }) => sum + lengthMs, 0);
    if (passage && heldMs > MAX_HELD_MS) this.#settle(passage, this.#lacksWords(passage));
    else if (passage && this.#hearing && !this.stalled) this.#judge(passage, this.#hearing, now);
    this.#send();
    // Words share a turn for as long as something that was said before them is still unwritten.
    if (!this.#turnHasWords || this.awaitsWords) return;
    if (!this.#needs.store.record.input.unconfirmed) this.#endTurn();
  }

  /** Tells the link that nobody has more to say. */
  hungUp(): void {
    for (const role of ["user", "operator"] as const) this.take(role, END);
    this.expectLastWords();
  }

  /** The detector can miss a soft voice, so the link is to hear all that is audible so far. */
  expectLastWords(): void {
    for (const cutter of Object.values(this.#cutters)) cutter.hurry();
  }

  /** The takeover is over: journals the transcript, and a gap for any sound that it may lack. */
  finish(): void {
    this.expectLastWords();
    const [first, ...unsent] = this.#line;
    if (first) this.#settle(first, this.#lacksWords(first) || unsent.length > 0);
    this.#line.clear();
    this.#cutters = this.#newCutters();
    this.#endTurn();
  }

  /** A person has heard the speech, so nobody is asked to repeat it. */
  recordGap(): void {
    const { store } = this.#needs;
    store.stage({ type: "gap", turn: store.record.turn, cause: "untranscribed" });
  }

  #newCutters(): Record<Role, PassageCutter> {
    return {
      user: new PassageCutter("user", this.#line),
      operator: new PassageCutter("operator", this.#line),
    };
  }

  /** Gives the link what it lacks of the first passage. */
  #send(): void {
    const [passage] = this.#line;
    if (!passage || !this.#link) return;
    const now = this.#needs.clock.now();
    if (!this.#hearing) {
      this.#hearing = newHearing(now);
      // It is probably just the room, so there is no reason to wait for words first.
      if (!isVoiced(passage)) this.#check(this.#hearing);
      // Speech cuts off the reply to a prompt, which even a model that reports nothing else shows.
      else if (passage.ignored) this.#prompt();
    }
    const hearing = this.#hearing;
    // The end of a stream that stopped is held back, so that only a cut utterance's words follow it.
    const holdsEnd =
      passage.cutOff && now - Math.max(hearing.sentAt, passage.voicedAt) < TRANSCRIPT_LAG_MS;
    const frames = passage.frames.slice(hearing.framesSent, holdsEnd ? -1 : passage.reservedFrom);
    for (const frame of frames) this.#link.send(frame);
    hearing.framesSent += frames.length;
    if (passage.ended && !holdsEnd) hearing.endedAt = Math.min(hearing.endedAt, now);
  }

  #judge(passage: Passage, hearing: Hearing, now: number): void {
    const { state, sentAt, endedAt, askedAt, words, caughtUpAt } = hearing;
    const voicedAt = Math.max(sentAt, passage.voicedAt);
    const quietMs = now - Math.max(endedAt, words?.lastAt ?? 0);
    // More words get as long as the first ones may have taken.
    const tookMs = words ? words.firstAt - (words.late ? sentAt : voicedAt) : Infinity;
    if (quietMs < Math.min(TRANSCRIPT_LAG_MS, ONSET_MS + Math.max(0, tookMs))) return;

    // A link that finds the ends of speech itself reports on each, however late.
    const caughtUp = caughtUpAt >= voicedAt && (this.#listens || hearing.announced <= 0);
    // A link can die between its reply and its transcript, so a reply alone settles nothing.
    if (caughtUp && (words || state === "checking")) this.#conclude(passage, hearing);
    else if (state === "listening") {
      // A model may be slow on speech that comes all at once.
      const heardAt = Math.max(voicedAt, sentAt + (passage.ignored ? 0 : passage.voicedMs / 2));
      if (now - heardAt >= TRANSCRIPT_LAG_MS) this.#check(hearing);
    } else if (now - askedAt >= REACTION_MS) {
      if (this.#retried === passage) return this.#settle(passage, this.#lacksWords(passage));
      this.#retried = passage;
      this.stalled = "silent";
    }
  }

  /** The link works, and has said all that it will about the passage. */
  #conclude(passage: Passage, { state, words, noticed, endedAt }: Hearing): void {
    const early = state === "listening" && words?.late === false;
    if (early && !this.#habits.reportsActivity) this.#habits.transcripts ??= "early";
    if (words) return this.#settle(passage, passage.cutOff && words.lastAt >= endedAt);
    if (noticed && !this.#habits.transcribes) return this.#settle(passage, true);
    if (passage.ignored || !isVoiced(passage)) return this.#settle(passage, false);
    // A working link can miss speech too, so it takes two to show that a sound has no words.
    passage.ignored = true;
    this.stalled = "check";
  }

  /** A model ignores noise just as a dead link ignores speech, but it does react when asked. */
  #check(hearing: Hearing): void {
    Object.assign(hearing, { state: "checking", askedAt: this.#needs.clock.now(), caughtUpAt: 0 });
    this.#prompt();
  }

  #prompt(): void {
    this.#prompts += 1;
    this.#link?.tell(this.#needs.instruction, true);
  }

  /**
   * No words have followed the first passage's last voice, or it has more utterances than transcripts.
   * One with no detected voice and no words counts too, since only a link can show that it has none.
   */
  #lacksWords(passage: Passage): boolean {
    const { words, announced = 0, endedTurns = 0 } = this.#hearing ?? {};
    const due = announced > 0 || (!!words?.late && endedTurns > 0);
    return passage.cutOff || due || (words?.lastAt ?? 0) <= passage.voicedAt;
  }

  #settle(passage: Passage, gap: boolean): void {
    this.#write(passage.role, this.#hearing?.text ?? "", "speech");
    if (gap) this.recordGap();
    this.#line.delete(passage);
    this.#lastRole = passage.role;
    this.#hearing = this.#retried = undefined;
  }

  #endTurn(): void {
    this.#needs.nextTurn();
    this.#turnHasWords = false;
  }

  #write(role: Role, words: string, via: "speech" | "text"): void {
    const { store } = this.#needs;
    const text = words.trim();
    if (!text) return;
    const name = role === "operator" ? this.operatorName : undefined;
    store.stage({ type: "utterance", turn: store.record.turn, role, name, text, via });
    store.flush();
    this.#turnHasWords = true;
  }
}

/**
 * The caller's input, from the commit point to the newest frame, held so that a new model link can
 * hear it again. Audio leaves in three ways only: it is released, it is silent, or the buffer is
 * full. Nothing here writes to storage.
 */
import { SpeechDetector } from "../../audio/detector.ts";
import { durationMs, INPUT_RATE } from "../../audio/pcm.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import { FRAME_OVERHEAD_BYTES, LIMITS } from "../../protocol/limits.ts";
import { hasManualActivity, type ModelOptions } from "../../protocol/model-options.ts";
import type { NumberedInput } from "../../protocol/model.ts";
import type { SessionRecord } from "../store/record.ts";
import { END_OF_SPEECH_MS, ONSET_MS, PHRASE_PAUSE_MS, REACTION_MS } from "../timing.ts";
import { type Frame, type Phrase, phrasesIn } from "./phrases.ts";
import { type Segment, Segmenter } from "./segmenter.ts";

function weight({ input }: Frame): number {
  return FRAME_OVERHEAD_BYTES + (input.type === "audio" ? input.pcm.byteLength : 0);
}

export class ReplayBuffer {
  /** The newest frame that has come, and the last that never needs to be sent again. */
  received: number;
  committed: number;
  /** The last frame that an answer on this link, or its verdict of noise, accounts for. */
  explained = 0;
  bytes = 0;
  /** True when speech is bracketed by `activityStart` and `activityEnd`. */
  readonly manual: boolean;
  readonly #detector = new SpeechDetector();
  readonly #segmenter = new Segmenter();
  #frames: Frame[] = [];
  #endOfSpeechMs = END_OF_SPEECH_MS;
  #onsetMs = ONSET_MS;
  /** The audio that has come since the last audible frame, or since silence was last trimmed. */
  #silentMs = 0;
  /** True until the model has been sent enough, after the last audible frame, to end any speech. */
  #unfinished = false;
  /** The last frame that a full buffer has dropped since the last replay. */
  #overflowedThrough = 0;

  constructor(committed: number, options: ModelOptions) {
    this.received = this.committed = committed;
    this.manual = hasManualActivity(options);
    this.configure(options);
  }

  /** The sound that the caller seems to be in the middle of. */
  get openSound(): Segment | undefined {
    return this.#segmenter.open;
  }

  /** True if the newest audio is voiced, or was a moment ago. */
  get sounding(): boolean {
    return this.openSound !== undefined && (this.manual || this.#detector.quietMs < this.#onsetMs);
  }

  get noisy(): boolean {
    return this.#detector.noisy;
  }

  /** The segments that reach past `seq`. */
  after(seq = 0): Segment[] {
    const onset = this.#roomOnset;
    return this.#segmenter.segments.filter((segment) => segment.last > seq && segment !== onset);
  }

  /** The phrases after `seq`, except those of sounds that have been dismissed as noise. */
  phrases(seq: number): Phrase[] {
    const sounds = this.after(seq).filter(({ text }) => !text);
    return phrasesIn(this.#frames.filter(({ input }) => input.seq > seq)).filter((phrase) =>
      sounds.some(({ first, last }) => first <= phrase.last && last >= phrase.first),
    );
  }

  get frames(): NumberedInput[] {
    return this.#frames.map(({ input }) => input);
  }

  audibleAfter(seq: number): boolean {
    const audible = ({ input, level }: Frame) => input.type === "audio" && level !== "silent";
    return (this.#frames.findLast(audible)?.input.seq ?? 0) > seq;
  }

  /** When the current link was sent the first held frame from `seq` on. */
  sentAt(seq: number): number {
    return this.#frames.find(({ input }) => input.seq >= seq)?.at ?? Infinity;
  }

  /** The last held frame that the current link had been sent by then. */
  sentBy(time: number): number {
    return this.#frames.findLast(({ at }) => at <= time)?.input.seq ?? 0;
  }

  /** The audio stopped `forMs` ago in the middle of a phrase, so more of it may be on its way. */
  isCutShort(now: number, forMs = ONSET_MS): boolean {
    const last = this.#frames.at(-1);
    if (last?.input.type !== "audio" || now - last.at < forMs) return false;
    return last.level !== "silent" || this.#detector.quietMs < PHRASE_PAUSE_MS;
  }

  /** Writes into the record what a restart needs to know. */
  store(stored: SessionRecord["input"]): void {
    stored.committed = this.committed;
    if ((stored.heldThrough ?? 0) <= this.received) stored.heldThrough = this.after().at(-1)?.last;
  }

  /** Follows the model's own idea of how long a silence ends speech. */
  configure({ realtimeInputConfig }: ModelOptions): void {
    const silenceMs = realtimeInputConfig?.automaticActivityDetection?.silenceDurationMs;
    this.#endOfSpeechMs = Math.max(END_OF_SPEECH_MS, (silenceMs ?? 0) + ONSET_MS);
    this.#onsetMs = Math.min(ONSET_MS, silenceMs ?? Infinity);
  }

  /** Holds the frame, and says whether the model should get it. */
  add(input: NumberedInput, now: number): boolean {
    if (input.type === "text") this.#checkRoomForText();
    this.received = input.seq;
    const ms = input.type === "audio" ? durationMs(input.pcm.byteLength, INPUT_RATE) : 0;
    const frame: Frame = { input, at: now, ms, level: "voiced", voicedMs: 0, peak: 0 };
    if (!(this.manual ? this.#bracket(frame) : this.#detect(frame))) {
      if (this.#frames.length === 0) this.committed = input.seq;
      return false;
    }
    this.#frames.push(frame);
    this.bytes += weight(frame);
    this.#silentMs = frame.level === "silent" ? this.#silentMs + ms : 0;
    if (this.#silentMs >= this.#endOfSpeechMs) this.#trimSilence();
    if (this.bytes > LIMITS.heldInputBytes) this.#dropOldestAudio();
    return true;
  }

  /** Ends speech whose own end will never come. Returns the frame that tells the model so. */
  endSpeech(now: number): NumberedInput | undefined {
    if (this.manual ? !this.openSound : !this.#unfinished) return undefined;
    const end = {
      type: this.manual ? "activityEnd" : "audioStreamEnd",
      seq: this.received,
    } as const;
    this.add(end, now);
    return end;
  }

  /**
   * The last frame that a model must have dealt with, if at `time` it was hearing no speech. It is
   * slow to notice an onset, so the newest audio does not count. It does wait for quiet after
   * speech, so stepping back over that quiet never reaches the speech before.
   */
  quietPoint(time: number, latestSeq = Infinity): number {
    const frames = this.#frames;
    let index = frames.findLastIndex(({ at, input }) => at <= time && input.seq <= latestSeq);
    if (this.manual) {
      const isMark = ({ input }: Frame) => input.type.startsWith("activity");
      const mark = frames.slice(0, index + 1).findLastIndex(isMark);
      if (frames[mark]?.input.type === "activityStart") index = mark - 1;
    }
    let leftMs = this.#onsetMs;
    for (let quiet = false; frames[index]?.input.type === "audio"; index--) {
      const { ms, level } = frames[index]!;
      leftMs -= ms;
      if (leftMs < 0 || (quiet && level === "voiced")) break;
      quiet ||= level !== "voiced";
    }
    return frames[index]?.input.seq ?? this.committed;
  }

  /** The sounds count only from the frame after `seq`. With 0, all of them count again. */
  explainThrough(seq: number): void {
    if (seq === this.explained) return;
    this.explained = seq;
    this.#segmenter.remeasure(this.#frames, seq);
  }

  /** Part of the sound is explained, and is still held. */
  holdsExplained({ first, last }: Segment): boolean {
    const through = Math.min(last, this.explained);
    if (through < first) return false;
    return this.#frames.some(
      ({ input: { seq }, voicedMs }) => voicedMs > 0 && first <= seq && seq <= through,
    );
  }

  /** Any more sound is a new segment. */
  endSound(now: number): void {
    if (!this.manual) this.#segmenter.end(now);
  }

  /** These sounds were noise. Their audio stays. */
  dismiss(sounds: Segment[]): void {
    this.#segmenter.remove((segment) => sounds.includes(segment));
  }

  /** Gives up the input up to the frame `through`, which no link will need again. */
  release(through: number): void {
    // An end mark goes with its speech, since a new link would refuse it alone.
    const next = this.#frames.find(({ input }) => input.seq > through)?.input;
    const seq = next?.type === "activityEnd" ? next.seq : through;
    this.#segmenter.remove(({ last }) => last <= seq);
    const kept = this.#frames.filter(({ input }) => input.seq > seq);
    const onlySilence = kept.every(({ level }) => level === "silent");
    const ended = onlySilence && kept.at(-1)?.input.type !== "audio";
    this.committed = Math.max(this.committed, ended ? this.received : seq);
    this.#unfinished &&= !onlySilence;
    this.#keep(ended ? [] : kept);
  }

  /** Keeps only the typed messages. The caller need not send anything before the first again. */
  dropAudio(): void {
    this.#segmenter.remove(({ text }) => text === undefined);
    this.#keep(this.#frames.filter(({ input }) => input.type === "text"));
    this.committed = (this.#frames[0]?.input.seq ?? this.received + 1) - 1;
  }

  /** A new link gets everything that is held. `complete` is false if speech had to be dropped. */
  replay(sentAt: number): { frameCount: number; complete: boolean } {
    const lost = ({ first, text }: Segment) => !text && first <= this.#overflowedThrough;
    const complete = !this.after().some(lost);
    this.#overflowedThrough = 0;
    this.#segmenter.resent(sentAt);
    for (const frame of this.#frames) frame.at = Math.max(frame.at, sentAt);
    return { frameCount: this.#frames.length, complete };
  }

  /** The newest sound, if the room has since stayed as loud. A fan sounds like speech as it starts. */
  get #roomOnset(): Segment | undefined {
    const sound = this.#segmenter.segments.findLast(({ text }) => !text);
    return sound?.loudest && this.#detector.isSteadyNoise(sound.loudest) ? sound : undefined;
  }

  /** With automatic detection, measures the frame and says whether it is to be held. */
  #detect(frame: Frame): boolean {
    const { input, at } = frame;
    const detector = this.#detector;
    const segmenter = this.#segmenter;
    switch (input.type) {
      case "audio":
        frame.level = detector.push(input.pcm);
        frame.voicedMs = detector.voicedMs;
        frame.peak = detector.peak;
        this.#unfinished ||= frame.level !== "silent";
        if (frame.level === "voiced") segmenter.voiced(frame);
        else if (detector.quietMs >= this.#endOfSpeechMs) segmenter.end(at);
        if (detector.quietMs >= REACTION_MS && this.#roomOnset) this.dismiss([this.#roomOnset]);
        return true;
      case "text":
        segmenter.text(input.seq, input.text, at);
        return true;
      case "audioStreamEnd":
        frame.level = "silent";
        detector.endStream();
        segmenter.end(at);
        this.#unfinished = false;
        return true;
      // Gemini closes the socket over an activity mark in the wrong mode or the wrong order.
      default:
        return false;
    }
  }

  /** As `#detect`, where the caller marks speech. Audio outside the marks is not held. */
  #bracket(frame: Frame): boolean {
    const { type } = frame.input;
    const segmenter = this.#segmenter;
    if (type === "text") return this.#detect(frame);
    const fits = type === "activityStart" ? !segmenter.open : segmenter.open;
    if (!fits || type === "audioStreamEnd") return false;
    frame.voicedMs = frame.ms;
    segmenter.voiced(frame);
    if (type === "activityEnd") segmenter.end(frame.at);
    return true;
  }

  #checkRoomForText(): void {
    if (this.after().filter(({ text }) => text).length < LIMITS.unansweredTexts) return;
    throw new HoldlineError("flooding", `${LIMITS.unansweredTexts} messages are still unanswered.`);
  }

  /** Of the silence that ends the buffer, keeps enough to end speech and to lead into the next. */
  #trimSilence(): void {
    const frames = this.#frames;
    const start = frames.findLastIndex(({ level }) => level !== "silent") + 1;
    let from = start;
    let to = frames.length;
    let keptMs = start === 0 ? Infinity : 0;
    for (; from < to && keptMs < 2 * this.#endOfSpeechMs; from++) keptMs += frames[from]!.ms;
    if (keptMs >= 2 * this.#endOfSpeechMs) this.#unfinished = false;
    for (keptMs = 0; to > from && keptMs < ONSET_MS; to--) keptMs += frames[to - 1]!.ms;
    const dropped = frames.splice(from, to - from);
    for (const frame of dropped) this.bytes -= weight(frame);
    // Silence needs no write to be safe to forget.
    if (start === 0) this.committed = dropped.at(-1)?.input.seq ?? this.committed;
    this.#silentMs = 0;
  }

  /** Frees a quarter of the buffer at a time, so that a full one does not make every frame slow. */
  #dropOldestAudio(): void {
    let excess = LIMITS.heldInputBytes / 4;
    const gone = new Set<Frame>();
    let start: Frame | undefined;
    for (const frame of this.#frames) {
      if (excess <= 0) break;
      const { type, seq } = frame.input;
      if (type === "activityStart") start = frame;
      if (type === "activityStart" || type === "text") continue;
      // A start mark stays for as long as its end does, since a model needs them in pairs.
      if (type === "activityEnd" && start) gone.add(start);
      gone.add(frame);
      excess -= weight(frame);
      this.#overflowedThrough = seq;
    }
    this.#keep(this.#frames.filter((frame) => !gone.has(frame)));
    // One sound stands for all that were dropped, so that their number is bounded too.
    const dropped = this.after().filter(
      ({ text, last }) => !text && last <= this.#overflowedThrough,
    );
    this.dismiss(dropped.slice(1));
  }

  #keep(frames: Frame[]): void {
    this.#frames = frames;
    this.bytes = frames.reduce((sum, frame) => sum + weight(frame), 0);
  }
}

/**
 * Transcripts do not say which speech they belong to. They do come in its order, and within a known
 * lag. So words go to the oldest speech that may still get any, and else to the newest that had some.
 * They never go to an earlier turn than the words before them.
 */
import {
  END_OF_SPEECH_MS,
  FAST_CHARACTER_MS,
  ONSET_MS,
  ROUND_TRIP_MS,
  WORD_MS,
} from "../timing.ts";
import {
  callerHasResumed,
  hasAnswerablePhrase,
  isMidSpeech,
  lastSpokenTurn,
  mayBeAsked,
  mayGetWords,
  modelHeardMore,
  wordlessPhrases,
} from "./speech.ts";
import {
  coveredThrough,
  hadEarlyWords,
  hasUtterance,
  hearsSilently,
  type InputView,
  type Turn,
  type TurnState,
  unansweredInput,
} from "./turn.ts";

/** The lookbehind starts a search only where a clause does, which keeps the time linear. */
const UNFINISHED_CLAUSE = /(?<!\P{Terminal_Punctuation})\P{Terminal_Punctuation}*$/u;
const FINISHED = /[\p{Sentence_Terminal};]\s*$/u;

/** Adds a fragment to the turn that it belongs to. Returns that turn, and the text as it was added. */
export function addWords(state: TurnState, fragment: string, input: InputView, now: number) {
  const late = lateOwner(state, fragment, input, now);
  state.model.transcribes = true;
  const turn = late ?? state.listening;
  const continues = late
    ? matchLateWords(state, late, input, now)
    : matchNewWords(state, input, now);
  turn.wordsAt = now;
  if (continues) {
    turn.utterances.push(`${turn.utterances.pop()}${fragment}`);
    return { turn, text: fragment };
  }
  const text = fragment.trimStart();
  turn.utterances.push(text);
  return { turn, text: turn.utterances.length > 1 ? ` ${text}` : text };
}

/** The model says that the oldest utterance that waits for words had none. */
export function addNoWords({ answered, listening }: TurnState): void {
  const waiting = [...answered, listening].find(({ untranscribed }) => untranscribed.length > 0);
  const endedAt = waiting?.untranscribed.shift();
  if (endedAt && waiting === listening) listening.heardUntil = endedAt;
}

/** The answered turn that words which come now belong to, if any. */
function lateOwner(
  state: TurnState,
  text: string,
  input: InputView,
  now: number,
): Turn | undefined {
  const { answered, listening, model } = state;
  if (listening.utterances.length > 0) return undefined;
  const mayBeNew = mayBeNewWords(state, input, now);
  // From a model whose words come with their speech, these are not an earlier utterance's.
  if (mayBeNew && model.transcripts === "early") return undefined;
  const fitsNew = mayBeNew && newSpeechMs(state, input, now) >= text.length * FAST_CHARACTER_MS;
  const newest = answered.findLastIndex(({ utterances }) => utterances.length > 0);
  const candidates = answered.slice(Math.max(0, newest));
  if (continuesBurst(state, candidates, now)) return candidates[0];
  const waiting = candidates.find((turn) => {
    // New speech outweighs the detector's guess about an answer that has another cause.
    const explained = hadEarlyWords(turn) || (turn.invited && mayBeEarly(state, turn, text, input));
    const complete = fitsNew && model.transcripts !== "late" && explained;
    // It also outweighs an utterance that ended just as words came, which were taken for a cough's.
    const ends = complete
      ? turn.untranscribed.filter((endedAt) => !justAfter(turn.wordsAt, endedAt))
      : [...turn.untranscribed, ...turn.untranscribedPhrases];
    return ends.some((endedAt) => mayGetWords(endedAt, now));
  });
  if (waiting || mayBeNew) return waiting;
  const last = lastSpokenTurn(state);
  return last && mayGetWords(last.answeredAt, now) ? last : undefined;
}

/**
 * Late transcripts that come together are of speech that was replayed together, before one answer.
 * That outweighs the detector's guess, but not an utterance that the model has shown.
 */
function continuesBurst({ model, listening }: TurnState, [first, ...later]: Turn[], now: number) {
  const awaited = [...later, listening].some(({ untranscribed }) => untranscribed.length > 0);
  return model.transcripts === "late" && !awaited && justAfter(first?.wordsAt ?? 0, now);
}

/**
 * The words may be an early transcript of speech that followed this turn. Unless the model has shown
 * that it heard such speech, a whole sentence is that only once the speech and the turn are over.
 */
function mayBeEarly(state: TurnState, turn: Turn, text: string, input: InputView): boolean {
  const over = turn.phase === "ended" && input.phrases(turn.through).every((it) => it.endedAt);
  return over || modelHeardMore(state) || !FINISHED.test(text);
}

/** Too soon after for another word to have been spoken. */
function justAfter(first: number, second: number): boolean {
  return second >= first && second - first < WORD_MS;
}

/** How long the caller may have spoken since the last answer began. A cut dates a soft voice too. */
function newSpeechMs(state: TurnState, input: InputView, now: number): number {
  const voicedMs = unansweredInput(state, input).reduce((sum, sound) => sum + sound.voicedMs, 0);
  return Math.max(voicedMs, now - (state.listening.cutAt ?? now));
}

/** Something that the caller has said since the last answer began could have words by now. */
function mayBeNewWords(state: TurnState, input: InputView, now: number): boolean {
  const { listening, model } = state;
  if (model.transcripts !== "late") return callerHasResumed(state, input);
  // A late transcript comes only after its speech has ended.
  if (hasUtterance(listening)) return true;
  if (model.reportsActivity) return false;
  return !!listening.cutAt || wordlessPhrases(state, input, now).some(({ endedAt }) => endedAt);
}

/** Ticks off the answered speech that the words are for. True if they continue its last utterance. */
function matchLateWords(state: TurnState, turn: Turn, input: InputView, now: number): boolean {
  const { listening, latest, model } = state;
  const awaited = turn.untranscribed.shift() !== undefined;
  const phraseEndedAt = turn.untranscribedPhrases.shift();
  const hasWords = turn.utterances.length > 0;
  // Words that were due are doubted only on the model's word, or a noisy room would doubt them all.
  const due = awaited && model.transcripts === "late";
  const resumed = due ? modelHeardMore(state) : callerHasResumed(state, input);
  turn.wordsInDoubt = resumed || turn !== latest;
  // The speech that they may be from lies beyond the end of every answered turn.
  if (latest && resumed) latest.wordsInDoubt = true;

  const late = awaited || (!hasWords && trailsPhrase(phraseEndedAt, now));
  // Words that come during speech may be that speech's, unless an answer has no cause without them.
  const needed = awaited && !hasWords && !turn.invited;
  const speaking = model.reportsActivity ? listening.speaking : input.sounding && !needed;
  if (late && !speaking) model.transcripts = "late";
  return hasWords && !awaited;
}

/** As `matchLateWords`, for speech that has had no answer. */
function matchNewWords(state: TurnState, input: InputView, now: number): boolean {
  const { listening, latest, model } = state;
  forgetWordless(state, now);
  const ofCurrentSpeech = listening.speaking && model.transcripts === "early";
  const endedAt = ofCurrentSpeech ? undefined : listening.untranscribed.shift();
  const awaited = endedAt !== undefined;
  listening.heardUntil = endedAt ?? now;
  delete listening.cutAt;

  const phrases = wordlessPhrases(state, input, now);
  // Early words show that older sounds were noise. In a replay, they may come amid newer speech.
  const phrase =
    (model.transcripts === "early" && phrases.findLast((it) => it.endedAt)) || phrases[0];
  if (phrase) state.transcribedThrough = phrase.last;
  // In a noisy room their own phrase may not have ended, since the noise carries it on.
  if (phrase && model.transcripts === "early")
    state.transcribedThrough = Math.max(state.transcribedThrough, input.sentBy(now - ONSET_MS));
  // They may still be the last turn's, and then a replay needs that turn's audio.
  if (latest && !listening.midUtterance && mayGetWords(latest.answeredAt, now))
    latest.wordsInDoubt ||= latest.untranscribedPhrases.length > 0 || hearsSilently(model);

  const late = model.reportsActivity
    ? awaited && !listening.speaking
    : phrases.length === 1 && trailsPhrase(phrase?.endedAt, now);
  // In a replay, a cough may end a moment before the next utterance's words, too soon for late ones.
  const early = listening.speaking && now - (endedAt ?? now) < ROUND_TRIP_MS;
  if (late) model.transcripts = "late";
  else if (early) model.transcripts ??= "early";

  if (awaited) return false;
  const continues = listening.midUtterance && !pausedSinceWords(state, input);
  listening.midUtterance = true;
  listening.transcriptsAhead += 1;
  return continues;
}

/** The words come later after their phrase than the model's own wait for the end of speech explains. */
function trailsPhrase(endedAt: number | undefined, now: number): boolean {
  return endedAt !== undefined && now - endedAt > END_OF_SPEECH_MS - ONSET_MS;
}

/** A model that leaves an utterance unanswered may never say that it ended, so a pause has to. */
function pausedSinceWords(state: TurnState, input: InputView): boolean {
  if (state.model.reportsActivity) return false;
  const [before, newest] = unansweredInput(state, input).slice(-2);
  return !!before?.endedAt && !!newest && newest.startedAt > state.listening.wordsAt;
}

/** An utterance is over. If its words have not come, the turn now waits for them. */
export function endUtterance(state: TurnState, inferred: boolean, input: InputView, now: number) {
  const { listening, model } = state;
  if (!inferred) {
    if (!listening.midUtterance) listening.untranscribed.push(now);
    listening.transcriptsAhead = 0;
  } else if (listening.transcriptsAhead > 0) {
    // Only late transcripts come one to an utterance, so only they can be counted off.
    if (model.transcripts === "late") listening.transcriptsAhead -= 1;
  } else if (mayHaveSpoken(state, input, now)) {
    listening.untranscribed.push(now);
  }
  listening.midUtterance = listening.reclaimed = false;
}

/**
 * An answer is beginning that nothing new explains. So it is for the words that came after the last
 * answer began, provided that the last answer had a whole question without them.
 */
export function reclaimWords(state: TurnState, input: InputView, now: number): void {
  const { listening, answered, model, promptedAt } = state;
  const before = answered.at(-1);
  if (!before || before.questionJournaled || promptedAt > before.answeredAt) return;
  if (model.reportsActivity || mayBeAsked(state, input) || mayHaveSpoken(state, input, now)) return;
  const { utterances, earlyUtterances, invited, crossing } = before;
  const early = earlyUtterances.join(" ");
  const since = utterances.join(" ").slice(early.length).trim();
  const hadQuestion = early ? FINISHED.test(early) : invited && !crossing;
  if (!since || !hadQuestion) return;
  Object.assign(listening, { utterances: [since], wordsAt: before.wordsAt });
  // Their audio stays with the earlier turn, so the two commit together.
  Object.assign(before, { utterances: earlyUtterances, wordsInDoubt: true });
}

/** A model also speaks unasked, so an inferred utterance needs a sound whose words could still come. */
function mayHaveSpoken(state: TurnState, input: InputView, now: number): boolean {
  const { listening, model } = state;
  if (model.reportsActivity) return false;
  // The normaliser takes a message that crossed an answer for answered, and so infers speech.
  if (listening.reclaimed) return hasAnswerablePhrase(state, input, now);
  if (model.transcribes && model.transcripts !== "late")
    return wordlessPhrases(state, input, now).length > 0;
  if (listening.cutAt !== undefined) return true;
  return input.audibleAfter(model.interrupts ? coveredThrough(state) : 0);
}

/** From a model that transcribes, an utterance that drew neither words nor an answer was a noise. */
export function forgetWordless({ listening, model }: TurnState, now: number): void {
  // A link that finds the ends of speech itself reports on each, however late.
  if (!model.transcribes || !model.listens) return;
  listening.untranscribed = listening.untranscribed.filter((endedAt) => mayGetWords(endedAt, now));
}

/** As an answer begins, stops waiting for the words of utterances that it shows to be noise. */
export function forgetNoises(state: TurnState, invited: boolean, now: number): void {
  const { listening, model } = state;
  if (invited) forgetWordless(state, now);
  // Where words come with their utterance, one that ended with none was a noise.
  const explained = invited || listening.utterances.length > 0;
  if (explained && model.reportsActivity && model.transcripts === "early")
    listening.untranscribed = [];
}

/**
 * An answer that speech cannot cut may begin in the middle of an utterance. Removes that utterance's
 * words so far and returns them, since they belong to the next turn.
 */
export function takeUnfinished(state: TurnState, invited: boolean, input: InputView): string[] {
  const { listening, model } = state;
  const { utterances } = listening;
  if (model.reportsActivity) return isMidSpeech(state) ? utterances.splice(-1) : [];
  if (model.interrupts || !input.openSound) return [];
  const last = utterances.at(-1) ?? "";
  const finished = last.replace(UNFINISHED_CLAUSE, "");
  const answersOther = invited || finished !== "" || utterances.length > 1;
  if (finished === last || !answersOther) return [];
  utterances.pop();
  if (finished) utterances.push(finished);
  // Their audio goes with them.
  state.transcribedThrough = 0;
  return [last.slice(finished.length).trimStart()];
}

/**
 * As an answer begins, records which speech its turn still needs words for. Returns when each
 * wordless phrase up to the frame `through` ended.
 */
export function awaitWords(
  state: TurnState,
  through: number,
  invited: boolean,
  input: InputView,
  now: number,
): number[] {
  const { utterances, untranscribed } = state.listening;
  const phrases = wordlessPhrases(state, input, now).filter(({ first }) => first <= through);
  const mayBeSpeech = phrases.length > 0 && hearsSilently(state.model);
  if (!invited && (untranscribed.length > 0 || mayBeSpeech)) {
    // With no phrase of its own, it answers the one that crossed the last answer.
    if (phrases.length === 0) state.answered.at(-1)?.untranscribedPhrases.pop();
    // Only speech explains this answer, so its words have from now on to come.
    if (utterances.length === 0) untranscribed.splice(-1, 1, now);
  }
  return phrases.map(({ endedAt = now }) => endedAt);
}

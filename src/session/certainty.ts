/**
 * Decides whether an answered turn is safe to commit.
 *
 * Committing a segment gives up the only way to hear it again. Done too early, a late transcript is
 * lost with the link; done for the wrong segment, a replay says its words twice. So a turn commits
 * only when its transcript is known to be whole and its own: at once if the words plainly fit the
 * speech, or else once the time for late words has passed and none has gone astray.
 */
import { isSpeech, type Segment } from "./input.ts";
import type { Parts } from "./parts.ts";
import { LATE_TRANSCRIPT_MS, type Turn } from "./turn.ts";

/** A turn in doubt for this long commits as it is, to bound what a fault makes the model repeat. */
const MAX_DOUBT_MS = 20_000;

export function isOverdue({ clock, dialogue, turns }: Parts, turn: Turn): boolean {
  const { answeredAt, doubtful, endedAt = 0 } = turn;
  const linkOutlivedIt = dialogue.watchdog.aliveAt >= answeredAt + LATE_TRANSCRIPT_MS;
  // Words in the wrong turn would be lost or doubled by a link that is about to be found dead.
  const safe = linkOutlivedIt && !doubtful && !turns.listening.heard;
  return clock.now() - endedAt >= (safe ? MAX_DOUBT_MS : 3 * MAX_DOUBT_MS);
}

export function isCertain(parts: Parts, turn: Turn): boolean {
  const { input, dialogue } = parts;
  const known = knownOf(parts, turn);
  const { now, speech, batch, interrupterUnknown } = known;
  if (speech.length === 0 && batch.every(({ heard }) => !heard)) {
    return !interrupterUnknown || now >= known.completeAt;
  }
  // A model that speech does not interrupt may answer something else, and be listening still.
  const stillListening = !input.interrupts && speech.length > 0 && !speech.at(-1)?.finished;
  if (stillListening && (turn.speaking || !dialogue.watchdog.reportsActivity)) return false;
  return wordsFit(parts, known) || (allWordsHaveCome(parts, known) && noneWentAstray(parts, known));
}

interface Known {
  now: number;
  turn: Turn;
  /** The turns whose words would be committed: this one, and those that wait before it. */
  batch: Turn[];
  lastSpoken: Turn;
  speech: Segment[];
  /** How many pieces of transcript the batch has. */
  pieces: number;
  heardAt: number;
  /** Sound that outlasted the transcript: noise, or the first phrase of the next sentence. */
  tail: Segment | undefined;
  laterSpeechAt: number | undefined;
  /** Whatever interrupted the answer may be among the segments that it seems to answer. */
  interrupterUnknown: boolean;
  /** When the last word of the batch's speech is due. */
  completeAt: number;
}

function knownOf({ clock, input, turns }: Parts, turn: Turn): Known {
  const now = clock.now();
  const batch = turns.uncommitted.filter(({ number, opened }) => number <= turn.number && !opened);
  const lastSpoken = batch.findLast((one) => one.heard || turns.speechOf(one).length > 0) ?? turn;
  const speech = input.segments.filter((segment) => isSpeech(segment) && turn.answers(segment));
  const later = input.segments.filter((segment) => !turn.answers(segment));
  const heardAt = Math.max(...batch.map((one) => one.heardAt));
  const interrupterUnknown =
    turn.interrupted && later.length === 0 && turn.speechEndSeq === undefined;
  const since = interrupterUnknown ? (turn.endedAt ?? now) : lastSpoken.answeredAt;
  return {
    now,
    turn,
    batch,
    lastSpoken,
    speech,
    pieces: batch.flatMap((one) => one.pieces).length,
    heardAt,
    tail: speech.slice(1).findLast(({ endedAt = now }) => endedAt > heardAt),
    laterSpeechAt: later.find(isSpeech)?.startedAt,
    interrupterUnknown,
    completeAt: since + LATE_TRANSCRIPT_MS,
  };
}

/** The words account for all the speech, and had come to rest before any later speech began. */
function wordsFit({ store }: Parts, known: Known): boolean {
  const { speech, pieces } = known;
  const pieceForEach = speech.length === pieces;
  const whole = store.record.input.punctual === true || speech.length <= 1 || pieceForEach;
  if (!whole || known.tail || known.interrupterUnknown) return false;
  // Speech that crossed an answer on the way has its words in the turn before its own.
  const last = pieceForEach ? known.lastSpoken : known.turn;
  return last.settledBy(known.laterSpeechAt ?? known.now);
}

/** Words that lag may be stuck in a link that has died unnoticed, so silence alone may not do. */
function allWordsHaveCome({ input, store, connection, dialogue }: Parts, known: Known): boolean {
  const { now, turn, batch, pieces } = known;
  const typed = input.segments.filter((one) => !isSpeech(one) && turn.answers(one)).length;
  const wordsDue = pieces > 0 && pieces + typed <= turn.falseStarts;
  const endedWell = turn.endedAt !== undefined && !wordsDue && connection.link !== undefined;
  const heardUntil = (store.record.input.punctual ?? endedWell) ? now : dialogue.watchdog.aliveAt;
  return heardUntil >= known.completeAt && !batch.some((one) => one.stillHearing(now));
}

/** No word of the batch is in a later turn, and no word of later speech is in the batch. */
function noneWentAstray({ turns, dialogue }: Parts, known: Known): boolean {
  const { turn, batch, tail } = known;
  const later = turns.uncommitted.filter(({ number }) => number > turn.number);
  if (later.some(({ firstHeardAt }) => firstHeardAt < known.completeAt)) return false;
  if (known.laterSpeechAt === undefined) return true;
  const spokenSince =
    turn.speaking || later.some(({ speaking, heard }) => speaking || heard !== "");
  const tailIsNoise = dialogue.watchdog.reportsActivity && !spokenSince;
  const runsOn = tail !== undefined && !tail.finished && known.heardAt > 0 && !tailIsNoise;
  return !runsOn && !batch.some(({ doubtful }) => doubtful);
}

/** Every duration of a session that an app cannot configure, each with its evidence. */
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../protocol/time.ts";

/** Waking costs about as much as an audio frame, and no rule needs to be more exact. */
export const TICK_MS = 200;
/** A socket does not say when it has drained, so a paused catch-up has to look. */
export const CATCH_UP_TICK_MS = 10;

// Hearing

/** From Cloudflare to Google and back. What is sent this late may pass an answer on its way. */
export const ROUND_TRIP_MS = 100;
/** A model takes about this long to notice speech and say so, the round trip included. */
export const ONSET_MS = 400;
/** Gemini takes speech to be over after 500 to 800 ms of quiet, unless it is set to wait longer. */
export const END_OF_SPEECH_MS = SECOND_MS;
/** Just under the least of those, so that a pause that could end an utterance is not missed. */
export const PHRASE_PAUSE_MS = 400;
/** The shortest spoken digit has 80 ms that stand out from loud noise. Less than this is a click. */
export const WORD_MS = 60;
/** This much voiced sound is longer than a cough. */
export const SENTENCE_MS = 800;
/** People speak about 15 Latin characters a second, and about 5 Chinese ones. */
export const SLOW_CHARACTER_MS = 200;
/** Half of what the fastest speakers take, since the detector can miss half of a voice in noise. */
export const FAST_CHARACTER_MS = 20;
/** Transcripts have been seen to lag by up to 1.7 s. */
export const TRANSCRIPT_LAG_MS = 2 * SECOND_MS;
/** A model that is going to react to a sound or a message has usually begun to by now. */
export const REACTION_MS = 3 * SECOND_MS;
/** A turn in doubt commits as it is, which bounds what a fault can make the model repeat. */
export const MAX_DOUBT_MS = MINUTE_MS;
/** Longer than people talk without a pause, and shorter than the input that is held. */
export const MONOLOGUE_MS = 80 * SECOND_MS;

// The link

/** Three times the slowest mean reply time that has been published. It bounds a set-up too. */
export const STALL_MS = 10 * SECOND_MS;
/** The least and the most after which an answer is overdue. Few prompt answers take the least. */
export const HEDGE_AFTER_MS = [2 * SECOND_MS, 6 * SECOND_MS] as const;
/** A link that has lived this long, and owes nothing, has ended the trouble before it. */
export const HEALTHY_MS = 5 * SECOND_MS;
/** No caller waits longer for a check of the link, a recovery, Admission or a changed instruction. */
export const GIVE_UP_MS = 30 * SECOND_MS;
/** Handles trail their turn by 20 to 70 ms, and their snapshots may be as much older than they. */
export const HANDLE_LAG_MS = 150;
/** Longer than the slowest cadence of handles that has been seen, which is 2 s. */
export const HANDLE_WAIT_MS = 2500;
/** A link closes this long before its lease ends, which allows for the time that closing takes. */
export const LEASE_MARGIN_MS = 2 * SECOND_MS;
/** Leaves time for many tries before a lease ends. */
export const LEASE_RENEWAL_MS = MINUTE_MS;
/** Another object answers in milliseconds, so a call to one is tried again after this long. */
export const OBJECT_CALL_MS = 3 * SECOND_MS;
/** The first and the longest wait between retries. Quota takes longer to come free. */
export const RETRY_MS = [100, 3 * SECOND_MS] as const;
export const QUOTA_RETRY_MS = [2 * SECOND_MS, 8 * SECOND_MS] as const;

// Tools

/** The model is told that an action's outcome is still to come, rather than keep the caller waiting. */
export const ACTION_PATIENCE_MS = 6 * SECOND_MS;
/** How long stopped code gets to return before it counts as an orphan. */
export const ORPHAN_MS = SECOND_MS;
/** A generator that never waits would starve the audio. */
export const STREAM_UPDATE_MS = 50;
/** Gemini reads one video frame a second, and bills every frame and update on each later turn. */
export const MODEL_UPDATE_MS = SECOND_MS;

// Callers

/** A usual reply takes about this long, and a longer silence sounds like a dead line. */
export const CUE_MS = 2 * SECOND_MS;
/** Time for a transcript to come, and then for a new link to hear the same sound. */
export const LAST_WORDS_MS = 8 * SECOND_MS;
/** Long enough for a reload, or for a new session's caller to connect. */
export const LINGER_MS = 10 * SECOND_MS;
/** A tool or an answer may keep a call without a caller awake for this long. */
export const BUSY_LINGER_MS = MINUTE_MS;
/** Longer than most pauses between turns, so that the quietest call gives up its lease first. */
export const RECLAIM_IDLE_MS = 5 * SECOND_MS;
/** Long enough for an operator's page to redial. */
export const OPERATOR_GONE_MS = 20 * SECOND_MS;
/** Long enough for a recovery and one sentence. */
export const GOODBYE_MS = 15 * SECOND_MS;
/** Often enough that a token always outlasts parking. */
export const TOKEN_RENEWAL_MS = 45 * SECOND_MS;

// Storage

/** Reports and the alarm that wakes a crashed session move this often, on commits that happen anyway. */
export const REPORT_MS = MINUTE_MS;
/** An app's instruction function. The caller hears nothing meanwhile, and a query takes far less. */
export const INSTRUCTION_MS = 5 * SECOND_MS;
/** Restarts that come closer together than this are a crash loop. */
export const CRASH_LOOP_MS = 3 * SECOND_MS;

/** A model that waits for a caller's tool is told that it is still running. A read times out then. */
export const RELAY_PATIENCE_MS = 15 * SECOND_MS;
/** A caller's tool times out, so that a call which the caller has forgotten can be made again. */
export const RELAY_TIMEOUT_MS = 2 * MINUTE_MS;

// After the call

/**
 * The waits between the attempts at each step. A handed-over action usually settles in a second, a
 * model's quota comes free in minutes, and a CRM gets the three days that a webhook does.
 */
export const AFTER_CALL_RETRIES_MS = {
  actions: [2 * SECOND_MS, 10 * SECOND_MS],
  analysis: [2 * SECOND_MS, 30 * SECOND_MS, 5 * MINUTE_MS],
  onClosed: [
    ...[2, 30].map((seconds) => seconds * SECOND_MS),
    ...[5, 30].map((minutes) => minutes * MINUTE_MS),
    ...[2, 5, 10, 14, 20, 24].map((hours) => hours * HOUR_MS),
  ],
};
/** While an attempt is under way, the alarm looks this often whether a crash has ended it. */
export const ATTEMPT_WATCH_MS = 5 * SECOND_MS;

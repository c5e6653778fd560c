/**
 * Each utterance is in the journal once, whole and in the turn that answered it, and is answered
 * once. Or else a gap stands in its place: after it began, and between the turns of its neighbours.
 *
 * Only one thing excuses an utterance: it never reached a running session, and its speaker had no
 * chance to send it again. A gap needs a loss behind it, unless the session could not have known.
 */
import type { EventOf, SessionEvent } from "../../protocol/events.ts";
import { textOf } from "../../simulator/index.ts";
import { callerWords, eventsOf, times } from "../evidence.ts";
import type { Actor, Utterance } from "./actor.ts";
import { type Answer, answersIn, connectionsOf, type ModelReply } from "./model.ts";
import type { Evidence } from "./run-evidence.ts";

type Gap = EventOf<"gap">;

/** What became of one utterance. */
interface Trace extends Utterance {
  /** The turns that hold it, if the journal has all of it. */
  turns: number[];
  /** How often the journal has its start. */
  starts: number;
  answers: Answer[];
  /** How much of it the session has to account for. */
  owed: "all" | "start" | "nothing";
}

const DAMAGE = "\uFFFD";
/** A pause reads as a space, and a transcript may be cut at one. */
const compact = (text: string) => text.replaceAll(" ", "");

export function* speech(evidence: Evidence): Iterable<string> {
  for (const actor of evidence.actors) yield* new CallJudge(evidence, actor).violations();
}

export function countUtterances(evidence: Evidence): { total: number; judged: number } {
  const traces = evidence.actors.flatMap((actor) => new CallJudge(evidence, actor).traces);
  return { total: traces.length, judged: traces.filter(({ owed }) => owed !== "nothing").length };
}

class CallJudge {
  readonly traces: Trace[];
  readonly #evidence: Evidence;
  readonly #actor: Actor;
  readonly #journal: SessionEvent[];
  readonly #gaps: Gap[];
  readonly #replies: ModelReply[];
  readonly #answers: Answer[];
  readonly #crashedAt: number[];
  readonly #closingAt: number;
  readonly #endedByCaller: boolean;
  /** The caller waited for every answer, and then hung up. */
  readonly #ranItsCourse: boolean;
  /** The caller's words as each link, and each reply, had them. */
  readonly #contexts: string[];

  constructor(evidence: Evidence, actor: Actor) {
    const { world, sessions, model } = evidence;
    const { journal, view } = sessions.get(actor.sessionId)!;
    this.#evidence = evidence;
    this.#actor = actor;
    this.#journal = journal;
    this.#gaps = eventsOf(journal, "gap");
    this.#replies = model.repliesTo(actor.sessionId);
    this.#answers = answersIn(journal, this.#replies);
    this.#crashedAt = world.session(actor.sessionId).crashedAt;
    const closing = eventsOf(journal, "state").find(({ state }) => state.startsWith("clos"));
    this.#closingAt = closing?.at ?? Infinity;
    this.#endedByCaller = view.report?.reason === "caller";
    this.#ranItsCourse = actor.stays && this.#endedByCaller;
    this.#contexts = [...connectionsOf(world, actor.sessionId), ...this.#replies].map(
      ({ context }) => callerWords(context),
    );
    this.traces = actor.utterances.map((utterance) => this.#trace(utterance));
  }

  *violations(): Iterable<string> {
    const explained = new Set<Gap>();
    for (const trace of this.traces) {
      const gaps = this.#gapsFor(trace);
      const faults = [...this.#doubles(trace)];
      if (trace.turns.length === 0) {
        for (const gap of gaps) explained.add(gap);
        faults.push(...this.#loss(trace, gaps));
      } else {
        const misplaced = this.#misplacement(trace);
        const boundary = misplaced && gaps.find(({ cause }) => cause === "boundary");
        if (boundary) explained.add(boundary);
        else if (misplaced) faults.push(misplaced);
        faults.push(...this.#neglect(trace));
      }
      const who = trace.role === "operator" ? "an operator's " : "";
      const what = `${who}${trace.spoken ? "speech" : "text"}`;
      yield* faults.map((fault) => `${what} ${fault} ("${trace.text}")`);
    }
    yield* this.#falseAlarms(explained);

    const lines = eventsOf(this.#journal, "utterance");
    const last = this.#answers.at(-1)?.reply.context ?? [];
    const texts = [callerWords(last), ...lines.map(({ text }) => text)];
    const allWhole = this.traces.every(({ turns }) => turns.length > 0);
    if (allWhole && texts.some((text) => text.includes(DAMAGE)))
      yield "a damaged piece was kept beside the whole";
    const turns = lines.flatMap((event) => (event.continues ? [] : event.turn));
    if (turns.some((turn, index) => turn < (turns[index - 1] ?? 0))) yield "turns are out of order";
  }

  #trace(utterance: Utterance): Trace {
    const { role, spoken, text, tag } = utterance;
    const lines = eventsOf(this.#journal, "utterance").filter((event) => event.role === role);
    const pieces = lines
      .filter(({ via }) => (via === "speech") === spoken)
      .map((event) => ({ turn: event.turn, text: compact(event.text) }));
    const start = pieces
      .map((piece) => piece.text)
      .join("")
      .indexOf(compact(text));
    const turnOfEach = pieces.flatMap((piece) => Array<number>(piece.text.length).fill(piece.turn));
    const turns = start === -1 ? [] : turnOfEach.slice(start, start + compact(text).length);
    return {
      ...utterance,
      turns: [...new Set(turns)],
      starts: times(tag.slice(0, -1), compact(lines.map((event) => event.text).join(""))),
      answers: this.#answers.filter(({ reply }) => reply.respondsTo.includes(tag)),
      owed: start === -1 ? this.#owed(utterance) : "all",
    };
  }

  #owed({ role, text, tag, startedAt }: Utterance): Trace["owed"] {
    // A client sends all that it holds before its goodbye, and a telephone's redial shows a hole.
    const rejoined = eventsOf(this.#journal, "caller").some(
      ({ status, at }) => status === "joined" && at > startedAt,
    );
    if (role === "user" && (this.#endedByCaller || (this.#actor.phone && rejoined))) return "all";
    const delivered = this.#actor.delivered(role, this.#closingAt);
    if (compact(delivered).includes(compact(text))) return "all";
    return delivered.includes(tag) ? "start" : "nothing";
  }

  /** Between two people, the session can know only the order in which their words reached it. */
  #precedes(first: Trace, second: Trace): boolean {
    const { role, tag, startedAt } = first;
    if (this.traces.indexOf(first) >= this.traces.indexOf(second)) return false;
    if (role === second.role) return true;
    if (!this.#actor.delivered(role, second.startedAt).includes(tag)) return false;
    // What a crash made it forget reaches it anew, and the caller may come back after the operator left.
    const returned = eventsOf(this.#journal, "takeover").find(
      ({ status, at }) => status === "returned" && at > startedAt,
    );
    if (role === "operator" || !returned) return true;
    const crashedAt = this.#crashedAt.findLast((at) => at >= startedAt && at <= returned.at);
    return (
      crashedAt === undefined ||
      this.#journal.some(
        (event) =>
          event.seq < returned.seq &&
          ((event.type === "utterance" && event.text.includes(tag)) ||
            (event.type === "caller" && event.status === "joined" && event.at >= crashedAt)),
      )
    );
  }

  #gapsFor(trace: Trace): Gap[] {
    // What is said to a person reaches the agent later, so its answer does not place it.
    const turnOf = ({ turns, answers, startedAt }: Trace) =>
      turns[0] ?? (this.#inTakeover(startedAt) ? undefined : answers[0]?.event.turn) ?? [];
    const earlier = this.traces.filter((other) => this.#precedes(other, trace));
    const later = this.traces.filter((other) => this.#precedes(trace, other));
    const after = Math.max(0, ...earlier.flatMap(turnOf));
    const until = Math.min(...later.flatMap(turnOf));
    const answeredIn = trace.answers[0]?.event.turn;
    // With an answer of its own, it cannot share the gap of an earlier exchange.
    const closed = this.#answers.some(({ event }) => event.turn === after);
    const first = closed && answeredIn !== undefined && answeredIn > after ? after + 1 : after;
    return this.#gaps.filter(
      ({ at, turn, cause }) =>
        at >= trace.startedAt &&
        (cause === "boundary" || turn >= first) &&
        turn <= Math.min(until, cause === "untranscribed" ? (answeredIn ?? until) : until),
    );
  }

  *#doubles({ tag, starts, answers, startedAt }: Trace): Iterable<string> {
    if (starts > 1) yield "is in the journal twice";
    if (this.#contexts.some((context) => times(tag, context) > 1)) yield "reached a model twice";
    const whole = answers.filter(({ reply, event }) => !reply.callsTools && !event.interrupted);
    // Told to answer words that a gap has replaced, the script falls back on earlier ones.
    const next = this.traces.find((it) => it.startedAt > startedAt && it.turns.length === 0);
    const meant = whole.filter(
      ({ reply }) => !reply.prompted || reply.at < (next?.startedAt ?? Infinity),
    );
    if (meant.length > 1) yield "was answered twice";
  }

  *#loss(trace: Trace, gaps: Gap[]): Iterable<string> {
    const { role, spoken, owed, starts, startedAt } = trace;
    if (owed === "nothing" || (owed === "start" && starts > 0)) return;
    const canResend = role === "user" && !this.#actor.phone && this.#endedByCaller;
    const diedWithInstance = !canResend && this.#crashedAt.some((at) => at >= startedAt);
    if (gaps.length === 0) {
      const how = starts > 0 ? "is cut or damaged" : "is missing";
      if (this.#inTakeover(startedAt)) yield `${how} with no gap, in a takeover`;
      else if (diedWithInstance) yield `${how} with no gap, after a crash with no resending`;
      else yield `${how} with no gap${this.#ranItsCourse ? "" : ", in a call that ended early"}`;
      return;
    }
    if (!spoken && !diedWithInstance && !gaps.some(({ cause }) => cause === "refused"))
      yield "was lost, and not for being refused";
    if (!this.#ranItsCourse || role === "operator") return;
    if (!gaps.some((gap) => this.#unavoidable(trace, gap)))
      yield "was given up though it could have been sent again";
    const unanswered = gaps.find(({ cause }) => cause !== "untranscribed" && cause !== "boundary");
    // Only its transcript is missing, so the other gap is another sound's.
    const heard =
      gaps.some(({ cause }) => cause === "untranscribed") &&
      this.#replies.some(({ respondsTo }) => respondsTo.includes(trace.tag));
    if (!unanswered || heard || this.#takenOverSince(startedAt)) return;
    const asked = this.#replies.some(({ asksToRepeat, at }) => asksToRepeat && at >= startedAt);
    if (!asked && !this.#declined("repeat", startedAt))
      yield "was lost, and the caller was not asked to repeat it";
  }

  #unavoidable({ startedAt, tag }: Trace, { cause, at }: Gap): boolean {
    const between = (moment: number) => moment >= startedAt && moment <= at;
    if (this.#actor.transport.redialledAt.some(between)) return true;
    const { simulator } = this.#evidence.world;
    if (cause === "untranscribed") {
      const heard = simulator.connections.some((connection) => connection.mentions(tag));
      const silent = heard && simulator.switches.inputTranscripts === "missing";
      // People do not wait for a model, so what they said to each other is not sent again.
      return silent || this.#inTakeover(at) || this.#takenOverSince(startedAt);
    }
    const linksLost = eventsOf(this.#journal, "disconnected").map((event) => event.at);
    const deaths = [...linksLost, ...this.#crashedAt].filter(between).length;
    return (
      this.#inTakeover(startedAt) || ((cause === "refused" || cause === "unheard") && deaths > 1)
    );
  }

  #misplacement(trace: Trace): string | undefined {
    const { tag, text, turns, answers, startedAt } = trace;
    const turn = turns[0]!;
    const earlier = this.traces.filter((other) => this.#precedes(other, trace));
    if (earlier.some((other) => (other.turns[0] ?? 0) > turn))
      return "is in an earlier turn than what was said before it";
    if (turns.length > 1) {
      // The link that transcribes a takeover names no session, and no two calls share a tag.
      const inParts = this.#evidence.world.simulator.connections
        .flatMap(({ heard }) => heard)
        .concat(this.#replies.map(({ respondsTo }) => respondsTo))
        .some((words) => words.includes(tag) && !compact(words).includes(compact(text)));
      return inParts ? undefined : "is split over turns, though the model heard it as one";
    }
    const answeredIn = answers[0]?.event.turn;
    if (answeredIn === turn) return undefined;
    if (answeredIn !== undefined && answeredIn < turn) return "is in a later turn than its answer";
    // A turn may hold several exchanges, and a tool call is an answer without words.
    if (this.#replies.some((reply) => reply.callsTools && reply.respondsTo.includes(tag)))
      return undefined;
    const others = this.#answers.filter(({ event }) => event.turn === turn);
    const stale = others.length > 0 && others.every(({ reply }) => reply.at < startedAt);
    const foreign = others.some(({ reply }) => reply.respondsTo) && answeredIn !== undefined;
    return stale || foreign ? "is in the turn of an earlier answer" : undefined;
  }

  *#neglect({ role, tag, text, answers, startedAt }: Trace): Iterable<string> {
    if (!this.#ranItsCourse) return;
    const last = this.#answers.at(-1)?.reply;
    const context = last?.context ?? [];
    // An operator's words must stand on the model's own side of the conversation.
    const ownWords = context.flatMap((entry) => (entry.kind === "said" ? entry.text : []));
    const known = role === "operator" ? ownWords.join(" ") : callerWords(context);
    if (
      last &&
      last.at > startedAt &&
      !compact(known).includes(compact(text)) &&
      !known.includes(tag)
    )
      yield "was forgotten by the model";
    if (role === "operator" || answers.length > 0 || this.#takenOverSince(startedAt)) return;
    const replies = this.#replies.filter(({ respondsTo }) => respondsTo.includes(tag));
    if (replies.some(({ callsTools }) => callsTools)) return;
    // A call that the model makes again takes the place of its answer, and runs no script.
    const reissued =
      replies.length === 0 &&
      connectionsOf(this.#evidence.world, this.#actor.sessionId).some(({ context }) => {
        const asked = context.findIndex((entry) => callerWords([entry]).includes(tag));
        const response = context
          .slice(asked)
          .find(({ kind }) => kind === "call" || kind === "said");
        return asked !== -1 && response?.kind === "call";
      });
    if (!reissued && !this.#declined(tag, startedAt)) yield "was never answered";
  }

  /**
   * A link that had these words was made to fail a turn, after which the script no longer responds
   * to them. The model must still have replied with them in mind, or the journal must say why not.
   */
  #declined(words: string, since: number): boolean {
    const { world, emptied } = this.#evidence;
    const failed = connectionsOf(world, this.#actor.sessionId).some(
      (link) => link.mentions(words) && (emptied.has(link) || link.faults.length > 0),
    );
    const replied = this.#replies.some(
      (reply) =>
        reply.context.some((entry) => textOf(entry).includes(words)) &&
        (reply.callsTools || this.#answers.some((answer) => answer.reply === reply)),
    );
    const told = this.#journal.some(
      (event) =>
        event.at >= since &&
        ((event.type === "unanswered" && event.cause === "declined") ||
          (event.type === "error" && event.code === "model_silent")),
    );
    return failed && (replied || told);
  }

  *#falseAlarms(explained: Set<Gap>): Iterable<string> {
    const { phone, room, transport, leftAt } = this.#actor;
    const goneAt = Math.min(leftAt, this.#closingAt);
    // Each hole in a telephone's audio, and each crash that nobody can make good, may have held speech.
    const holes = [
      ...transport.redialledAt,
      ...this.#crashedAt.filter((at) => this.#inTakeover(at)),
      ...(!this.#endedByCaller && (phone || this.#crashedAt.length > 0) ? [goneAt] : []),
    ];
    // So may the last of a room's noise, which no model had time to judge.
    if (room.audible && !this.#ranItsCourse) holes.push(goneAt);
    // A takeover ends on time too: in a clatter, or in noise that a failing link could not judge.
    let linkFailed = false;
    for (const event of this.#journal) {
      if (event.type === "disconnected" && event.error) linkFailed = true;
      if (event.type !== "takeover") continue;
      const unjudged = room.kind === "clatter" || (room.audible && linkFailed);
      if (event.status === "returned" && unjudged) holes.push(event.at);
      linkFailed = false;
    }

    const stalls = this.#actor.stalledAt;
    for (const gap of this.#gaps) {
      if (explained.has(gap) || this.#couldBeSpeech(gap)) continue;
      // The other person cannot wait for the rest of a word, and nobody knows whether there is any.
      if (gap.cause === "untranscribed" && this.#inTakeover(gap.at - 1))
        holes.push(...stalls.splice(0));
      const hole = holes.findIndex((at) => at <= gap.at);
      if (hole === -1) {
        yield `a gap of the kind ${gap.cause} has no loss behind it (#${gap.seq}, room: ${room.kind})`;
        continue;
      }
      holes.splice(hole, 1);
      explained.add(gap);
    }
    const asked = this.#replies.find(({ asksToRepeat }) => asksToRepeat);
    const lost = this.traces.some(({ turns }) => turns.length === 0);
    if (asked && !lost && ![...explained].some(({ at }) => at <= asked.at))
      yield `the caller was asked to repeat, though nothing was lost (${asked.id}, room: ${room.kind})`;
  }

  /**
   * Noise beside a message or a prompt looks just like speech that was answered with it and
   * never transcribed, until the model has shown that it would have reported speech.
   */
  #couldBeSpeech({ cause, turn }: Gap): boolean {
    if (cause !== "untranscribed" || !this.#actor.room.audible) return false;
    const { voiceActivity, inputTranscripts } = this.#evidence.world.simulator.switches;
    // A model reports a cough as activity, so only its transcripts tell that from speech.
    const reports = voiceActivity && this.#actor.room.kind !== "coughs";
    const tells = reports || (inputTranscripts !== "late" && inputTranscripts !== "missing");
    const spokeBefore = this.traces.some(
      ({ spoken, turns, answers }) => spoken && (turns[0] ?? answers[0]?.event.turn ?? turn) < turn,
    );
    return !(tells && spokeBefore);
  }

  #inTakeover(moment: number): boolean {
    return (
      eventsOf(this.#journal, "takeover").findLast(({ at }) => at <= moment)?.status === "active"
    );
  }

  /** An operator had the call at this moment, or took it before the agent had next answered. */
  #takenOverSince(moment: number): boolean {
    const next = eventsOf(this.#journal, "takeover").find(({ at }) => at > moment);
    const movedOn = this.traces.some(
      ({ startedAt, answers }) =>
        startedAt > moment && answers.some(({ event }) => event.at < (next?.at ?? 0)),
    );
    return this.#inTakeover(moment) || (next?.status === "active" && !movedOn);
  }
}

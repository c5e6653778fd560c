/**
 * Races an overdue answer on a second link, which is rebuilt from the journal and hears the same
 * input. The first link is left alone, since it may only be slow.
 *
 *   leasing → dialling → racing → won, or lost
 *
 * Whatever the second link reports is held back. If it makes a sound or calls a tool, or the first
 * is unfit to answer, it takes the first one's place and those events are read as its own.
 * Otherwise only its cost is kept.
 */
import type { EventOf } from "../../protocol/events.ts";
import type {
  LinkEvent,
  LinkFailure,
  LinkSetup,
  ModelGateway,
  ModelLink,
  ToolCall,
  Usage,
} from "../../protocol/model.ts";
import type { JsonObject } from "../../protocol/ports.ts";
import { MINUTE_MS } from "../../protocol/time.ts";
import type { Dispatch } from "../ports.ts";
import type { StoreSlice } from "../store/store.ts";
import { GIVE_UP_MS, RETRY_MS, ROUND_TRIP_MS, STALL_MS } from "../timing.ts";
import type { Connection } from "./connection.ts";
import type { SessionLease } from "./lease.ts";
import type { Finding } from "./liveness.ts";

/** Bounds what a room full of other people's talk can cost. */
const MAX_FRUITLESS_A_MINUTE = 6;
/** A winner may only call a tool and fall silent again, which must not go on for ever. */
const MAX_WINS_AN_ANSWER = 2;

/** A refusal is the model's last word on the question, and is explained to the caller. */
export function isAnswer(event: LinkEvent): boolean {
  if (event.type === "turnComplete") return event.failure === "refused";
  if (event.type === "outputTranscript") return !event.trailing;
  return event.type === "audio" || event.type === "toolCalls" || event.type === "code";
}

interface Needs {
  store: StoreSlice;
  dispatch: Dispatch;
  lease: Pick<SessionLease, "borrow" | "reportQuotaError">;
  connection: Pick<Connection, "adopt">;
  models(): ModelGateway;
  charge(usage: Usage): void;
}

/** The conversation's side of one hedge. */
export interface Question {
  turn: number;
  /** An answer is owed whether or not the caller has spoken. */
  owed: boolean;
  /** How long the second link may take before it is prompted. */
  overdueMs: number;
  setup(): LinkSetup;
  /** Sends the second link all that the first has to answer. */
  brief(link: ModelLink): void;
  /** What it is told once, if it ends its turn without an answer or is late itself. */
  prompt(faulty: boolean): string;
  /** The response that an earlier link had to the same call, if it still holds. */
  earlierResponse(call: ToolCall): JsonObject | undefined;
  callerIsQuiet(): boolean;
  /** False once the second link's answer would no longer fit the journal. */
  stands(): boolean;
  /** The second link has won. Returns how many input frames it was sent again. */
  join(link: ModelLink, briefedAt: number): number;
  lost(finding: Finding): void;
}

interface Race {
  question: Question;
  startedAt: number;
  endsAt: number;
  giveBack: () => void;
  /** Where its events go once it has won. */
  won?: (event: LinkEvent, at?: number) => void;
  link?: ModelLink;
  failedDials: number;
  /** When the next dial is due, after one has failed. */
  redialAt?: number;
  briefedAt?: number;
  /** Each with the time of its arrival. */
  events: { event: LinkEvent; at: number }[];
  /** When it last showed that it had something to answer. */
  heardAt?: number;
  prompted: boolean;
  /** Until then, an answer may have crossed with the prompt, which is about to cut it off. */
  crossingUntil?: number;
}

/** What a second link's silence shows. Unprompted, it may still be waiting for the end of the speech. */
function findingOf({ briefedAt, heardAt, prompted }: Race): Finding {
  if (!heardAt) return briefedAt ? "deaf" : "unknown";
  return prompted ? "heard" : "unknown";
}

export class Hedge {
  readonly #needs: Needs;
  #race: Race | undefined;
  #fruitlessAt: number[] = [];
  #wins = 0;

  constructor(needs: Needs) {
    this.#needs = needs;
  }

  /** The second link, once it needs the caller's input as it comes. */
  get link(): ModelLink | undefined {
    return this.#race?.briefedAt === undefined ? undefined : this.#race.link;
  }

  start(question: Question, now: number): void {
    const { store, dispatch, lease } = this.#needs;
    this.stop("neither");
    this.#fruitlessAt = this.#fruitlessAt.filter((at) => now - at < MINUTE_MS);
    if (this.#fruitlessAt.length >= MAX_FRUITLESS_A_MINUTE || this.#wins >= MAX_WINS_AN_ANSWER)
      return question.lost("futile");
    const { granted, giveBack } = lease.borrow();
    const times = { startedAt: now, endsAt: now + STALL_MS };
    const race: Race = {
      question,
      giveBack,
      ...times,
      failedDials: 0,
      events: [],
      prompted: false,
    };
    this.#race = race;
    dispatch.spawn(async () => {
      const free = await granted;
      if (this.#race !== race) return;
      // A rebuild reads the journal, so it must be up to date.
      dispatch.step(() => (free ? store.afterCommit(() => this.#dial(race)) : this.#lose()));
    });
  }

  /** An answer has been committed. */
  answered(): void {
    this.#wins = 0;
  }

  tick(now: number): void {
    const race = this.#race;
    if (!race) return;
    const { question, link, briefedAt, heardAt } = race;
    if (!question.stands() || now - race.startedAt >= GIVE_UP_MS) return this.#lose();
    if (now >= race.endsAt) return this.#lose(findingOf(race));
    if (now >= (race.redialAt ?? Infinity)) return this.#redial(race);
    const askedAt = heardAt ?? (question.owed ? briefedAt : undefined);
    const late = now - (askedAt ?? now) >= question.overdueMs;
    if (!link || this.#winIfAnswered(race, link, now)) return;
    if (!late || race.prompted || !question.callerIsQuiet()) return;
    this.#prompt(race, link, false);
    race.crossingUntil = now + ROUND_TRIP_MS;
  }

  /** The first link has answered, or is gone. */
  stop(winner: "first" | "neither"): void {
    const race = this.#race;
    if (!race) return;
    race.link?.close();
    this.#end(race, winner);
  }

  /** Lets the second link win before it has answered. False if there is none that could. */
  adopt(): boolean {
    const { link } = this;
    const race = this.#race;
    if (!link || !race?.question.stands()) return false;
    this.#win(race, link);
    return true;
  }

  #dial(race: Race): void {
    if (this.#race !== race) return;
    const { dispatch } = this.#needs;
    race.link = this.#needs.models().open(race.question.setup(), (event) => {
      if (race.won) return race.won(event);
      dispatch.step(() => this.#race === race && this.#event(race, event));
    });
  }

  #redial(race: Race): void {
    race.redialAt = undefined;
    this.#needs.store.afterCommit(() => this.#dial(race));
  }

  #failed(race: Race, { code, message, next }: LinkFailure, now: number): void {
    if (next === "wait") this.#needs.lease.reportQuotaError();
    this.#needs.store.stage({ type: "dial.failed", error: { code, message } });
    if (next !== "retry") return this.#lose("futile");
    if (race.briefedAt !== undefined) return this.#lose("failed");
    const waitMs = RETRY_MS[0] * 2 ** race.failedDials++;
    if (waitMs > RETRY_MS[1]) return this.#lose("futile");
    race.redialAt = now + waitMs;
  }

  #event(race: Race, event: LinkEvent): void {
    const { question, link } = race;
    const now = this.#needs.dispatch.clock.now();
    if (!link) return;
    if (event.type === "failed") return this.#failed(race, event.failure, now);
    if (event.type === "usage") return this.#needs.charge(event.usage);
    if (event.type === "ready") {
      race.briefedAt = now;
      return question.brief(link);
    }
    if (event.type === "toolCalls") {
      const calls = event.calls.filter((call) => {
        const response = question.earlierResponse(call);
        if (response) link.answer(call, response);
        return !response;
      });
      if (calls.length === 0) return;
      event = { ...event, calls };
    }
    // Handles are judged by when they arrive, so one that is played back later is useless.
    // An empty turn would make the winner seem to have missed speech.
    const empty = event.type === "turnComplete" && event.failure === "empty";
    if (event.type !== "handle" && !empty) race.events.push({ event, at: now });
    if (event.type === "interrupted") race.events = race.events.filter((it) => !isAnswer(it.event));
    if (this.#winIfAnswered(race, link, now)) return;

    // A link that is cut off had taken something for a question.
    if (event.type === "interrupted" || (event.type === "inputTranscript" && event.text)) {
      race.heardAt = now;
      // Its silence means something only when the newest words have had their time.
      if (!question.owed) race.endsAt = now + STALL_MS;
    }
    if (event.type !== "turnComplete" || !event.failure || !(race.heardAt || question.owed)) return;
    if (race.prompted) return this.#lose(empty ? "heard" : "unknown");
    if (question.callerIsQuiet()) this.#prompt(race, link, !empty);
  }

  #prompt(race: Race, link: ModelLink, faulty: boolean): void {
    race.prompted = true;
    if (!race.question.owed) race.endsAt = this.#needs.dispatch.clock.now() + STALL_MS;
    link.tell(race.question.prompt(faulty), true);
  }

  /** True if the race is over. */
  #winIfAnswered(race: Race, link: ModelLink, now: number): boolean {
    const answered = race.events.some(({ event }) => isAnswer(event));
    if (!answered || now < (race.crossingUntil ?? 0)) return false;
    if (race.question.stands()) this.#win(race, link);
    else this.#lose();
    return true;
  }

  #win(race: Race, link: ModelLink): void {
    const { question, startedAt, briefedAt = startedAt, events } = race;
    this.#race = undefined;
    race.won = this.#needs.connection.adopt(link, startedAt, () => question.join(link, briefedAt));
    this.#wins += 1;
    this.#end(race, "second");
    for (const { event, at } of events) race.won(event, at);
  }

  #lose(finding: Finding = "unknown"): void {
    this.#race?.question.lost(finding);
    this.stop("neither");
  }

  #end({ question, startedAt, link, giveBack }: Race, winner: EventOf<"hedge">["winner"]): void {
    this.#race = undefined;
    giveBack();
    if (!link) return;
    if (winner === "neither") this.#fruitlessAt.push(startedAt);
    this.#needs.store.stage({ type: "hedge", turn: question.turn, startedAt, winner });
  }
}

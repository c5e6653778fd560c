/** What happens to a connection by the clock: handles, `goAway`, and the limits on its life. */
import { CLOSES, Refusal } from "./closes.ts";
import { duration, type Conversation } from "./conversation.ts";
import type { LiveState } from "./live-state.ts";
import type { Session, Sessions } from "./sessions.ts";

/** Handles have been seen to trail their `turnComplete` by 20 to 70 ms. */
const HANDLE_DELAY_MS = 40;

export class Lifetime {
  /** The number of the last message read. The setup is number 0. */
  #messageIndex = 0;
  #lastInputAtMs: number;
  readonly #startedAtMs: number;
  readonly #live: LiveState;
  readonly #conversation: Conversation;
  readonly #sessions: Sessions;
  readonly #session: Session;

  constructor(live: LiveState, conversation: Conversation, sessions: Sessions, session: Session) {
    this.#live = live;
    this.#conversation = conversation;
    this.#sessions = sessions;
    this.#session = session;
    this.#startedAtMs = this.#lastInputAtMs = live.world.clock.now();
  }

  start(): void {
    const live = this.#live;
    const { connectionLifetimeMs, goAwayNoticeMs, handles } = live.world.switches;
    const noticeMs = Math.min(goAwayNoticeMs, connectionLifetimeMs);
    live.after(connectionLifetimeMs - noticeMs, () => this.goAway(noticeMs));
    if (handles !== "never") this.#offerHandle();
    this.#limitSession();
    this.#tick();
  }

  noteMessage(hasVideo: boolean): void {
    this.#messageIndex++;
    this.#lastInputAtMs = this.#live.world.clock.now();
    if (!hasVideo || this.#session.sawVideo) return;
    this.#session.sawVideo = true;
    this.#limitSession();
  }

  reached(moment: "turn" | "tool"): void {
    const { handles, speed } = this.#live.world.switches;
    if (handles === moment) this.#live.after(HANDLE_DELAY_MS / speed, () => this.#offerHandle());
  }

  goAway(timeLeftMs: number): void {
    const live = this.#live;
    if (timeLeftMs > 0) live.send({ goAway: { timeLeft: duration(timeLeftMs) } });
    live.after(timeLeftMs, () => {
      throw new Refusal(live.world.switches.lifetimeClose);
    });
  }

  issueHandle(): void {
    const live = this.#live;
    const snapshot = this.#conversation.snapshot();
    const index = live.setup.sessionResumption?.transparent ? this.#messageIndex : 0;
    const send = () =>
      live.send({
        sessionResumptionUpdate: {
          newHandle: this.#sessions.save(this.#session, snapshot),
          resumable: true,
          ...(index > 0 && { lastConsumedClientMessageIndex: String(index) }),
        },
      });
    const { handleLagMs } = live.world.switches;
    if (handleLagMs > 0) live.after(handleLagMs, send);
    else send();
  }

  end(): void {
    this.#session.lastClosedAtMs = this.#live.world.clock.now();
    this.#session.elapsedMs += this.#session.lastClosedAtMs - this.#startedAtMs;
  }

  #offerHandle(): void {
    const live = this.#live;
    const { handles, unaskedHandles } = live.world.switches;
    if (!live.setup.sessionResumption && !unaskedHandles) return;
    const { speaker, calls } = this.#conversation;
    const busy = speaker.state !== "idle" || calls.open.length > 0;
    // `resumable: false` is a default value, which the wire leaves out.
    if (handles === "guarded" && busy) live.send({ sessionResumptionUpdate: {} });
    else this.issueHandle();
  }

  #tick(): void {
    const { clock, switches } = this.#live.world;
    this.#live.after(switches.handlePeriodMs, () => {
      if (clock.now() - this.#lastInputAtMs >= switches.idleLimitMs)
        throw new Refusal(CLOSES.aborted);
      if (switches.handles === "periodic" || switches.handles === "guarded") this.#offerHandle();
      this.#tick();
    });
  }

  #limitSession(): void {
    const live = this.#live;
    if (live.setup.contextWindowCompression) return;
    const { clock, switches } = live.world;
    const limitMs = switches.sessionLimitMs[this.#session.sawVideo ? "video" : "audio"];
    const usedMs = this.#session.elapsedMs + clock.now() - this.#startedAtMs;
    live.after(Math.max(0, limitMs - usedMs), () => {
      this.#session.over = true;
      throw new Refusal(CLOSES.normal);
    });
  }
}

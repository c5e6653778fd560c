/** What happens to a connection by the clock: handles, `goAway`, and the limits on its life. */
import { CLOSES, Refusal } from "./closes.ts";
import { duration, type Conversation } from "./conversation.ts";
import type { Line } from "./line.ts";
import type { Session, Sessions } from "./sessions.ts";

/** Handles have been seen to trail their `turnComplete` by 20 to 70 ms. */
const HANDLE_DELAY_MS = 40;

export class Lifetime {
  /** The number of the last message read. The setup is number 0. */
  #messageIndex = 0;
  #lastInputAtMs: number;
  readonly #startedAtMs: number;
  readonly #line: Line;
  readonly #conversation: Conversation;
  readonly #sessions: Sessions;
  readonly #session: Session;

  constructor(line: Line, conversation: Conversation, sessions: Sessions, session: Session) {
    this.#line = line;
    this.#conversation = conversation;
    this.#sessions = sessions;
    this.#session = session;
    this.#startedAtMs = this.#lastInputAtMs = line.world.clock.now();
  }

  start(): void {
    const line = this.#line;
    const { connectionLifetimeMs, goAwayNoticeMs, handles } = line.world.switches;
    const noticeMs = Math.min(goAwayNoticeMs, connectionLifetimeMs);
    line.after(connectionLifetimeMs - noticeMs, () => this.goAway(noticeMs));
    if (handles !== "never") this.#offerHandle();
    this.#limitSession();
    this.#tick();
  }

  noteMessage(hasVideo: boolean): void {
    this.#messageIndex++;
    this.#lastInputAtMs = this.#line.world.clock.now();
    if (!hasVideo || this.#session.sawVideo) return;
    this.#session.sawVideo = true;
    this.#limitSession();
  }

  reached(moment: "turn" | "tool"): void {
    const { handles, speed } = this.#line.world.switches;
    if (handles === moment) this.#line.after(HANDLE_DELAY_MS / speed, () => this.#offerHandle());
  }

  goAway(timeLeftMs: number): void {
    const line = this.#line;
    if (timeLeftMs > 0) line.send({ goAway: { timeLeft: duration(timeLeftMs) } });
    line.after(timeLeftMs, () => {
      throw new Refusal(line.world.switches.lifetimeClose);
    });
  }

  issueHandle(): void {
    const line = this.#line;
    const snapshot = this.#conversation.snapshot();
    const index = line.setup.sessionResumption?.transparent ? this.#messageIndex : 0;
    const send = () =>
      line.send({
        sessionResumptionUpdate: {
          newHandle: this.#sessions.save(this.#session, snapshot),
          resumable: true,
          ...(index > 0 && { lastConsumedClientMessageIndex: String(index) }),
        },
      });
    const { handleLagMs } = line.world.switches;
    if (handleLagMs > 0) line.after(handleLagMs, send);
    else send();
  }

  end(): void {
    this.#session.lastClosedAtMs = this.#line.world.clock.now();
    this.#session.elapsedMs += this.#session.lastClosedAtMs - this.#startedAtMs;
  }

  #offerHandle(): void {
    const line = this.#line;
    const { handles, unaskedHandles } = line.world.switches;
    if (!line.setup.sessionResumption && !unaskedHandles) return;
    const { speaker, calls } = this.#conversation;
    const busy = speaker.state !== "idle" || calls.open.length > 0;
    // `resumable: false` is a default value, which the wire leaves out.
    if (handles === "guarded" && busy) line.send({ sessionResumptionUpdate: {} });
    else this.issueHandle();
  }

  #tick(): void {
    const { clock, switches } = this.#line.world;
    this.#line.after(switches.handlePeriodMs, () => {
      if (clock.now() - this.#lastInputAtMs >= switches.idleLimitMs)
        throw new Refusal(CLOSES.aborted);
      if (switches.handles === "periodic" || switches.handles === "guarded") this.#offerHandle();
      this.#tick();
    });
  }

  #limitSession(): void {
    const line = this.#line;
    if (line.setup.contextWindowCompression) return;
    const { clock, switches } = line.world;
    const limitMs = switches.sessionLimitMs[this.#session.sawVideo ? "video" : "audio"];
    const usedMs = this.#session.elapsedMs + clock.now() - this.#startedAtMs;
    line.after(Math.max(0, limitMs - usedMs), () => {
      this.#session.over = true;
      throw new Refusal(CLOSES.normal);
    });
  }
}

import type { LinkEvent, LinkFailure } from "../protocol/model.ts";
import type { Clock, Dial, Fetch } from "../protocol/ports.ts";
import { Timer } from "../protocol/time.ts";
import type { Auth } from "./auth.ts";
import type { Credential } from "./credential.ts";

export interface ModelPorts {
  dial: Dial;
  fetch: Fetch;
  clock: Clock;
  /** By default it is loaded on first use, which a virtual clock would not wait for. */
  sdk?: typeof import("@google/genai/web");
}

/** What all the links of one gateway share. */
export interface LinkContext extends ModelPorts {
  credential: Credential;
  auth: Auth;
}

/** The port's promises about a link's end: `failed` comes once and last, and never after `close`. */
export class LinkEmitter {
  readonly #auth: Auth;
  readonly #onEvent: (event: LinkEvent) => void;
  readonly #release: () => void;
  readonly #report: Timer;
  #alive = true;

  /** `release` frees what the link holds. It runs once, however the link ends. */
  constructor(context: LinkContext, onEvent: (event: LinkEvent) => void, release: () => void) {
    this.#auth = context.auth;
    this.#onEvent = onEvent;
    this.#release = release;
    this.#report = new Timer(context.clock);
  }

  get alive(): boolean {
    return this.#alive;
  }

  emit(event: LinkEvent): void {
    if (this.#alive) this.#onEvent(event);
  }

  fail(failure: LinkFailure): void {
    if (this.#end()) this.#onEvent({ type: "failed", failure: this.#auth.afterFailure(failure) });
  }

  /** For a fault found inside one of the owner's own calls, which must not be re-entered. */
  failSoon(failure: LinkFailure): void {
    if (this.#end()) this.#report.start(0, () => this.#onEvent({ type: "failed", failure }));
  }

  close(): void {
    this.#end();
    this.#report.stop();
  }

  #end(): boolean {
    if (!this.#alive) return false;
    this.#alive = false;
    this.#release();
    return true;
  }
}

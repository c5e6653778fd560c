import type { TestCall, WorldTime } from "./test-call.ts";

/** A person who has taken over a call in a `TestWorld`. */
export class TestOperator {
  readonly #own: TestCall;
  readonly #call: TestCall;
  readonly #time: WorldTime;

  /** `own` is the operator's connection to the caller's `call`. */
  constructor(own: TestCall, call: TestCall, time: WorldTime) {
    this.#own = own;
    this.#call = call;
    this.#time = time;
  }

  /** Types a message to the caller. */
  async say(text: string): Promise<void> {
    await this.#own.say(text);
  }

  /** Says it aloud, and resolves once it is transcribed. */
  async speak(text: string): Promise<void> {
    await this.#own.speak(text);
  }

  /** Returns the call to the agent, and resolves with what the agent then says. */
  async handBack(): Promise<string> {
    const from = this.#call.events.length;
    await this.#own.end();
    await this.#time.quiet(this.#call);
    return this.#call.wordsOf("agent", from).join(" ");
  }
}

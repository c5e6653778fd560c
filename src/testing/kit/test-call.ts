import type { Call } from "../../client/call.ts";
import { HoldlineError } from "../../protocol/errors.ts";
import type { FinalReport } from "../../protocol/events.ts";
import { speak } from "../../simulator/index.ts";
import { RecordedCall } from "./recorded-call.ts";

const FRAME_MS = 100;
const FRAME_BYTES = FRAME_MS * 32;

/** How a call lets time pass. */
interface Waiting {
  wait(ms: number): Promise<void>;
  until(condition: () => unknown): Promise<void>;
  finish<Result>(work: Promise<Result>): Promise<Result>;
  /** Until the call has nothing more to say for now. */
  quiet(call: RecordedCall): Promise<void>;
}

export class TestCall extends RecordedCall {
  readonly #time: Waiting;

  constructor(client: Call, time: Waiting) {
    super(client);
    this.#time = time;
  }

  /** Types a message, and resolves with the agent's answer. */
  say(text: string): Promise<string> {
    return this.#exchange("utterance", () => this.client.sendText(text));
  }

  /** Says it aloud, at a speaker's pace. `midway` runs in the middle of the speech. */
  speak(text: string, { midway }: { midway?: () => void } = {}): Promise<string> {
    const pcm = speak(text);
    const frames = Math.ceil(pcm.length / FRAME_BYTES);
    return this.#exchange("utterance", async () => {
      for (let frame = 0; frame < frames; frame++) {
        if (frame === Math.floor(frames / 2)) midway?.();
        this.client.sendAudio(pcm.subarray(frame * FRAME_BYTES, (frame + 1) * FRAME_BYTES));
        await this.#time.wait(FRAME_MS);
      }
      this.client.endAudio();
    });
  }

  /** Answers the action that waits for the caller, and resolves with what the agent then says. */
  confirm(approved = true): Promise<string> {
    return this.#exchange("receipt", () => {
      const [waiting] = this.client.view.confirmations;
      if (!waiting) throw new HoldlineError("not_found", "No action waits for this caller.");
      this.client.confirm(waiting.approvalId, approved);
    });
  }

  /** Hangs up, and resolves with the final report. */
  end(): Promise<FinalReport | undefined> {
    return this.#time.finish(this.client.end());
  }

  async #exchange(sign: "utterance" | "receipt", send: () => unknown): Promise<string> {
    const from = this.events.length;
    await send();
    const endings = [sign, "gap", "error", "closed"];
    await this.#time.until(() => this.events.slice(from).some((it) => endings.includes(it.type)));
    await this.#time.quiet(this);
    return this.wordsOf("agent", from).join(" ");
  }
}

import { floatToPcm, INPUT_RATE, OUTPUT_RATE, pcmToFloat } from "../audio/pcm.ts";
import { Resampler } from "../audio/resampler.ts";
import type { Caller } from "../protocol/caller.ts";
import type { NumberedInput } from "../protocol/model.ts";
import type { Parts } from "./parts.ts";

const resample = (resampler: Resampler, pcm: Uint8Array) =>
  floatToPcm(resampler.push(pcmToFloat(pcm)));

/** Carries sound between a caller and one connection of an operator. */
export class Bridge {
  readonly name: string;
  readonly #parts: Parts;
  readonly #operator: Caller;
  readonly #toOperator = new Resampler(INPUT_RATE, OUTPUT_RATE);
  readonly #toCaller = new Resampler(INPUT_RATE, OUTPUT_RATE);
  #received = 0;

  constructor(parts: Parts, operator: Caller, name: string) {
    this.#parts = parts;
    this.#operator = operator;
    this.name = name;
  }

  callerAudio(pcm: Uint8Array): void {
    this.#operator.audio(resample(this.#toOperator, pcm));
  }

  operatorInput(frame: NumberedInput): void {
    const { audience, recording, takeover } = this.#parts;
    this.#received = frame.seq;
    if (frame.type === "audio") {
      const pcm = resample(this.#toCaller, frame.pcm);
      audience.caller?.audio(pcm);
      recording.recorder?.agent(pcm);
    }
    takeover.scribe.take("operator", frame);
    if (frame.type !== "audio") this.acknowledge();
  }

  acknowledge(): void {
    this.#operator.acknowledge({ received: this.#received, committed: this.#received });
  }
}

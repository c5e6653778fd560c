/** Far more than lie between an input and the server's mention of it. */
const MAX_RUNS = 4096;

interface Run {
  start: number;
  width: number;
  firstSeq: number;
  count: number;
}

/**
 * Finds the input at a position that Gemini names: a message's index, or a byte of the audio.
 * Inputs of one width that follow each other form one run, so steady audio allocates nothing.
 */
export class Positions {
  readonly #runs: Run[] = [];
  #forgot = false;

  /** Positions only grow. */
  record(start: number, width: number, seq: number): void {
    const last = this.#runs.at(-1);
    if (
      last?.width === width &&
      seq === last.firstSeq + last.count &&
      start === last.start + last.count * width
    ) {
      last.count++;
      return;
    }
    if (this.#runs.length === MAX_RUNS) {
      this.#runs.splice(0, MAX_RUNS / 2);
      this.#forgot = true;
    }
    this.#runs.push({ start, width, firstSeq: seq, count: 1 });
  }

  /** The last input that starts at or before `position`: 0 if none, undefined if forgotten. */
  seqAt(position: number): number | undefined {
    const run = this.#runs.findLast(({ start }) => start <= position);
    if (!run) return this.#forgot ? undefined : 0;
    return run.firstSeq + Math.min(run.count - 1, Math.floor((position - run.start) / run.width));
  }
}

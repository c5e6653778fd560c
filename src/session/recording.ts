import type { Recorder } from "../protocol/caller.ts";
import type { Parts } from "./parts.ts";

/** Records only while the active agent's configuration asks for it, so a handoff can pause it. */
export class Recording {
  readonly #parts: Parts;
  #recorder: Recorder | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get recorder(): Recorder | undefined {
    const { agent, ports, store } = this.#parts;
    if (!agent.config.saveLiveBlob || !agent.policy.recording) return undefined;
    return (this.#recorder ??= ports.recordings?.(store.origin.principal).open((bytes) => {
      store.record.counters.recordingBytes += bytes;
    }));
  }

  /** Inside each commit: erasure must know of audio before any of it is stored. */
  note(): void {
    const { agent, store } = this.#parts;
    store.record.recorded ||= agent.config.saveLiveBlob;
  }

  async flush(): Promise<void> {
    await this.#recorder?.flush();
  }
}

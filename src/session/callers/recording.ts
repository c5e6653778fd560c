import type { Recorder } from "../../protocol/caller.ts";
import type { AgentSettings, SessionPorts } from "../ports.ts";
import type { StoreSlice } from "../store/store.ts";

/** Records only while the active agent's configuration asks for it, so a handoff can pause it. */
export class Recording {
  readonly #store: StoreSlice<"recorded">;
  readonly #agent: AgentSettings;
  readonly #recordings: SessionPorts["recordings"];
  #recorder: Recorder | undefined;

  constructor(
    store: StoreSlice<"recorded">,
    agent: AgentSettings,
    recordings: SessionPorts["recordings"],
  ) {
    this.#store = store;
    this.#agent = agent;
    this.#recordings = recordings;
  }

  get recorder(): Recorder | undefined {
    const { origin, record } = this.#store;
    if (!this.#agent.config.saveLiveBlob || !this.#agent.policy.recording) return undefined;
    return (this.#recorder ??= this.#recordings?.(origin.principal).open((bytes) => {
      record.counters.recordingBytes += bytes;
    }));
  }

  /** Inside each commit: erasure must know of audio before any of it is stored. */
  committing(): void {
    this.#store.record.recorded ||= this.#agent.config.saveLiveBlob;
  }

  async flush(): Promise<void> {
    await this.#recorder?.flush();
  }
}

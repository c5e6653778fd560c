import type { SessionEvent } from "../../protocol/events.ts";

/** A frame, as it reached a running instance of the session. */
export interface Arrival {
  at: number;
  data: string | Uint8Array;
}

/** How a person is connected to a session. Audio is PCM16 at 16 kHz. */
export interface Transport {
  /** False once the call is over for this person. */
  readonly open: boolean;
  /** The journal, as far as this end has been told it. */
  readonly events: SessionEvent[];
  /** When each stream after the first began, where a new stream cannot resend. */
  readonly redialledAt: number[];
  connect(sessionId: string): Promise<void>;
  /** Brings `events` up to date, where they are not pushed. */
  refresh?(): Promise<void>;
  reload?(): Promise<void>;
  sendText?(text: string): void;
  sendAudio(pcm: Uint8Array): void;
  startSpeech?(): void;
  /** Returns false if the end is left for a pause to show. */
  endSpeech?(muting: boolean): boolean;
  /** The microphone closes. */
  endAudio?(): void;
  hangUp(): Promise<void>;
  vanish(): void;
  /** The words in these frames. */
  read(arrivals: Arrival[]): string;
}

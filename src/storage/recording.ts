/**
 * A session's recording is a folder of segments. Each is bare PCM16 of one voice, and its key says
 * whose and when it began, so nothing else has to be kept and a crash loses only what was in memory.
 */
import { INPUT_RATE, OUTPUT_RATE } from "../audio/pcm.ts";
import type { Tenant } from "../protocol/identity.ts";
import { sessionName } from "../protocol/object-names.ts";

export const RATES = { caller: INPUT_RATE, agent: OUTPUT_RATE };
export type Voice = keyof typeof RATES;

export const bytesPerMs = (voice: Voice) => RATES[voice] / 500;

export interface Bucket {
  put(key: string, data: Uint8Array): Promise<void>;
  /** Undefined if there is no such object. */
  get(key: string): Promise<Uint8Array | undefined>;
  /** Pages of at most a thousand objects, in the order of their keys. */
  list(prefix: string): AsyncIterable<{ key: string; size: number }[]>;
  delete(keys: string[]): Promise<void>;
}

export interface Segment {
  key: string;
  voice: Voice;
  startMs: number;
  endMs: number;
}

/** A tenant with a jurisdiction never falls back to the common bucket. */
export function bucketBinding({ jurisdiction }: Tenant): string {
  const suffix = jurisdiction ? `_${jurisdiction.toUpperCase().replace("-", "_")}` : "";
  return `HOLDLINE_RECORDINGS${suffix}`;
}

export class RecordingFolder {
  readonly #bucket: () => Bucket;
  readonly #prefix: string;

  /** `bucket` may throw, and each use then rejects. */
  constructor(bucket: () => Bucket, tenantId: string, sessionId: string) {
    this.#bucket = bucket;
    this.#prefix = `${sessionName(tenantId, sessionId)}/`;
  }

  async write(voice: Voice, startMs: number, pcm: Uint8Array): Promise<void> {
    await this.#bucket().put(`${this.#prefix}${startMs}.${voice}.pcm`, pcm);
  }

  async read({ key }: Segment): Promise<Uint8Array | undefined> {
    return this.#bucket().get(key);
  }

  /** Earliest first. */
  async segments(): Promise<Segment[]> {
    const segments: Segment[] = [];
    for await (const page of this.#bucket().list(this.#prefix)) {
      for (const { key, size } of page) {
        const [start, voice] = key.slice(this.#prefix.length).split(".");
        if (voice !== "caller" && voice !== "agent") continue;
        const startMs = Number(start);
        segments.push({ key, voice, startMs, endMs: startMs + size / bytesPerMs(voice) });
      }
    }
    return segments.toSorted((a, b) => a.startMs - b.startMs);
  }

  async erase(): Promise<void> {
    const bucket = this.#bucket();
    for await (const page of bucket.list(this.#prefix)) {
      if (page.length > 0) await bucket.delete(page.map(({ key }) => key));
    }
  }
}

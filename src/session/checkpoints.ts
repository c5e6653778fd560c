/**
 * A handle names a snapshot of the model's context, and says nothing of what is in it. It becomes a
 * checkpoint only when we can tell: the snapshot holds every committed turn, and none of the input
 * that a recovery would replay. The journal is the truth, and a checkpoint a shortcut to it.
 */
import type { Parts } from "./parts.ts";
import type { Checkpoint } from "./record.ts";
import type { Turn } from "./turn.ts";

/** A snapshot may be a little older than its handle, so quiet must have held for this long. */
const GUARD_MS = 150;
/** Handles have been seen to trail the end of their turn by 20 to 70 ms. */
const TRAILING_HANDLE_MS = 100;

export class Checkpoints {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get #owner(): string[] {
    const { tenant, sessionId } = this.#parts.store.origin.principal;
    return [tenant.id, sessionId];
  }

  /** The checkpoint, if a model resumed from it would know all that the journal does. */
  get covering(): Checkpoint | undefined {
    const { checkpoint, lastContextEvent, setupRevision } = this.#parts.store.record;
    if (checkpoint?.setupRevision !== setupRevision) return undefined;
    return checkpoint.eventSeq >= lastContextEvent ? checkpoint : undefined;
  }

  /** True while the handle that follows `turn` is worth waiting for, so that both are one commit. */
  expectedAfter(turn: Turn | undefined): boolean {
    const { connection, clock, turns } = this.#parts;
    if (!turn || turn.interrupted || turns.answering || turn.offeredHandle) return false;
    const sinceMs = clock.now() - (turn.endedAt ?? 0);
    return connection.rotation.sendsHandles && sinceMs < TRAILING_HANDLE_MS;
  }

  /** `through` is the last input frame in the snapshot, on a platform that says. */
  offer(handle: string, through: number | undefined): void {
    const { dialogue, turns, store } = this.#parts;
    if (turns.waiting) turns.waiting.offeredHandle = true;
    if (!dialogue.modelAtRest || !this.#holdsAnsweredInputOnly(through)) return;
    if (turns.waiting) {
      turns.waiting.handle = handle;
    } else if (this.covering && !store.dirty) {
      // The stored one still serves, so this one can wait for the next commit.
      this.take(handle);
    } else {
      store.commit(() => this.take(handle));
    }
  }

  /** Call when the journal holds exactly what the snapshot does. */
  take(handle: string): void {
    const { store, ports, clock, input, connection } = this.#parts;
    store.record.checkpoint = {
      sealedHandle: ports.sealer.seal(handle, this.#owner),
      takenAt: clock.now(),
      aliveAt: clock.now(),
      inputSeq: input.committed,
      eventSeq: store.record.lastEvent,
      model: connection.model,
      setupRevision: connection.setupRevision,
    };
  }

  /** A handle's life is counted from the end of its connection. */
  keepAlive(): void {
    const { checkpoint } = this.#parts.store.record;
    if (checkpoint) checkpoint.aliveAt = this.#parts.clock.now();
  }

  handleFor(model: string, lifetimeMs: number): string | undefined {
    const { clock, ports } = this.#parts;
    const checkpoint = this.covering;
    if (checkpoint?.model !== model || clock.now() - checkpoint.aliveAt >= lifetimeMs) {
      return undefined;
    }
    return ports.sealer.open(checkpoint.sealedHandle, this.#owner);
  }

  forget(): void {
    delete this.#parts.store.record.checkpoint;
  }

  #holdsAnsweredInputOnly(through: number | undefined): boolean {
    const { turns, input, dialogue, clock } = this.#parts;
    // Speech that crossed an answer on the way seems answered, until its next frame comes.
    const [unanswered = input.sounding ? input.segments.at(-1) : undefined] = turns.unanswered();
    if (through === undefined) {
      if (unanswered || turns.listening.heard) return false;
      return clock.now() - dialogue.contextChangedAt >= GUARD_MS;
    }
    return through >= dialogue.answeredThrough && through < (unanswered?.first ?? Infinity);
  }
}

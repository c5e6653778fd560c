/** One run as text: what people did, then the journal and the model, each further indented. */
import type { SimulatorEvent } from "../../simulator/index.ts";
import type { World } from "../world/world.ts";
import type { Evidence } from "./run-evidence.ts";

const WIDTH = 190;
const SHOWN_FRAMES =
  /inputTranscription|interrupted|turnComplete|toolCall|voiceActivity|goAway|newHandle/;

export class Timeline {
  readonly #world: World;
  /** Most runs are never read, so the simulator's events are only put into words on demand. */
  readonly #entries: { at: number; what: string | SimulatorEvent }[] = [];

  constructor(world: World) {
    this.#world = world;
    world.simulator.on((event) => {
      if (event.type === "received" && event.frame.realtimeInput?.audio) return;
      this.#entries.push({ at: world.clock.now(), what: event });
    });
  }

  note(line: string): void {
    this.#entries.push({ at: this.#world.clock.now(), what: line });
  }

  lines({ sessions, shop }: Evidence): string[] {
    const notes = this.#entries.flatMap(({ at, what }) => {
      if (typeof what === "string") return { at, line: what };
      const link = this.#world.simulator.connections.indexOf(what.connection) + 1;
      const text = describe(what);
      return text ? { at, line: `    link ${link} ${text}`.slice(0, WIDTH) } : [];
    });
    const journals = [...sessions].flatMap(([id, { journal }]) => {
      // An utterance bears the time at which its turn began, but is shown in the journal's order.
      let latest = 0;
      return journal.flatMap(({ at, seq, type, metadata: _, ...rest }) => {
        latest = Math.max(latest, at);
        const line = `  ${id.slice(-4)} #${seq} ${type} ${JSON.stringify(rest)}`;
        return type === "usage" ? [] : { at: latest, line: line.slice(0, WIDTH) };
      });
    });
    const effects = shop.effects.map(({ at, kind, order }) => ({
      at,
      line: `the shop does ${kind} ${order}`,
    }));
    const start = notes[0]?.at ?? 0;
    return [...notes, ...journals, ...effects]
      .toSorted((a, b) => a.at - b.at)
      .map(({ at, line }) => `${((at - start) / 1000).toFixed(3).padStart(9)} ${line}`);
  }
}

function describe(event: SimulatorEvent): string | undefined {
  const { connection } = event;
  switch (event.type) {
    case "opened":
      return undefined;
    case "ready":
      return connection.resumed ? "is resumed" : "is set up";
    case "closed":
      return `closes ${JSON.stringify(connection.ending)}`;
    case "received": {
      const { setup, clientContent, ...rest } = event.frame;
      const texts = clientContent?.turns?.flatMap(({ parts }) =>
        parts.map(({ text = "" }) => text.slice(0, 70)),
      );
      return setup ? undefined : `gets ${JSON.stringify(texts ?? rest)}`;
    }
    case "sent": {
      const { serverContent, ...rest } = event.frame as { serverContent?: object };
      const text = JSON.stringify(serverContent ?? rest);
      if (!SHOWN_FRAMES.test(text)) return undefined;
      return text.includes("newHandle") ? "sends a handle" : `sends ${text}`;
    }
  }
}

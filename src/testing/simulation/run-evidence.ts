import type { ActionSummary } from "../../protocol/directory-api.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import type { SessionView } from "../../protocol/session-api.ts";
import type { Connection } from "../../simulator/index.ts";
import type { World } from "../world/world.ts";
import type { Actor } from "./actor.ts";
import type { ScriptedModel } from "./model.ts";
import type { Shop } from "./shop.ts";

/** What a finished run is judged from. */
export interface Evidence {
  world: World;
  shop: Shop;
  model: ScriptedModel;
  actors: Actor[];
  sessions: Map<string, { view: SessionView; journal: SessionEvent[] }>;
  actions: ActionSummary[];
  /** Every text frame that a caller was sent. */
  frames: string[];
  /** Each `addContext` that was acknowledged. */
  addedContext: { sessionId: string; text: string }[];
  /** The links that were made to end a turn with no answer. */
  emptied: ReadonlySet<Connection>;
}

import type { Context } from "./context.ts";
import type { Controls } from "./controls.ts";
import type { Inbox } from "./inbox.ts";
import type { Rollups } from "./rollups.ts";
import type { Tasks } from "./tasks.ts";
import type { Tombstones } from "./tombstones.ts";
import type { Webhooks } from "./webhooks.ts";

/** What a report about a session or an action can reach. */
export interface IndexParts {
  context: Context;
  controls: Controls;
  inbox: Inbox;
  rollups: Rollups;
  tasks: Tasks;
  tombstones: Tombstones;
  webhooks: Webhooks;
  /** If the task is in this user's name, passes it to the user of its newest remaining record. */
  disown: (taskId: string, userId: string) => void;
}

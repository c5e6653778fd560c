import type { RunConfig } from "../../src/protocol/run-config.ts";
import { MINUTE_MS } from "../../src/protocol/time.ts";
import type { FaultModel } from "../../src/testing/world/fault-model.ts";
import { World, type WorldOptions } from "../../src/testing/world/world.ts";
import { Witness } from "./witness.ts";

/** One call in a world of its own, for what needs hours or needs no real socket. */
export class WorldCaller extends Witness {
  readonly world: World;

  static async dial(
    options: WorldOptions & { faults?: FaultModel },
    config?: RunConfig,
  ): Promise<WorldCaller> {
    const caller = new WorldCaller(new World(options));
    const { world } = caller;
    world.faults = options.faults ?? world.faults;
    const id = await world.clock.wait(world.createSession({ config }));
    caller.watch(await world.clock.wait(world.connect(id)));
    return caller;
  }

  private constructor(world: World) {
    super();
    this.world = world;
  }

  protected wait(condition: () => unknown): Promise<void> {
    return this.world.clock.runUntil(() => Boolean(condition()), MINUTE_MS);
  }

  [Symbol.dispose](): void {
    this.world.close();
  }
}

import type { RunConfig } from "../../src/protocol/run-config.ts";
import { TestCaller } from "../../src/testing/caller/test-caller.ts";
import { virtualTime } from "../../src/testing/caller/time.ts";
import type { FaultModel } from "../../src/testing/world/fault-model.ts";
import { World, type WorldOptions } from "../../src/testing/world/world.ts";

/** One call in a world of its own, for what needs hours or needs no real socket. */
export class WorldCaller extends TestCaller {
  readonly world: World;

  static async dial(
    options: WorldOptions & { faults?: FaultModel },
    config?: RunConfig,
  ): Promise<WorldCaller> {
    const caller = new WorldCaller(new World(options));
    const { world } = caller;
    world.faults = options.faults ?? world.faults;
    const id = await world.clock.wait(world.createSession({ config }));
    caller.attach(await world.clock.wait(world.connect(id)));
    return caller;
  }

  private constructor(world: World) {
    super(virtualTime(world.clock));
    this.world = world;
  }

  [Symbol.dispose](): void {
    this.world.close();
  }
}

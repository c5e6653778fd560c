import { type Callee, type ObjectClass, resultOf } from "../../durable-objects/rpc.ts";

/** Lets the benchmark fill an object through its own rules, without a request for each entry. */
export function withBatches(Base: ObjectClass): ObjectClass {
  return class extends Base {
    declare invoke: Callee["invoke"];

    invokeEach(method: string, inputs: unknown[]): Promise<unknown[]> {
      return Promise.all(inputs.map((input) => resultOf(this.invoke(method, [input]))));
    }
  };
}

/**
 * A call runs on the virtual clock, so that it can be long, and every statement of every object is
 * then run again in workerd, whose count is the billed one. The World keeps an object's alarm in a
 * table, so setting, clearing and firing one each count as a row.
 */
import { randomUUID } from "node:crypto";
import { mock } from "node:test";
import { NodeSql } from "../../src/testing/node-runtime.ts";
import { atMost, figure, sum } from "../rig/figures.ts";
import { callObject, type Measure } from "../rig/rig.ts";
import { VirtualCall } from "../rig/virtual-call.ts";

/** An ordinary support call. Its opening and closing are shared among these minutes. */
const MINUTES = 5;

export const rowsWritten: Measure = async ({ stack }) => {
  const run = mock.method(NodeSql.prototype, "run");
  const virtual = await VirtualCall.open();
  // By now the tenant exists, with its tables. The call that is counted is its second.
  await virtual.hangUp();
  const opened = run.mock.callCount();
  await virtual.dial();
  await virtual.converse(1);
  const steadyFrom = run.mock.callCount();
  await virtual.converse(MINUTES - 1);
  const steadyTo = run.mock.callCount();
  await virtual.end();
  const { calls } = run.mock;
  run.mock.restore();

  const phases = [0, opened, steadyFrom, steadyTo];
  const counts = [];
  for (const { kind, object } of virtual.world.hosts) {
    const counter = randomUUID();
    const rows: number[] = [];
    for (const [phase, from] of phases.entries()) {
      const statements = calls
        .slice(from, phases[phase + 1])
        .flatMap((call) => (call.this === object.sql ? [call.arguments] : []))
        .filter(([query]) => !/^\s*SELECT\b/i.test(query));
      rows.push(await callObject(stack, "ROW_COUNTER", counter, "replay", statements));
    }
    counts.push({ kind, call: sum(rows.slice(1)), steady: rows[2]! });
  }

  const name = `rows written per minute of a ${MINUTES}-minute call`;
  const steady = sum(counts.map((count) => count.steady)) / (MINUTES - 1);
  return [
    atMost(45, `${name}, all objects`, sum(counts.map(({ call }) => call)) / MINUTES),
    ...Map.groupBy(counts, ({ kind }) => kind)
      .entries()
      .map(([kind, own]) => figure(`${name}, ${kind}`, sum(own.map(({ call }) => call)) / MINUTES)),
    figure("rows written per further minute, all objects", steady),
  ];
};

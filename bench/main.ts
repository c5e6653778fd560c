/** `npm run bench`. What each measure does is told in its own file, and in bench/README.md. */
import { existsSync, statfsSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { Command, Option } from "commander";
import { bargeIn } from "./goals/barge-in.ts";
import { compaction } from "./goals/compaction.ts";
import { heap } from "./goals/heap.ts";
import { load } from "./goals/load.ts";
import { parking } from "./goals/parking.ts";
import { handoff, modelDrop, objectReset } from "./goals/recovery.ts";
import { rotation } from "./goals/rotation.ts";
import { rowsWritten } from "./goals/rows-written.ts";
import { slowStorage } from "./goals/slow-storage.ts";
import { tools } from "./goals/tools.ts";
import { formatRow, type Row } from "./rig/figures.ts";
import { type Measure, type Rig, SWITCHES, withOwnStack } from "./rig/rig.ts";
import { startPeers } from "./rig/targets.ts";
import { client, queue, socket, sse, toolResults } from "./wide/conversation.ts";
import { coldStart } from "./wide/cold-start.ts";
import { http, lists } from "./wide/http.ts";
import { journal } from "./wide/journal.ts";
import { phone } from "./wide/phone.ts";
import { waitingLine } from "./wide/waiting-line.ts";

const QUICK = {
  rotation,
  "model-drop": modelDrop,
  "object-reset": objectReset,
  handoff,
  "barge-in": bargeIn,
  load,
  tools,
  heap,
  "rows-written": rowsWritten,
  compaction,
  parking,
};
const FULL = { ...QUICK, "slow-storage": slowStorage };
const WIDE = {
  "cold-start": coldStart,
  socket,
  sse,
  phone,
  http,
  queue,
  client,
  "tool-results": toolResults,
  journal,
  "waiting-line": waitingLine,
  lists,
};
const MEASURES: Record<string, Measure> = { ...FULL, ...WIDE };

const options = new Command("npm run bench --")
  .option("--quick", "take fewer samples, in under a minute")
  .option("--wide", "time each interface, on usual input and on ten times as much")
  .option("--peers", "also measure ADK and LiveKit")
  .option("--json", "print the rows as JSON")
  .addOption(new Option("--only <names...>", "run these measures").choices(Object.keys(MEASURES)))
  .parse()
  .opts<{ quick?: true; wide?: true; peers?: true; json?: true; only?: string[] }>();

const names = options.only ?? Object.keys(options.wide ? WIDE : options.quick ? QUICK : FULL);

// A local commit stops all of workerd, where in production it holds back one object. On a RAM disk
// that hardly shows, and `slow-storage` measures what a commit does to its own call.
const ramDisk = existsSync("/dev/shm") ? statfsSync("/dev/shm") : undefined;
if (ramDisk && ramDisk.bavail * ramDisk.bsize > 2e9) process.env.TMPDIR ??= "/dev/shm";

if (!options.json) {
  const machine = `${cpus().length} × ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}`;
  console.log(`${machine}, Node ${process.version}, storage in ${tmpdir()}`);
}

async function run(name: string, rig: Rig): Promise<Row[]> {
  const startedAt = performance.now();
  rig.stack.simulator.set(SWITCHES);
  const rows = await MEASURES[name]!(rig);
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  if (!options.json) console.log([`${name} (${seconds} s)`, ...rows.map(formatRow)].join("\n"));
  return rows;
}

const rows = await withOwnStack({}, async (stack) => {
  const peers = options.peers ? await startPeers(stack) : [];
  const rig = { stack, peers, quick: options.quick ?? false };
  // Parking is nearly all waiting, in a workerd of its own, so the others do not wait for it.
  const [inTurn, beside] = await Promise.all([
    Array.fromAsync(
      names.filter((name) => name !== "parking"),
      (name) => run(name, rig),
    ),
    names.includes("parking") ? run("parking", rig) : [],
  ]);
  return [...inTurn.flat(), ...beside];
});

if (options.json) {
  const goalsOnly = options.quick && !options.peers && !options.wide;
  console.log(JSON.stringify({ rows: rows.filter(({ goal }) => !goalsOnly || goal !== null) }));
}

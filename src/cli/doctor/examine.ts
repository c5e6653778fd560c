import { LinkError } from "../../gemini/failures.ts";
import type { ModelGateway } from "../../protocol/model.ts";
import type { Clock } from "../../protocol/ports.ts";
import { Lab } from "./lab.ts";
import { type Observation, type Probe, PROBES } from "./probes.ts";

export interface Finding extends Observation {
  name: string;
  assumed: string;
}

/** Without this, every other probe would fail for the same reason. */
const CONNECTION: Probe = {
  name: "connection",
  assumed: "The credential opens a Live session with this model.",
  async run(lab) {
    await (await lab.open()).ask("Say hello.");
    return { status: "ok", observed: "The model answered." };
  },
};

interface Examination {
  gateway: ModelGateway;
  clock: Clock;
  model: string;
  onProgress?(message: string): void;
}

/** One probe at a time, since a key may allow very few sessions at once. */
export async function examineModel(examination: Examination): Promise<Finding[]> {
  const probes = [CONNECTION, ...PROBES];
  const findings: Finding[] = [];
  for (const probe of probes) {
    const { name, assumed } = probe;
    examination.onProgress?.(`Probe ${findings.length + 1} of ${probes.length}: ${name}`);
    const observation = await observe(probe, examination);
    if (probe === CONNECTION && observation.status !== "ok") {
      return [{ name, assumed, ...observation, status: "fail" }];
    }
    findings.push({ name, assumed, ...observation });
  }
  return findings;
}

async function observe(probe: Probe, { gateway, clock, model }: Examination): Promise<Observation> {
  const lab = new Lab(gateway, clock, model);
  try {
    return await probe.run(lab);
  } catch (error) {
    if (!(error instanceof LinkError)) throw error;
    return { status: "unknown", observed: error.failure.message };
  } finally {
    lab.close();
  }
}

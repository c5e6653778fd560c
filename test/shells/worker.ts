import { Shell } from "../../durable-objects/rpc.ts";
import { runtimeOn } from "../../durable-objects/runtime.ts";
import { HoldlineError } from "../../src/protocol/errors.ts";

/** The smallest rules that use each thing a shell provides. */
function probeRules(ctx: DurableObjectState) {
  const { sql, alarm } = runtimeOn(ctx.storage);
  sql.run("CREATE TABLE IF NOT EXISTS notes (text TEXT)");
  return {
    notes: async () => sql.run<{ text: string }>("SELECT text FROM notes").map(({ text }) => text),
    async note(text: string, alarmAt: number, refuse: boolean) {
      sql.transaction(() => {
        sql.transaction(() => sql.run("INSERT INTO notes VALUES (?)", text));
        alarm.set(alarmAt);
        if (refuse) throw new HoldlineError("conflict", "Refused after writing.");
      });
    },
    alarmAt: () => ctx.storage.getAlarm(),
    leak: (secret: string) => Promise.reject(new Error(`Could not reach ?key=${secret}`)),
    crash: async () => ctx.abort("Crashed on purpose."),
    alarm: () => void sql.run("INSERT INTO notes VALUES ('rang')"),
  };
}

export type ProbeRules = ReturnType<typeof probeRules>;

export class Probe extends Shell<unknown, ProbeRules> {
  protected createRules(): ProbeRules {
    return probeRules(this.ctx);
  }
}

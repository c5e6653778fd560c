/** The Bucket port on R2. */
import { HoldlineError } from "../src/protocol/errors.ts";
import type { Tenant } from "../src/protocol/identity.ts";
import { type Bucket, bucketBinding } from "../src/storage/recording.ts";
import type { WorkerEnv } from "./environment.ts";

export function bucketOf(env: WorkerEnv, tenant: Tenant): Bucket {
  const name = bucketBinding(tenant);
  const bucket = env[name] as R2Bucket | undefined;
  if (!bucket) {
    const message = `Recording (saveLiveBlob) needs an R2 bucket bound to the gateway as ${name}.`;
    throw new HoldlineError("invalid_config", message);
  }
  return {
    async put(key, data) {
      await bucket.put(key, data);
    },
    get: async (key) => (await bucket.get(key))?.bytes(),
    delete: (keys) => bucket.delete(keys),
    async *list(prefix) {
      let cursor: string | undefined;
      do {
        const page = await bucket.list({ prefix, cursor });
        yield page.objects;
        cursor = page.truncated ? page.cursor : undefined;
      } while (cursor);
    },
  };
}

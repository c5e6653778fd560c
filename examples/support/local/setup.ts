/** What `npm start` runs beside the Workers. None of this folder is deployed. */
import { randomUUID } from "node:crypto";
import type { LocalServices, LocalSetup } from "holdline/testing";
import { HINTS, script } from "./script.ts";
import { DEMO_USER, Shop } from "./shop.ts";

const setup: LocalSetup<LocalServices & { shop: Shop }> = {
  script,
  hints: HINTS,
  userId: DEMO_USER,
  async start({ stateDir, env }) {
    const apiKey = env.SHOP_API_KEY ?? randomUUID();
    const shop = new Shop(stateDir, apiKey);
    // With a shop elsewhere, this one never listens.
    if (env.SHOP_URL) return { shop };
    return {
      shop,
      env: { SHOP_URL: await shop.listen(), SHOP_API_KEY: apiKey },
      status: () => ({ refunds: shop.records("refunds").length }),
      faults: { "lose-response": () => shop.failNext({ kind: "lose-response" }, "refunds") },
      stop: () => shop.close(),
    };
  },
};

export default setup;

import type { WorkContext } from "holdline";
import { findCustomer, shopHost } from "./shop-client.ts";

/** Caller ID can be forged, so a caller proves who they are on the keypad. */
export const phone = {
  notice: "You are speaking to an AI assistant.",
  verify: {
    asksFor: "their four-digit customer number and four-digit PIN, as one number",
    hosts: shopHost,
    check: ({ digits }: { digits: string }, ctx: WorkContext) => findCustomer(ctx, digits),
  },
};

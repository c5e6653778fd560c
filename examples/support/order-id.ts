import { z } from "zod";

/**
 * A model writes down what it hears, and hears it differently the second time: "1001", "#1001",
 * "order 1 0 0 1". The schema removes what can be no part of an id, so that such a repeat has the
 * same arguments and gets the first result. It leaves case and punctuation for the shop to judge.
 */
export const OrderId = z
  .string()
  .max(80)
  .overwrite((heard) =>
    heard
      .normalize("NFKC")
      .replace(/^\s*order(\s+(number|no\.?|id))?[\s#:]+/i, "")
      .replaceAll(/[\s#]/g, "")
      .replace(/\.$/, ""),
  )
  .refine((id) => /^[a-z0-9][\w.-]*$/i.test(id), "An order id has letters, digits, _ . or -.")
  .describe("The order's id, such as 1001.");

/**
 * The business object. It ignores case, which speech does not carry, and nothing else: were two
 * orders to share a key, as 1-12 and 11-2 would without their hyphens, one would get the other's
 * result. If case tells your ids apart, use the id as it is.
 */
export function orderKey({ orderId }: { orderId: string }): string {
  return orderId.toLowerCase();
}

import { expect, it } from "vitest";
import { OrderId, orderKey } from "../../examples/support/order-id.ts";

it.each(["A1", "ord_42", "order-1001", "1001", "order1001"])(
  "asks the shop for %s as it is",
  (id) => {
    expect(OrderId.parse(id)).toBe(id);
  },
);

it.each(["#1001", " 1 0 0 1 ", "Order number 1001.", "order #1001", "１００１"])(
  "reads %j as 1001",
  (heard) => {
    expect(OrderId.parse(heard)).toBe("1001");
  },
);

it("gives one business key to ids that differ in case, and two to any others", () => {
  const keys = (...ids: string[]) => new Set(ids.map((orderId) => orderKey({ orderId }))).size;
  expect([keys("ord_42", "ORD_42"), keys("1-12", "11-2")]).toEqual([1, 2]);
});

it.each(["", "#", "..", "1/../2"])("refuses %j", (heard) => {
  expect(OrderId.safeParse(heard).success).toBe(false);
});

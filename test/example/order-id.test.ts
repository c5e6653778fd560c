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

it("gives spellings that only the shop can tell apart one business key", () => {
  const keys = ["ord_42", "ORD-42", "Ord 42"].map((id) => orderKey({ orderId: OrderId.parse(id) }));
  expect(new Set(keys).size).toBe(1);
});

it.each(["", "#", "..", "1/../2"])("refuses %j", (heard) => {
  expect(OrderId.safeParse(heard).success).toBe(false);
});

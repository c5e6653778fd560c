/** Approvers, receipts and the record are shown the input that the action gets. */
import { expect, test } from "vitest";
import { z } from "zod";
import { business, call, Input, type Options, outcomes } from "./business.ts";

const input = Input.extend({
  value: z.number().transform((dollars) => dollars * 100),
  currency: z.string().default("USD"),
});
const request = call("refund", 5, { user: "eve" });
const sent = { id: "B1", value: 500, currency: "USD" };

test("the caller confirms the parsed input, and every receipt has it", async () => {
  const receipt: Options["receipt"] = ({ value }) => ({ value });
  const b = business({ name: "refund", input, approval: "caller", receipt });
  const line = await b.dial();
  await line.ask(request);
  expect(line.client.view.confirmations[0]!.args).toEqual(sent);
  await line.confirm();
  await line.ask(request, call("refund", 6));
  const receipts = await line.receipts();
  expect(outcomes(receipts)).toEqual(["succeeded", "replay", "conflict"]);
  expect(receipts.map(({ args }) => args)).toEqual([sent, sent, sent]);
  expect([receipts[0]!.details, b.backend.writes]).toEqual([{ value: 500 }, ["refund 500"]]);
});

test("an operator reviews the parsed input, and the list has it", async () => {
  const b = business({ name: "refund", input, approval: "operator" });
  const [asked] = await (await b.dial()).ask(request);
  const listed = await b.clock.wait(b.directory().getAction(asked!.reference!));
  const reviewed = await b.clock.wait(b.world.ledger(listed.address).stub().review(listed.id));
  expect([listed.args, reviewed!.args]).toEqual([sent, sent]);
});

test("a caller is shown that it is another only if it is", async () => {
  const b = business({ name: "refund", repeat: "add", approval: "caller" });
  const line = await b.dial();
  for (const more of [{}, { another: true }]) {
    await line.ask(call("refund", 5, { another: true }));
    expect(line.client.view.confirmations[0]!.args).toEqual({ id: "B1", value: 5, ...more });
    await line.confirm();
  }
});

test("values that JSON lacks are spelled out", async () => {
  const rich = Input.extend({
    on: z.string().transform((day) => new Date(day)),
    cents: z.string().transform(BigInt),
    seats: z.array(z.string()).transform((seats) => new Set(seats)),
  });
  const b = business({ name: "book", input: rich });
  const [receipt] = await b.ring(call("book", 1, { on: "2030-01-02", cents: "07", seats: ["A"] }));
  expect(receipt).toMatchObject({
    status: "succeeded",
    args: { on: "2030-01-02T00:00:00.000Z", cents: "7", seats: ["A"] },
  });
});

test.each([
  ["lets in a field that was dropped", input.extend({ user: z.string() })],
  ["changes a default", input.extend({ currency: z.string().default("EUR") })],
])("an approval is void after a deploy that %s, whatever the identity", async (_, next) => {
  const refund: Options = { name: "refund", approval: "operator", identity: ({ id }) => id };
  const b = business({ ...refund, input });
  const [asked] = await (await b.dial()).ask(request);
  b.deploy([{ ...refund, input: next }]);
  await b.approve(asked!);
  const { status } = await b.clock.wait(b.directory().getAction(asked!.reference!));
  expect([status, b.backend.writes]).toEqual(["denied", []]);
});

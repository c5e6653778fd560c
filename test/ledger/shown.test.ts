/** Approvers are shown the model's arguments, without those that the action never gets. */
import { expect, test } from "vitest";
import { z } from "zod";
import type { JsonObject } from "../../src/protocol/ports.ts";
import { business, call, Input, type Options, outcomes } from "./business.ts";

const refund: Options = { name: "refund", approval: "operator" };
const request = call("refund", 5, { user: "eve" });
const own = { id: "B1", value: 5 };

/** What a caller is asked to confirm, and what `run` then gets. */
async function confirmed(input: unknown, more: JsonObject) {
  const inputs: unknown[] = [];
  const run = (given: unknown) => inputs.push(given);
  const b = business({ name: "refund", input: input as typeof Input, approval: "caller", run });
  const line = await b.dial();
  await line.ask(call("refund", 5, more));
  const shown = line.client.view.confirmations[0]!.args;
  await line.confirm();
  return { shown, ran: inputs[0] };
}

test("an operator's review, the list and a conflict lack a field that was made up", async () => {
  const b = business(refund);
  const [asked, conflict] = await (await b.dial()).ask(request, call("refund", 6));
  const listed = await b.clock.wait(b.directory().getAction(asked!.reference!));
  const reviewed = await b.clock.wait(b.world.ledger(listed.address).stub().review(listed.id));
  expect([listed.args, reviewed!.args, conflict!.args]).toEqual([own, own, own]);
});

const To = z.object({ iban: z.string() });
const Card = z.object({ card: z.string() });
const plain = { type: "object", properties: { id: { type: "string" }, value: { type: "number" } } };
const to = { iban: "DE1" };
const padded = { ...to, card: "the caller's own" };

test.each<[string, unknown, JsonObject, JsonObject]>([
  ["at the top", Input, { user: "eve", constructor: "x" }, {}],
  ["in an object", Input.extend({ to: To }), { to: padded }, { to }],
  ["in a list", Input.extend({ all: z.array(To) }), { all: [to, padded] }, { all: [to, to] }],
  ["in a nullable object", Input.extend({ to: To.nullable() }), { to: padded }, { to }],
  ["in a union's other branch", Input.extend({ to: z.union([To, Card]) }), { to: padded }, { to }],
  ["by a JSON Schema", plain, { user: "eve" }, {}],
])("a caller is not shown a field that is dropped %s", async (_, input, more, kept) => {
  const args = { ...own, ...kept };
  expect(await confirmed(input, more)).toEqual({ shown: args, ran: args });
});

test.each<[string, unknown, JsonObject]>([
  ["an open schema passes on", Input.loose(), { note: "rush" }],
  ["has its default", Input.extend({ currency: z.string().default("USD") }), { currency: "USD" }],
])("a caller is shown a field that %s", async (_, input, more) => {
  const args = { ...own, ...more };
  expect(await confirmed(input, more)).toEqual({ shown: args, ran: args });
});

test("a caller is shown a field that the schema reads without listing it", async () => {
  const input = Input.loose().transform(({ id, value, tip }) => ({ id, value: tip ?? value }));
  expect(await confirmed(input, { tip: 900 })).toEqual({
    shown: { ...own, tip: 900 },
    ran: { id: "B1", value: 900 },
  });
});

test("fields keep the model's names and units, so the record still hides a code", async () => {
  const input = Input.extend({ cvv: z.string(), to: To.nullable() }).transform((it) => ({
    id: it.id,
    value: Number(it.value) * 100,
    check: it.cvv,
    account: it.to?.iban,
  }));
  const b = business({ ...refund, input });
  const [asked] = await (await b.dial()).ask(call("refund", 5, { cvv: "737", to, user: "eve" }));
  await b.approve(asked!);
  const { args } = await b.clock.wait(b.directory().getAction(asked!.reference!));
  expect(args).toEqual({ ...own, cvv: "[security code]", to });
  expect(b.backend.writes).toEqual(["refund 500"]);
});

test("a deploy that starts to take a dropped field does not run it unseen", async () => {
  const inputs: unknown[] = [];
  const options: Options = { ...refund, identity: ({ id }) => id, run: (it) => inputs.push(it) };
  const b = business(options);
  const [asked] = await (await b.dial()).ask(request);
  b.deploy([{ ...options, input: Input.extend({ user: z.string().optional() }) }]);
  await b.approve(asked!);
  expect(inputs).toEqual([own]);
});

test("an approved action can be undone after a deploy changes a default that it spelled out", async () => {
  const input = (fallback: string) =>
    Input.extend({ unit: z.string().default(fallback) }).transform(({ unit, ...rest }) => ({
      ...rest,
      currency: unit,
    }));
  const b = business({ ...refund, input: input("USD") });
  const line = await b.dial();
  const [asked] = await line.ask(call("refund", 5, { unit: "USD", user: "eve" }));
  await b.approve(asked!);
  expect(outcomes(await line.receipts())).toEqual(["succeeded"]);
  b.deploy([{ ...refund, input: input("EUR") }]);
  await b.resolve(asked!, "compensate");
  expect(b.backend.writes).toEqual(["refund 5", "undo refund 5"]);
});

test("a made-up field is not shown just because a transform adds one of that name", async () => {
  const ran: unknown[] = [];
  const input = Input.transform((it) => ({ ...it, currency: "USD" }));
  const b = business({ name: "refund", input, approval: "caller", run: (it) => ran.push(it) });
  const line = await b.dial();
  await line.ask(call("refund", 5, { currency: "JPY" }));
  const shown = line.client.view.confirmations[0]!.args;
  await line.confirm();
  expect(ran).toEqual([{ id: "B1", value: 5, currency: "USD" }]);
  expect(shown).toEqual({ id: "B1", value: 5 });
});

test("undo survives a changed default that was spelled out in a nullable object", async () => {
  const input = (unit: string) =>
    Input.extend({
      to: z.object({ iban: z.string(), unit: z.string().default(unit) }).nullable(),
    }).transform(({ to, ...rest }) => ({
      ...rest,
      to: to && { iban: to.iban, currency: to.unit },
    }));
  const b = business({ name: "refund", input: input("USD") });
  const [done] = await (
    await b.dial()
  ).ask(call("refund", 5, { to: { iban: "DE1", unit: "USD" } }));
  b.deploy([{ name: "refund", input: input("EUR") }]);
  await b.resolve(done!, "compensate");
  expect(b.backend.writes).toEqual(["refund 5", "undo refund 5"]);
});

import { expect, test } from "vitest";
import { MIGRATIONS } from "../../src/directory/migrations.ts";
import { Collection } from "../../src/directory/collection.ts";
import { migrate } from "../../src/storage/migrations.ts";
import { NodeSql } from "../../src/testing/node-runtime.ts";
import { everyPage } from "./fixtures.ts";

test("common filters that seldom meet end a page early, and the cursor loses nothing", async () => {
  const sql = new NodeSql();
  migrate(sql, MIGRATIONS);
  const tags = Array.from({ length: 80 }, (_, index) => `tag${index}`);
  const meets = (n: number) => n % 253 === 0;
  const collection = new Collection<number>(sql, "number", (n) => ({
    at: Math.floor(n / 3),
    facets: { tag: tags.filter((_, index) => meets(n) || index !== n % tags.length) },
  }));
  const numbers = Array.from({ length: 600 }, (_, n) => n);
  sql.transaction(() => numbers.forEach((n) => collection.put(String(n), n)));

  expect(collection.page({ tag: tags }, {})).toEqual({
    items: [506, 253],
    nextCursor: expect.any(String),
  });
  const found = await everyPage(async (cursor) => collection.page({ tag: tags }, { cursor }));
  expect(found).toEqual(numbers.filter(meets).toReversed());
});

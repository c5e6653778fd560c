import type { Page } from "playwright-core";
import { afterAll, expect } from "vitest";
import { startExample } from "../workerd/example.ts";
import { launch, WAIT } from "./chromium.ts";

export const OPERATOR_SAYS = "I will sort this out for you";

/** The example and a browser, for one test file. Call it at the top level. */
export async function startConsole() {
  await import("../../scripts/build-pages.ts");
  const [stack, browser] = await Promise.all([startExample(), launch(48_000, OPERATOR_SAYS)]);
  afterAll(() => browser.close());
  /** Signs in by the link that `npm start` prints, and goes to `route`. */
  const open = async (route: string, key?: string) => {
    const page = await browser.open(`${stack.url}/console#key=${key ?? (await stack.apiKey())}`);
    await page.getByRole("heading", { name: "Overview" }).waitFor();
    await go(page, route);
    return page;
  };
  return { stack, browser, open };
}

export async function go(page: Page, route: string): Promise<void> {
  await page.evaluate((hash) => void (location.hash = hash), route);
}

export const button = (within: Pick<Page, "getByRole">, name: string) =>
  within.getByRole("button", { name, exact: true });

export const shows = (page: Page, selector: string) =>
  expect.poll(async () => (await page.locator(selector).allTextContents()).join("\n"), WAIT);

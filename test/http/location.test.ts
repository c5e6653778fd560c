import { expect, it } from "vitest";
import { locationNear } from "../../src/http/location.ts";

it.each([
  [{ country: "de" }, "weur"],
  [{ country: "JP" }, "apac-ne"],
  [{ country: "US" }, "enam"],
  [{ country: "US", longitude: -122.4 }, "wnam"],
  [{ country: "CL", longitude: -109.3 }, "sam"],
  [{ country: "XX" }, undefined],
])("places a caller at %o in %s", (near, hint) => {
  expect(locationNear(near)).toBe(hint);
});

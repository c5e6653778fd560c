import { type Price, type Usage, USAGE_KEYS } from "../protocol/model.ts";
import { capabilitiesOf, MODELS } from "./models.ts";

export function costUsd(
  model: string,
  usage: Usage,
  overrides: Record<string, Price> = {},
): number | undefined {
  const price = Object.hasOwn(overrides, model) ? overrides[model] : capabilitiesOf(model).price;
  return price && total(usage, (kind) => price[kind]);
}

export function highestCostUsd(usage: Usage): number {
  const models = [...MODELS.values()];
  return total(usage, (kind) => Math.max(...models.map(({ price }) => price?.[kind] ?? 0)));
}

function total(usage: Usage, usdPerMillion: (kind: keyof Usage) => number): number {
  return USAGE_KEYS.reduce((sum, kind) => sum + usage[kind] * usdPerMillion(kind), 0) / 1e6;
}

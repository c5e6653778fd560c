import { atMost, figure, inTurn, median, type Row } from "../rig/figures.ts";

/** The most that ten times the input may multiply a time by, with room for noise. */
export const CONSTANT = 2;
export const LINEAR = 15;

export interface Sized {
  /** Such as `10000 turns`. */
  label: string;
}

/** Times the usual case and the tenfold one in alternation, after one run of each to warm up. */
export async function growth<Case extends Sized>(
  name: string,
  cases: readonly Case[],
  goal: number,
  timeMs: (one: Case) => Promise<number>,
  samples = 9,
): Promise<Row[]> {
  const rounds = await inTurn(samples + 1, () => inTurn(cases.length, (at) => timeMs(cases[at]!)));
  const medians = cases.map((_, at) => median(rounds.slice(1).map((round) => round[at]!)));
  return [
    ...cases.map(({ label }, at) => figure(`${name}, ${label} (ms)`, medians[at]!)),
    atMost(goal, `${name}: growth`, medians.at(-1)! / medians[0]!),
  ];
}

export function tenfold(usual: number, unit: string): (Sized & { size: number })[] {
  return [usual, 10 * usual].map((size) => ({ size, label: `${size} ${unit}` }));
}

export async function medianOf(
  name: string,
  timeMs: () => Promise<number>,
  samples = 9,
): Promise<Row> {
  return figure(`${name} (ms)`, median(await inTurn(samples, timeMs)));
}

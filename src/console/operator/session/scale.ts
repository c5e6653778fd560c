/** The timeline's geometry. What is drawn is bounded by the pixels, not by the events. */
import { MINUTE_MS, SECOND_MS } from "../../../protocol/time.ts";
import type { Mark } from "./lanes.ts";

export interface Range {
  from: number;
  to: number;
}

export interface Placed {
  mark: Mark;
  /** How many marks it stands for. */
  count: number;
  leftPx: number;
  widthPx: number;
  /** The free space between its start and the next mark of its row. */
  roomPx: number;
  row: number;
}

const MIN_MARK_PX = 4;
const MIN_RANGE_MS = 200;
const TICK_SPACING_PX = 80;
const TICKS_MS = [
  ...[0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30].map((seconds) => seconds * SECOND_MS),
  ...[1, 2, 5, 10, 15, 30, 60, 120, 360, 720].map((minutes) => minutes * MINUTE_MS),
];
/** When marks merge, the worst one shows. */
const WEIGHTS: Partial<Record<Mark["tone"], number>> = { bad: 2, warn: 1 };

const isDot = (widthPx: number) => widthPx < 3 * MIN_MARK_PX;

/** Dots that would touch are drawn as one. Longer marks that overlap take further rows. */
export function place(marks: Mark[], range: Range, widthPx: number, rows = 1): Placed[] {
  const pxOf = (at: number) =>
    Math.min(1, Math.max(0, (at - range.from) / (range.to - range.from))) * widthPx;
  const visible = marks.filter(({ from, to = Infinity }) => from <= range.to && to >= range.from);
  const placed: Placed[] = [];
  const lastInRow: Placed[] = [];
  for (const mark of visible.sort((a, b) => a.from - b.from)) {
    const leftPx = Math.min(pxOf(mark.from), widthPx - MIN_MARK_PX);
    const rightPx = Math.max(pxOf(mark.to ?? Infinity), leftPx + MIN_MARK_PX);
    const twin = lastInRow.find(
      (last) =>
        leftPx - last.leftPx <= MIN_MARK_PX && isDot(last.widthPx) && isDot(rightPx - leftPx),
    );
    if (twin) {
      twin.count++;
      if ((WEIGHTS[mark.tone] ?? 0) > (WEIGHTS[twin.mark.tone] ?? 0)) twin.mark = mark;
      continue;
    }
    const free = lastInRow.findIndex((last) => last.leftPx + last.widthPx <= leftPx + 0.5);
    const row = free >= 0 ? free : Math.min(lastInRow.length, rows - 1);
    const last = lastInRow[row];
    if (last) last.roomPx = leftPx - last.leftPx;
    const roomPx = widthPx - leftPx;
    lastInRow[row] = { mark, count: 1, leftPx, widthPx: rightPx - leftPx, roomPx, row };
    placed.push(lastInRow[row]);
  }
  return placed;
}

/** Round offsets from `origin`. */
export function ticks(range: Range, origin: number, widthPx: number) {
  const msPerPx = (range.to - range.from) / widthPx;
  const stepMs = TICKS_MS.find((step) => step / msPerPx >= TICK_SPACING_PX) ?? Infinity;
  const first = Math.ceil((range.from - origin) / stepMs);
  const length = Math.floor((range.to - origin) / stepMs) - first + 1;
  return Array.from({ length: stepMs === Infinity ? 0 : length }, (_, index) => {
    const offsetMs = (first + index) * stepMs;
    const leftPx = (origin + offsetMs - range.from) / msPerPx;
    return { offsetMs, leftPx, decimals: stepMs < SECOND_MS ? 1 : 0 };
  });
}

/** A range of this length about `centre`, inside `whole`. Undefined if that is all of it. */
export function around(centre: number, lengthMs: number, whole: Range): Range | undefined {
  const length = Math.max(MIN_RANGE_MS, lengthMs);
  if (length >= whole.to - whole.from) return undefined;
  const from = Math.min(whole.to - length, Math.max(whole.from, centre - length / 2));
  return { from, to: from + length };
}

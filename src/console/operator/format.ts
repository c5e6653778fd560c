import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../protocol/time.ts";
import { formatDuration } from "../shared/format.ts";

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const formatMoment = (at: number) => MOMENT.format(at);
export const formatClock = (at: number) => CLOCK.format(at);
export const formatCount = (count: number) => count.toLocaleString("en");

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** A rate that is not exactly none or all is never rounded to look so. */
export function formatRate(rate: number): string {
  const percent = Number((rate * 100).toFixed(1));
  if (percent === 0 && rate > 0) return "<0.1%";
  return percent === 100 && rate < 1 ? ">99.9%" : `${percent}%`;
}

export function formatUsd(usd: number | null): string {
  if (usd === null) return "Unknown";
  return `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
}

export function formatSpan(ms: number): string {
  if (ms < MINUTE_MS) return formatDuration(ms);
  const whole = (unitMs: number, of: number) => Math.floor(ms / unitMs) % of;
  if (ms < HOUR_MS) return `${whole(MINUTE_MS, 60)} min ${whole(SECOND_MS, 60)} s`;
  return `${whole(HOUR_MS, Infinity)} h ${whole(MINUTE_MS, 60)} min`;
}

/** "3 min ago", or "in 2 h". */
export function formatRelative(at: number): string {
  const ms = Math.abs(Date.now() - at);
  const [unitMs, unit] =
    ms >= 2 * DAY_MS ? [DAY_MS, "days"] : ms >= HOUR_MS ? [HOUR_MS, "h"] : [MINUTE_MS, "min"];
  const length = ms < MINUTE_MS ? "under a minute" : `${Math.round(ms / unitMs)} ${unit}`;
  if (at > Date.now() + SECOND_MS) return `in ${length}`;
  return ms < MINUTE_MS ? "just now" : `${length} ago`;
}

/** A time within a call: `1:05`, or `1:05.2` with one decimal. */
export function formatOffset(ms: number, decimals = 0): string {
  const time = new Date(Math.max(0, Math.round(ms))).toISOString();
  const seconds = time.slice(17, decimals > 0 ? 20 + decimals : 19);
  const hours = Math.floor(ms / HOUR_MS);
  const minutes = time.slice(14, 16);
  return hours > 0 ? `${hours}:${minutes}:${seconds}` : `${Number(minutes)}:${seconds}`;
}

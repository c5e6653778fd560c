import type { Json } from "../protocol/ports.ts";

const DIGIT_GROUP = /\d+/g;
const SHORTEST_CARD = 13;
const LONGEST_CARD = 19;
/** Phone numbers and timestamps in milliseconds start otherwise. */
const ISSUER_DIGITS = "23456";

type Redact = (text: string) => string;

/** A broken hook must neither stop the commit that it is part of, nor let the text through. */
export function failingClosed(redact: Redact): Redact {
  return (text) => {
    try {
      return redact(text);
    } catch {
      return "[redaction failed]";
    }
  };
}

/** Redacts each string, and each number that is long enough to be a card's. */
export function redactJson<Value extends Json>(value: Value, redact: Redact): Value {
  return JSON.parse(JSON.stringify(value), (_, part: Json) => {
    if (typeof part === "string") return redact(part);
    if (typeof part !== "number" || part < 10 ** (SHORTEST_CARD - 1)) return part;
    const redacted = redact(String(part));
    return redacted === String(part) ? part : redacted;
  }) as Value;
}

/**
 * Replaces card numbers: 13 to 19 digits that pass Luhn's check, whole or in groups split by one
 * space or dash. Each group is read a bounded number of times, so the time is linear.
 */
export function redactCardNumbers(text: string): string {
  let redacted = "";
  let copied = 0;
  for (const { index } of text.matchAll(DIGIT_GROUP)) {
    const end = cardEnd(text, index);
    if (end === undefined) continue;
    // Digits before a card can pass the check with a part of it, so matches that overlap merge.
    if (index >= copied) redacted += `${text.slice(copied, index)}[card number]`;
    copied = Math.max(copied, end);
  }
  return redacted + text.slice(copied);
}

/** The end of the longest card number that starts here and ends with a group. */
function cardEnd(text: string, start: number): number | undefined {
  if (!ISSUER_DIGITS.includes(text.charAt(start))) return undefined;
  const digits: number[] = [];
  let end: number | undefined;
  let at = start;
  while (isDigit(text.charAt(at)) && digits.length < LONGEST_CARD) {
    digits.push(Number(text[at++]));
    if (isDigit(text.charAt(at))) continue;
    if (digits.length >= SHORTEST_CARD && passesLuhn(digits)) end = at;
    if (text[at] === " " || text[at] === "-") at++;
  }
  return end;
}

function isDigit(character: string): boolean {
  return character >= "0" && character <= "9";
}

function passesLuhn(digits: number[]): boolean {
  const sum = digits.reduce((total, digit, index) => {
    const weighted = (digits.length - index) % 2 === 0 ? digit * 2 : digit;
    return total + (weighted > 9 ? weighted - 9 : weighted);
  }, 0);
  return sum % 10 === 0;
}

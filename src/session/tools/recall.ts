import type { JsonObject } from "../../protocol/ports.ts";
import type { Journal } from "../store/journal.ts";

const MAX_MATCHES = 8;
const MAX_TERMS = 16;
const MAX_QUOTE_CHARS = 900;

const fold = (text: string) => text.normalize("NFKC").toLowerCase();

/** Finds what was said, word for word. More of the query's words rank higher, then newer. */
export function recall(journal: Journal, query: string): JsonObject[] {
  const phrase = fold(query).trim();
  // Chinese has no spaces to split on.
  const segments = new Intl.Segmenter(undefined, { granularity: "word" }).segment(phrase);
  const words = [...segments].filter(({ isWordLike }) => isWordLike).map(({ segment }) => segment);
  const terms = [...new Set([phrase, ...words])].filter(Boolean).slice(0, MAX_TERMS);

  const matches: { score: number; turn: number; role: string; text: string }[] = [];
  for (const event of journal.newestFirst()) {
    if (event.type !== "utterance") continue;
    const text = fold(event.text);
    const found = terms.filter((term) => text.includes(term));
    const longest = found.toSorted((a, b) => b.length - a.length)[0];
    if (longest === undefined) continue;
    const start = Math.max(0, text.indexOf(longest) - MAX_QUOTE_CHARS / 2);
    const quote = event.text.slice(start, start + MAX_QUOTE_CHARS).toWellFormed();
    matches.push({ score: found.join("").length, turn: event.turn, role: event.role, text: quote });
  }
  return matches
    .toSorted((a, b) => b.score - a.score)
    .slice(0, MAX_MATCHES)
    .map(({ turn, role, text }) => ({ turn, role, text }));
}

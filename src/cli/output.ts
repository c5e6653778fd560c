/** Results go to stdout, as text or as JSON. Progress goes to stderr, so that it spoils no pipe. */

/** What a caller, a model or a tool wrote must not steer the terminal, or pass for a line of ours. */
export function printable(text: string): string {
  return text.replaceAll(/[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]+/gu, " ");
}

export function printJson(value: unknown): void {
  console.log(JSON.stringify(value));
}

export function progress(message: string): void {
  console.error(printable(message));
}

/** Pads every column but the last. */
export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_, column) =>
    Math.max(...cells.map((row) => row[column]?.length ?? 0)),
  );
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
  return cells.map((row) => line(row).join("  ").trimEnd()).join("\n");
}

/** Reads the TwiML that a gateway may send, and throws on anything else, valid XML or not. */

export type Verb =
  | { verb: "Say"; text: string }
  | { verb: "Dial"; number: string }
  | { verb: "Pause"; seconds: number }
  | { verb: "Hangup" }
  | { verb: "Connect"; action: string; url: string; parameters: Record<string, string> };

const TEXT = '((?:[^<>&"]|&(?:amp|lt|gt|quot);)+)';
const PARAMETER = `<Parameter name="${TEXT}" value="${TEXT}"/>`;
const CHARACTERS: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"' };
const DOCUMENT = /^<\?xml version="1\.0" encoding="UTF-8"\?><Response>(.+)<\/Response>$/s;

const GRAMMAR: [string, (...fields: string[]) => Verb][] = [
  [`<Say>${TEXT}</Say>`, (text) => ({ verb: "Say", text })],
  [String.raw`<Dial>(\+\d{7,15})</Dial>`, (number) => ({ verb: "Dial", number })],
  [String.raw`<Pause length="([1-9]\d*)"/>`, (length) => ({ verb: "Pause", seconds: +length })],
  ["<Hangup/>", () => ({ verb: "Hangup" })],
  [
    `<Connect action="${TEXT}"><Stream url="${TEXT}">${PARAMETER}(?:${PARAMETER})?</Stream></Connect>`,
    (action, url, name, value, secondName, secondValue) => {
      const parameters = { [name]: value, ...(secondName && { [secondName]: secondValue }) };
      if (url.includes("?")) throw new Error("A stream's URL can have no query.");
      if (Object.entries(parameters).some((pair) => pair.join("").length >= 500))
        throw new Error("A parameter is too long.");
      return { verb: "Connect", action, url, parameters };
    },
  ],
];

const unescaped = (text = "") =>
  text.replaceAll(/&(\w+);/g, (_, name: string) => CHARACTERS[name] ?? "");

export function readTwiml(xml: string): Verb[] {
  let rest = DOCUMENT.exec(xml)?.[1];
  if (rest === undefined) throw new Error(`This is not TwiML: ${xml}`);
  const verbs: Verb[] = [];
  while (rest !== "") {
    const { verb, length } = firstVerb(rest);
    verbs.push(verb);
    rest = rest.slice(length);
  }
  return verbs;
}

function firstVerb(xml: string): { verb: Verb; length: number } {
  for (const [pattern, make] of GRAMMAR) {
    const [whole, ...fields] = new RegExp(`^${pattern}`).exec(xml) ?? [];
    if (whole) return { verb: make(...fields.map(unescaped)), length: whole.length };
  }
  throw new Error(`This is no verb that a gateway sends: ${xml}`);
}

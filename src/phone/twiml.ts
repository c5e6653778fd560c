/** The instructions that Twilio is given for a call. */

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
const SORRY = "Sorry, we cannot take your call just now. Please try again later.";

/** XML has no way to write most control characters. */
function escaped(text: string): string {
  return text.replaceAll(/[&<>"\p{Cc}]/gu, (character) => ENTITIES[character] ?? " ");
}

function element(name: string, attributes: Record<string, string>, ...children: string[]): string {
  const pairs = Object.entries(attributes).map(([key, value]) => ` ${key}="${escaped(value)}"`);
  const opening = name + pairs.join("");
  return children.length > 0 ? `<${opening}>${children.join("")}</${name}>` : `<${opening}/>`;
}

function response(...verbs: string[]): string {
  return `<?xml version="1.0" encoding="UTF-8"?>${element("Response", {}, ...verbs)}`;
}

const say = (text: string) => element("Say", {}, escaped(text));

export interface Connection {
  notice?: string;
  pauseSeconds?: number;
  streamUrl: string;
  pass: string;
  redial?: boolean;
  /** Twilio asks here what to do once the stream has ended, for whatever reason. */
  actionUrl: string;
}

export function connect(connection: Connection): string {
  const { notice, pauseSeconds, streamUrl, pass, redial, actionUrl } = connection;
  const parameters =
    element("Parameter", { name: "pass", value: pass }) +
    (redial ? element("Parameter", { name: "redial", value: "true" }) : "");
  return response(
    notice ? say(notice) : "",
    pauseSeconds ? element("Pause", { length: String(pauseSeconds) }) : "",
    element("Connect", { action: actionUrl }, element("Stream", { url: streamUrl }, parameters)),
  );
}

export function hangUp(): string {
  return response(element("Hangup", {}));
}

/** Puts the caller through, or apologises where there is nobody to ring. */
export function toPerson(number: string | undefined): string {
  if (number === undefined) return response(say(SORRY), element("Hangup", {}));
  return response(element("Dial", {}, escaped(number)));
}

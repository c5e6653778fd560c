import { expect, test } from "vitest";
import type { SessionState } from "../../src/protocol/events.ts";
import { checkTransition } from "../../src/session/lifecycle.ts";

const ILLEGAL: Record<SessionState, SessionState[]> = {
  // No call is live without having connected, and none is closed without having been closing.
  queued: ["live", "recovering", "closed"],
  parked: ["live", "recovering", "closed"],
  connecting: ["closed"],
  live: ["connecting", "closed"],
  recovering: ["connecting", "closed"],
  // Closing cannot be undone.
  closing: ["queued", "connecting", "live", "recovering", "parked"],
  closed: ["queued", "connecting", "live", "recovering", "parked", "closing"],
};
const STATES = Object.keys(ILLEGAL) as SessionState[];

test.each(STATES)("a session that is %s refuses just its illegal transitions", (from) => {
  for (const to of STATES) {
    const expected = expect(() => checkTransition(from, to), to);
    if (to === from || ILLEGAL[from].includes(to)) expected.toThrow(`from ${from} to ${to}`);
    else expected.not.toThrow();
  }
});

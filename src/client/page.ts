/** Carries a call across a reload, in the tab's session storage, and across a change of network. */
import type { Call, CallState } from "./call.ts";
import { withoutInputs } from "./held-input.ts";

const KEY = "holdline";

interface Saved {
  url: string;
  token: string;
  state: CallState;
}

/** The call that this tab left open when it was last reloaded, ready to pass to `connect`. */
export function lastCall(): { url: string; token: string } | undefined {
  const saved = load();
  return saved && { url: saved.url, token: saved.token };
}

export function savedState(url: string): CallState | undefined {
  const saved = load();
  return saved?.url === url ? saved.state : undefined;
}

/** Nothing stays stored while a call is held, or a duplicated tab would share its numbering. */
export function forget(url: string): void {
  if (savedState(url)) sessionStorage.removeItem(KEY);
}

export function followPage(call: Call, url: string): void {
  const closed = new AbortController();
  const { signal } = closed;
  const keep = () => save({ url, token: call.token, state: call.save() });
  forget(url);
  addEventListener("pagehide", keep, { signal });
  addEventListener("online", () => call.reconnect(), { signal });
  addEventListener("offline", () => call.reconnect(), { signal });
  addEventListener("pageshow", ({ persisted }) => persisted && forget(url), { signal });
  call.on("close", ({ left }) => {
    closed.abort();
    if (left) keep();
  });
}

function save(saved: Saved): void {
  // If the speech does not fit, the session is told that it was lost, and the agent asks again.
  const { state } = saved;
  if (!store(saved)) store({ ...saved, state: { ...state, held: withoutInputs(state.held) } });
}

function store(saved: Saved): boolean {
  const text = JSON.stringify(saved, (key, value) =>
    key === "pcm" ? btoa(String.fromCharCode(...value)) : value,
  );
  try {
    sessionStorage.setItem(KEY, text);
    return true;
  } catch {
    return false;
  }
}

function load(): Saved | undefined {
  try {
    const saved: Saved | null = JSON.parse(sessionStorage.getItem(KEY) ?? "null", (key, value) =>
      key === "pcm" ? Uint8Array.from(atob(value), (char) => char.charCodeAt(0)) : value,
    );
    return saved ?? undefined;
  } catch {
    // Storage is forbidden in this frame, or this is no browser.
    return undefined;
  }
}

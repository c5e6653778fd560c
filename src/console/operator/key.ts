/** The API key. It is kept in the tab's session storage, so it goes when the tab does. */
import { Store } from "./store.ts";

const SLOT = "holdline.console";

export const credential = new Store<{ key?: string; refusal?: string }>({
  key: sessionStorage.getItem(SLOT) ?? undefined,
});

export function signIn(key: string): void {
  // A header cannot carry anything else.
  if (!/^[!-~]+$/.test(key)) return signOut("That is not an API key.");
  sessionStorage.setItem(SLOT, key);
  credential.set({ key });
}

export function signOut(refusal?: string): void {
  sessionStorage.removeItem(SLOT);
  credential.set({ refusal });
}

/** `#key=…` signs in, and leaves the address bar and the tab's history before anything is drawn. */
export function takeKeyFromUrl(): void {
  if (!location.hash.startsWith("#key=")) return;
  const key = location.hash.slice("#key=".length);
  history.replaceState(null, "", location.pathname);
  signIn(key);
}

/** The call that this operator is on. It belongs to no page, so they can look around meanwhile. */
import type { Call } from "../../client/call.ts";
import { openCall } from "../../client/core.ts";
import { Voice } from "../../client/media/voice.ts";
import { socketOf } from "../../client/web-socket.ts";
import { errorBody } from "../../protocol/errors.ts";
import { act } from "./api.ts";
import { credential } from "./key.ts";
import { sessionLink } from "./route.ts";
import { Store } from "./store.ts";
import { announce } from "./ui/prompt.tsx";

export interface Takeover {
  sessionId: string;
  userId: string;
  /** Absent while joining. */
  line?: { call: Call; voice: Voice };
}

export const takeover = new Store<Takeover | undefined>(undefined);

// Whoever signs out must not stay on a call.
credential.subscribe(() => void handBack());

export async function takeOver(sessionId: string, userId: string): Promise<void> {
  takeover.set({ sessionId, userId });
  const signedIn = credential.value;
  location.hash = sessionLink(sessionId);
  try {
    const call = await dial(sessionId);
    const voice = new Voice(call, { workletUrl: "console/worklet.js" });
    const show = () => {
      if (call.status !== "closed") takeover.set({ sessionId, userId, line: { call, voice } });
    };
    call.on("status", show);
    voice.on("change", show);
    call.on("close", ({ error, report }) => {
      takeover.set(undefined);
      if (error) announce(error.message, "bad");
      else announce(report ? "The call has ended." : "The agent has the call again.");
    });
    show();
    if (credential.value !== signedIn) await handBack();
  } catch (error) {
    takeover.set(undefined);
    announce(errorBody(error).message, "bad");
  }
}

/** An operator's `end` ends only their own part. A failure is announced when the call closes. */
export async function handBack(): Promise<void> {
  await takeover.value?.line?.call.end().catch(() => undefined);
}

/** Not `connect`, which would leave an operator's token in storage for a caller's page to find. */
async function dial(sessionId: string): Promise<Call> {
  const invite = () =>
    act<{ url: string; token: string }>("POST", `sessions/${sessionId}/operator-token`);
  const getToken = async () => (await invite()).token;
  return openCall({ ...(await invite()), getToken }, (url, protocols) =>
    socketOf(new WebSocket(url, protocols)),
  );
}

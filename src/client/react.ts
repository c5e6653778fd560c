/** `holdline/react`: a call for as long as a component is mounted. */
import { useEffect, useRef, useState } from "react";
import { errorBody } from "../protocol/errors.ts";
import {
  type Call,
  type CallView,
  connect,
  type ConnectOptions,
  type SessionEvent,
  Voice,
  type VoiceOptions,
  type VoiceView,
} from "./index.ts";

export interface UseCallOptions extends Omit<ConnectOptions, "url" | "token" | "signal"> {
  /** False for a call without sound. Read once, when the call connects. */
  voice?: VoiceOptions | false;
  onEvent?: (event: SessionEvent) => void;
}

export interface UseCall extends Omit<CallView, "status"> {
  /** `idle` while there is no session. */
  status: CallView["status"] | "idle";
  /** These three are there once the call has connected. */
  call?: Call;
  voice?: Voice;
  media?: VoiceView;
}

const EMPTY = { transcript: [], receipts: [], confirmations: [] };

/**
 * Joins `session`, and joins anew only when its `url` changes. Unmounting leaves the call without
 * ending it, so that it can be picked up again; `call.end()` ends it.
 */
export function useCall(
  session: { url: string; token: string } | null | undefined,
  options: UseCallOptions = {},
): UseCall {
  const url = session?.url;
  const [shown, show] = useState<{ url: string; state: UseCall }>();
  const latest = useRef({ session, options });
  useEffect(() => {
    latest.current = { session, options };
  });

  useEffect(() => {
    if (!url) return undefined;
    const unmounted = new AbortController();
    const { signal } = unmounted;
    const update = (state: UseCall) => signal.aborted || show({ url, state });

    const join = async () => {
      // Strict Mode unmounts at once and mounts again: the first mount must not dial.
      await Promise.resolve();
      if (signal.aborted) return;
      const { getToken, voice: wanted, ...rest } = latest.current.options;
      const call = await connect({
        ...rest,
        url,
        token: latest.current.session!.token,
        getToken: getToken && (() => (latest.current.options.getToken ?? getToken)()),
        signal,
      });
      const voice = wanted === false ? undefined : new Voice(call, wanted);
      const render = () => update({ ...call.view, call, voice, media: voice?.view });
      call.on("change", render);
      call.on("event", (event) => latest.current.options.onEvent?.(event));
      voice?.on("change", render);
      render();
    };
    join().catch((error: unknown) =>
      update({ ...EMPTY, status: "closed", error: errorBody(error) }),
    );
    return () => {
      unmounted.abort();
      show(undefined);
    };
  }, [url]);

  return url && shown?.url === url
    ? shown.state
    : { ...EMPTY, status: url ? "connecting" : "idle" };
}

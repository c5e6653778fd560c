import { useEffect, useReducer, useRef, useState } from "preact/hooks";
import { type Call, lastCall } from "../../client/index.ts";
import { type UseCall, useCall } from "../../client/react.ts";
import { causeFault, createSession, type DemoSession, type Fault, Network } from "./demo.ts";
import { BLANK, type LogUpdate, type FaultLog, reduceLog } from "./fault-log.ts";

export interface DemoCall extends UseCall, FaultLog {
  /** A call is being set up, or is open. */
  active: boolean;
  /** What the page itself could not do. */
  failure?: string;
  /** These two start a call if there is none. */
  say: (text: string) => void;
  listen: () => void;
  cause: (fault: Fault) => void;
  /** Shows a rejection as `failure`. */
  attempt: (work: Promise<unknown> | undefined) => void;
}

const MICROPHONE_KEY = "holdline-microphone";
const network = new Network();

export function useDemoCall(): DemoCall {
  const [session, setSession] = useState<DemoSession | undefined>(lastCall);
  const [starting, setStarting] = useState(false);
  const [failure, setFailure] = useState<string>();
  const [log, dispatch] = useReducer(reduceLog, BLANK);
  const current = useCall(session, {
    openSocket: network.openSocket,
    voice: { workletUrl: "/assets/worklet.js" },
    onEvent: (event) => dispatch({ event }),
  });
  const { call, voice, media, status } = current;
  const active = starting || (status !== "idle" && status !== "closed");
  /** What the visitor asked for before the call had connected. */
  const wanted = useRef({
    texts: [] as string[],
    microphone: !!session && sessionStorage.getItem(MICROPHONE_KEY) === "true",
  });

  const attempt = (work: Promise<unknown> | undefined) => {
    setFailure(undefined);
    work?.catch((error: Error) => setFailure(error.message));
  };
  const deliver = async () => {
    if (!call || call.status === "closed") return;
    for (const text of wanted.current.texts.splice(0)) call.sendText(text);
    // A refusal is shown as `media.problem`.
    if (wanted.current.microphone) voice?.startMicrophone().catch(() => {});
    wanted.current.microphone = false;
  };
  const start = async () => {
    setStarting(true);
    try {
      setSession(await createSession());
      dispatch("new call");
    } finally {
      setStarting(false);
    }
  };
  const ask = (texts: string[], microphone: boolean) => {
    const before = active ? wanted.current : { texts: [], microphone };
    wanted.current = {
      texts: [...before.texts, ...texts],
      microphone: microphone || before.microphone,
    };
    attempt(active ? deliver() : start());
  };

  useEffect(() => attempt(deliver()), [call]);
  useEffect(() => dispatch({ status, at: Date.now() }), [status]);
  useEffect(() => {
    if (media) sessionStorage.setItem(MICROPHONE_KEY, String(media.listening));
  }, [media?.listening]);

  return {
    ...current,
    ...log,
    pending: active ? log.pending : [],
    active,
    failure,
    attempt,
    say: (text) => ask([text], false),
    listen: () => ask([], true),
    cause: (fault) => attempt(cause(fault, call!, dispatch)),
  };
}

async function cause(
  fault: Fault,
  call: Call,
  dispatch: (update: LogUpdate) => void,
): Promise<void> {
  dispatch({ caused: fault });
  try {
    if (fault !== "drop-network") return await causeFault(fault, call.sessionId);
    await network.drop();
    call.reconnect();
    dispatch({ over: fault });
  } catch (error) {
    dispatch({ over: fault });
    throw error;
  }
}

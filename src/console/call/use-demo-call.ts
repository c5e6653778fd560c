import { useEffect, useRef, useState } from "preact/hooks";
import { lastCall, type SessionEvent } from "../../client/index.ts";
import { type UseCall, useCall } from "../../client/react.ts";
import { formatDuration } from "../shared/format.ts";
import { causeFault, createSession, type DemoSession, type Fault, Network } from "./demo.ts";
import { recovered, type Remark, remarkOn } from "./notes.ts";

export type PlacedRemark = Remark & { turn: number };

export interface DemoCall extends UseCall {
  remarks: PlacedRemark[];
  /** A call is being set up, or is open. */
  active: boolean;
  /** What the page itself could not do. */
  failure?: string;
  /** Faults that were caused, and whose effect has not been seen yet. */
  pending: Fault[];
  /** These two start a call if there is none. */
  say: (text: string) => void;
  listen: () => void;
  cause: (fault: Fault) => void;
  /** Shows a rejection as `failure`. */
  attempt: (work: Promise<unknown> | undefined) => void;
}

const MICROPHONE_KEY = "holdline-microphone";
/** A drop shorter than this was the session's own restart, which the journal tells of. */
const NOTABLE_OUTAGE_MS = 1000;
const network = new Network();

export function useDemoCall(): DemoCall {
  const [session, setSession] = useState<DemoSession | undefined>(lastCall);
  const [starting, setStarting] = useState(false);
  const [failure, setFailure] = useState<string>();
  const story = useStory();
  const current = useCall(session, {
    openSocket: network.openSocket,
    voice: { workletUrl: "/assets/worklet.js" },
    onEvent: story.onEvent,
  });
  const { call, voice, media, status } = current;
  const active = starting || (status !== "idle" && status !== "closed");
  /** What the visitor asked for before the call had connected. */
  const wanted = useRef({
    texts: [] as string[],
    microphone: !!session && sessionStorage.getItem(MICROPHONE_KEY) === "true",
  });
  story.follow(current);

  const attempt = (work: Promise<unknown> | undefined) => {
    setFailure(undefined);
    work?.catch((error: Error) => setFailure(error.message));
  };
  const deliver = () => {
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
      story.clear();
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
    if (active) deliver();
    else attempt(start());
  };
  const cause = async (fault: Fault) => {
    story.expect(fault);
    try {
      if (fault !== "drop-network") return await causeFault(fault, call!.sessionId);
      await network.drop();
      call!.reconnect();
      story.settle(fault);
    } catch (error) {
      story.settle(fault);
      throw error;
    }
  };

  useEffect(deliver, [call]);
  useEffect(() => {
    if (media) sessionStorage.setItem(MICROPHONE_KEY, String(media.listening));
  }, [media?.listening]);

  return {
    ...current,
    remarks: story.remarks,
    pending: active ? story.pending : [],
    active,
    failure,
    attempt,
    say: (text) => ask([text], false),
    listen: () => ask([], true),
    cause: (fault) => attempt(cause(fault)),
  };
}

/** The faults of a call: those that are still to strike, and how the others ended. */
function useStory() {
  const [remarks, setRemarks] = useState<PlacedRemark[]>([]);
  const [pending, setPending] = useState<Fault[]>([]);
  const seen = useRef({ turn: 0, downSince: 0 }).current;
  const add = (remark: Remark, turn: number) => setRemarks((all) => [...all, { ...remark, turn }]);
  const settle = (...faults: Fault[]) =>
    setPending((all) => all.filter((fault) => !faults.includes(fault)));

  return {
    remarks,
    pending,
    settle,
    expect: (fault: Fault) => setPending((all) => [...all, fault]),
    clear() {
      seen.turn = 0;
      setRemarks([]);
      setPending([]);
    },
    onEvent: (event: SessionEvent) => {
      if ("turn" in event) seen.turn = Math.max(seen.turn, event.turn);
      const remark = remarkOn(event);
      if (remark) add(remark, "turn" in event ? event.turn : seen.turn);
      if (event.type === "connected") settle("drop-model", "go-away", "crash-object");
      if (event.type === "receipt" && event.receipt.status === "unknown") settle("lose-response");
    },
    follow({ status }: UseCall) {
      if (status === "reconnecting") seen.downSince ||= Date.now();
      if (status === "reconnecting" || !seen.downSince) return;
      const downMs = Date.now() - seen.downSince;
      seen.downSince = 0;
      if (status !== "connected" || downMs < NOTABLE_OUTAGE_MS) return;
      const text = "The call stayed open, and what you said was held and sent.";
      add(recovered(`The line was down for ${formatDuration(downMs)}.`, text), seen.turn);
    },
  };
}

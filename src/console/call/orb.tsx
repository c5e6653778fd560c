import { useEffect, useRef } from "preact/hooks";
import type { Voice } from "../../client/index.ts";

const BARS = 5;

/** The call's face. Its bars follow the agent's voice, and its ring the caller's. */
export function Orb({ voice }: { voice?: Voice }) {
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!voice) return undefined;
    const { style } = element.current!;
    const timer = setInterval(() => {
      const { caller, agent } = voice.levels();
      style.setProperty("--caller", caller.toFixed(2));
      style.setProperty("--agent", agent.toFixed(2));
    }, 80);
    return () => {
      clearInterval(timer);
      style.cssText = "";
    };
  }, [voice]);
  return (
    <div class="orb" ref={element} aria-hidden="true">
      {Array.from({ length: BARS }, (_, bar) => (
        <i key={bar} />
      ))}
    </div>
  );
}

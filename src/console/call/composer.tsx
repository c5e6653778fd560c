import { useState } from "preact/hooks";
import { LIMITS } from "../../protocol/limits.ts";
import { Icon } from "../shared/icon.tsx";
import type { DemoCall } from "./use-demo-call.ts";

export function Composer({ demo, hints }: { demo: DemoCall; hints: string[] }) {
  const [draft, setDraft] = useState("");
  const text = draft.trim();
  const submit = (event: Event) => {
    event.preventDefault();
    if (text) demo.say(text);
    setDraft("");
  };
  return (
    <div class="composer">
      <div class="hints" role="group" aria-label="Things to say">
        {hints.map((hint) => (
          <button key={hint} type="button" onClick={() => demo.say(hint)}>
            {hint}
          </button>
        ))}
      </div>
      <form onSubmit={submit}>
        <MicrophoneButton demo={demo} />
        <input
          value={draft}
          onInput={({ currentTarget }) => setDraft(currentTarget.value)}
          maxLength={LIMITS.textChars}
          placeholder={demo.media?.listening ? "Listening. Or type here" : "Type a message"}
          aria-label="Message"
          autocomplete="off"
          enterkeyhint="send"
        />
        <button type="submit" class="button round primary" aria-label="Send" disabled={!text}>
          <Icon name="send" />
        </button>
      </form>
    </div>
  );
}

function MicrophoneButton({ demo }: { demo: DemoCall }) {
  const { voice, media, active } = demo;
  const open = active && media?.microphone !== undefined;
  const listening = open && media.listening;
  return (
    <button
      type="button"
      class="button round"
      aria-label="Microphone"
      aria-pressed={listening}
      onClick={() => (open ? voice?.mute(listening) : demo.listen())}
    >
      <Icon name={open && !listening ? "muted" : "microphone"} />
    </button>
  );
}

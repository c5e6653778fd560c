import type { ComponentChildren } from "preact";
import type { TranscriptLine } from "../../client/index.ts";
import { humanize } from "./format.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "plain" | "good" | "warn" | "bad";

interface Toned {
  tone?: Tone;
  children: ComponentChildren;
}

export function Brand() {
  return (
    <span class="brand">
      <span class="brand-mark">
        <Icon name="pulse" />
      </span>
      Holdline
    </span>
  );
}

export function Badge({ tone = "plain", children }: Toned) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** Something that happened during a conversation, and that nobody said. */
export function Note({ tone = "plain", icon, children }: Toned & { icon: IconName }) {
  return (
    <div class={`note ${tone}`}>
      <Icon name={icon} />
      <p>{children}</p>
    </div>
  );
}

/** `caller` is what to call the person on the line. */
export function Speech({ line, caller }: { line: TranscriptLine; caller: string }) {
  const speaker = line.role === "user" ? caller : humanize(line.name ?? line.role);
  const remark = line.cut ? "cut off by a fault" : line.interrupted && "interrupted";
  return (
    <div class={`speech ${line.role}`} data-final={String(line.final)} aria-busy={!line.final}>
      <span class="speaker">
        {speaker}
        {remark && ` · ${remark}`}
      </span>
      <p dir="auto">{line.text}</p>
    </div>
  );
}

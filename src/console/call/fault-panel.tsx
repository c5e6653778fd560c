import type { Tone } from "../shared/components.tsx";
import { Icon, type IconName } from "../shared/icon.tsx";
import { type DemoStatus, type Fault, OUTAGE_MS } from "./demo.ts";
import { JournalTail } from "./journal-tail.tsx";
import type { DemoCall } from "./use-demo-call.ts";

interface FaultButton {
  fault: Fault;
  icon: IconName;
  label: string;
  about: string;
  /** Said in place of `about`, until the fault has run its course. */
  meanwhile: string;
}

const BUTTONS: FaultButton[] = [
  {
    fault: "drop-network",
    icon: "offline",
    label: "Drop my network",
    about: `${OUTAGE_MS / 1000} seconds offline. Keep talking.`,
    meanwhile: "Offline. Say something now.",
  },
  {
    fault: "drop-model",
    icon: "model",
    label: "Drop the model",
    about: "Its socket dies with no warning.",
    meanwhile: "Redialling the model.",
  },
  {
    fault: "go-away",
    icon: "rotate",
    label: "Send goAway",
    about: "Gemini does, every ten minutes.",
    meanwhile: "Waiting for a quiet moment.",
  },
  {
    fault: "lose-response",
    icon: "shop",
    label: "Lose the shop's response",
    about: "It pays, and never says so.",
    meanwhile: "Armed. Now ask for a refund.",
  },
  {
    fault: "crash-object",
    icon: "bolt",
    label: "Crash the session",
    about: "All it has in memory is gone.",
    meanwhile: "Reading the journal back.",
  },
];

export function FaultPanel({ demo, status }: { demo: DemoCall; status?: DemoStatus }) {
  const ready = demo.status === "connected";
  const survived = demo.remarks.filter(({ recovery }) => recovery).length;
  return (
    <aside class="panel" aria-label="Break things">
      <section class="scores card">
        <Wiring demo={demo} />
        <dl>
          <Score id="survived" label="Faults survived" value={survived} />
          <Score id="refunds" label="Refunds in the shop" value={status?.refunds} />
        </dl>
      </section>
      <section class="faults card">
        <header>
          <h2>Break something</h2>
          <p>{demo.active ? "or reload the page" : "once a call is open"}</p>
        </header>
        {BUTTONS.map((button) => {
          const pending = demo.pending.includes(button.fault);
          // Unlike `disabled`, this leaves the keyboard's focus where it is.
          const inert = pending || !ready;
          return (
            <button
              key={button.fault}
              type="button"
              class={pending ? "warn" : "plain"}
              aria-disabled={inert}
              onClick={() => inert || demo.cause(button.fault)}
            >
              <Icon name={button.icon} />
              <strong>{button.label}</strong>
              <span>{pending ? button.meanwhile : button.about}</span>
            </button>
          );
        })}
      </section>
      <JournalTail events={demo.journal} />
    </aside>
  );
}

function Score({ id, label, value }: { id: string; label: string; value?: number | null }) {
  return (
    <div>
      <dt>{label}</dt>
      {/* A new key replays the animation. */}
      <dd id={id} key={value}>
        {value ?? "–"}
      </dd>
    </div>
  );
}

/** The two sockets under the call, as they are now. */
function Wiring({ demo }: { demo: DemoCall }) {
  const { status, state, pending } = demo;
  const crashed = pending.includes("crash-object");
  const open = status === "connected" || status === "reconnecting";
  const lit = (broken: boolean): Tone => (open ? (broken ? "warn" : "good") : "plain");
  const modelDown = crashed || state !== "live" || pending.includes("drop-model");
  return (
    <div class="wiring" aria-hidden="true">
      <Stop icon="person" label="You" tone={lit(false)} />
      <hr class={lit(status === "reconnecting")} />
      <Stop icon="pulse" label="Session" tone={lit(crashed)} />
      <hr class={lit(modelDown)} />
      <Stop icon="model" label="Model" tone={lit(modelDown)} />
    </div>
  );
}

function Stop({ icon, label, tone }: { icon: IconName; label: string; tone: Tone }) {
  return (
    <span class={`stop ${tone}`}>
      <Icon name={icon} />
      {label}
    </span>
  );
}

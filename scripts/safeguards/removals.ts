/** Each safeguard, as the edits that take it out of the source. */

export interface Edit {
  file: string;
  /** Must occur exactly once in the file. */
  find: string;
  put: string;
}

export interface Removal {
  name: string;
  /** The drill that must fail without it. By default the simulation must. */
  drill?: string;
  /** What the failure must say, so that a removal which merely breaks the build is no catch. */
  symptom: RegExp;
  edits: Edit[];
}

const edit = (file: string, find: string, put = ""): Edit => ({ file: `src/${file}`, find, put });

export const REMOVALS: Removal[] = [
  {
    name: "key-lookup",
    drill: "lost-response",
    symptom: /effects/,
    edits: [edit("ledger/repeats.ts", "now < replayEndsAt(entry)", "false")],
  },
  {
    name: "proof-before-retry",
    symptom: /happened twice/,
    edits: [
      edit(
        "ledger/lifecycle.ts",
        "return keyIsYoung(entry, entry.attempts, now) || isProvenAbsent(entry);",
        "return true;",
      ),
    ],
  },
  {
    name: "unknown-is-not-failed",
    symptom: /effects, and is recorded as/,
    edits: [
      edit(
        "ledger/app-code.ts",
        'error instanceof Declined ? "declined" : "unknown"',
        '"declined"',
      ),
    ],
  },
  {
    name: "attempt-fence",
    symptom: /withdrawn, and then sent|unapproved/,
    edits: [edit("ledger/repository.ts", "if (entry?.epoch !== seen.epoch)", "if (!entry)")],
  },
  {
    name: "intent-before-run",
    symptom: /happened twice|with no record|effects, and is recorded as/,
    edits: [
      edit("ledger/intake.ts", "if (begun) driver.send(begun, checked.job);"),
      edit(
        "ledger/intake.ts",
        "return begun ? entry : undefined;",
        "if (begun) this.#needs.driver.send(entry, checked.job);",
      ),
    ],
  },
  {
    name: "withdrawal-tombstone",
    symptom: /withdrawn, and then sent/,
    edits: [
      edit(
        "ledger/requesters.ts",
        "const earlier = call &&",
        "if (!call) return; const earlier = call &&",
      ),
    ],
  },
  {
    name: "authorize",
    symptom: /a stranger/,
    edits: [edit("ledger/app-code.ts", "allowed === true ?", "true ?")],
  },
  {
    name: "approval",
    symptom: /ran unapproved/,
    edits: [
      edit("ledger/lifecycle.ts", 'if (entry.status === "waiting" && missing)', "if (false)"),
    ],
  },
  {
    name: "compensation",
    symptom: /neither shipped nor released/,
    edits: [edit("ledger/workflow.ts", "if (unfinished.length > 0 &&", "if (false &&")],
  },
  {
    name: "limit",
    symptom: /passed the limit/,
    edits: [edit("directory/reservations.ts", "if (used + amount > max)", "if (false)")],
  },
  {
    name: "rounds",
    symptom: /neither boarded nor given back/,
    edits: [edit("ledger/rounds.ts", "done.slice(index + 1).some(", "done.some(")],
  },
  {
    name: "write-order",
    symptom: /older value overwrote|a boarding came with/,
    edits: [
      edit("session/tools/actions.ts", "if (this.#mustWait(request)) return;"),
      edit("ledger/order.ts", "const position =", "if (entry) return undefined; const position ="),
    ],
  },
  {
    name: "older-call",
    symptom: /older call was taken/,
    edits: [edit("ledger/intake.ts", "if (repeats !== undefined)", "if (false)")],
  },
  {
    name: "input-numbering",
    drill: "dropped-speech",
    symptom: /2 times|damaged/,
    edits: [
      // The session takes whatever comes next, and the client sends all that it holds.
      edit(
        "session/callers/caller-input.ts",
        "const seq = frame.seq + base;",
        "const seq = input.received + 1;",
      ),
      edit(
        "session/callers/caller-input.ts",
        "base === 0 ? frame : { ...frame, seq }",
        "{ ...frame, seq }",
      ),
      edit(
        "client/call.ts",
        "rewind(welcome,",
        "rewind({ ...welcome, received: welcome.committed },",
      ),
    ],
  },
  {
    name: "quiet-point",
    symptom: /^speech/,
    edits: [
      // A handle is taken although the caller has spoken, before it came or just after.
      edit("session/link/checkpoints.ts", " || through >= bounds.unansweredFrom"),
      edit("session/link/checkpoints.ts", "bounds.audible ? now + ONSET_MS : now", "now"),
    ],
  },
  {
    name: "hold-undetected-audio",
    drill: "dropped-speech",
    symptom: /0 times|damaged/,
    edits: [
      // What the detector does not take for speech is forgotten, as silence is.
      edit(
        "session/input/replay-buffer.ts",
        "frame.level = detector.push(input.pcm);",
        'frame.level = detector.push(input.pcm) === "voiced" ? "voiced" : "silent";',
      ),
    ],
  },
  {
    name: "words-before-commit",
    symptom: /speech (is missing|is cut or damaged|was lost|was given up)/,
    edits: [edit("session/turns/commit-rule.ts", "wordsAreIn(state, one, now)", "true")],
  },
  {
    name: "outbox-resend",
    symptom: /^(one record|ending)/,
    edits: [edit("storage/outbox.ts", ".catch(() => false);", ".catch(() => true);")],
  },
  {
    name: "lease-margin",
    symptom: /links were open under a quota/,
    edits: [
      edit("admission/admission.ts", "LEASE_MARGIN_MS = 15 * SECOND_MS", "LEASE_MARGIN_MS = 0"),
      edit("session/timing.ts", "LEASE_MARGIN_MS = 2 * SECOND_MS", "LEASE_MARGIN_MS = 0"),
    ],
  },
  {
    name: "handoff-in-one-commit",
    drill: "killed-handoff",
    symptom: /handed off 2 times/,
    edits: [
      // The handoff is stored first, and the new agent only once its link is up.
      edit(
        "session/agent/handoff.ts",
        "agent.switchTo(to);",
        "store.afterCommit(() => agent.switchTo(to));",
      ),
      edit(
        "session/agent/active-agent.ts",
        "update: {} });\n    this.setupChanged();",
        "update: {} }).setupRevision += 1;",
      ),
    ],
  },
  {
    name: "closing-aborts-work",
    drill: "end-with-work",
    symptom: /still open/,
    edits: [edit("define/guarded-fetch.ts", "body, signal, redirect", "body, redirect")],
  },
  {
    name: "tenant-binding",
    drill: "foreign-credentials",
    symptom: /another tenant's handle/,
    edits: [edit("session/link/checkpoints.ts", "return [tenant.id, sessionId];", "return [];")],
  },
  {
    name: "token-expiry",
    drill: "foreign-credentials",
    symptom: /expired token/,
    edits: [
      edit("http/tokens.ts", "audience: AUDIENCE,", "audience: AUDIENCE, clockTolerance: 1e9,"),
    ],
  },
  {
    name: "stored-trace",
    drill: "one-record",
    symptom: /traces/,
    edits: [edit("directory/opening.ts", "parts.tasks.traceId(taskId) ?? ")],
  },
];

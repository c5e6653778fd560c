/** The tools that Holdline gives an agent. Each acts on the session itself, and answers at once. */
import { HoldlineError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/ports.ts";
import type { Parts } from "../parts.ts";
import type { Call } from "./call-log.ts";
import { recall } from "./recall.ts";
import type { Reply } from "./reply.ts";

export interface BuiltIn {
  kind: "built-in";
  name: string;
  description: string;
  parameters: JsonObject;
  run(args: JsonObject, call: Call, reply: Reply): void;
}

function builtIn(
  name: string,
  description: string,
  [parameter, schema]: [string, JsonObject],
  run: (value: string, call: Call, reply: Reply) => void,
): BuiltIn {
  const properties = { [parameter]: { type: "string", ...schema } };
  return {
    kind: "built-in",
    name,
    description,
    parameters: { type: "object", properties, required: [parameter] },
    run(args, call, reply) {
      const value = args[parameter];
      if (typeof value === "string") return run(value, call, reply);
      throw new HoldlineError("invalid_arguments", `${parameter} must be a string.`);
    },
  };
}

function transferToAgent({ agent, handoff }: Parts): BuiltIn {
  const targets = agent.handoffTargets;
  const list = targets.map(({ name, description }) =>
    description ? `${name} (${description})` : name,
  );
  return builtIn(
    "transfer_to_agent",
    `Pass the call to an agent that is better placed to help: ${list.join("; ")}.`,
    ["agent_name", { enum: targets.map(({ name }) => name) }],
    (name, _, reply) => handoff.request(name, reply),
  );
}

function stopStreaming({ streams, calls }: Parts): BuiltIn {
  return builtIn(
    "stop_streaming",
    "Stop a streaming tool that is running.",
    ["function_name", { description: "The name of the tool." }],
    (name, call, reply) => {
      const stopped = streams.stop((stream) => stream.name === name);
      calls.finish(call, reply, { result: { status: stopped > 0 ? "stopped" : "not running" } });
    },
  );
}

function recallWords({ store, calls }: Parts): BuiltIn {
  return builtIn(
    "recall",
    "Search this call for the exact words that were said earlier, when you no longer have them.",
    ["query", { description: "A few words that were probably used, in the caller's language." }],
    (query, call, reply) => {
      calls.finish(call, reply, { result: { matches: recall(store.journal, query) } });
    },
  );
}

function requestHuman({ takeover, calls, agent }: Parts): BuiltIn {
  return builtIn(
    "request_human",
    "Ask a person to take over, when the caller wants one or you cannot help.",
    ["reason", { description: "What the person needs to know." }],
    (reason, call, reply) => {
      const note = "A person has been asked for. Tell the caller so.";
      calls.finish(call, reply, { result: { status: "requested", note } });
      takeover.request(reason, agent.name);
    },
  );
}

function endCall({ closing, calls, store }: Parts): BuiltIn {
  return {
    kind: "built-in",
    name: "end_call",
    description: "Hang up, once the caller has nothing more to ask. Your goodbye is played first.",
    parameters: { type: "object", properties: {} },
    run(_, call, reply) {
      if (store.record.takeover) {
        throw new HoldlineError("policy_denied", "The caller is waiting for a person. Stay on.");
      }
      const note = "Say goodbye now, unless you already have.";
      calls.finish(call, reply, { result: { status: "ending", note } });
      closing.afterGoodbye({ reason: "agent" });
    },
  };
}

export function builtInsOf(parts: Parts, hasStreams: boolean): BuiltIn[] {
  const { handoffTargets, config } = parts.agent;
  return [
    ...(handoffTargets.length > 0 ? [transferToAgent(parts)] : []),
    ...(hasStreams ? [stopStreaming(parts)] : []),
    ...(config.recall ? [recallWords(parts)] : []),
    ...(config.humanTakeover ? [requestHuman(parts)] : []),
    endCall(parts),
  ];
}

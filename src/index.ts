export { action } from "./define/action.ts";
export type {
  Action,
  ActionContext,
  ActionOptions,
  Approver,
  CompensationContext,
} from "./define/action.ts";
export { agent, type AgentOptions } from "./define/agent.ts";
export { type AppOptions, defineApp } from "./define/app.ts";
export { httpAction, httpTool } from "./define/http.ts";
export type { HttpActionOptions, HttpToolOptions } from "./define/http.ts";
export { Declined, pending, ToolError } from "./define/outcomes.ts";
export { streamingTool, type StreamingToolOptions, tool, type ToolOptions } from "./define/tool.ts";
export type {
  Agent,
  App,
  Env,
  InstructionContext,
  SessionInfo,
  StreamContext,
  StreamingTool,
  Tool,
  ToolContext,
  WorkContext,
} from "./define/types.ts";
export { type ErrorCode, HoldlineError } from "./protocol/errors.ts";
export type { SessionEvent } from "./protocol/events.ts";
export type { Receipt } from "./protocol/ledger-api.ts";
export type { RunConfig } from "./protocol/run-config.ts";

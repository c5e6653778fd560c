export {
  CLOSES,
  cough,
  type Reply,
  type Script,
  silence,
  Simulator,
  type SimulatorOptions,
  speak,
  startSimulator,
  type Switches,
  type ToolCall,
  type ToolResult,
  transcribe,
  type Turn,
  type TurnFault,
} from "../simulator/index.ts";
export type { AppError } from "../define/thrown.ts";
export { readWav } from "./caller/wav-file.ts";
export type { DrillPlan } from "./drills/plan.ts";
export { type Baseline, baselineOf } from "./evaluation/baseline.ts";
export { evaluate, type EvaluateOptions } from "./evaluation/evaluate.ts";
export { readBaseline, readScenarios } from "./evaluation/files.ts";
export type { Report as EvaluationReport } from "./evaluation/report.ts";
export type { Backend } from "./evaluation/run.ts";
export type { Scenario } from "./evaluation/scenario.ts";
export { type ActionCheck, type ActionReport, checkAction } from "./kit/check-action.ts";
export type { TestCall } from "./kit/test-call.ts";
export type { TestOperator } from "./kit/test-operator.ts";
export { type Fault, type TestWorld, testWorld, type TestWorldOptions } from "./kit/test-world.ts";
export { atLevel, dcOffset, fromTelephone, mix, steadyNoise, toTelephone } from "./signals.ts";
export * from "../local/stack.ts";
export { TwilioApi, type TwilioFault } from "./twilio-api.ts";
export type { TwilioCall } from "./twilio-call.ts";
export { type PeerOptions, TwilioPeer } from "./twilio-peer.ts";

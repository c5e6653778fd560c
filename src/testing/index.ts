export type { Reply, Script, Simulator, ToolResult, Turn } from "../simulator/index.ts";
export * from "./stack.ts";

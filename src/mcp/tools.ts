/** Turns saved MCP tools into reads and actions. It reaches no server until one of them runs. */
import type { Progress } from "@modelcontextprotocol/client";
import { z } from "zod";
import { action, type ActionOptions } from "../define/action.ts";
import { DEFAULT_LIMITS, LIMIT_FIELDS } from "../define/callable.ts";
import { Callback, checkFor, checkOptions, firstRepeat, mistake } from "../define/checking.ts";
import { resolveUrl, UrlField } from "../define/http.ts";
import { fromJsonSchema } from "../define/json-schema.ts";
import { Declined } from "../define/outcomes.ts";
import { tool, type ToolOptions } from "../define/tool.ts";
import type {
  Action,
  ActionContext,
  Awaitable,
  Env,
  JsonSchema,
  Schema,
  Tool,
  WorkContext,
} from "../define/types.ts";
import type { JsonObject } from "../protocol/ports.ts";
import { SECOND_MS } from "../protocol/time.ts";
import { type Call, callTool, type McpEndpoint, NotRun, prepared, ServerError } from "./call.ts";
import {
  findTool,
  type InputOf,
  type SavedServer,
  subjectOf,
  type ToolName,
  without,
} from "./saved.ts";

interface Offer<Input, Context, Supplied extends string> extends Pick<McpEndpoint, "headers"> {
  /** What the model calls it. By default the server's name, with `_` for what Gemini does not allow. */
  name?: string;
  description?: string;
  /** Arguments that your code gives, such as the user's id. The model neither sees nor sets them. */
  supply?: { [Name in keyof Input]?: (ctx: Context) => Awaitable<Input[Name]> } & {
    [Name in Supplied]?: (ctx: Context) => unknown;
  };
}

type FromServer = "name" | "description" | "input" | "run";

export interface McpReadOptions<Input, Supplied extends string = never>
  extends Offer<Input, WorkContext, Supplied>, Omit<ToolOptions<Input>, FromServer> {
  /** Needed if the server does not mark the tool read-only. */
  kind?: "read";
}

/** The `Supplied` arguments are added only as the call is sent, so no callback is given them. */
export interface McpActionOptions<Input, Supplied extends string = never>
  extends
    Offer<Input, ActionContext, Supplied>,
    Omit<ActionOptions<Omit<Input, Supplied>>, FromServer> {
  kind: "action";
  /** Whether this error of the server's means that nothing was done. By default none does. */
  declinedIf?: (message: string) => boolean;
}

type AnyOptions = McpReadOptions<JsonObject, string> | McpActionOptions<JsonObject, string>;

export interface McpToolsOptions<
  Saved extends SavedServer,
  Names extends ToolName<Saved>,
  Supplied extends string = never,
> extends McpEndpoint {
  /** The tools to offer, by the server's names. */
  tools: {
    [Name in Names]:
      | McpReadOptions<InputOf<Saved, Name>, Supplied>
      | McpActionOptions<InputOf<Saved, Name>, Supplied>;
  };
}

const SavedFields = z.object(
  { protocolVersion: z.string(), tools: z.object({}) },
  "Pass the default export of the file that holdline mcp add wrote.",
);

const FromServerField = z.never("It comes from the server. Leave it out.").optional();

const ServerFields = z.strictObject({
  url: UrlField,
  headers: Callback.optional(),
  tools: z.record(
    z.string(),
    z.object({
      kind: z.enum(["read", "action"]).optional(),
      headers: Callback.optional(),
      hosts: LIMIT_FIELDS.hosts,
      supply: z.record(z.string(), Callback).optional(),
      declinedIf: Callback.optional(),
      input: FromServerField,
      run: FromServerField,
    }),
    "Name the tools to offer, as in { get_order: {} }.",
  ),
});

export function mcpTools<
  Saved extends SavedServer,
  Names extends ToolName<Saved>,
  Supplied extends string = never,
>(saved: Saved, options: McpToolsOptions<NoInfer<Saved>, Names, Supplied>): (Tool | Action)[] {
  checkOptions("mcpTools", SavedFields, saved);
  checkOptions("mcpTools", ServerFields, options);
  const offers = Object.entries(options.tools) as [string, AnyOptions][];
  const tools = offers.map(([name, offer]) => define(saved, options, name, offer));
  const repeated = firstRepeat(tools.map(({ name }) => name));
  if (!repeated) return tools;
  const sharing = offers.filter((_, index) => tools[index]!.name === repeated);
  throw mistake(
    "mcpTools",
    `tools: The model would know ${sharing.map(([name]) => `"${name}"`).join(" and ")} by one name, "${repeated}". Give one of them another with the name option.`,
  );
}

/** An MCP name may hold dots and slashes, and be twice as long as Gemini allows. */
function modelName(name: string): string {
  return name.replaceAll(/[^\w-]|^(?=[\d-])/g, "_").slice(0, 64);
}

function define(saved: SavedServer, server: McpEndpoint, name: string, offer: AnyOptions) {
  const { description, readOnly, input, omitted = [] } = findTool(saved, name);
  const { kind, supply = {}, headers = server.headers, hosts = [], ...settings } = offer;
  if (!kind && !readOnly) {
    throw mistake(
      subjectOf(name),
      'The server does not mark it read-only. Declare it with kind: "action" and object, or with kind: "read" if it is safe to cancel and to repeat.',
    );
  }
  const known = new Set([...Object.keys(input.properties ?? {}), ...omitted]);
  const unknown = Object.keys(supply).find((it) => !known.has(it));
  if (unknown) throw mistake(subjectOf(name), `supply: It has no argument "${unknown}".`);

  const definition = {
    name: modelName(name),
    description,
    hosts: (env: Env) => [
      resolveUrl(server.url, env),
      ...(typeof hosts === "function" ? hosts(env) : hosts),
    ],
    input: checkFor(subjectOf(name), "invalid_definition", () =>
      modelInput(input, Object.keys(supply)),
    ),
  };
  const endpoint = { url: server.url, headers };
  // The client has a timeout of its own, which must not come first.
  const timeout = (offer.timeoutMs ?? DEFAULT_LIMITS.timeoutMs) + SECOND_MS;
  const call = async (given: JsonObject, ctx: WorkContext, more: Partial<Call>) => {
    const args = { ...given, ...(await prepared("supply", () => suppliedArgs(supply, ctx))) };
    return callTool(saved, endpoint, { name, args, timeout, ...more }, ctx);
  };

  if (kind !== "action") {
    return tool<JsonObject>({
      ...definition,
      ...settings,
      run(given, ctx) {
        const onprogress = ({ progress, total, message }: Progress) =>
          ctx.progress({ progress, total, message: message?.slice(0, 1000) } as JsonObject);
        return call(given, ctx, { onprogress });
      },
    });
  }
  const { declinedIf, ...rules } = settings as McpActionOptions<JsonObject>;
  return action<JsonObject>({
    ...definition,
    ...rules,
    async run(given, ctx) {
      return call(given, ctx, { idempotencyKey: ctx.idempotencyKey }).catch((cause: unknown) => {
        const declined =
          cause instanceof NotRun || (cause instanceof ServerError && declinedIf?.(cause.message));
        throw declined ? new Declined(cause.message, { cause }) : cause;
      });
    },
  });
}

/** A schema may let in fields that it does not list, so leaving a name out of it is not enough. */
function modelInput(input: JsonSchema, supplied: string[]): Schema<JsonObject> {
  const schema = fromJsonSchema<JsonObject>(without(input, supplied))["~standard"];
  async function validate(args: unknown) {
    const result = await schema.validate(args);
    if (result.issues) return result;
    const own = Object.entries(result.value).filter(([name]) => !supplied.includes(name));
    return { value: Object.fromEntries(own) };
  }
  return { "~standard": { ...schema, validate } };
}

/** If JSON left out a filter or made it null, the server would answer for every user. */
async function suppliedArgs(supply: NonNullable<AnyOptions["supply"]>, ctx: WorkContext) {
  const entries = Object.entries(supply).map(async ([name, valueOf]) => {
    const value = await valueOf!(ctx as ActionContext);
    if (survivesJson(value)) return [name, value] as const;
    throw new NotRun(`supply.${name} gave no value that JSON can hold, so the call was not sent.`);
  });
  return Object.fromEntries(await Promise.all(entries));
}

function survivesJson(value: unknown): boolean {
  try {
    return value === null || (JSON.stringify(value) ?? "null") !== "null";
  } catch {
    return false;
  }
}

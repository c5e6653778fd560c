/** The way in for callers and operators. It needs no Directory, and touches no frame. */
import type { Context } from "hono";
import { basePath } from "hono/route";
import { HoldlineError } from "../protocol/errors.ts";
import { TOKEN_SUBPROTOCOL_PREFIX } from "../protocol/frames.ts";
import { bearerOf } from "./authentication.ts";
import { reported } from "./errors.ts";
import type { Services } from "./services.ts";

export function offeredSubprotocols(request: Request): string[] {
  const offered = request.headers.get("sec-websocket-protocol") ?? "";
  return offered.split(",").map((name) => name.trim());
}

/** Derived from the route that matched, so that it holds under any host and prefix. */
export function baseUrl(context: Context): string {
  return new URL(context.req.url).origin + basePath(context).replace(/\/$/, "");
}

export function socketUrl(context: Context, sessionId: string): string {
  return `${baseUrl(context).replace(/^http/, "ws")}/v1/sessions/${sessionId}/socket`;
}

export function requireUpgrade(request: Request): void {
  if (request.headers.get("upgrade")?.toLowerCase() === "websocket") return;
  throw new HoldlineError("invalid_request", "This route takes only a WebSocket.");
}

export async function openSocket(
  services: Services,
  request: Request,
  sessionId: string,
): Promise<Response> {
  requireUpgrade(request);
  try {
    const ticket = await services.tokens.verify(tokenOf(request));
    if (ticket.claims.sessionId !== sessionId) {
      throw new HoldlineError("forbidden", "The token is for another session.");
    }
    return await services.handOver(ticket, request);
  } catch (error) {
    return services.refuseSocket(reported(error, services.log), request);
  }
}

function tokenOf(request: Request): string {
  const offer = offeredSubprotocols(request).find((name) =>
    name.startsWith(TOKEN_SUBPROTOCOL_PREFIX),
  );
  return offer?.slice(TOKEN_SUBPROTOCOL_PREFIX.length) ?? bearerOf(request, "a session's token");
}

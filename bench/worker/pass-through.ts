import { DurableObject } from "cloudflare:workers";

const LIVE_PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent";

/** The runtime's floor: two sockets, and no look at what passes between them. */
export class PassThrough extends DurableObject<Record<string, string>> {
  override async fetch(): Promise<Response> {
    const { GOOGLE_GEMINI_BASE_URL: baseUrl, GEMINI_API_KEY: key = "" } = this.env;
    const headers = { upgrade: "websocket", "x-goog-api-key": key };
    const { webSocket: model } = await fetch(baseUrl + LIVE_PATH, { headers });
    if (!model) return new Response(null, { status: 502 });
    const { 0: client, 1: caller } = new WebSocketPair();
    relay(caller, model);
    relay(model, caller);
    return new Response(null, { status: 101, webSocket: client });
  }
}

function relay(from: WebSocket, to: WebSocket): void {
  from.binaryType = "arraybuffer";
  from.addEventListener("message", ({ data }) => to.send(data as ArrayBuffer));
  from.addEventListener("close", () => to.close());
  from.accept();
}

import { beforeEach, describe, expect, test } from "vitest";
import type { SessionEvent } from "../../src/client/index.ts";
import { MINUTE_MS } from "../../src/protocol/time.ts";
import { REPORT, ScriptedServer } from "./scripted-server.ts";

let server: ScriptedServer;
beforeEach(() => void (server = new ScriptedServer()));

const notice = (text: string) => ({ type: "notice", text }) as const;

describe("connecting", () => {
  test("what comes with the welcome reaches every listener added after the await", async () => {
    server.onHello = (peer) => {
      peer.welcome();
      peer.event(1, notice("early"));
      peer.send(Uint8Array.of(1, 2));
    };
    const heard: unknown[] = [];
    const listening = server.dial().then((call) => {
      call.on("event", ({ seq }) => heard.push(seq));
      call.on("event", ({ type }) => heard.push(type));
      return call.on("audio", (pcm) => heard.push([...pcm]));
    });
    await server.clock.wait(listening);
    await server.settle();
    expect(heard).toEqual([1, "notice", [1, 2]]);
  });

  test.each(["unauthorized", "token_expired", "forbidden"] as const)("%s rejects", async (code) => {
    server.onHello = (peer) => peer.refuse(code);
    await expect(server.connect()).rejects.toMatchObject({ name: "HoldlineError", code });
    expect([server.peers.length, server.clientTimers]).toEqual([1, 0]);
  });

  test("a server that never answers is unavailable", async () => {
    server.onHello = () => {};
    await expect(server.connect()).rejects.toMatchObject({ code: "unavailable" });
    expect(server.clientTimers).toBe(0);
  });

  test("another protocol, a bad URL and a bad token are named", async () => {
    server.onHello = (peer) => peer.send("<html>");
    await expect(server.connect()).rejects.toMatchObject({ code: "malformed_frame" });
    await expect(server.connect({ url: "/socket" })).rejects.toThrow("`url`");
    await expect(server.connect({ token: "Bearer abc" })).rejects.toThrow("`token`");
  });

  test("an abort gives up", async () => {
    const abort = new AbortController();
    server.onHello = () => abort.abort();
    await expect(server.connect({ signal: abort.signal })).rejects.toThrow("over");
    expect(server.clientTimers).toBe(0);
  });
});

describe("reconnecting", () => {
  test("events come once and in order, from the cursor", async () => {
    const call = await server.connect();
    const events: SessionEvent[] = [];
    call.on("event", (event) => events.push(event));
    for (const seq of [1, 2]) server.last.event(seq, notice("a"));
    const peer = await server.redial();
    for (const seq of [2, 3]) peer.event(seq, notice("b"));
    await server.settle();
    expect(peer.frames[0]).toEqual({ ...server.peers[0]!.frames[0], cursor: 2 });
    expect(events.map(({ seq }) => seq)).toEqual([1, 2, 3]);
  });

  test("it redials at once, backs off, and outlasts a restart of a minute", async () => {
    const call = await server.connect();
    const droppedAt = server.clock.now();
    await server.down();
    await server.clock.advance(MINUTE_MS);
    expect(call.status).toBe("reconnecting");
    expect(server.peers[1]!.dialledAt).toBe(droppedAt);
    expect(server.peers.length).toBeLessThan(60);
    await server.up();
    await server.clock.advance(5 * MINUTE_MS);
    expect(call.status).toBe("connected");
  });

  test.each(["refuses", "welcomes and drops"])("it gives up on a server that %s", async (way) => {
    const call = await server.connect();
    await server.down();
    server.onHello = (peer) => {
      if (way !== "refuses") peer.welcome();
      peer.drop();
    };
    await server.clock.runUntil(() => call.status === "closed", 3 * MINUTE_MS);
    expect(server.peers.length).toBeLessThan(120);
    expect([call.view.error?.code, server.clientTimers]).toEqual(["unavailable", 0]);
    await expect(call.end()).rejects.toMatchObject({ code: "unavailable" });
  });

  test("a change of network long after an outage is a new outage", async () => {
    const call = await server.connect();
    await server.redial();
    await server.clock.advance(5 * MINUTE_MS);
    call.reconnect();
    await server.clock.advance(MINUTE_MS);
    expect([server.peers.at(-1)!.frames[0]?.type, call.status]).toEqual(["hello", "connected"]);
  });

  test("a half-open socket is replaced, and a quiet one is not", async () => {
    const call = await server.connect();
    await server.clock.advance(MINUTE_MS);
    expect(server.peers).toHaveLength(1);
    server.last.answers = false;
    await server.clock.advance(20_000);
    expect([server.peers.length, call.status]).toEqual([2, "connected"]);
  });

  test.each(["slow_consumer", "unavailable"] as const)("%s is redialled", async (code) => {
    const call = await server.connect();
    server.last.refuse(code);
    await server.settle();
    expect([server.peers.length, call.status]).toEqual([2, "connected"]);
  });

  test("a superseded client stops, and does not take the call back", async () => {
    const call = await server.connect();
    server.last.refuse("superseded");
    await server.clock.advance(MINUTE_MS);
    expect(call.view).toMatchObject({ status: "closed", error: { code: "superseded" } });
    expect(() => call.sendText("hello")).toThrow("over");
    expect(await call.end()).toBeUndefined();
    expect([server.peers.length, server.clientTimers]).toEqual([1, 0]);
  });
});

describe("tokens", () => {
  test("the renewed one is used", async () => {
    await server.connect();
    server.last.send({ type: "token", token: "renewed", expiresAt: 0 });
    expect((await server.redial()).token).toBe("renewed");
  });

  test("getToken replaces an expired one, and is asked again if it fails", async () => {
    server.onHello = (peer) =>
      peer.token === "new" ? peer.welcome() : peer.refuse("token_expired");
    let asked = 0;
    const getToken = async () => (++asked < 3 ? Promise.reject(new Error("offline")) : "new");
    expect((await server.connect({ getToken })).token).toBe("new");
  });

  test("an expired one from getToken ends the call", async () => {
    server.onHello = (peer) => peer.refuse("token_expired");
    const connecting = server.connect({ getToken: async () => "stale" });
    await expect(connecting).rejects.toMatchObject({ code: "token_expired" });
    expect(server.peers).toHaveLength(2);
  });
});

describe("ending", () => {
  test.each(["connected", "dropped", "parked"])("from %s, it reports", async (state) => {
    const call = await server.connect();
    if (state === "parked") server.last.park();
    if (state === "dropped") await server.down();
    await server.settle();
    if (state !== "parked") call.sendText("bye");
    const ending = Promise.all([call.end(), call.end()]);
    if (state !== "connected") await server.up();
    await server.settle();
    const expected = state === "parked" ? ["end"] : ["text", "end"];
    expect(server.last.said.map(({ type }) => type)).toEqual(expected);
    server.last.finish();
    expect(await server.clock.wait(ending)).toEqual([REPORT, REPORT]);
    expect(await call.end()).toEqual(REPORT);
    expect(server.clientTimers).toBe(0);
  });

  test("an end that was lost with its socket is sent again", async () => {
    const call = await server.connect();
    const ending = call.end();
    expect((await server.redial()).said).toEqual([{ type: "end" }]);
    server.last.finish();
    expect(await server.clock.wait(ending)).toEqual(REPORT);
  });

  test("an end that is never confirmed has a deadline", async () => {
    const call = await server.connect();
    await expect(server.clock.wait(call.end())).rejects.toMatchObject({ code: "unavailable" });
  });

  test("leaving does not end the session", async () => {
    const call = await server.connect();
    call.leave();
    await server.settle();
    expect([server.last.said, call.status, server.clientTimers]).toEqual([[], "closed", 0]);
  });
});

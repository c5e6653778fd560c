import { describe, expect, it } from "vitest";
import { MINUTE_MS } from "../../src/protocol/time.ts";
import { CLOSES, silence, speak, type Script } from "../../src/simulator/index.ts";
import { declare, FRAME_BYTES, rig } from "./client.ts";

const looksUp: Script = ({ text }) => (text ? { call: { name: "look" } } : "Found.");
const JPEG = { realtimeInput: { video: { mimeType: "image/jpeg", data: "/9j/" } } };

describe("resuming", () => {
  it("rolls back to the handle's snapshot, and does not continue an answer", async () => {
    const { simulator, connect, resume, settle, clock } = rig();
    const first = await connect();
    first.say("kept");
    await settle();
    first.say("lost");
    await clock.advance(250);
    const second = await resume(first);
    await settle();
    expect(first.connection).toMatchObject({ heard: ["kept", "lost"], answerCut: true });
    expect(second.connection).toMatchObject({ heard: ["kept"], resumed: true });
    expect(second.said).toBe("");
    expect(simulator.connectionsWith("lost")).toEqual([first.connection, second.connection]);
  });

  it("in mid-utterance holds part of it, which Vertex's index locates exactly", async () => {
    const { connect, resume, settle } = rig({ switches: { handles: "periodic" } });
    const pcm = speak("one two three");
    const first = await connect({ sessionResumption: { transparent: true } }, "vertex");
    first.stream(pcm.subarray(0, 9 * FRAME_BYTES));
    await settle();
    const index = Number(first.updates.at(-1)?.lastConsumedClientMessageIndex);

    const exact = await resume(first);
    exact.stream(pcm.subarray(index * FRAME_BYTES));
    exact.stream(silence(600));
    await settle();
    expect(exact.connection.heard).toEqual(["one two three"]);

    const replayed = await resume(exact, first.handle);
    replayed.say("one two three");
    await settle();
    expect(replayed.connection.heard).toEqual(["one �one two three"]);
  });

  it.each([
    ["never", 0],
    ["setup", 1],
    ["turn", 2],
    ["tool", 2],
    ["periodic", 11],
    ["guarded", 6],
  ] as const)("has handles at the %s cadence", async (handles, count) => {
    const { connect, settle } = rig({ script: looksUp, switches: { handles } });
    const client = await connect(declare("look"));
    client.type("go");
    await settle();
    client.answer(client.calls[0]);
    await settle();
    expect(client.updates.filter((update) => update.resumable)).toHaveLength(count);
  });

  it("is refused while the old socket is open, for a used handle, and for an old one", async () => {
    const { simulator, connect, resume, clock } = rig({ switches: { handleReuse: "once" } });
    const first = await connect();
    const overlapping = await connect({ sessionResumption: { handle: first.handle } });
    expect(overlapping.closed?.code).toBe(1011);
    const second = await resume(first);
    expect((await resume(second, first.handle)).closed).toEqual(CLOSES.badHandle);
    simulator.set({ handleReuse: "any" });
    await clock.advance(121 * MINUTE_MS);
    expect((await resume(second)).closed).toEqual(CLOSES.badHandle);
  });

  it.each([
    ["ignore", "", 0],
    ["accept", "Found.", 0],
    ["reissue", "", 1],
  ] as const)("can %s a call from the old connection", async (oldCallIds, said, calls) => {
    const { connect, resume, settle } = rig({
      script: looksUp,
      switches: { oldCallIds, handles: "periodic" },
    });
    const first = await connect(declare("look"));
    first.type("go");
    await settle();
    const second = await resume(first);
    second.answer(first.calls[0]);
    await settle();
    expect([second.said, second.calls.length]).toEqual([said, calls]);
  });
});

describe("limits", () => {
  it("warn with goAway, then end the connection", async () => {
    const { connect, clock } = rig();
    const client = await connect();
    await clock.advance(550_000);
    expect(client.frames.at(-1)).toEqual({ goAway: { timeLeft: "50s" } });
    await clock.advance(50_000);
    expect(client.closed).toEqual(CLOSES.ignoredGoAway);
  });

  it("end a session with video after two minutes over all its connections", async () => {
    const { connect, resume, clock } = rig();
    const first = await connect();
    first.send(JPEG);
    await clock.advance(MINUTE_MS);
    const second = await resume(first);
    await clock.advance(MINUTE_MS);
    expect(second.closed).toEqual(CLOSES.normal);
    expect((await resume(second)).closed).toEqual(CLOSES.badHandle);
  });

  it("end a full context, unless compression drops its oldest part", async () => {
    const { connect, settle } = rig({ switches: { contextWindowTokens: 2000 } });
    const plain = await connect();
    const compressed = await connect({ contextWindowCompression: {} });
    for (const word of ["oldest", "newest"]) {
      for (const client of [plain, compressed]) {
        client.type(word);
        for (let frame = 0; frame < 4; frame++) client.send(JPEG);
      }
      await settle();
    }
    expect(plain.closed).toEqual(CLOSES.invalidArgument);
    expect(compressed.said).toContain("newest");
    expect(compressed.connection.mentions("oldest")).toBe(false);
  });
});

describe("faults", () => {
  it("leave a half-open socket taking writes and saying nothing", async () => {
    const { connect, clock } = rig();
    const client = await connect();
    client.connection.halfOpen();
    client.say("hello");
    await clock.advance(20 * MINUTE_MS);
    expect([client.closed, client.marks, client.connection.heard]).toEqual([undefined, [], []]);
  });

  it("let writes pile up while the simulator does not read", async () => {
    const { connect, settle } = rig();
    const client = await connect();
    client.connection.stopReading();
    client.say("hello");
    await settle();
    expect(client.socket.bufferedBytes()).toBeGreaterThan(speak("hello").length);
    client.connection.resumeReading();
    await settle();
    expect([client.socket.bufferedBytes(), client.connection.heard]).toEqual([0, ["hello"]]);
  });

  it("refuse as many dials and setups as asked", async () => {
    const { simulator, connect } = rig();
    simulator.refuseDials(1, 429);
    simulator.refuseSetups(1, CLOSES.quota);
    await expect(connect()).rejects.toThrow("429");
    expect((await connect()).closed).toEqual(CLOSES.quota);
    expect((await connect()).connection.ready).toBe(true);
  });

  it("ignore one utterance, and empty one turn", async () => {
    const { connect, settle } = rig();
    const client = await connect();
    client.connection.ignoreNextUtterance();
    client.connection.emptyNextTurn();
    for (const word of ["ignored", "empty", "answered"]) {
      client.say(word);
      await settle();
    }
    expect(client.connection.heard).toEqual(["empty", "answered"]);
    expect(client.said).toBe("You said: answered");
  });
});

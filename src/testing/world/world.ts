/**
 * All of Holdline in one Node process: the real rules of every object, the real client and Gemini
 * links, and the simulator, on `node:sqlite` and a virtual clock. Only Cloudflare is pretended.
 */
import * as sdk from "@google/genai/web";
import { Admission } from "../../admission/admission.ts";
import type { Quota } from "../../admission/quota.ts";
import type { Call } from "../../client/call.ts";
import { type ConnectOptions, openCall } from "../../client/core.ts";
import { ledgerName } from "../../define/business-key.ts";
import { checkSession } from "../../define/config.ts";
import type { App, Env } from "../../define/types.ts";
import type { WorkPorts } from "../../define/work.ts";
import { Directory } from "../../directory/directory.ts";
import { createModelGateway, type Credential, type Platform } from "../../gemini/index.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { serveStream } from "../../phone/phone-caller.ts";
import { createPasses } from "../../phone/passes.ts";
import { TOKEN_LIFETIME_MS } from "../../protocol/frames.ts";
import type { Metadata, Role, Tenant } from "../../protocol/identity.ts";
import type { Handover, LedgerAddress } from "../../protocol/ledger-api.ts";
import type { HistoryTurn } from "../../protocol/model.ts";
import { PolicyRules } from "../../protocol/policy.ts";
import type { Dial, Fetch, JsonObject, Log, Socket, SocketListener } from "../../protocol/ports.ts";
import type { RunConfig } from "../../protocol/run-config.ts";
import type { Span } from "../../protocol/tracing.ts";
import type { SessionPorts } from "../../session/ports.ts";
import { type Channels, Session } from "../../session/session.ts";
import { serveSocket } from "../../session/callers/socket-caller.ts";
import { type Script, Simulator, socketPair, type Switches } from "../../simulator/index.ts";
import { createSealer, type Sealer } from "../../storage/sealing.ts";
import { Crashed } from "../node-runtime.ts";
import { type SeededRandom, seededRandom, VirtualClock } from "../virtual-clock.ts";
import { FaultySocket } from "./faulty-socket.ts";
import { Host, type Outlet } from "./host.ts";
import { NO_FAULTS, type FaultModel } from "./fault-model.ts";

export const MODEL_KEY = "simulated-model-key";
const QUEUE_RETRIES = 3;

/** A model on a real network. The world's clock must then follow real time. */
export interface RemoteModel {
  credential: Credential;
  dial: Dial;
  fetch: Fetch;
}

export interface WorldOptions {
  app: App;
  seed?: number;
  clock?: VirtualClock;
  script?: Script;
  switches?: Partial<Switches>;
  platform?: Platform;
  /** In place of the simulator. */
  remote?: RemoteModel;
  /** Without one, calls need no lease. */
  quota?: Quota;
  /** The tenant's policy, where the default will not do. */
  policy?: Partial<PolicyRules>;
  /** What tools and actions reach through `ctx.fetch`, and read from `ctx.env`. */
  fetch?: Fetch;
  env?: Readonly<Record<string, unknown>>;
  channels?: Channels;
  recordings?: SessionPorts["recordings"];
  /** False leaves sessions without a trace exporter, as a deployment is by default. */
  tracing?: boolean;
}

export interface NewSessionOptions {
  /** Admission tells tenants apart by it. All of them share the world's one Directory. */
  tenantId?: string;
  userId?: string;
  agent?: string;
  taskId?: string;
  verified?: boolean;
  channel?: string;
  metadata?: Metadata;
  config?: RunConfig;
  history?: HistoryTurn[];
  clientSetup?: boolean;
}

export class World {
  readonly tenant: Tenant = { id: "acme" };
  readonly clock: VirtualClock;
  readonly random: SeededRandom;
  readonly simulator: Simulator;
  readonly directory: Host<Directory>;
  readonly admission: Host<Admission> | undefined;
  readonly sessions = new Map<string, Host<Session>>();
  readonly ledgers = new Map<string, Host<Ledger>>();
  /** Each session's newest caller socket, from the caller's end. */
  readonly callerSockets = new Map<string, FaultySocket>();
  readonly logs: JsonObject[] = [];
  readonly spans: Span[] = [];
  /** The most model sockets that sessions have held at once. */
  peakLinks = 0;
  faults: FaultModel = NO_FAULTS;
  sealer: Sealer;
  /** Sees every frame that a session sends to a caller or an operator. */
  onFrame: ((sessionId: string, data: string | Uint8Array) => void) | undefined;
  /** Sees every frame of theirs that reaches a running instance. */
  onInput: ((sessionId: string, role: Role, data: string | Uint8Array) => void) | undefined;
  #options: WorldOptions;
  #links: FaultySocket[] = [];
  readonly #tenantCreated: Promise<unknown>;

  constructor(options: WorldOptions) {
    const { script, switches, quota } = options;
    this.#options = options;
    const clock = (this.clock = options.clock ?? new VirtualClock());
    const random = (this.random = seededRandom(options.seed ?? 1));
    this.sealer = createSealer(["simulated sealing secret"], random);
    this.simulator = new Simulator({ clock, random, script, switches });
    this.directory = new Host(
      this,
      "directory",
      this.tenant.id,
      (runtime, outlet) =>
        new Directory(runtime, { sealer: this.sealer, fetch: this.#fetch(outlet) }),
    );
    this.admission =
      quota &&
      new Host(
        this,
        "admission",
        "default",
        (runtime, outlet) =>
          new Admission(runtime, quota, (_, ref, waitedMs) =>
            this.session(ref.sessionId).stub(outlet).reclaimLease(ref, waitedMs),
          ),
      );
    const directory = this.directory.object.instance;
    this.#tenantCreated = Promise.all([
      directory.createTenant(this.tenant),
      options.policy && directory.setPolicy(PolicyRules.parse(options.policy), "owner"),
    ]);
  }

  readonly log = (name: string, fields?: JsonObject): void => {
    this.logs.push({ name, ...fields });
  };

  session(id: string): Host<Session> {
    const host = this.sessions.get(id) ?? this.#newSession(id);
    this.sessions.set(id, host);
    return host;
  }

  ledger(address: LedgerAddress): Host<Ledger> {
    const name = ledgerName(address);
    const host = this.ledgers.get(name) ?? this.#newLedger(name);
    this.ledgers.set(name, host);
    return host;
  }

  /** Every object restarts on the new code, and keeps its storage. */
  deploy(app: App): void {
    this.#options = { ...this.#options, app };
    for (const host of this.hosts) host.crash();
  }

  /** Does what `POST /v1/sessions` does, and returns the session's id. */
  async createSession(options: NewSessionOptions = {}): Promise<string> {
    const { app, platform } = this.#options;
    const { userId = "user-1", agent = app.agents[0].name, verified = true } = options;
    const { metadata = {}, config = {}, history = [], channel = "web" } = options;
    await this.#tenantCreated;
    const request = { userId, agent, metadata, channel, taskId: options.taskId };
    const { sessionId, taskId, traceId, dialAhead, standing } = await this.directory
      .stub()
      .openSession(request);
    const { policy } = standing;
    checkSession(app, agent, config, policy, platform);
    const principal = {
      tenant: { id: options.tenantId ?? this.tenant.id },
      userId,
      verified,
      sessionId,
      taskId,
      traceId,
      metadata,
    };
    const init = { principal, agent, channel, config, policy, dialAhead, history };
    await this.session(sessionId)
      .stub()
      .create({ ...init, route: {}, platform, clientSetup: options.clientSetup });
    return sessionId;
  }

  /** Connects the real client. With a name, it joins as an operator, whose key has that id. */
  connect(
    id: string,
    options: Partial<ConnectOptions> & { operator?: string } = {},
  ): Promise<Call> {
    const { clock, random } = this;
    const target = { url: `ws://world/${id}`, token: "simulated", clock, random };
    return openCall({ ...target, ...options }, () => this.openSocket(id, options.operator));
  }

  /** A bare socket to a session, past the gateway's checks. */
  openSocket(id: string, operator?: string): Socket {
    const token = () => ({ token: "simulated", expiresAt: this.clock.now() + TOKEN_LIFETIME_MS });
    const role = operator ? "operator" : "caller";
    return this.#serve(id, role, (session, socket, { clock }) =>
      serveSocket(session, socket, {
        clock,
        role,
        name: operator,
        keyId: operator,
        tokenExpiresAt: token().expiresAt,
        mintToken: async () => token(),
      }),
    );
  }

  /** A Twilio media stream to a session, with its `start` sent. */
  openStream(
    sessionId: string,
    streamSid: string,
    listener: SocketListener,
    redial = false,
  ): FaultySocket {
    const call = { tenantId: this.tenant.id, sessionId, callId: "CA1" };
    const passes = createPasses(["simulated stream secret"], this.clock);
    const stream = this.#serve(sessionId, "caller", (session, socket, outlet) => {
      const log: Log = (...entry) => {
        if (outlet.alive()) this.log(...entry);
      };
      serveStream(session, socket, {
        ...call,
        canTransfer: false,
        clock: outlet.clock,
        log,
        passes,
      });
    });
    const mediaFormat = { encoding: "audio/x-mulaw", sampleRate: 8000, channels: 1 };
    const customParameters = { pass: passes.issue(call), ...(redial && { redial: "true" }) };
    const start = { streamSid, callSid: call.callId, customParameters, mediaFormat };
    stream.listen(listener);
    stream.send(JSON.stringify({ event: "start", start }));
    return stream;
  }

  /** The sessions' open sockets to the model. */
  get links(): FaultySocket[] {
    return this.#links.filter(({ open }) => open);
  }

  get hosts(): Host<{ alarm(): unknown }>[] {
    const { directory, admission, sessions, ledgers } = this;
    return [
      directory,
      ...(admission ? [admission] : []),
      ...sessions.values(),
      ...ledgers.values(),
    ];
  }

  /** Frees the databases. */
  close(): void {
    for (const host of this.hosts) host.object.close();
  }

  #serve(
    id: string,
    role: Role,
    serve: (session: Session, socket: Socket, outlet: Outlet) => void,
  ): FaultySocket {
    const [near, far] = socketPair(this.clock);
    const faulty = new FaultySocket(this.clock, near, this.faults.latencyMs());
    if (role === "caller") this.callerSockets.set(id, faulty);
    const host = this.session(id);
    const served = host.object.call((session) => {
      const outlet = host.outlet!;
      const socket = outlet.own(far);
      const watched: Socket = {
        ...socket,
        listen: (listener) =>
          socket.listen({
            message: (data) => {
              this.onInput?.(id, role, data);
              listener.message(data);
            },
            closed: (code, reason) => listener.closed(code, reason),
          }),
        send: (data) => {
          this.onFrame?.(id, data);
          socket.send(data);
        },
      };
      serve(session, watched, outlet);
    });
    served.catch((error: unknown) => {
      far.close(1006, "");
      if (!(error instanceof Crashed)) throw error;
    });
    return faulty;
  }

  #newSession(id: string): Host<Session> {
    const host: Host<Session> = new Host(this, "session", id, (runtime, outlet) => {
      const models = this.#models(outlet);
      const ports: SessionPorts = {
        app: this.#options.app,
        sealer: this.sealer,
        work: this.#work(outlet),
        models: () => models,
        admission: () => this.admission?.stub(outlet),
        ledger: (address) => this.ledger(address).stub(outlet),
        directory: () => this.directory.stub(outlet),
        enqueue: (handover) => outlet.ask(async () => this.#enqueue(handover)),
        exportSpans: this.#options.tracing === false ? undefined : this.#exportSpans(outlet),
        recordings: this.#options.recordings,
        destroy: async () => host.object.erase(),
        restart: () => {
          if (outlet.alive()) host.crash();
        },
      };
      return new Session(runtime, ports, this.#options.channels);
    });
    return host;
  }

  #newLedger(name: string): Host<Ledger> {
    return new Host(
      this,
      "ledger",
      name,
      (runtime, outlet) =>
        new Ledger(runtime, {
          app: this.#options.app,
          sealer: this.sealer,
          work: this.#work(outlet),
          directory: () => this.directory.stub(outlet),
          exportSpans: this.#exportSpans(outlet),
        }),
    );
  }

  #models(outlet: Outlet) {
    const { clock } = outlet;
    const { platform = "developer", remote } = this.#options;
    const model = remote ?? this.simulator;
    const dial: Dial = (url, headers, signal) =>
      outlet.ask(async () => {
        const result = await model.dial(url, headers, signal);
        if (!("socket" in result)) return result;
        const faulty = new FaultySocket(this.clock, result.socket, this.faults.latencyMs());
        this.#links = [...this.links, faulty];
        this.peakLinks = Math.max(this.peakLinks, this.#links.length);
        return { socket: outlet.own(faulty) };
      });
    const fetch: Fetch = (input, init) => outlet.ask(() => model.fetch(input, init));
    return createModelGateway(
      remote?.credential ?? { platform, apiKey: MODEL_KEY, baseUrl: "https://gemini.test" },
      { dial, fetch, clock, sdk },
    );
  }

  #work(outlet: Outlet): WorkPorts {
    const { env = {} } = this.#options;
    return {
      env: env as Env,
      fetch: this.#fetch(outlet),
      signGrant: async (claims) => JSON.stringify(claims),
    };
  }

  #fetch(outlet: Outlet): Fetch {
    const { fetch = () => Promise.reject(new Error("This world has no network.")) } = this.#options;
    return (input, init) => outlet.ask(() => fetch(input, init));
  }

  #exportSpans(outlet: Outlet) {
    return (spans: Span[]) => outlet.ask(async () => void this.spans.push(...spans));
  }

  #enqueue(handover: Handover): void {
    const consume = async (retry: number): Promise<void> => {
      const ledger = this.ledger(handover.address).stub();
      const delivery = retry > QUEUE_RETRIES ? ledger.deadLetter(handover) : ledger.wake(handover);
      await delivery.catch(() => {
        if (retry <= QUEUE_RETRIES) this.clock.after(1000, () => void consume(retry + 1));
      });
    };
    for (const delayMs of this.faults.queueDelaysMs()) {
      this.clock.after(delayMs, () => void consume(0));
    }
  }
}

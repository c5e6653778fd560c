/**
 * Everything the rules need from the world. workerd supplies one set of these and the
 * deterministic simulation another, so rule code never reads a global clock, timer or random source.
 */

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export type JsonObject = { [key: string]: Json };

export type Cancel = () => void;

export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Runs `task` once. A timer dies with its object: what must survive belongs in `Deadlines`. */
  after(delayMs: number, task: () => void): Cancel;
}

export interface Random {
  bytes(length: number): Uint8Array;
}

export type SqlValue = string | number | null;

export interface Sql {
  /** Runs one statement and returns its rows. */
  run<Row = never>(query: string, ...params: SqlValue[]): Row[];
  /** All or nothing; a throw undoes the writes and the alarm. Nested calls join the outer one. */
  transaction<Result>(work: () => Result): Result;
}

/** An object's one alarm. It may fire late, and more than once. */
interface Alarm {
  set(atMs: number): void;
  clear(): void;
}

/** For faults that no caller can be told about. Never pass it conversation content or secrets. */
export type Log = (name: string, fields?: JsonObject) => void;

export interface Runtime {
  clock: Clock;
  random: Random;
  sql: Sql;
  alarm: Alarm;
  log: Log;
}

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

export interface SocketListener {
  message(data: string | Uint8Array): void;
  /** At most once, and never after our own `close`. A half-open socket never calls it. */
  closed(code: number, reason: string): void;
}

export interface Socket {
  /** Call once, in the tick in which the socket arrives. */
  listen(listener: SocketListener): void;
  /** Never throws: what is sent to a dead socket is lost. */
  send(data: string | Uint8Array): void;
  /** Never throws, waits for nothing, and may be repeated. */
  close(code: number, reason: string): void;
  /** What the peer has not read yet. */
  bufferedBytes(): number;
}

type DialResult = { socket: Socket } | { status: number; body: string };

/** Opens a WebSocket at an http(s) URL. Rejects when the network fails or `signal` aborts first. */
export type Dial = (
  url: string,
  headers: Record<string, string>,
  signal: AbortSignal,
) => Promise<DialResult>;

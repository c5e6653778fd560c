import { type ErrorBody, HoldlineError } from "../../protocol/errors.ts";

export interface ApiOptions {
  /** The bearer. Null sends none. */
  key?: string | null;
  headers?: Record<string, string>;
}

/** A client of the HTTP API, for tests. `route` reads like `POST /v1/sessions`. */
export class Api {
  readonly #baseUrl: string;
  readonly #defaultKey: () => string | Promise<string>;

  constructor(baseUrl: string, defaultKey: () => string | Promise<string>) {
    this.#baseUrl = baseUrl;
    this.#defaultKey = defaultKey;
  }

  /** The response, whatever its status. */
  async fetch(route: string, body?: unknown, options: ApiOptions = {}): Promise<Response> {
    const [method, path] = route.split(" ");
    const key = options.key === undefined ? await this.#defaultKey() : options.key;
    return fetch(this.#baseUrl + path, {
      method,
      headers: {
        ...(key !== null && { authorization: `Bearer ${key}` }),
        ...(body !== undefined && { "content-type": "application/json" }),
        ...options.headers,
      },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
  }

  /** The parsed answer. A refusal is thrown as a `HoldlineError`. */
  async call<Result>(route: string, body?: unknown, options?: ApiOptions): Promise<Result> {
    const response = await this.fetch(route, body, options);
    if (response.ok) return (await response.json()) as Result;
    const { error } = (await response.json()) as { error: ErrorBody };
    throw new HoldlineError(error.code, error.message);
  }

  /** The same client under another key. */
  as(key: string): Api {
    return new Api(this.#baseUrl, () => key);
  }
}

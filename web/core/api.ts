/** Calls to the server that served the page. The key goes to no address that a card names. */

/** `status` is 0 where no answer came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Asking again the same way would not help. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof ApiError && error.status >= 400 && error.status < 500 && ![408, 429].includes(error.status);

interface CallOptions {
  /** Makes the call a POST. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** Longer than the 30 s for which the gateway waits for the ledger. */
export const PATIENCE_MS = 45_000;

export function unreachable(): never {
  throw new ApiError(0, 'The server did not answer. Check your connection.');
}

export type Api = ReturnType<typeof createApi>;

export function createApi(key?: string) {
  async function open(path: string, { body, headers, signal }: CallOptions): Promise<Response> {
    const response = await fetch(`.${path}`, {
      ...(body !== undefined && { method: 'POST', body: JSON.stringify(body) }),
      // X-API-Key leaves Authorization to a proxy in front.
      headers: { 'content-type': 'application/json', ...(key && { 'x-api-key': key }), ...headers },
      cache: 'no-store',
      redirect: 'error',
      signal,
    }).catch(unreachable);
    if (response.ok) return response;
    const answer = await response.json().catch(() => undefined);
    throw new ApiError(response.status, answer?.error?.message ?? `The server answered with HTTP ${response.status}.`);
  }

  async function call<T>(path: string, options: CallOptions = {}): Promise<T> {
    const signal = AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(options.signal ? [options.signal] : [])]);
    return (await open(path, { ...options, signal })).json().catch(unreachable);
  }

  return { open, call };
}

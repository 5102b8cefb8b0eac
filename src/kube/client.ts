import { EventEmitter } from 'node:events';
import { request as plainRequest, type IncomingMessage } from 'node:http';
import { request as secureRequest } from 'node:https';
import { createInterface } from 'node:readline';
import { FIELD_MANAGER } from '../model/names.ts';
import { Credentials } from './credentials.ts';
import { ApiError, PlainError, UnreachableError } from './errors.ts';
import type { ConfigSource } from './kubeconfig.ts';
import { pause } from './retry.ts';

export interface Connection extends ConfigSource {
  /** Milliseconds, for each call that has no deadline of its own. 0 is none. */
  requestTimeout?: number;
  /** Awaited before each reply or line of a stream is handed over. */
  pace?: () => Promise<void>;
}

export interface CallOptions {
  query?: Record<string, string | undefined>;
  signal?: AbortSignal;
  /** Ends the retries after a `Retry-After`, for a call that must not itself be aborted. */
  patience?: AbortSignal;
  /** For the whole of one attempt, reply included. */
  timeoutMs?: number;
  /** Receives the `Warning` headers of the reply. */
  onWarnings?: (warnings: string[]) => void;
}

interface Call extends CallOptions {
  method: string;
  path: string;
  body?: unknown;
  type?: string;
}

const DEFAULT_TIMEOUT_MS = 15_000;
/** As kubectl. */
const MAX_RETRIES = 10;
const MAX_RETRY_AFTER_SECONDS = 30;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Several times faster than node:stream/consumers, which shows in the time of a sweep. */
function readText(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
    response.on('end', () => resolve(Buffer.concat(chunks).toString()));
  });
}

/** Undefined unless the server asks to be tried again. */
function retryAfterMs({ statusCode = 0, headers }: IncomingMessage): number | undefined {
  const header = headers['retry-after'] ?? '';
  if (statusCode !== 429 && !(statusCode >= 500 && /^\d+$/.test(header))) return undefined;
  return 1000 * Math.min(Number(header) || 1, MAX_RETRY_AFTER_SECONDS);
}

async function refusal(response: IncomingMessage): Promise<ApiError> {
  const text = await readText(response);
  const isStatus = response.headers['content-type']?.includes('json');
  const said = isStatus ? (JSON.parse(text) as { message?: string }).message : text;
  return new ApiError(response.statusCode ?? 0, said ?? text);
}

/** JSON over HTTP to the API server, with a deadline on everything. Emits `silence` when a deadline passes. */
export class KubeClient extends EventEmitter<{ silence: [] }> {
  readonly #credentials: Credentials;
  readonly #timeoutMs: number;
  readonly #pace: Connection['pace'];

  constructor({ requestTimeout = DEFAULT_TIMEOUT_MS, pace, ...source }: Connection) {
    super();
    this.#timeoutMs = Math.min(requestTimeout || Infinity, LONGEST_TIMER_MS);
    this.#pace = pace;
    this.setMaxListeners(0);
    this.#credentials = new Credentials(source);
  }

  get server(): string {
    return this.#credentials.server;
  }

  /** That of the kubeconfig's context. */
  get namespace(): string {
    return this.#credentials.namespace;
  }

  get<T>(path: string, options?: CallOptions): Promise<T> {
    return this.#json({ ...options, method: 'GET', path });
  }

  create<T>(path: string, body: object, options?: CallOptions): Promise<T> {
    return this.#write('POST', path, body, 'application/json', options);
  }

  replace<T>(path: string, body: object, options?: CallOptions): Promise<T> {
    return this.#write('PUT', path, body, 'application/json', options);
  }

  /** A `metadata.resourceVersion` in the patch makes it fail with 409 if the object has changed. */
  mergePatch<T>(path: string, patch: object, options?: CallOptions): Promise<T> {
    return this.#write('PATCH', path, patch, 'application/merge-patch+json', options);
  }

  jsonPatch<T>(path: string, operations: readonly object[], options?: CallOptions): Promise<T> {
    return this.#write('PATCH', path, operations, 'application/json-patch+json', options);
  }

  /** Server-side apply, taking over the fields that it names. */
  apply<T>(path: string, body: object, options?: CallOptions): Promise<T> {
    const query = { ...options?.query, force: 'true' };
    return this.#write('PATCH', path, body, 'application/apply-patch+yaml', { ...options, query });
  }

  delete<T>(path: string, deleteOptions: object = {}, options?: CallOptions): Promise<T> {
    return this.#json({ ...options, method: 'DELETE', path, body: deleteOptions, type: 'application/json' });
  }

  /** Opens a stream such as a watch, and resolves when the server has ended it. `onLine` may throw to end it. */
  async stream(
    path: string,
    options: CallOptions,
    onOpen: () => void,
    onLine: (line: string) => void,
  ): Promise<void> {
    const response = await this.#open({ ...options, method: 'GET', path });
    onOpen();
    try {
      for await (const line of createInterface({ input: response })) {
        await this.#pace?.();
        onLine(line);
      }
    } catch (error) {
      throw this.#explain(error, options.signal);
    } finally {
      response.destroy();
    }
  }

  #write<T>(method: string, path: string, body: object, type: string, options: CallOptions = {}): Promise<T> {
    return this.#json({
      ...options,
      method,
      path,
      body,
      type,
      query: { fieldManager: FIELD_MANAGER, ...options.query },
    });
  }

  async #json<T>(call: Call): Promise<T> {
    const response = await this.#open(call);
    call.onWarnings?.(response.headersDistinct.warning ?? []);
    try {
      const text = await readText(response);
      await this.#pace?.();
      return JSON.parse(text) as T;
    } catch (error) {
      throw this.#explain(error, call.signal);
    }
  }

  async #open(call: Call, attempt = 1): Promise<IncomingMessage> {
    try {
      const response = await this.#send(call);
      const { statusCode = 0 } = response;
      if (statusCode < 300) return response;
      const error = await refusal(response);
      const patience = call.patience ?? call.signal;
      const delayMs = retryAfterMs(response);
      if (statusCode === 401 && attempt === 1) this.#credentials.forget();
      else if (!delayMs || attempt > MAX_RETRIES || patience?.aborted) throw error;
      else await pause(delayMs, patience);
    } catch (error) {
      throw this.#explain(error, call.signal);
    }
    return this.#open(call, attempt + 1);
  }

  async #send(call: Call): Promise<IncomingMessage> {
    const { method, path, query = {}, body, type, signal, timeoutMs = this.#timeoutMs } = call;
    const { agent, auth, headers } = await this.#credentials.access();
    signal?.throwIfAborted();
    const url = new URL(this.server + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    // As bytes, or Node would write the headers in the text's encoding.
    const bytes = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    const allHeaders = {
      ...headers,
      accept: 'application/json',
      'user-agent': 'nodevip',
      // Node gives the body of a DELETE no length of its own accord, and the server reads it as the next request.
      ...(bytes && { 'content-type': type, 'content-length': bytes.length }),
    };

    return new Promise((resolve, reject) => {
      const send = url.protocol === 'http:' ? plainRequest : secureRequest;
      // A request cannot be ended while it waits for a proxy's tunnel, so the tunnel gets a timeout of its own.
      const timeout = this.#credentials.proxy ? timeoutMs : undefined;
      const request = send(url, { method, agent, auth, signal, timeout, headers: allHeaders });
      let response: IncomingMessage | undefined;
      const deadline = setTimeout(() => {
        (response ?? request).destroy(new Error(`no answer within ${timeoutMs / 1000} s`));
        this.#credentials.dropIdleConnections();
        // Once this call has failed, so that its own error is the one that is reported.
        setImmediate(() => this.emit('silence'));
      }, timeoutMs);
      request.on('close', () => clearTimeout(deadline));
      request.on('response', (incoming) => resolve((response = incoming)));
      request.on('error', (error: NodeJS.ErrnoException) => {
        // The server closed an idle connection just as we used it.
        if (!response && request.reusedSocket && error.code === 'ECONNRESET') resolve(this.#send(call));
        else reject(error);
      });
      request.end(bytes);
    });
  }

  #explain(error: unknown, signal: AbortSignal | undefined): unknown {
    if (error instanceof PlainError || signal?.aborted) return error;
    const { server, proxy } = this.#credentials;
    return new UnreachableError(proxy ? `${server} through the proxy ${proxy}` : server, error);
  }
}

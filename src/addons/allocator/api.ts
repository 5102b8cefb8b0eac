// The client of the API that examples/allocator/openapi.yaml describes.
import { PlainError } from '../../kube/errors.ts';
import { messageOf, quote } from '../../model/text.ts';
import type { TokenSource } from './token.ts';

/** Only the id is known to be sound. A field that the API left out is empty. */
export interface Allocation {
  id: string;
  ip: string;
  namespace: string;
  name: string;
}

export interface ApiSettings {
  url: string;
  token: TokenSource;
  timeoutMs: number;
}

interface Call {
  method: 'GET' | 'POST' | 'DELETE';
  id?: string;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

const REMEDIES: Partial<Record<number, string>> = {
  401: ' Check the access token.',
  403: ' Check the access token.',
  404: ' Check --api-url.',
};

/** The API answered with a status of 300 or more. */
export class AddressApiError extends PlainError {
  readonly status: number;
  /** It has the API's own form, and so is not from a proxy on the way or another server. */
  readonly isExplained: boolean;

  constructor(method: string, status: number, said: string) {
    const remedy = REMEDIES[status] ?? '';
    super(`The address API answered a ${method} with ${status}${said && `: ${quote(said, 300)}`}.${remedy}`);
    this.status = status;
    this.isExplained = said !== '';
  }
}

const MAX_REPLY_BYTES = 64 * 1024;

/** An id comes from a tenant's annotation and goes into a path, where dots alone would lead elsewhere. */
const isId = (text: string): boolean => /^(?!\.\.?$)[^\p{C}\p{Z}]{1,253}$/u.test(text);

async function readBounded({ body }: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES)
      throw new PlainError(`The address API's reply is larger than ${MAX_REPLY_BYTES / 1024} KiB.`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Gives each field of a JSON object as text. What is missing, or no JSON at all, is empty. */
function fieldsOf(text: string): (name: string) => string {
  try {
    const fields = { ...JSON.parse(text) } as Record<string, unknown>;
    return (name) =>
      typeof fields[name] === 'string' || Number.isSafeInteger(fields[name]) ? String(fields[name]) : '';
  } catch {
    return () => '';
  }
}

const isNotFound = (error: unknown): error is AddressApiError =>
  error instanceof AddressApiError && error.status === 404;

export class AddressApi {
  readonly #settings: ApiSettings;

  constructor(settings: ApiSettings) {
    this.#settings = settings;
  }

  /** It takes no signal: to stop waiting for the reply would be to lose the id. */
  async create(key: string, namespace: string, name: string, ports: readonly string[]): Promise<Allocation> {
    const allocation = await this.#call({
      method: 'POST',
      headers: { 'content-type': 'application/json', 'idempotency-key': key },
      body: JSON.stringify({
        namespace,
        name,
        ports: ports.map((port) => ({
          protocol: port.split('/')[1]?.toLowerCase(),
          port_from: parseInt(port),
        })),
      }),
    });
    if (isId(allocation.id)) return allocation;
    throw new PlainError('The address API answered a POST without a usable id in JSON.');
  }

  async get(id: string, signal?: AbortSignal): Promise<Allocation | undefined> {
    if (!isId(id)) return undefined;
    const allocation = await this.#call({ method: 'GET', id, signal }).catch((error: unknown) => {
      // A wrong URL gives 404 too, and believing that would leak the allocation.
      if (isNotFound(error) && error.isExplained) return undefined;
      throw error;
    });
    if (!allocation || (isId(allocation.id) && allocation.namespace && allocation.name)) return allocation;
    throw new PlainError('The address API answered a GET without an id, a namespace and a name in JSON.');
  }

  async delete(id: string, signal?: AbortSignal): Promise<void> {
    await this.#call({ method: 'DELETE', id, signal }).catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
    });
  }

  async #call(call: Call): Promise<Allocation> {
    const token = await this.#settings.token();
    const { status, text } = await this.#exchange(call, token);
    const field = fieldsOf(text);
    // Some servers quote the request in their errors.
    if (status >= 300)
      throw new AddressApiError(call.method, status, field('error').replaceAll(token, '[token]'));
    return { id: field('id'), ip: field('ip'), namespace: field('namespace'), name: field('name') };
  }

  async #exchange(call: Call, token: string): Promise<{ status: number; text: string }> {
    const { url, timeoutMs } = this.#settings;
    const { method, id, headers, body, signal } = call;
    const deadline = AbortSignal.timeout(timeoutMs);
    try {
      const response = await fetch(`${url}/v1/loadbalancers${id ? `/${encodeURIComponent(id)}` : ''}`, {
        method,
        body,
        headers: {
          ...headers,
          authorization: `Bearer ${token}`,
          accept: 'application/json',
          'user-agent': 'nodevip',
        },
        // Following one would turn a POST into a GET.
        redirect: 'manual',
        signal: signal ? AbortSignal.any([deadline, signal]) : deadline,
      });
      return { status: response.status, text: await readBounded(response) };
    } catch (error) {
      if (error instanceof PlainError || signal?.aborted) throw error;
      const cause = (error as Error).cause ?? error;
      const why = deadline.aborted
        ? `no answer within ${timeoutMs / 1000} s`
        : messageOf(cause).trim() || (cause as NodeJS.ErrnoException).code;
      throw new PlainError(`Cannot reach the address API: ${why}.`);
    }
  }
}

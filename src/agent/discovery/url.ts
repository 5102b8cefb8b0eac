import { once } from 'node:events';
import { get as plainGet, type IncomingMessage } from 'node:http';
import { get as secureGet } from 'node:https';

const MAX_REPLY_BYTES = 1024;
const HEADERS = { accept: 'text/plain', 'cache-control': 'no-cache', 'user-agent': 'nodevip' };

/**
 * Gives the body. It uses no proxy and no open connection, either of which would show another address than the
 * host's present one, and follows no redirect, which is how captive portals answer.
 */
export async function askUrl(
  url: URL,
  family: 4 | 6,
  signal: AbortSignal,
): Promise<{ text: string; from?: string }> {
  const get = url.protocol === 'https:' ? secureGet : plainGet;
  const request = get(url, { family, signal, agent: false, headers: HEADERS });
  // Once there is a response, an error ends that too.
  request.on('error', () => undefined);
  try {
    const [response] = (await once(request, 'response', { signal })) as [IncomingMessage];
    if (response.statusCode !== 200) throw new Error(`it answered with the status ${response.statusCode}`);
    const from = response.socket.localAddress;
    let body = Buffer.alloc(0);
    for await (const chunk of response as AsyncIterable<Buffer>) {
      body = Buffer.concat([body, chunk]);
      if (body.length > MAX_REPLY_BYTES)
        throw new Error(`its answer is longer than ${MAX_REPLY_BYTES} bytes`);
    }
    // A body with no stated length also ends when we hang up, and half an address can be another address.
    signal.throwIfAborted();
    return { text: body.toString(), from };
  } finally {
    request.destroy();
  }
}

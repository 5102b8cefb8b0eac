// JSON.parse needs up to 50 times the size of a body made of brackets, which would be the end of a small pod.

/** Below this, even the worst body is affordable. */
const TRUSTED_BYTES = 256 * 1024;
/** We read nothing deeper than request.object.status.loadBalancer.ingress[]. */
const SERVICE_DEPTH = 7;
/** Enough to read the request's uid and allow it. */
const REQUEST_DEPTH = 2;
/** Several times what two copies of the largest Service that etcd stores have. */
const MAX_VALUES = 400_000;

const [QUOTE, BACKSLASH, COMMA] = Buffer.from('"\\,');
const NESTING = new Int8Array(256);
for (const byte of Buffer.from('[{')) NESTING[byte] = 1;
for (const byte of Buffer.from(']}')) NESTING[byte] = -1;

function endOfString(body: Buffer, start: number): number {
  let index = start + 1;
  while (index < body.length && body[index] !== QUOTE) index += body[index] === BACKSLASH ? 2 : 1;
  return index;
}

/** The text with whatever is nested deeper than `maxDepth` emptied, or undefined if too many values are left. */
function prune(body: Buffer, maxDepth: number): string | undefined {
  const kept: string[] = [];
  let [depth, values, keepFrom] = [0, 0, 0];
  for (let index = 0; index < body.length; index++) {
    const byte = body[index] ?? 0;
    const step = NESTING[byte] ?? 0;
    if (byte === QUOTE) index = endOfString(body, index);
    if (depth <= maxDepth && (byte === COMMA || step > 0) && ++values > MAX_VALUES) return undefined;
    depth += step;
    if (step > 0 && depth === maxDepth + 1) kept.push(body.toString('utf8', keepFrom, index + 1));
    if (step < 0 && depth === maxDepth) keepFrom = index;
  }
  return depth === 0 ? kept.join('') + body.toString('utf8', keepFrom) : undefined;
}

/** Undefined if it is not JSON. Unlike Fastify's parser it accepts `__proto__`, which a Service can have as a key. */
export function parseBody(body: Buffer): unknown {
  const text =
    body.length <= TRUSTED_BYTES
      ? body.toString()
      : (prune(body, SERVICE_DEPTH) ?? prune(body, REQUEST_DEPTH));
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

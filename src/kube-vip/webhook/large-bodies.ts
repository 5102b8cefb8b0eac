import type { onRequestHookHandler } from 'fastify';

/** Ordinary reviews are a few KB, and never wait. */
const LARGE_BYTES = 256 * 1024;

/** Reads large bodies one after another, so that memory does not grow with the number of callers. */
export function queueLargeBodies(limitBytes: number): onRequestHookHandler {
  let last: Promise<unknown> = Promise.resolve();
  return ({ headers, raw: { socket } }, reply, done) => {
    const length = headers['transfer-encoding'] ? limitBytes : Number(headers['content-length'] ?? 0);
    // What is too large is refused at once, unread.
    if (length <= LARGE_BYTES || length > limitBytes) return done();
    const closed = new Promise((resolve) => reply.raw.once('close', resolve));
    last = last.then(() => {
      if (socket.destroyed) return undefined;
      done();
      return closed;
    });
  };
}

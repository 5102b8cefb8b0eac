import type { Server } from 'node:https';
import type { SecureContextOptions } from 'node:tls';
import Fastify, { type FastifyError } from 'fastify';
import type { Logger } from 'pino';
import { FailureLog } from '../../kube/retry.ts';
import type { Metrics } from '../../runtime/metrics.ts';
import { parseBody } from './body.ts';
import type { Handler } from './handler.ts';
import { queueLargeBodies } from './large-bodies.ts';
import { PlainError } from '../../kube/errors.ts';
import { requestOf, reviewText } from './review.ts';

export interface ServerParts {
  handle: Handler;
  /** With a `ca`, callers need a client certificate. */
  tls: SecureContextOptions;
  metrics: Metrics;
  log: Logger;
  /** Once it aborts, each answer closes its connection, so that the API server moves to another replica. */
  draining: AbortSignal;
}

export interface WebhookServer {
  /** Not yet listening. */
  server: Server;
  /** For new connections. Open ones keep what they have. */
  setTls: (tls: SecureContextOptions) => void;
  /** Lets the requests in flight finish. */
  close: () => Promise<void>;
}

/** A review holds the Service twice, and one valid Service has made 5.9 MB. */
const BODY_LIMIT = 16 * 1024 * 1024;
/** Longer than the API server's 90 s. If we closed first, a call that raced the close would fail. */
const KEEP_ALIVE_MS = 120_000;
/** The API server gives up after 3 s, so anything slower is no review. */
const SLOW_CLIENT_MS = 10_000;
/** setSecureContext would reset this. */
const TLS_FLOOR = { minVersion: 'TLSv1.2' } as const;

export async function buildWebhookServer({
  handle,
  tls,
  metrics,
  log,
  draining,
}: ServerParts): Promise<WebhookServer> {
  const count = metrics.counter('reviews_total', ['patched', 'unchanged', 'unreadable', 'rejected']);
  const observe = metrics.histogram('review_duration_seconds');
  const rejections = new FailureLog(log, 'answer a request');
  const app = Fastify({
    https: {
      ...tls,
      ...TLS_FLOOR,
      requestCert: tls.ca !== undefined,
      handshakeTimeout: SLOW_CLIENT_MS,
      headersTimeout: SLOW_CLIENT_MS,
      connectionsCheckingInterval: 1000,
    },
    bodyLimit: BODY_LIMIT,
    requestTimeout: SLOW_CLIENT_MS,
    keepAliveTimeout: KEEP_ALIVE_MS,
    return503OnClosing: false,
  });
  app.removeAllContentTypeParsers();
  // Fastify remembers the parser of a named type, but looks for the catch-all anew each time.
  app.addContentTypeParser(['application/json', '*'], { parseAs: 'buffer' }, (_request, body, done) =>
    done(null, parseBody(body as Buffer)),
  );
  app.addHook('onRequest', queueLargeBodies(BODY_LIMIT));

  app.setErrorHandler((error: FastifyError, _request, reply) => {
    const isTooLarge = error.statusCode === 413;
    const message = isTooLarge
      ? 'The body is larger than 16 MiB.'
      : 'The body is not an admission.k8s.io/v1 AdmissionReview.';
    count('rejected');
    rejections.failed(new PlainError(message));
    void reply.code(isTooLarge ? 413 : 400).send({ error: message });
  });

  app.post('/mutate', (request, reply) => {
    const startedAt = performance.now();
    const admission = requestOf(request.body);
    if (!admission) throw new Error('no review');
    const answer = handle(admission);
    if (draining.aborted) reply.header('connection', 'close');
    reply.header('content-type', 'application/json; charset=utf-8');
    // Once every waiting request has been read. Answers that go out together wake the caller once, not once each,
    // which saves about 15% of a review's CPU time on 16 busy connections.
    setImmediate(() => void reply.send(reviewText(admission.uid, answer)));
    count(answer.outcome);
    observe((performance.now() - startedAt) / 1000);
  });
  await app.ready();

  const { server } = app;
  return {
    server,
    setTls: (next) => server.setSecureContext({ ...next, ...TLS_FLOOR }),
    async close() {
      const cutOff = setTimeout(() => server.closeAllConnections(), SLOW_CLIENT_MS / 2);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(cutOff);
    },
  };
}

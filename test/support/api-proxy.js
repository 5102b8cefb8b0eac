// Stands between a process and the real API server, to show what it sends and to break its connections.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { join } from 'node:path';
import { kubeconfigFor } from '../../dev/install.js';
import { until } from '../../dev/processes.js';

export const isWatchOf = (resource) => (url) => url.includes(`/${resource}?`) && url.includes('watch=true');

export async function startApiProxy(t, plane, serviceAccount = 'nodevip') {
  const [cert, key] = [readFileSync(plane.caFile), readFileSync(join(plane.folder, 'apiserver.key'))];
  const open = new Set();
  const proxy = {
    /** Every request, as "METHOD url". */
    requests: [],
    /**
     * Awaited for each request. It may answer by itself and give 'taken', as it may to leave the request hanging, or give
     * a function, which is called in place of passing on the API server's reply.
     */
    intercept: undefined,
    /** Replies that are under way go silent, with their connections left open. */
    freeze(matches = () => true) {
      for (const { url, reply, outgoing } of open) if (matches(url)) reply.unpipe(outgoing).pause();
    },
    /** Freezes a watch once it is open. To freeze nothing would let a test of a stalled watch pass without one. */
    stallWatchOf: (resource) =>
      until(`a watch of ${resource}`, () => {
        proxy.freeze(isWatchOf(resource));
        return [...open].some(({ url }) => isWatchOf(resource)(url));
      }),
    /** As a lost network does: nothing is answered or closed, until `intercept` is cleared. */
    silence() {
      proxy.freeze();
      for (const exchange of open) exchange.isLost = true;
      proxy.intercept = () => 'taken';
    },
    cut: () => server.closeAllConnections(),
    seen: (pattern) => proxy.requests.filter((line) => pattern.test(line)).length,
  };

  async function forward(incoming, outgoing) {
    const { method, url, headers } = incoming;
    proxy.requests.push(`${method} ${url}`);
    const verdict = await proxy.intercept?.(incoming, outgoing);
    if (verdict === 'taken') return;
    const exchange = { url, outgoing };
    const breakOff = () => exchange.isLost || outgoing.destroy();
    const upstream = request(plane.server + url, { method, headers, ca: cert }, (reply) => {
      if (verdict) return verdict(reply.on('error', () => {}));
      open.add(Object.assign(exchange, { reply }));
      reply.on('error', breakOff).pipe(outgoing.on('close', () => open.delete(exchange)));
      outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
    });
    upstream.on('error', breakOff);
    outgoing.on('close', () => upstream.destroy());
    incoming.pipe(upstream);
  }

  const server = createServer({ cert, key }, (incoming, outgoing) => void forward(incoming, outgoing));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  proxy.kubeconfig = await kubeconfigFor(plane, serviceAccount, {
    server: `https://127.0.0.1:${server.address().port}`,
  });
  return proxy;
}

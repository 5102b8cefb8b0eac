// Asks from the sandbox, on a new connection each time. Each gives undefined when nothing answers within a second.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, isIPv6 } from 'node:net';
import { text } from 'node:stream/consumers';

const TIMEOUT_MS = 1000;

function overTcp(host, port, from, timeoutMs) {
  return text(connect({ host, port, localAddress: from, signal: AbortSignal.timeout(timeoutMs) }));
}

async function overUdp(host, port, from, timeoutMs) {
  const socket = createSocket(isIPv6(host) ? 'udp6' : 'udp4');
  try {
    await once(socket.bind({ address: from }), 'listening');
    socket.send('?', port, host);
    return String((await once(socket, 'message', { signal: AbortSignal.timeout(timeoutMs) }))[0]);
  } finally {
    socket.close();
  }
}

/** Gives the `name` of whoever answered, and the `client` address that it saw. */
export const ask = (host, port, { protocol = 'TCP', from, timeoutMs = TIMEOUT_MS } = {}) =>
  (protocol === 'UDP' ? overUdp : overTcp)(host, port, from, timeoutMs)
    .then(JSON.parse)
    .catch(() => undefined);

export const whoAnswers = async (host, port, options) => (await ask(host, port, options))?.name;

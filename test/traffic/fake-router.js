// Routers that misbehave as miniupnpd will not. Each listens on an address of the sandbox's loopback.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:http';

const SERVICE = 'urn:schemas-upnp-org:service:WANIPConnection:1';

/** `answer` gives the packets to send back. */
export async function udpServer(t, address, port, answer) {
  const socket = createSocket('udp4', (packet, peer) => {
    for (const reply of answer(packet)) socket.send(Buffer.from(reply), peer.port, peer.address);
  });
  await once(socket.bind(port, address), 'listening');
  t.teardown(() => socket.close());
}

export async function httpServer(t, address, answer) {
  const server = createServer(answer);
  await once(server.listen(0, address), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return `http://${address}:${server.address().port}`;
}

export const describing = (...paths) =>
  `<?xml version="1.0"?><root><device><friendlyName>AT&T</friendlyName><serviceList>${paths
    .map((path) => `<service><serviceType>${SERVICE}</serviceType><controlURL>${path}</controlURL></service>`)
    .join('')}</serviceList></device></root>`;

/**
 * `act(action, body, path)` gives the fields of a reply, or the number of a fault. `description` is text, or a function
 * that is handed the response. Gives the list of the actions that were asked for.
 */
export async function upnpRouter(t, address, { act, description = describing('/control'), location }) {
  const actions = [];
  const origin = await httpServer(t, address, async (request, response) => {
    if (request.method === 'GET')
      return typeof description === 'string' ? response.end(description) : description(response);
    actions.push(/#(\w+)/.exec(request.headers.soapaction)[1]);
    const result = act(actions.at(-1), Buffer.concat(await request.toArray()).toString(), request.url);
    const fields = typeof result === 'number' ? { errorCode: result } : result;
    const inner = Object.entries(fields).map(([name, value]) => `<${name}>${value}</${name}>`);
    response.writeHead(typeof result === 'number' ? 500 : 200);
    response.end(`<s:Envelope><s:Body><u:Reply>${inner.join('\r\n')}</u:Reply></s:Body></s:Envelope>`);
  });
  await udpServer(t, address, 1900, () => [
    `HTTP/1.1 200 OK\r\nLocation: ${location ?? origin}/root.xml\r\n\r\n`,
  ]);
  return actions;
}

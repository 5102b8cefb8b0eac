// Finding a router's UPnP service, and calling it. Nothing here reaches another host than the gateway.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { exchange } from '../datagram.ts';
import { within } from '../deadline.ts';
import type { Uplink } from '../uplink.ts';

/** By element name, in lower case and without its prefix. */
export type Fields = Map<string, string>;

export interface Endpoint {
  url: URL;
  type: string;
}

const SSDP_PORT = 1900;
/** A router may wait for up to MX seconds. Some drop a search that does not name the multicast group. */
const SEARCH_MS = 1250;
const search = (version: number): string =>
  'M-SEARCH * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nMAN: "ssdp:discover"\r\nMX: 1\r\n' +
  `ST: urn:schemas-upnp-org:device:InternetGatewayDevice:${version}\r\n\r\n`;

const MAX_REPLY_BYTES = 64 * 1024;
const MAX_ENDPOINTS = 4;
const CONNECTION = /^urn:schemas-upnp-org:service:WAN(IP|PPP)Connection:\d$/;

/** For each element of this name, the text of the elements up to its end. */
async function recordsIn(xml: string, element: string): Promise<Fields[]> {
  // A router that speaks NAT-PMP may never need it.
  const { default: sax } = await import('sax');
  const parser = sax.parser(false, { lowercase: true });
  const records: Fields[] = [];
  let [fields, text]: [Fields, string] = [new Map(), ''];
  parser.onerror = () => parser.resume();
  parser.onopentag = () => (text = '');
  parser.ontext = parser.oncdata = (more) => (text += more);
  parser.onclosetag = (tag) => {
    const name = tag.slice(tag.indexOf(':') + 1);
    fields.set(name, text.trim());
    text = '';
    if (name !== element) return;
    records.push(fields);
    fields = new Map();
  };
  parser.write(xml);
  return records;
}

function onGateway(text: string, base: URL | undefined, { gateway }: Uplink): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol !== 'http:' || url.hostname !== gateway) throw new Error('it points to another host');
  return url;
}

async function fetchText(
  url: URL,
  { address }: Uplink,
  signal: AbortSignal,
  post?: { headers: Record<string, string>; body: string },
): Promise<{ status: number | undefined; text: string }> {
  const options = { method: post ? 'POST' : 'GET', headers: post?.headers };
  const request = httpRequest(url, { ...options, localAddress: address, agent: false, signal });
  // Once there is a response, an error ends that too.
  request.on('error', () => undefined).end(post?.body);
  try {
    const [response] = (await once(request, 'response', { signal })) as [IncomingMessage];
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      if ((length += chunk.length) > MAX_REPLY_BYTES)
        throw new Error(`its answer is longer than ${MAX_REPLY_BYTES} bytes`);
    }
    signal.throwIfAborted();
    return { status: response.statusCode, text: Buffer.concat(chunks).toString() };
  } finally {
    request.destroy();
  }
}

async function locate({ address, gateway }: Uplink, signal: AbortSignal): Promise<string> {
  // Not connected, since some routers answer from another port.
  const socket = createSocket('udp4');
  try {
    await once(socket.bind({ address }), 'listening', { signal });
    return await exchange(socket, {
      send: () => [1, 2].forEach((version) => socket.send(search(version), SSDP_PORT, gateway)),
      read: (packet, peer) =>
        peer.address === gateway ? /^location:[ \t]*(\S+)/im.exec(packet.toString())?.[1] : undefined,
      firstResendMs: 400,
      signal,
    });
  } finally {
    socket.close();
  }
}

/** Of the router's connections to the internet. It may list some that are not in use. */
export async function findEndpoints(uplink: Uplink, signal: AbortSignal): Promise<Endpoint[]> {
  const location = await within(SEARCH_MS, signal, (attempt) => locate(uplink, attempt));
  const described = onGateway(location, undefined, uplink);
  const { text } = await fetchText(described, uplink, signal);
  const stated = (await recordsIn(text, 'urlbase'))[0]?.get('urlbase');
  const base = stated ? onGateway(stated, described, uplink) : described;
  return (await recordsIn(text, 'service'))
    .map((fields) => ({ type: fields.get('servicetype') ?? '', path: fields.get('controlurl') ?? '' }))
    .filter(({ type }) => CONNECTION.test(type))
    .slice(0, MAX_ENDPOINTS)
    .map(({ type, path }) => ({ type, url: onGateway(path, base, uplink) }));
}

/** Gives the reply's fields, among which a refusal has `errorcode`. The values must need no escaping. */
export async function call(
  { url, type }: Endpoint,
  uplink: Uplink,
  [action, values]: [string, Record<string, string | number>],
  signal: AbortSignal,
): Promise<Fields> {
  const inner = Object.entries(values).map(([name, value]) => `<${name}>${value}</${name}>`);
  const body =
    '<?xml version="1.0"?>\r\n<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" ' +
    's:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/">' +
    `<s:Body><u:${action} xmlns:u="${type}">${inner.join('')}</u:${action}></s:Body></s:Envelope>\r\n`;
  const headers = { 'Content-Type': 'text/xml; charset="utf-8"', SOAPAction: `"${type}#${action}"` };
  const { status, text } = await fetchText(url, uplink, signal, { headers, body });
  const [fields] = await recordsIn(text, 'body');
  if (fields && (status === 200 || fields.has('errorcode'))) return fields;
  throw new Error(status === 200 ? 'its answer is not SOAP' : `it answered with the status ${status}`);
}

// Routers that are silent, garbled, oversized or wilful. They are in a sandbox because their ports are fixed.
import t from 'tap';
import { register } from 'tsx/esm/api';
import { createNetwork } from '../cluster/sandbox.js';
import { describing, httpServer, udpServer, upnpRouter } from './fake-router.js';

await createNetwork('lan', '10.0.0.1/24');
register();
const { takeRound } = await import('../../src/agent/discovery/round.ts');
const { ROUTER } = await import('../../src/agent/discovery/sources.ts');
const { Router } = await import('../../src/agent/router/router.ts');
const { parseAddress } = await import('../../src/model/address.ts');

const [HOST, OUTSIDE, SEEN] = ['127.0.0.1', '203.0.113.7', '203.0.113.8'];
const WEB = { number: 80, protocol: 'TCP' };
const { signal } = new AbortController();
t.jobs = 20;

let routers = 1;
const nextGateway = () => `127.0.0.${++routers}`;
const routerAt = (gateway) => new Router({ gateway, address: HOST });
const outcome = (promise) => promise.catch((error) => error.message);
const failedWith = (why) => `UPnP: ${why}; NAT-PMP: no answer`;
const bytesOf = (address) => address.split('.').map(Number);
const telling = (address, result = 0) => [0, 128, 0, result, 0, 0, 0, 1, ...bytesOf(address)];

async function overUpnp(t, options) {
  const gateway = nextGateway();
  return { actions: await upnpRouter(t, gateway, options), router: routerAt(gateway), gateway };
}

async function overPmp(t, answer) {
  const gateway = nextGateway();
  await udpServer(t, gateway, 5351, answer);
  return { router: routerAt(gateway), gateway };
}

t.test('a silent router is given up on', async (t) => {
  const { router } = await overPmp(t, () => []);
  const both = await Promise.all([router.outsideAddress(signal), router.open(WEB, 9, signal)].map(outcome));
  t.strictSame(both, Array(2).fill('UPnP: no answer; NAT-PMP: no answer'));
});

t.test('garbled packets are passed over', async (t) => {
  const noise = [[], [0], telling(SEEN).slice(0, 10), [...telling(SEEN), ...Buffer.alloc(2000)]];
  const { router } = await overPmp(t, () => [...noise, telling(OUTSIDE)]);
  t.equal(await router.outsideAddress(signal), OUTSIDE);
});

t.test('a router that speaks only PCP, and ignores the wish for one port', async (t) => {
  const asked = [];
  const { router } = await overPmp(t, (request) => {
    if (request[0] !== 2) return [[2, 128 + request[1], 0, 1, ...Buffer.alloc(20)]];
    const [port, seconds] = [request.readUint16BE(40), request.readUint32BE(4)];
    asked.push([port, seconds]);
    const reply = Buffer.from(request.subarray(0, 60));
    reply.set([2, 129]);
    reply.writeUint16BE(port === 81 ? 82 : port, 42);
    reply.set(bytesOf(OUTSIDE), 56);
    return [reply];
  });
  t.equal(await router.open(WEB, 9, signal), 9);
  t.equal(
    await outcome(router.open({ ...WEB, number: 81 }, 9, signal)),
    'PCP: the port is taken, or not allowed',
  );
  t.strictSame(asked.at(-1), [81, 0], 'the other port is given back');
  t.equal(await router.outsideAddress(signal), OUTSIDE);
  t.equal(asked.at(-1)[1], 0, 'and so is the one that told the address');
});

t.test('UPnP leads to no other host than the gateway', async (t) => {
  let visits = 0;
  const elsewhere = await httpServer(t, nextGateway(), (_, response) => response.end(String(++visits)));
  const cases = [
    [{ location: elsewhere }, 'it points to another host'],
    [{ description: describing(`${elsewhere}/control`) }, 'it points to another host'],
    [
      { description: `<root><URLBase>${elsewhere}</URLBase>${describing('/control')}</root>` },
      'it points to another host',
    ],
    [
      { description: (response) => response.writeHead(302, { location: elsewhere }).end() },
      'it lists no connection to the internet',
    ],
  ];
  for (const [options, why] of cases) {
    const { router } = await overUpnp(t, options);
    t.equal(await outcome(router.outsideAddress(signal)), failedWith(why));
  }
  t.equal(visits, 0);
});

t.test("UPnP's replies are bounded in size and in time", async (t) => {
  const endless = (response) => response.once('drain', () => endless(response)).write('<a>'.repeat(50_000));
  const cases = [
    [endless, 'its answer is longer than 65536 bytes'],
    [(response) => response.write('<root>'), 'no answer'],
  ];
  for (const [description, why] of cases) {
    const { router } = await overUpnp(t, { description });
    t.equal(await outcome(router.outsideAddress(signal)), failedWith(why));
  }
});

t.test('of several connections, the one with an address counts', async (t) => {
  const act = (_action, _body, path) => ({
    NewExternalIPAddress: path === '/dsl' ? ` ${OUTSIDE}\n` : '0.0.0.0',
  });
  const { router } = await overUpnp(t, { description: describing('/spare', 'dsl'), act });
  t.equal(await router.outsideAddress(signal), OUTSIDE);
});

t.test('a permanent lease is never taken', async (t) => {
  const why = 'UPnP: it offers only permanent leases; NAT-PMP: no answer';
  const frank = await overUpnp(t, { act: (action) => (action === 'AddPortMapping' ? 725 : 714) });
  t.equal(await outcome(frank.router.open(WEB, 9, signal)), why);

  let isOpen = false;
  const entry = { NewInternalClient: HOST, NewPortMappingDescription: 'nodevip', NewLeaseDuration: 0 };
  const sly = await overUpnp(t, {
    act(action) {
      if (action === 'GetSpecificPortMappingEntry') return isOpen ? entry : 714;
      isOpen = action === 'AddPortMapping';
      return {};
    },
  });
  for (const time of ['first', 'second']) t.equal(await outcome(sly.router.open(WEB, 9, signal)), why, time);
  t.notOk(isOpen, 'one that was made permanent without a word is removed');
  t.equal(sly.actions.filter((action) => action === 'AddPortMapping').length, 1, 'and not made again');

  await udpServer(t, frank.gateway, 5351, (request) => [[0, 130, 0, 0, 0, 0, 0, 1, ...request.subarray(4)]]);
  t.equal(await frank.router.open(WEB, 9, signal), 9, 'NAT-PMP serves in its place');
});

t.test("another program's forward to this host is neither replaced nor removed", async (t) => {
  const entry = { NewInternalClient: HOST, NewPortMappingDescription: 'Plex', NewLeaseDuration: 0 };
  const { router, actions } = await overUpnp(t, { act: () => entry });
  t.equal(await outcome(router.open(WEB, 9, signal)), `UPnP: it has another forward, to "${HOST}"`);
  await router.close(WEB, signal);
  t.strictSame([...new Set(actions)], ['GetSpecificPortMappingEntry']);
});

t.test('behind a second NAT, what a server sees is not published', async (t) => {
  const stun = { name: 'stun', isServer: true, ask: async () => ({ text: SEEN }) };
  async function round(reply, found) {
    const { gateway } = await overPmp(t, () => (reply ? [reply] : []));
    const route = {
      family: 'IPv4',
      table: 'main',
      device: 'lo',
      gateway: parseAddress(gateway),
      source: parseAddress(HOST),
    };
    const known = { family: 'IPv4', own: [], defaults: [route], external: [], last: found?.address };
    const result = await takeRound({ sources: [stun, ROUTER], known, found, hasOtherLines: false, signal });
    return [result.found, result.misses[0]?.text];
  }
  const [byStun, byRouter] = [
    { address: SEEN, source: 'stun' },
    { address: OUTSIDE, source: 'router' },
  ];
  const closed = (kind) => `IPv4 from router: it has a ${kind} address outside, so no connection can come in`;
  t.strictSame(await round(telling('100.64.0.9'), byStun), [undefined, closed('CGNAT')]);
  t.strictSame(await round(telling('192.168.0.2'), byRouter), [undefined, closed('private')]);
  const none = telling('0.0.0.0', 3);
  t.match(await round(none, byStun), [undefined, /no public address, so no connection can come in/]);
  t.strictSame((await round(none, byRouter))[0], byRouter, "the router's last word outlasts a dead line");
  t.strictSame(await round(telling(OUTSIDE), byStun), [byRouter, undefined], 'the router goes first');
  t.strictSame((await round(undefined, undefined))[0], byStun, 'a silent one is passed over');
});

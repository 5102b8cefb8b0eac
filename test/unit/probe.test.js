// What probe chooses to try, and how it reads a silence. Nothing here opens a socket.
import t from 'tap';
import { placesOf } from '../../src/diagnose/networks.ts';
import { parseAddress, parseCidr } from '../../src/model/address.ts';
import { likelyCauses } from '../../src/probe/causes.ts';
import { whyExcused, whyPointless } from '../../src/probe/limits.ts';
import { chooseTargets } from '../../src/probe/targets.ts';
import { slimOf } from '../support/decisions.js';

const [A, B, LAN] = ['203.0.113.1', '203.0.113.2', '192.168.1.4'];
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const serviceOf = (name, rest) => ({
  namespace: 'default',
  name,
  ports: ['80/TCP'],
  nodePorts: [],
  sourceRanges: [],
  ipFamilies: ['IPv4'],
  ingress: [],
  externalIps: [],
  ...rest,
});
const targetOf = (address, service, expected = 'open') => ({
  service: serviceOf('web', service),
  address: parseAddress(address),
  port: 80,
  protocol: 'TCP',
  expected,
});
const placeOf = (address, description) => placesOf([slimOf('a', description)]).get(address);
const from = (cidr, rest) => ({
  vantage: { networks: [parseCidr(cidr)] },
  source: parseCidr(cidr).network,
  services: [],
  ...rest,
});

t.test('a huge Service cannot use up the connections, and its share is spread', async (t) => {
  const addresses = times(5000, (n) => `10.0.${n >> 8}.${n & 255}`);
  const huge = { service: serviceOf('huge', { ports: times(1000, (n) => `${n + 1}/TCP`) }), addresses };
  const small = { service: serviceOf('small', { ports: ['80/TCP', '443/TCP'] }), addresses: [A, B] };
  const { targets, omitted } = chooseTargets([huge, small], new Map(), 100);
  const of = (name) => targets.filter(({ service }) => service.name === name);
  t.strictSame(
    of('small').map(({ address, port }) => `${address.text}:${port}`),
    [`${A}:80`, `${A}:443`, `${B}:80`, `${B}:443`],
  );
  t.equal(new Set(of('huge').map(({ port }) => port)).size, 96);
  t.equal(omitted, 5_000_000 - 96);
});

t.test('what cannot be judged', async (t) => {
  const closed = targetOf(A, {}, 'closed');
  const listening = [{ address: '0.0.0.0', tcp: [80], udp: [] }];
  const withHost = placeOf(A, { internal: [A], report: { listening } });
  const stranger = (rest) => from('198.51.100.9/32', rest);
  t.equal(whyPointless(closed, stranger()), undefined);
  t.equal(whyPointless(closed, stranger({ place: withHost })), 'PortShared');
  t.equal(whyPointless(closed, stranger({ services: [serviceOf('other', { ingress: [A] })] })), 'PortShared');
  const natted = placeOf(A, { internal: [LAN], external: [A], report: { checked: [A] } });
  t.equal(whyPointless(closed, from('192.168.1.9/24', { place: natted })), 'SameLAN');
  t.equal(whyPointless(targetOf('2001:db8::1'), from('fd00::9/64')), 'NoRoute');
  t.equal(whyPointless(targetOf('169.254.1.1'), stranger()), 'UnusableAddress');

  t.equal(whyExcused(targetOf(LAN), from('10.1.0.9/24'), false), 'NoRoute');
  t.equal(whyExcused(targetOf(LAN), from('10.1.0.9/24'), true), undefined, 'unless another port answered');
  t.equal(whyExcused(targetOf('100.64.0.3'), from('100.70.0.9/32'), false), undefined, 'on a mesh VPN');
  const ranged = targetOf(A, { sourceRanges: ['10.0.0.0/8', '198.51.100.0/24'] });
  t.equal(whyExcused(ranged, stranger(), false), undefined);
  t.equal(whyExcused(ranged, from('10.1.0.9/24'), false), 'SourceRanges', 'NAT hides the source');
});

t.test('the likeliest cause comes first', async (t) => {
  const withEndpoints = new Map([['default/web', [{ nodes: ['b'] }]]]);
  const first = (reply, facts, service) =>
    likelyCauses(targetOf(A, service), reply, {
      snapshot: { cluster: {}, evidence: { withEndpoints } },
      findings: [],
      ...facts,
    })[0].reason;
  const place = placeOf(A, { internal: [A] });
  const offNode = placeOf(A, { external: [A], report: { checked: [A] } });
  t.equal(first('silent', { place: placeOf(A, { internal: [A], notReadyFor: 60 }) }), 'NotReadyButListed');
  t.equal(first('silent', { place }, { externalTrafficPolicy: 'Local' }), 'NoLocalEndpoint');
  t.equal(first('silent', {}), 'AddressUnannounced');
  t.equal(first('silent', { place: offNode, isForKubeVip: true }), 'AddressUnannounced');
  t.equal(first('silent', { place: offNode }), 'RouterNotForwarding');
  t.equal(first('refused', { place }), 'PodRefuses');
  t.equal(first('refused', { place, answersElsewhere: true }), 'FirewallBlocks');
});

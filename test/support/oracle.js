// What docs/how-it-works.md promises, worked out from a few known addresses with none of the product's code.
import fc from 'fast-check';
import { loadBalancer, NODE_LABEL, VALUE } from '../../dev/objects.js';

/** Canonical, and in the order in which they are listed. */
const USABLE = [
  '10.0.0.9',
  '10.0.0.10',
  '198.51.100.7',
  '203.0.113.1',
  '203.0.113.2',
  '2001:db8::9',
  '2001:db8::10',
];
const OTHER_SPELLINGS = { '2001:DB8:0::9': '2001:db8::9' };
const UNUSABLE = ['0.0.0.0', '127.0.0.1', '169.254.0.1', '224.0.0.1', '::', 'fe80::1'];
const INVALID = ['::ffff:10.0.0.9', '010.0.0.9', '203.0.113.1/24', 'nonsense', ''];
const RANGES = {
  '10.0.0.0/8': ['10.0.0.9', '10.0.0.10'],
  '10.0.0.10/31': ['10.0.0.10'],
  '203.0.113.1': ['203.0.113.1'],
  '192.0.0.0/4': ['198.51.100.7', '203.0.113.1', '203.0.113.2'],
  '2001:db8::/124': ['2001:db8::9'],
  '::/0': ['2001:db8::9', '2001:db8::10'],
};
const ZONES_OF_SELECTOR = { 'zone=x': ['x'], 'zone!=x': ['y'], 'zone in (x,y)': ['x', 'y'], '(': [] };
const POOL = 'svccontroller.k3s.cattle.io/lbpool';
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';

const few = (arbitrary, maxLength = 3) => fc.array(arbitrary, { maxLength });
const seldom = (arbitrary) => fc.oneof({ arbitrary: fc.constant(null), weight: 3 }, arbitrary);
const usable = fc.constantFrom(...USABLE);
const address = fc.oneof(
  { arbitrary: usable, weight: 4 },
  fc.constantFrom(...UNUSABLE, ...INVALID, ...Object.keys(OTHER_SPELLINGS)),
);
const ranges = seldom(few(fc.constantFrom(...Object.keys(RANGES))).map(String)).map((list) => list ?? '');

export const anyList = few(address).map(String);
export const anyFlags = fc.record({
  allowCidrs: ranges,
  denyCidrs: ranges,
  defaultGateway: seldom(usable).map((gateway) => gateway ?? ''),
});
export const anyNodes = fc.dictionary(
  fc.constantFrom('a', 'b', 'c', 'd'),
  fc.record({
    external: few(address),
    internal: seldom(usable).map((ip) => (ip ? [ip] : [])),
    labels: fc.record({
      [NODE_LABEL]: fc.option(fc.constant('true'), { freq: 8 }),
      [EXCLUDED]: seldom(fc.constantFrom('', 'false')),
      [POOL]: fc.option(fc.constantFrom('blue', 'green')),
      zone: fc.constantFrom('x', 'y'),
    }),
  }),
  { size: 'max', maxKeys: 4 },
);
/** A merge patch that sets or removes all that a Service can say about its addresses. */
export const anyEdit = fc.record({
  metadata: fc.record({
    labels: fc.record({ zlanip: seldom(address), [POOL]: seldom(fc.constant('blue')) }),
    annotations: fc.record({
      'nodevip.io/extra-ips': seldom(anyList),
      'nodevip.io/node-selector': seldom(fc.constantFrom(...Object.keys(ZONES_OF_SELECTOR))),
    }),
  }),
});
const anyFamilies = fc.constantFrom(
  { ipFamilies: ['IPv4'] },
  { ipFamilies: ['IPv6'] },
  { ipFamilyPolicy: 'RequireDualStack' },
);
export const anyService = fc
  .tuple(anyEdit, anyFamilies)
  .map(([edit, spec]) => loadBalancer('web', { ...edit, spec }));
export const withValue = (value) => ({ metadata: { annotations: { [VALUE]: value } } });

function serves({ labels }, { metadata }) {
  const pool = metadata.labels[POOL];
  const zones = ZONES_OF_SELECTOR[metadata.annotations['nodevip.io/node-selector']] ?? ['x', 'y'];
  const isEligible = labels[NODE_LABEL] === 'true' && (labels[EXCLUDED] ?? 'false') === 'false';
  return isEligible && zones.includes(labels.zone) && (!pool || pool === labels[POOL]);
}

function listable(texts, { service, nodes, flags }) {
  const isIn = (list, ip) => list.split(',').some((range) => RANGES[range]?.includes(ip));
  const families = service.spec.ipFamilies ?? ['IPv4', 'IPv6'];
  return USABLE.filter((ip) => texts.some((text) => (OTHER_SPELLINGS[text] ?? text) === ip))
    .filter((ip) => families.includes(ip.includes(':') ? 'IPv6' : 'IPv4'))
    .filter((ip) => !isIn(flags.denyCidrs, ip) && (!flags.allowCidrs || isIn(flags.allowCidrs, ip)))
    .filter((ip) => Object.values(nodes).every(({ internal }) => !internal.includes(ip)));
}

/** The Service's next `{value, fromNodes, isHeld}`, given the last one. */
export function expected(question, last = { value: undefined, fromNodes: [] }) {
  const { service, nodes, flags } = question;
  const { labels, annotations } = service.metadata;
  const serving = Object.values(nodes).filter((node) => serves(node, service));
  const current = listable(
    serving.flatMap(({ external }) => external),
    question,
  );
  const fromNodes = current.length > 0 ? current : listable(last.fromNodes, question);
  const own = [
    labels.zlanip || flags.defaultGateway,
    ...(annotations['nodevip.io/extra-ips'] ?? '').split(','),
  ];
  const value = listable([...fromNodes, ...own], question).join();
  const isHeld = current.length === 0 && (fromNodes.length > 0 || (!value && last.value !== undefined));
  // Which addresses came from Nodes is recorded only together with a new value.
  return !value || value === last.value ? { ...last, isHeld } : { value, fromNodes, isHeld };
}

// The warnings about what a Service asks for and will not get.
import t from 'tap';
import { loadBalancer, VALUE } from '../../dev/objects.js';
import { readSettings } from '../../src/cli/settings/setting.ts';
import { POLICY } from '../../src/cli/settings/tables.ts';
import { slimAnnotated } from '../../src/kube-vip/plan/service.ts';
import { misspelt } from '../../src/model/spelling.ts';
import { create } from '../support/decisions.js';

const [A, B, V6] = ['203.0.113.1', '203.0.113.2', '2001:db8::1'];
const policyOf = (flags = {}) => readSettings(POLICY, { flags, env: {} });
const annotated = (annotations, spec = {}) => ({ metadata: { annotations }, spec });
const spelling = (patch, policy = policyOf()) =>
  misspelt(slimAnnotated(loadBalancer('web', patch), policy), policy).map(({ message }) => message);
const mistakes = (patch, value, flags) => create({ a: { external: value.split(',') } }, patch, flags).reasons;

t.test('a misspelt key is named with the one that was meant', async (t) => {
  const meant = {
    'nodevip.io/nodeSelector': 'node-selector',
    'nodevip.io/node_selector': 'node-selector',
    'nodevip.io/pause': 'paused',
    'nodevip.io/extra-ip': 'extra-ips',
    'nodevip.io/extraIPs': 'extra-ips',
    'nodevip.io/address': 'addresses',
    'nodevip/paused': 'paused',
    'node-vip.io/paused': 'paused',
    'nodevip.com/paused': 'paused',
    'NodeVIP.io/paused': 'paused',
  };
  for (const [key, name] of Object.entries(meant))
    t.strictSame(spelling(annotated({ [key]: 'x' })), [
      `the annotation "${key}" has no effect; did you mean the annotation nodevip.io/${name}?`,
    ]);
  t.strictSame(spelling(annotated({ 'nodevip.io/colour': 'x' })), [
    'the annotation "nodevip.io/colour" has no effect',
  ]);
  t.match(spelling({ metadata: { labels: { 'nodevip.io/paused': 'true' } } }), [
    /^the label .* the annotation nodevip.io\/paused/,
  ]);
  const many = Object.fromEntries(Array.from({ length: 500 }, (_, n) => [`nodevip.io/x${n}`, '']));
  t.equal(spelling(annotated(many)).length, 3, 'however many there are');
});

t.test("what nodevip writes, what the settings name and other programs' keys are in order", async (t) => {
  const keys = [
    'paused',
    'extra-ips',
    'node-selector',
    'addresses',
    'owner-962ab207',
    'tailscale-external-ips',
    'applied-by',
  ];
  t.strictSame(spelling(annotated(Object.fromEntries(keys.map((key) => [`nodevip.io/${key}`, ''])))), []);
  t.strictSame(spelling(annotated({ 'example.com/pause': 'true' })), []);
  const labels = { 'nodevip.io/nudge': '1', 'nodevip.io/address': 'true', 'nodevip.io/team': 'a' };
  t.strictSame(spelling({ metadata: { labels } }, policyOf({ serviceSelector: 'nodevip.io/address' })), []);
});

t.test('a misspelt class', async (t) => {
  const classed = (loadBalancerClass, policy) => spelling({ spec: { loadBalancerClass } }, policy);
  t.match(classed('nodevip.io/tailscal'), [/did you mean nodevip.io\/tailscale\?$/]);
  t.match(classed('nodevip.io/metal'), [/there are nodevip.io\/direct, /]);
  t.strictSame([...classed('nodevip.io/direct'), ...classed('tailscale')], []);
  t.strictSame(classed('nodevip.io/vip', policyOf({ loadBalancerClass: 'nodevip.io/vip' })), []);
});

t.test('settings that defeat each other', async (t) => {
  const local = { externalTrafficPolicy: 'Local' };
  const dual = { ipFamilyPolicy: 'RequireDualStack' };
  const cases = [
    [annotated({ 'kube-vip.io/leaseName': 'all' }, local), A, ['LeaseWithLocalPolicy']],
    [annotated({ 'kube-vip.io/leaseName': '' }, local), A, ['LeaseWithLocalPolicy']],
    [annotated({ 'kube-vip.io/leaseName': 'all' }), A, []],
    [annotated({}, local), A, ['LocalPolicy']],
    [annotated({ 'kube-vip.io/ignore': 'true' }), A, ['IgnoredByKubeVip']],
    [annotated({ 'kube-vip.io/ignore': 'True' }), A, []],
    [annotated({ 'kube-vip.io/egress': 'true' }), `${A},${B}`, ['EgressAmbiguous']],
    [annotated({ 'kube-vip.io/egress': 'true' }, dual), `${A},${V6}`, []],
    [annotated({ 'lbipam.cilium.io/ips': B }), A, ['PinIgnored']],
    [annotated({ 'metallb.universe.tf/loadBalancerIPs': `${A}, ${V6}` }), A, ['PinIgnored']],
    [annotated({ 'metallb.io/loadBalancerIPs': '2001:DB8:0::1' }, dual), `${A},${V6}`, []],
    [annotated({}, dual), A, ['FamilyMissing']],
    [annotated({}, dual), V6, ['FamilyMissing']],
    [annotated({}, dual), `${A},${V6}`, []],
    [annotated({ [VALUE]: '0.0.0.0' }), A, ['DhcpReplaced']],
    [annotated({ [VALUE]: '10.0.0.0' }), A, ['ValueReplaced']],
    [annotated({ 'nodevip.io/extra-ips': `${B}, ::` }), A, ['DhcpReplaced', 'OtherFamily']],
  ];
  for (const [patch, value, expected] of cases)
    t.strictSame(mistakes(patch, value), expected, JSON.stringify(patch));
  t.strictSame(
    mistakes(annotated({}, { loadBalancerIP: '0.0.0.0' }), A),
    ['DhcpReplaced'],
    'advice that cannot work goes',
  );
  const dns = { annotationKey: 'external-dns.kubernetes.io/target' };
  t.strictSame(
    mistakes(annotated({ 'kube-vip.io/ignore': 'true' }), A, dns),
    [],
    "kube-vip's rules are not external-dns's",
  );
});

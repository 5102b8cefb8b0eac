import fc from 'fast-check';
import t from 'tap';
import { merge } from '../../dev/objects.js';
import { ownerOf, proxyLabels, proxyName } from '../../src/addons/tailscale/naming.ts';
import { planExternalIps, planIngress } from '../../src/addons/tailscale/plan.ts';
import { readAuthKey, readDevice } from '../../src/addons/tailscale/secrets.ts';
import { isDnsLabel } from '../../src/model/names.ts';

const holds = (t, ...property) => t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 1 }));
const secret = (entries) => ({
  data: Object.fromEntries(
    Object.entries(entries).map(([key, text]) => [key, Buffer.from(text).toString('base64')]),
  ),
});

await t.test("a proxy's name never changes between releases", async (t) => {
  t.equal(proxyName({ namespace: 'default', name: 'web' }), 'tlb-default-web-82b3ade9d00c');
});

await t.test('every Service has a name of its own that fits, and that leads back to it', async (t) => {
  const label = fc.stringMatching(/^a[a-]{0,61}a$/, { size: 'max' });
  const service = fc.record({ namespace: label, name: label });
  holds(t, service, service, (a, b) => {
    const [key, isSame] = [`${a.namespace}/${a.name}`, a.namespace === b.namespace && a.name === b.name];
    const isOwn = ownerOf(proxyName(a), proxyLabels(a)) === key;
    return isOwn && isDnsLabel(proxyName(a)) && (isSame || !ownerOf(proxyName(a), proxyLabels(b)));
  });
});

await t.test(
  "externalIPs: one write settles it, and the last leaves others' entries as they were",
  async (t) => {
    const ips = fc.subarray(['100.64.0.1', '100.64.0.2', 'fd7a:115c:a1e0::1', '203.0.113.1']);
    function applied(service, wanted) {
      const patch = planExternalIps(service, wanted);
      if (!patch) return service;
      return {
        externalIPs: patch.spec.externalIPs,
        annotations: merge({}, patch.metadata.annotations),
      };
    }
    holds(t, ips, fc.array(ips), (theirs, history) => {
      let service = { externalIPs: theirs, annotations: {} };
      for (const wanted of [...history, []]) {
        service = applied(service, wanted);
        if (planExternalIps(service, wanted) || !wanted.every((ip) => service.externalIPs.includes(ip)))
          return false;
      }
      return String(service.externalIPs) === String(theirs) && Object.keys(service.annotations).length === 0;
    });
  },
);

await t.test("what is published of a proxy's state", async (t) => {
  for (const [ips, fqdn, ipFamilies, expected] of [
    [['100.64.0.1', 'FD7A:115C:A1E0:0::1'], 'Web.ts.net.\n', ['IPv6'], ['fd7a:115c:a1e0::1 web.ts.net']],
    [['100.64.0.1'], 'web', ['IPv6'], ['100.64.0.1 web']],
    [['100.64.0.9', '10.0.0.1', '100.64.0.2'], '', ['IPv4'], ['100.64.0.2']],
    [['100.64.0.1'], '10.0.0.1.', ['IPv4'], ['100.64.0.1']],
    [['100.128.0.1', '::ffff:100.64.0.1'], 'web', ['IPv4'], undefined],
  ]) {
    const device = readDevice(secret({ device_ips: JSON.stringify(ips), device_fqdn: fqdn }));
    const ingress = planIngress({ ipFamilies }, { Secret: { device }, Deployment: { isReady: true } });
    t.strictSame(
      ingress?.map(({ ip, hostname = '' }) => `${ip} ${hostname}`.trim()),
      expected,
    );
  }
});

await t.test('the auth key as people save it', async (t) => {
  const tokens = ['tskey-a', 'tskey-a\r\n', '\ufefftskey-a', ' \n'];
  t.strictSame(
    tokens.map((token) => readAuthKey(secret({ token }))),
    ['present', 'untidy', 'untidy', 'missing'],
  );
  t.equal(readAuthKey(secret({ authkey: 'tskey-a' })), 'missing');
});

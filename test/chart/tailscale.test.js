import t from 'tap';
import { parseAllDocuments } from 'yaml';
import { renderChart } from '../../dev/render-manifests.js';

await t.test('the chart', async (t) => {
  t.notMatch(await renderChart(), /nodevip-tailscale/, 'is off by default');
  const values = {
    enabled: true,
    proxyNamespace: 'proxies',
    proxyImage: 'example.com/tailscale:1',
    claimClassless: true,
  };
  const objects = parseAllDocuments(await renderChart({ tailscale: values }))
    .map((document) => document.toJS())
    .filter((object) => object?.metadata.name === 'nodevip-tailscale');
  const rights = objects.flatMap(({ metadata, rules = [] }) =>
    rules.map(({ resources, verbs }) => `${metadata.namespace ?? '*'} ${resources.join()} ${verbs.join()}`),
  );
  t.strictSame(
    rights.sort((a, b) => (a < b ? -1 : 1)),
    [
      '* events create,patch',
      '* services get,list,watch,patch',
      '* services/status patch',
      'nodevip-system leases get,update,create',
      'proxies configmaps,serviceaccounts get,list,watch,create,patch,delete',
      'proxies deployments get,list,watch,create,patch,delete',
      'proxies roles,rolebindings get,list,watch,create,patch,delete',
      'proxies secrets get,list,watch,create,patch,delete,update',
    ],
  );
  const [{ env }] = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers;
  t.hasStrict(Object.fromEntries(env.map(({ name, value }) => [name, value])), {
    NODEVIP_PROXY_NAMESPACE: 'proxies',
    NODEVIP_PROXY_IMAGE: 'example.com/tailscale:1',
    NODEVIP_CLAIM_CLASSLESS: 'true',
  });
  await t.rejects(
    renderChart({ tailscale: { ...values, proxyNamespace: 'nodevip-system' } }),
    /a namespace of its own/,
  );
  const allocator = { enabled: true, apiUrl: 'https://example.com', claimClassless: true };
  await t.rejects(renderChart({ tailscale: values, allocator }), /not both/);
});

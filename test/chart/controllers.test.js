import { test } from 'tap';
import { MONITORING, PEM, render, selects } from '../support/chart.js';

const CONTROLLERS = {
  ciliumEgress: { enabled: true },
  tailscale: { enabled: true },
  allocator: { enabled: true, apiUrl: 'https://ipam.example.com' },
};
const withName = (objects, name) => objects.filter(({ metadata }) => metadata.name === name);

test("the optional controllers change none of the webhook's objects, and stay out of its Service", async (t) => {
  const [without, { objects, all }] = [
    await render({ metrics: MONITORING }),
    await render({ ...CONTROLLERS, metrics: MONITORING }),
  ];
  t.strictSame(withName(objects, 'nodevip'), withName(without.objects, 'nodevip'));
  const [monitor] = all('ServiceMonitor');
  for (const controller of ['cilium-egress', 'tailscale', 'allocator']) {
    const name = `nodevip-${controller}`;
    const pod = withName(all('Deployment'), name)[0].spec.template;
    t.hasStrict(pod.spec, {
      serviceAccountName: name,
      containers: [{ args: [controller], envFrom: [{ configMapRef: { name: 'nodevip' } }] }],
    });
    t.equal(withName(all('Lease'), name).length, 1);
    const services = all('Service').filter(({ spec }) => selects(spec.selector, pod));
    t.strictSame(
      services.map(({ metadata }) => metadata.name),
      [name],
    );
    t.ok(selects(monitor.spec.selector.matchLabels, services[0]));
    const bindings = withName([...all('RoleBinding'), ...all('ClusterRoleBinding')], name);
    t.strictSame(
      [...new Set(bindings.flatMap(({ subjects }) => subjects.map((subject) => subject.name)))],
      [name],
    );
  }
});

test('cilium-egress and the allocator get these rights and no more', async (t) => {
  const cases = [
    {
      key: 'ciliumEgress',
      controller: 'cilium-egress',
      own: ['nodes,services * list,watch', 'ciliumegressgatewaypolicies * list,watch,patch'],
    },
    {
      key: 'allocator',
      controller: 'allocator',
      own: ['services * get,list,watch,patch', 'services/status * patch'],
    },
  ];
  const defaults = await render();
  for (const { key, controller, own } of cases) {
    const { rights } = await render({ [key]: CONTROLLERS[key] });
    const shared = ['events * create,patch', `leases nodevip-${controller} get,update,create`];
    t.strictSame(rights.toSorted(), [...defaults.rights, ...own, ...shared].map(String).toSorted());
  }
});

test("the allocator's variables name the files that it mounts", async (t) => {
  const tokenSecret = { name: 'ipam', key: 'bearer' };
  const { all } = await render({ allocator: { ...CONTROLLERS.allocator, tokenSecret, caBundle: PEM } });
  const { containers, volumes } = withName(all('Deployment'), 'nodevip-allocator')[0].spec.template.spec;
  const [token, ca] = containers[0].volumeMounts.map(({ mountPath }) => mountPath);
  t.strictSame(Object.fromEntries(containers[0].env.map(({ name, value }) => [name, value])), {
    KLOUD_LB_API_URL: 'https://ipam.example.com',
    NODEVIP_ACCESS_TOKEN_FILE: `${token}/token`,
    NODEVIP_CLAIM_CLASSLESS: 'false',
    NODE_EXTRA_CA_CERTS: `${ca}/ca.crt`,
  });
  t.hasStrict(volumes[0].secret, { secretName: 'ipam', items: [{ key: 'bearer', path: 'token' }] });
  t.strictSame(withName(all('ConfigMap'), volumes[1].configMap.name)[0].data, { 'ca.crt': PEM });
});

test('wrong values are refused by name', async (t) => {
  const cases = [
    [{ allocator: { enabled: true } }, /needs allocator.apiUrl/],
    [{ allocator: { apiUrl: 'ipam.example.com' } }, /at '\/allocator\/apiUrl'/],
    [{ ciliumEgress: { hostLabel: 'two words' } }, /at '\/ciliumEgress\/hostLabel'/],
    [
      {
        tailscale: { enabled: true, claimClassless: true },
        allocator: { ...CONTROLLERS.allocator, claimClassless: true },
      },
      /claimClassless, not both/,
    ],
    [
      { direct: { enabled: true, claimClassless: true }, tailscale: { enabled: true, claimClassless: true } },
      /direct.claimClassless or tailscale.claimClassless, not both/,
    ],
  ];
  for (const [values, message] of cases) await t.rejects(render(values), message, JSON.stringify(values));
});

test('without the webhook and the agent only the settings and the checks of spelling and of `private` remain', async (t) => {
  const webhook = { enabled: false };
  for (const tls of [{}, { certManager: { enabled: true }, clientCa: PEM }]) {
    const { objects, settings } = await render({ webhook, tls, agent: { enabled: false } });
    t.strictSame(
      objects.map(({ kind }) => kind),
      [
        'ConfigMap',
        ...['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'].flatMap((kind) => [kind, kind]),
      ],
    );
    t.hasStrict(settings, {
      NODEVIP_NO_WEBHOOK: 'true',
      NODEVIP_TLS_CERT_FILE: '',
      NODEVIP_CLIENT_CA_FILE: '',
    });
  }
});

test('the agent makes the others wait for its reports', async (t) => {
  t.equal((await render()).settings.NODEVIP_REQUIRE_AGENT, 'true');
  t.equal((await render({ agent: { enabled: false } })).settings.NODEVIP_REQUIRE_AGENT, 'false');
});

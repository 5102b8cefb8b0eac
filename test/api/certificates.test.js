// Self-managed certificates. Trust is probed on new connections, since open ones hide a failure.
import t from 'tap';
import { NAMESPACE, webhookPath } from '../../dev/install.js';
import { until } from '../../dev/processes.js';
import { DAY_MS, issueCa, issueServing, lifetimeOf } from '../../src/kube-vip/webhook/certs/issue.ts';
import { startCluster } from '../support/cluster.js';
import { post, publishedCa, reviewOf } from '../support/https.js';
import { keepCreating, startReplicaSet } from '../support/replicas.js';

const A = '203.0.113.1';
const SECRET = `/api/v1/namespaces/${NAMESPACE}/secrets/nodevip-tls`;
const CA_BUNDLE = '/webhooks/0/clientConfig/caBundle';
const cluster = await startCluster(t);
await cluster.setNodes({ a: { external: [A] } });
const set = await startReplicaSet(t, cluster);

const stored = async (key) => atob((await cluster.api.get(SECRET)).data[key]);
const served = async ({ port }) =>
  String((await post(port, reviewOf({}), { ca: await publishedCa(cluster) })).certificate);

/** Waits until every replica serves the stored certificate, and that is trusted and not `old`. */
function agreement(old) {
  return until('all replicas to serve the stored pair', async () => {
    const certificate = await stored('tls.crt');
    const all = await Promise.all(set.endpoints.map(served));
    return certificate !== old && all.every((one) => one === certificate) && certificate;
  });
}

/** The values that creates got while `change` ran, each on a new connection from the API server. */
async function valuesDuring(change) {
  await cluster.webhookGives(A);
  const load = keepCreating(cluster, set.dropConnections);
  await change();
  await load.more(10);
  return [...(await load.stop()).keys()];
}

function store(ca, serving) {
  const data = {
    'ca.crt': btoa(ca.cert),
    'ca.key': btoa(ca.key),
    'tls.crt': btoa(serving.cert),
    'tls.key': btoa(serving.key),
  };
  return cluster.api.patch(SECRET, { data });
}

/** Reaches two thirds in 20 s, which leaves the replicas time to take it up first. */
const dueSoon = () => ({ from: Date.now() + 20_000 - 2 * DAY_MS, to: Date.now() + 20_000 + DAY_MS });

await t.test('replicas that start together agree on one pair', async (t) => {
  await Promise.all([set.add(), set.add(), set.add()]);
  const certificates = await Promise.all(set.endpoints.map(served));
  t.strictSame([...new Set(certificates)], [await stored('tls.crt')]);
  t.equal(await publishedCa(cluster), await stored('ca.crt'));
  t.equal(set.endpoints.filter(({ stderr }) => stderr.includes('Issued')).length, 1);
  const days = async (name) =>
    Math.round(
      ((await set.endpoints[0].metric(
        `nodevip_certificate_expiry_timestamp_seconds{certificate="${name}"}`,
      )) *
        1000 -
        Date.now()) /
        DAY_MS,
    );
  t.strictSame([await days('serving'), await days('ca')], [365, 3650]);
  await set.endpoints.pop().stop();
});

await t.test('the serving certificate, then the CA, is renewed while no call fails', async (t) => {
  for (const due of ['serving', 'ca']) {
    const lasting = lifetimeOf(100, Date.now());
    const ca = await issueCa(due === 'ca' ? dueSoon() : lasting);
    const serving = await issueServing(ca, ['127.0.0.1'], due === 'ca' ? lasting : dueSoon());
    await store(ca, serving);
    await agreement();
    await set.dropConnections();
    t.strictSame(await valuesDuring(() => agreement(serving.cert)), [A], due);
    t.equal((await stored('ca.crt')) === ca.cert, due === 'serving');
    t.ok((await publishedCa(cluster)).includes(ca.cert), 'the CA from before is still trusted');
  }
});

await t.test('a deleted or corrupt Secret heals while no call fails', async (t) => {
  const faults = {
    deleted: () => cluster.api.delete(SECRET),
    'corrupt pair': () => cluster.api.patch(SECRET, { data: { 'tls.key': btoa('junk') } }),
    'broken chain': async () =>
      cluster.api.patch(SECRET, {
        data: { 'tls.crt': btoa((await stored('tls.crt')).repeat(2).slice(0, -200)) },
      }),
    'corrupt CA': () => cluster.api.patch(SECRET, { data: { 'ca.crt': btoa('junk') } }),
  };
  for (const [name, fault] of Object.entries(faults)) {
    const before = await agreement();
    t.strictSame(await valuesDuring(() => fault().then(() => agreement(before))), [A], name);
  }
});

await t.test('a wiped or wrong caBundle heals, with the same pair', async (t) => {
  const before = await agreement();
  for (const operation of [{ op: 'remove' }, { op: 'add', value: btoa('junk') }]) {
    await cluster.api.jsonPatch(webhookPath(), [{ ...operation, path: CA_BUNDLE }]);
    t.equal(await agreement(), before);
    await set.dropConnections();
    await cluster.webhookGives(A);
  }
});

await t.test('it issues for the Service when the webhook names one', async (t) => {
  const service = { namespace: NAMESPACE, name: 'nodevip', path: '/mutate' };
  await cluster.api.jsonPatch(webhookPath(), [
    { op: 'replace', path: '/webhooks/0/clientConfig', value: { service } },
  ]);
  const probe = async () =>
    post(set.endpoints[0].port, reviewOf({}), {
      ca: await publishedCa(cluster),
      servername: 'nodevip.nodevip-system.svc',
    });
  t.equal(
    (await until('a certificate for the Service', probe)).certificate.subjectAltName,
    'DNS:nodevip.nodevip-system.svc',
  );
});

// The webhook as kubectl and other clients meet it.
import t from 'tap';
import { loadBalancer, merge, servicePath, VALUE, valueOf } from '../../dev/objects.js';
import { until } from '../../dev/processes.js';
import { startCluster } from '../support/cluster.js';

const [A, B] = ['203.0.113.1', '203.0.113.2'];
const cluster = await startCluster(t);
await cluster.setNodes({ a: { external: [A] } });
const replica = await cluster.serve(t);
const annotated = (annotations) => ({ metadata: { annotations } });

async function kubectl(args, service) {
  const { stdout, stderr } = await cluster.kubectl([...args, '-f-', '-ojson'], {
    input: JSON.stringify(service),
  });
  return { ...JSON.parse(stdout), stderr };
}

for (const mode of ['false', 'true']) {
  await t.test(`apply --server-side=${mode} stores the value at once, and then writes nothing`, async (t) => {
    const service = loadBalancer(`applied-${mode}`);
    const first = await kubectl(['apply', `--server-side=${mode}`], service);
    t.equal(valueOf(first), A);
    const second = await kubectl(['apply', `--server-side=${mode}`], service);
    t.strictSame([second.metadata.resourceVersion, second.stderr], [first.metadata.resourceVersion, '']);
  });
}

await t.test('kubectl shows warnings, and a dry run stores nothing', async (t) => {
  const { stderr } = await kubectl(
    ['create', '--dry-run=server'],
    loadBalancer('dry', annotated({ 'nodevip.io/extra-ips': 'é"\\\u001b[2J' })),
  );
  t.equal(
    stderr,
    'Warning: nodevip: left out "é"\\\\u001b[2J" of nodevip.io/extra-ips: it is not a plain IP address [InvalidAddress]\n',
  );
  t.equal((await cluster.api.send('GET', servicePath('dry'))).status, 404);
  t.strictSame(await cluster.events('dry'), []);
});

await t.test('a full update, as kube-vip makes, passes as it was sent', async (t) => {
  const { body } = await cluster.create('announced');
  const sent = merge(body, annotated({ 'kube-vip.io/vipHost': 'a' }));
  const reply = await cluster.write('PUT', servicePath('announced'), sent);
  t.strictSame([reply.body.metadata.annotations, reply.warnings], [sent.metadata.annotations, []]);
});

await t.test('a generated name, and keys that JavaScript has opinions on', async (t) => {
  const patch = {
    metadata: { name: null, generateName: 'made-', labels: { constructor: 'x' } },
    spec: { selector: { prototype: 'x' } },
  };
  const { body, value } = await cluster.create('', patch);
  t.equal(value, A);
  const optedOut = await cluster.patch(body.metadata.name, { metadata: { labels: { enablezlan: null } } });
  t.equal(optedOut.body.metadata.annotations, undefined);
});

await t.test('a value that does not fit is not written, and the Service is still accepted', async (t) => {
  const filler = (room) => annotated({ filler: 'x'.repeat(256 * 1024 - 'filler'.length - room) });
  const { annotations } = (await cluster.dryRun()).body.metadata;
  const needed = Object.entries(annotations).flat().join('').length;
  t.equal((await cluster.dryRun(filler(needed))).value, A, 'to the last byte');
  t.match(await cluster.dryRun(filler(needed - 1)), { value: undefined, warnings: [/TooLarge/] });
});

await t.test('many bad addresses give one short warning', async (t) => {
  const send = (length) => {
    const text = Array.from({ length }, (_, index) => `bad-${index}`).join(',');
    return cluster.dryRun(annotated({ 'nodevip.io/extra-ips': text }));
  };
  const [atLimit, pastIt] = [await send(256), await send(20_000)];
  t.strictSame([atLimit.value, atLimit.warnings.length, pastIt.warnings.length], [A, 1, 1]);
  t.match(atLimit.warnings[0], /^.{1,200}253 more \[InvalidAddress\]"$/);
  t.match(pastIt.warnings[0], /^.{1,200}more than 256 addresses \[OverLimit\]"$/);
});

await t.test("a port clash warns, without another namespace's names, and changes no value", async (t) => {
  const on = (protocol, namespace = 'default') => ({
    metadata: { namespace },
    spec: { ports: [{ port: 80, protocol }] },
  });
  await cluster.create('secret-name', on('TCP'));
  const near = await until('the cache', async () =>
    [await cluster.dryRun(on('TCP'))].find(({ warnings }) => warnings.length > 0),
  );
  t.match(near, {
    value: A,
    warnings: [`port 80/TCP on ${A} is also used by Service secret-name [PortConflict]`],
  });
  t.strictSame((await cluster.dryRun(on('UDP'))).warnings, []);
  const far = await cluster.create('tenant', on('TCP', 'kube-public'));
  const event = await cluster.event('tenant', 'PortConflict', 'kube-public');
  t.equal(event.type, 'Warning');
  for (const text of [far.warnings[0], event.message])
    t.match(text, /port 80\/TCP on \S+ is also used by a Service in another namespace/);
  t.equal(await replica.metric('nodevip_services{reason="PortConflict"}'), 2);
});

await t.test("a clash with another Service's spec.externalIPs is told in the same ways", async (t) => {
  const [ports, counted] = [
    [{ port: 8443 }],
    () => replica.metric('nodevip_services{reason="PortConflict"}'),
  ];
  const before = await counted();
  await cluster.create('first', { spec: { ports } });
  await cluster.create('legacy', { spec: { type: 'ClusterIP', externalIPs: [A], ports } });
  t.match((await cluster.event('first', 'PortConflict')).message, `on ${A} is also used by Service legacy`);
  t.equal(await counted(), before + 1);
  await cluster.api.delete(servicePath('first'));
  await until('the webhook to warn of it', async () =>
    (await cluster.dryRun({ spec: { ports } })).warnings.some((text) => text.includes('Service legacy')),
  );
});

await t.test('a hold lasts through kubectl replace', async (t) => {
  await cluster.create('held');
  await cluster.setNodes({ a: null });
  await cluster.webhookGives(undefined);
  const replaced = await kubectl(['replace'], loadBalancer('held'));
  t.match([valueOf(replaced), replaced.stderr], [A, /Warning: nodevip: no Node gives an address.*\[Held\]/]);
  await cluster.setNodes({ b: { external: [B] } });
  t.equal(await cluster.settlesOn('held', B), B);
});

await t.test('a value that someone edits is put back, with a warning that quotes theirs', async (t) => {
  t.match(await cluster.patch('held', annotated({ [VALUE]: '198.51.100.7' })), {
    value: B,
    warnings: [/198\.51\.100\.7.*nodevip\.io\/extra-ips/],
  });
});

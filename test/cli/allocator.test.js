// The allocator's settings, and the example server.
import { test } from 'tap';
import { nodevip } from '../../dev/install.js';
import { run } from '../../dev/processes.js';
import {
  EXAMPLE_SERVER,
  replyBreaches,
  requestBreaches,
  startExampleServer,
  TOKEN,
} from '../support/address-api.js';

const request = (name) => ({ namespace: 'shop', name, ports: [{ protocol: 'tcp', port_from: 80 }] });

test('wrong settings are named, without the secrets in them', async (t) => {
  const url = '--api-url=https://ipam.example.com';
  const cases = [
    [[], /--api-url or KLOUD_LB_API_URL: expected a URL.*exactly one of/s],
    [[url, `--access-token=${TOKEN}`, '--access-token-file=token'], /exactly one of/],
    [[url, `--access-token=Bearer ${TOKEN}`], /--access-token: expected one line[^\n]*\n$/],
    [[`--api-url=https://me:${TOKEN}@ipam.example.com`, '--access-token=x'], /without a user/],
    [['--api-url=ipam.example.com:8090', '--access-token=x'], /expected a URL such as/],
  ];
  for (const [args, stderr] of cases) {
    const result = await nodevip(['allocator', ...args]);
    t.match(result, { code: 2, stderr });
    t.notMatch(result.stderr, TOKEN);
  }
});

test('the example server keeps to the OpenAPI file', async (t) => {
  const [folder, pool] = [t.testdir(), '10.0.0.255-10.0.1.0'];
  let server = await startExampleServer(t, folder, pool);
  async function expect(status, call) {
    const reply = await server.send(call);
    t.strictSame([reply.status, ...replyBreaches(call, reply)], [status], JSON.stringify(call));
    return reply.body;
  }
  const post = (key) => ({ method: 'POST', key, body: request(key) });

  const [first, second] = [await expect(201, post('a')), await expect(201, post('b'))];
  t.strictSame([first.ip, second.ip], ['10.0.0.255', '10.0.1.0']);
  await expect(409, post('c'));
  await expect(401, { method: 'DELETE', id: first.id, authorization: 'Bearer wrong' });
  await expect(400, { ...post('c'), body: { ...request('c'), ports: [null] } });
  await expect(400, { ...post('c'), key: '' });

  await server.stop('SIGKILL');
  server = await startExampleServer(t, folder, pool);
  t.strictSame(await expect(200, post('a')), first, 'a restart forgets no key');
  t.strictSame(await expect(200, { method: 'GET', id: first.id }), first);
  await expect(204, { method: 'DELETE', id: first.id });
  await expect(404, { method: 'DELETE', id: first.id });
  await expect(404, { method: 'GET', id: first.id });
  t.not((await expect(201, post('a'))).id, first.id, 'a release forgets its key');
  await server.stop();
});

test('the example server names what it lacks', async (t) => {
  const start = (pool, env) => run(process.execPath, [EXAMPLE_SERVER, `--pool=${pool}`, '--port=0'], { env });
  t.match(await start('10.0.0.1-10.0.0.2'), { code: 2, stderr: /Set KLOUD_LB_ACCESS_TOKEN/ });
  t.match(await start('10.0.0.0/24', { KLOUD_LB_ACCESS_TOKEN: TOKEN }), {
    code: 2,
    stderr: /--pool must be a range/,
  });
});

test('the check against the OpenAPI file can fail', async (t) => {
  const headers = { 'content-type': 'application/json' };
  const call = {
    method: 'POST',
    path: '/v1/loadbalancers',
    headers,
    body: { ...request('a'), ports: [{ port: 80 }] },
  };
  t.match(requestBreaches(call), [/bearer/, /Idempotency-Key/, /protocol/]);
  t.match(replyBreaches(call, { status: 201, headers, body: { id: 'one' } }), [/ip/]);
});

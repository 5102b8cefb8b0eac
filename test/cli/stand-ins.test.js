import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { nodevip } from '../../dev/install.js';

t.test('a library that the bundle loads on demand works: a SOCKS proxy is greeted', async (t) => {
  let version;
  const proxy = createServer((socket) =>
    socket.once('data', (bytes) => {
      version = bytes[0];
      socket.destroy();
    }),
  );
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => proxy.close());
  const cluster = {
    server: 'https://127.0.0.1:1',
    'proxy-url': `socks5://127.0.0.1:${proxy.address().port}`,
  };
  const config = JSON.stringify({
    'current-context': 'local',
    contexts: [{ name: 'local', context: { cluster: 'local', user: 'local' } }],
    clusters: [{ name: 'local', cluster }],
    users: [{ name: 'local', user: { token: 'a' } }],
  });
  await nodevip(['sweep', '--kubeconfig', join(t.testdir({ config }), 'config')]);
  t.equal(version, 5);
});

// The Go webhook that nodevip is compared with, registered beside it for Services with a label of their own.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { kubeconfigFor, NAMESPACE, webhookPath } from '../install.js';
import { NODE_LABEL } from '../objects.js';
import { freePort, start } from '../processes.js';

export const FOR_PEER = { metadata: { labels: { enablezlan: null, peer: 'true' } } };

/** As kubebuilder's Dockerfile does: static, for a distroless image. */
async function build(folder) {
  const path = join(folder, 'go-webhook');
  await promisify(execFile)('go', ['build', '-o', path, '.'], {
    cwd: fileURLToPath(new URL('go-webhook', import.meta.url)),
    env: { ...process.env, CGO_ENABLED: '0' },
  });
  return path;
}

/** It borrows nodevip's certificate, rights and webhook entry. Gives a function that starts it. */
export async function installPeer(plane) {
  const { api, folder } = plane;
  const [executable, port, probesPort] = [await build(folder), await freePort(), await freePort()];
  const { data } = await api.get(`/api/v1/namespaces/${NAMESPACE}/secrets/nodevip-tls`);
  for (const name of ['tls.crt', 'tls.key']) writeFileSync(join(folder, name), atob(data[name]));
  const [entry] = (await api.get(webhookPath())).webhooks;
  entry.clientConfig.url = `https://127.0.0.1:${port}/mutate`;
  entry.objectSelector = { matchLabels: { peer: 'true' } };
  await api.post(webhookPath(''), { metadata: { name: 'peer' }, webhooks: [entry] });

  const KUBECONFIG = await kubeconfigFor(plane);
  const args = [
    `-port=${port}`,
    `-cert-dir=${folder}`,
    `-probes=127.0.0.1:${probesPort}`,
    `-node-label=${NODE_LABEL}`,
  ];
  const isReady = async () => (await fetch(`http://127.0.0.1:${probesPort}/readyz`)).ok;
  return (env) => Object.assign(start(executable, args, { env: { KUBECONFIG, ...env } }), { port, isReady });
}

// The main job, then the setup that `status` advises, on a real API server. It touches no cluster and no kubeconfig but its own.
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { parseArgs, styleText } from 'node:util';
import { stringify } from 'yaml';
import { startControlPlane } from './control-plane.js';
import { aimWebhook, EXECUTABLE, nodevip, startController, startServe } from './install.js';
import { loadBalancer, NODE_LABEL, servicePath, setNode, valueOf } from './objects.js';
import { freePort, mustRun, until } from './processes.js';
import { tool } from './tools.js';

const { keep } = parseArgs({ options: { keep: { type: 'boolean' } } }).values;
const hasColour = process.stdout.isTTY && !process.env.NO_COLOR;
const heading = (text) => console.log(`\n${hasColour ? styleText('bold', text) : text}`);
// Exiting runs the handlers that end the children and remove their folder.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(keep ? 0 : 1));

heading('Starting etcd and kube-apiserver on loopback');
const plane = await startControlPlane();
const { api } = plane;
const env = { KUBECONFIG: plane.kubeconfig };
process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function show(command, { stdout, stderr }) {
  const quoted = command.map((word) => (/[{ *]/.test(word) ? `'${word}'` : word));
  console.log(`$ ${quoted.join(' ')}\n${(stderr + stdout).trimEnd()}`);
}
const kubectl = async (args, input) => show(['kubectl', ...args], await plane.kubectl(args, { input }));
async function runNodevip(...args) {
  const result = await nodevip(args, { env });
  show(['nodevip', ...args], result);
  if (result.code !== 0) throw new Error(`nodevip ${args[0]} exited with ${result.code}`);
}
/** Runs a kubectl or helm command that has no quotes. */
async function paste(command) {
  const [program, ...args] = command.split(' ');
  await mustRun(program === 'helm' ? await tool('helm') : plane.kubectlPath, args, { env });
  console.log(`$ ${command}`);
}
async function showValue(expected) {
  await until(`the value ${expected}`, async () => valueOf(await api.get(servicePath('web'))) === expected);
  const column = 'ADDRESSES:.metadata.annotations.kube-vip\\.io/loadbalancerIPs';
  await kubectl(['get', 'service', 'web', '-o', `custom-columns=${column}`]);
}
/** No kube-vip runs here, so the demo reports the addresses as it would. */
async function reportAddresses() {
  const ingress = valueOf(await api.get(servicePath('web')))
    .split(',')
    .map((ip) => ({ ip }));
  await api.patch(`${servicePath('web')}/status`, { status: { loadBalancer: { ingress } } });
}
function applyPlain(name, port) {
  const spec = { ports: [{ port }] };
  return kubectl(['apply', '-f', '-'], stringify(loadBalancer(name, { metadata: { labels: null }, spec })));
}
/** By name: the reason that the Service's condition is to have. */
async function showStatuses(reasons) {
  for (const [name, reason] of Object.entries(reasons))
    await until(
      `${name}: ${reason}`,
      async () =>
        (await api.get(servicePath(name))).status.conditions.find(({ type }) => type.endsWith('/Published'))
          .reason === reason,
    );
  const columns =
    'NAME:.metadata.name,PORT:.spec.ports[*].port,ADDRESSES:.status..ip,REASON:.status.conditions[0].reason';
  await kubectl(['get', 'service', ...Object.keys(reasons), '-o', `custom-columns=${columns}`]);
}

heading('Installing, and running nodevip serve under its ServiceAccount');
await paste('helm install nodevip manifests/chart -n nodevip-system --create-namespace');
const port = await freePort();
await aimWebhook(plane, port);
await setNode(api, 'edge-1', { external: ['203.0.113.1'], internal: ['192.168.1.1'] });
await setNode(api, 'edge-2', { external: ['203.0.113.2'], internal: ['192.168.1.2'] });
const replica = await (await startServe(plane, { port })).ready();
const service = loadBalancer('web', { spec: { ports: [{ port: 443 }] } });
await until('the webhook', async () => valueOf(await api.post(`${servicePath()}?dryRun=All`, service)));
console.log('Node edge-1 has the ExternalIP 203.0.113.1, and edge-2 has 203.0.113.2.');

heading('A Service labelled enablezlan=true has the addresses from the start');
await kubectl(['apply', '-f', '-'], stringify(service));
await showValue('203.0.113.1,203.0.113.2');

heading('edge-2 moves to 203.0.113.99, and the sweeper follows');
await setNode(api, 'edge-2', { external: ['203.0.113.99'], internal: ['192.168.1.2'] });
await showValue('203.0.113.1,203.0.113.99');

heading('An address that would take a node off the network is left out');
await kubectl(['annotate', 'service', 'web', 'nodevip.io/extra-ips=192.168.1.1']);
await runNodevip('explain', 'web');
await kubectl(['annotate', 'service', 'web', 'nodevip.io/extra-ips-']);

heading('Is it working? (No kube-vip runs here, so the demo fills in the status.)');
await reportAddresses();
await runNodevip('status');

heading('Opting out removes what nodevip wrote');
await kubectl(['label', 'service', 'web', 'enablezlan-']);
await showValue(undefined);

await kubectl(['delete', 'service', 'web']);

heading('Install, then ask. Now the addresses are on the interfaces, and a Service is pending');
for (const number of [1, 2]) {
  const [external, internal] = [[`203.0.113.${number}`], [`192.168.1.${number}`]];
  await setNode(api, `edge-${number}`, {
    external,
    internal,
    onInterface: true,
    labels: { [NODE_LABEL]: null },
  });
}
await applyPlain('shop', 80);
const advice = await nodevip(['status'], { env });
show(['nodevip', 'status'], advice);

heading('Running those commands. nodevip direct then writes the status, where kube-proxy would serve it');
for (const command of advice.stdout.match(/(?<=^ {4})(kubectl|helm) .*/gm)) await paste(command);
await replica.stop();
const direct = await (await startController(plane, 'direct')).ready();
await showStatuses({ shop: 'Published' });
console.log('On a real cluster, nodevip probe now tries these addresses. The demo sends no traffic.');

heading("A second Service cannot take the same port, and none can take the kubelet's");
await applyPlain('blog', 80);
await applyPlain('rogue', 10_250);
await showStatuses({ shop: 'Published', blog: 'PortConflict', rogue: 'ReservedPort' });
await kubectl(['delete', 'service', 'shop', 'rogue']);
await showStatuses({ blog: 'Published' });

if (keep) {
  heading('Still running, until Ctrl-C. In another terminal:');
  console.log(`export KUBECONFIG=${plane.kubeconfig}`);
  console.log(`alias kubectl=${plane.kubectlPath} nodevip=${EXECUTABLE}`);
  console.log('nodevip explain blog');
  await once(process, 'beforeExit');
}
await direct.stop();
await plane.stop();
heading('Done, and cleaned up.');

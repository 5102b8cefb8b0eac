// The host's ports in the agent's report, with real sockets.
import t from 'tap';
import { reportOf, startAgentOn } from '../../dev/agent.js';
import { until } from '../../dev/processes.js';
import { HAS_IPV6 } from './network.js';
import { startRig } from './rig.js';

const rig = await startRig(t, { values: { agent: { enabled: true } } });
const node = await rig.addNode(t, 'host');
const listening = async () => (await reportOf(rig, 'host'))?.listening;
const writesOf = (agent) => agent.stderr.match(/"Reported"/g)?.length ?? 0;

async function runOnHost(script) {
  const program = node.startInside(process.execPath, ['-e', `${script}; setTimeout(console.log, 100, 'up')`]);
  await until('the program to start', () => program.stdout);
  return program;
}
const tcp = (port, host) => `net.createServer((socket) => socket.end()).listen(${port}, '${host}')`;
const udp = (port, host) => `dgram.createSocket('udp${host.includes(':') ? 6 : 4}').bind(${port}, '${host}')`;

const sshd = await runOnHost(tcp(2222, '0.0.0.0'));
await runOnHost(
  [
    tcp(25, node.address),
    udp(51820, '0.0.0.0'),
    tcp(10248, '127.0.0.1'),
    udp(53, '127.0.0.53'),
    `dgram.createSocket('udp4').connect(123, '10.0.0.1')`,
    ...(HAS_IPV6 ? [tcp(9100, '::'), udp(443, node.address6), tcp(631, '::1')] : []),
    ...(HAS_IPV6 ? [tcp(8080, `::ffff:${node.address}`), tcp(8005, '::ffff:127.0.0.1')] : []),
  ].join(';'),
);
await node.configure('link add overlay up type vxlan id 1 dstport 8472');
// Queries from unconnected sockets, as musl's resolver sends them, connections, and listeners as for an FTP transfer.
await runOnHost(`setInterval(() => {
  const query = dgram.createSocket('udp4');
  query.send('?', 53, '127.0.0.53');
  const transfer = net.createServer().listen(0, '0.0.0.0');
  net.connect(25, '${node.address}').on('error', () => {}).resume();
  setTimeout(() => [query, transfer].forEach((socket) => socket.close()), 150);
}, 100)`);

const expected = (...tcpPorts) => [
  { address: '0.0.0.0', tcp: tcpPorts, udp: [8472, 51820] },
  { address: node.address, tcp: HAS_IPV6 ? [25, 8080] : [25], udp: [] },
  ...(HAS_IPV6
    ? [
        { address: '::', tcp: [9100], udp: [] },
        { address: node.address6, tcp: [], udp: [443] },
      ]
    : []),
];

await t.test('it reports what listens, and writes only for what lasts', async (t) => {
  const first = await startAgentOn(rig, node);
  await until('the first report', () => writesOf(first) > 0);
  t.strictSame(
    await listening(),
    expected(2222),
    "the first report has the listeners, the kernel's included",
  );

  await first.stop();
  await sshd.stop();
  await runOnHost(tcp(3000, '0.0.0.0'));
  const second = await startAgentOn(rig, node);
  await until('a write', () => writesOf(second) > 0, { timeoutMs: 60_000 });
  t.strictSame(
    await listening(),
    expected(2222, 3000),
    'after a reboot the first write is for a new listener: none for a program that is late, or for passing sockets',
  );

  await node.configure('link add kube-dummy-if type bridge');
  await until('another write', () => writesOf(second) > 1);
  t.equal((await reportOf(rig, 'host')).ipvs, true, "kube-router's proxy counts as IPVS");
});

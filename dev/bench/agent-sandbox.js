// Run by agent.js inside a sandbox. The API server's audit log is the witness of what the agents ask.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withDirect } from '../../test/support/direct.js';
import { createMachine } from '../../test/support/netns.js';
import { createChangingLine } from '../../test/traffic/changing-line.js';
import { startCoturn, startEcho } from '../../test/traffic/internet.js';
import { OUTSIDE } from '../../test/traffic/network.js';
import { startRig } from '../../test/traffic/rig.js';
import { monitorOf, reportOf, startAgentOn } from '../agent.js';
import { startServe } from '../install.js';
import { cpuTicks, peakMiB, privateMiB, sharedMiB } from '../process-usage.js';
import { until } from '../processes.js';

const PODS = 30;
/** A program of the host that asks a name server and opens a connection, ten times a second. */
const CLIENT = `setInterval(() => {
  const [udp, tcp] = [dgram.createSocket('udp4'), net.connect(9, '${OUTSIDE}').on('error', () => {})];
  udp.send('?', 53, '${OUTSIDE}', () => setTimeout(() => (udp.close(), tcp.destroy()), 200));
}, 100);`;
const INTERVAL = Number(process.env.INTERVAL_SECONDS);
const [policyFile, auditFile, resultFile] = ['audit.json', 'audit.log', 'agent.json'].map((name) =>
  join(tmpdir(), name),
);

const rules = [{ level: 'Metadata', users: ['system:serviceaccount:kube-system:nodevip-agent'] }];
writeFileSync(policyFile, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
const requests = () =>
  readFileSync(auditFile, 'utf8')
    .split('\n')
    .filter((line) => line.includes('"RequestReceived"'))
    .map((line) => JSON.parse(line));
const senderOf = ({ user }) => user.extra['authentication.kubernetes.io/node-name'][0];
const isWrite = ({ verb }) => verb !== 'list' && verb !== 'watch';
const writes = () => requests().filter((sent) => isWrite(sent) && senderOf(sent).startsWith('idle')).length;
const isForOwnNode = (sent) => sent.objectRef?.resource === 'nodes' && sent.objectRef.name === senderOf(sent);

/** Of the children that have ended, such as each `ip address`. */
function childTicks({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(15, 17);
  return Number(user) + Number(system);
}

// The sandbox's end cleans up.
const scope = { teardown() {} };
const flags = [`--audit-policy-file=${policyFile}`, `--audit-log-path=${auditFile}`];
const values = { agent: { enabled: true, discoverInterval: `${INTERVAL}s` }, direct: { enabled: true } };
const rig = await startRig(scope, { values, flags });
const [coturn, echo] = await Promise.all([startCoturn(), startEcho()]);
const replicas = [await rig.serve(scope), await (await startServe(rig)).ready()];
await withDirect(rig).start(scope);

async function launch([which, source], index) {
  const [node, address] = [await rig.addNode(scope, `idle-${index}`), `203.0.113.${1 + index}`];
  await node.configure(`address add ${address}/32 dev eth0`);
  await node.configure(`route add ${OUTSIDE} dev eth0 src ${address}`);
  const agent = await startAgentOn(rig, node, { args: source ? [`--discover=${source}`] : [] });
  await until('its report', async () => (await reportOf(rig, node.name)).discovered.length > 0 || !source);
  node.startInside(process.execPath, ['--eval', CLIENT]);
  const monitor = await until('its monitor', () => monitorOf(agent));
  const ticks = () => cpuTicks(agent) + childTicks(agent) + cpuTicks(monitor);
  const memory = (kind) => kind(agent) + kind(monitor);
  return { which, node, ticks, memory };
}

/** Each change comes just after the reading that found the one before, so it waits for almost a whole interval. */
async function slowestChange([which, source], index) {
  const [first, ...later] = [1, 2, 3].map((ending) => `203.0.113.${1 + index}${ending}`);
  const line = await createChangingLine(scope, rig, {
    name: `line-${index}`,
    source,
    first,
    seconds: INTERVAL,
  });
  const times = [];
  for (const address of later) times.push(await line.moveTo(address));
  return [which, Math.max(...times)];
}

const remote = [
  ['STUN', coturn.source],
  ['a URL', echo.source],
];
const agents = await Promise.all([['no discovery'], ...remote].map(launch));
// Past the second look that follows a start.
await sleep(2000);
const [writesAtStart, ticksAtStart] = [writes(), agents.map(({ ticks }) => ticks())];
assert.ok(writesAtStart >= agents.length, 'the audit log shows the first reports');
const requestsAtStart = requests().length;
const idleSince = performance.now();
const changes = await Promise.all([...remote, ['interface', 'interface']].map(slowestChange));
const idleSeconds = (performance.now() - idleSince) / 1000;
const cpu = agents.map(({ ticks }, index) => (ticks() - ticksAtStart[index]) / idleSeconds);
const writesAfterIdling = writes();
const whileIdle = requests()
  .slice(requestsAtStart)
  .filter((sent) => senderOf(sent).startsWith('idle'));
const own = agents.map(({ memory }) => memory(privateMiB));
const sum = (values) => values.reduce((total, value) => total + value);
// Each node has an agent, and two have a replica too, which reads more of Node's files.
const shared = [...replicas.map(sharedMiB), agents[0].memory(sharedMiB)];
const install = { own: sum([...own, ...replicas.map(privateMiB)]), shared: sum(shared) };

const { node } = agents[0];
for (let serial = 1; serial <= PODS; serial++) {
  const pod = await createMachine(`pod-${serial}`);
  await node.configure(`link add veth${serial} up type veth peer eth0 netns ${pod.name}`);
  await pod.configure('link set eth0 up');
  await node.configure(`address add 10.244.${serial}.1/32 dev veth${serial}`);
  await sleep(50);
  await pod.remove();
}
// The write for a real change shows that the agent has looked at all before it.
await node.configure('address add 203.0.113.9/32 dev eth0');
await until('its report', async () => (await reportOf(rig, node.name)).own.includes('203.0.113.9'));

const measured = {
  agents: Object.fromEntries(
    agents.map(({ which, memory }, index) => [
      which,
      { own: own[index], peak: memory(peakMiB), cpu: cpu[index] },
    ]),
  ),
  install,
  changes: Object.fromEntries(changes),
  idleWrites: writesAfterIdling - writesAtStart,
  pods: PODS,
  podWrites: writes() - writesAfterIdling - 1,
  // An address that is new to its host makes an agent list Services, to learn whose it is.
  strayRequests: [...whileIdle, ...requests().filter(isWrite)].filter((request) => !isForOwnNode(request))
    .length,
};
writeFileSync(resultFile, JSON.stringify(measured));
process.exit(0);

// Idle agents, and agents whose public address changes. They need interfaces, so agent-sandbox.js runs them in a sandbox.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInSandbox, scratchFolder } from '../../test/cluster/sandbox.js';
import { tool } from '../tools.js';
import { figure, never, pluck } from './figures.js';

export async function agent({ isQuick }) {
  if (process.getuid() !== 0)
    throw new Error("The agent's scenario makes network namespaces, so it needs root.");
  const folder = scratchFolder();
  // The default, unless it is a rehearsal.
  const interval = isQuick ? 3 : 30;
  process.env.INTERVAL_SECONDS = String(interval);
  // Nothing can be downloaded from inside the sandbox.
  for (const name of ['kube-apiserver', 'kube-proxy', 'helm']) await tool(name);
  if (!(await runInSandbox(new URL('agent-sandbox.js', import.meta.url), { folder })))
    throw new Error("The agent's scenario failed.");
  const measured = JSON.parse(readFileSync(join(folder, 'agent.json'), 'utf8'));
  const row = (work, unit, value, atMost) =>
    figure(work, unit, [value], undefined, { atMost, absolute: true });
  const worst = (work, unit, field, atMost) =>
    row(work, unit, Math.max(...pluck(Object.values(measured.agents), field)), atMost);
  return [
    worst("An idle agent's private memory", ' MiB', 'own', 20),
    worst('Its peak memory', ' MiB', 'peak', 65),
    worst('Its share of a core', '%', 'cpu', 0.3),
    figure('A default install on three nodes', ' MiB', [measured.install.own + measured.install.shared]),
    figure('Of that, private', ' MiB', [measured.install.own]),
    row('A changed public IP answers', ' s', Math.max(...Object.values(measured.changes)), interval + 5),
    never('Writes of idle agents', measured.idleWrites),
    never(`Writes while ${measured.pods} pods come and go`, measured.podWrites),
    never("Agents' writes, and reads while idle, beyond their own Node", measured.strayRequests),
  ];
}

// Runs each *.suite.js, or those that are named, in a sandbox with no uplink. Nothing stays on the machine afterwards.
import { tool } from '../../dev/tools.js';
import { requirePrograms, requireRootOnLinux } from '../cluster/requirements.js';
import { chooseSuites, runSuites } from '../support/suites.js';

const suites = chooseSuites(import.meta.url);
requireRootOnLinux();
requirePrograms({
  ip: 'iproute2',
  iptables: 'iptables',
  nft: 'nftables',
  conntrack: 'conntrack',
  pgrep: 'procps',
  turnserver: 'coturn',
  miniupnpd: 'miniupnpd-nftables',
  upnpc: 'miniupnpc',
  natpmpc: 'natpmpc',
});
// Nothing can be downloaded from inside the sandbox.
for (const name of ['kube-apiserver', 'kube-proxy', 'helm']) await tool(name);

await runSuites(suites);

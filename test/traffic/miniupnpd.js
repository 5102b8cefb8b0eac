// A home router: Debian's miniupnpd on a NAT router of network.js.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { until } from '../../dev/processes.js';
import { ip } from '../cluster/sandbox.js';
import { OUTSIDE } from './network.js';

/** miniupnpd forwards nothing from a documentation address. Amateur radio keeps these for tests, and the sandbox has no uplink. */
export const publicAddress = (ending) => `44.128.0.${ending}`;

const TABLE = `table inet upnp {
  chain forwards {}
  chain inbound {}
  chain outbound {}
  chain prerouting { type nat hook prerouting priority dstnat; jump inbound; }
}`;

/** `protocol` is UPnP or NAT-PMP, which brings PCP with it. `rules` are lines of its configuration. */
export async function startHomeRouter(t, rig, { outside, protocol, rules = [] }) {
  await ip(`route replace ${publicAddress(0)}/24 dev lan src ${OUTSIDE}`);
  const router = await rig.addNatRouter(t, outside);
  const { machine } = router;
  const file = join(tmpdir(), `miniupnpd-${machine.name}`);
  const settings = {
    ext_ifname: 'wan',
    listening_ip: 'eth0',
    enable_natpmp: protocol === 'NAT-PMP' ? 'yes' : 'no',
    enable_upnp: protocol === 'UPnP' ? 'yes' : 'no',
    secure_mode: 'yes',
    ipv6_disable: 'yes',
    uuid: randomUUID(),
    upnp_table_name: 'upnp',
    upnp_nat_table_name: 'upnp',
    upnp_forward_chain: 'forwards',
    upnp_nat_chain: 'inbound',
    upnp_nat_postrouting_chain: 'outbound',
  };
  const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}`);
  writeFileSync(`${file}.conf`, [...lines, ...rules, ''].join('\n'));
  let daemon;

  Object.assign(router, {
    protocol,

    async start() {
      await machine.runInside('nft', [TABLE]);
      daemon = machine.startInside('miniupnpd', ['-d', '-f', `${file}.conf`, '-P', `${file}.pid`]);
      const port = protocol === 'UPnP' ? '1900' : '5351';
      await until('miniupnpd', async () => (await machine.runInside('ss', ['-Hlun', 'sport', port])).stdout);
    },

    /** As at a power cut: it forgets every forward. */
    async stop() {
      await daemon.stop('SIGKILL');
      await machine.runInside('nft', ['delete table inet upnp']);
    },

    log: () => daemon.stderr,

    /** As its firewall has them, such as `80/TCP 192.168.1.11:80`. */
    async forwards() {
      const { stdout } = await machine.runInside('nft', ['-nn', 'list chain inet upnp inbound']);
      const rules = stdout.matchAll(/(tcp|udp|0x6|0x11) (?:th )?dport (\d+).* to (\S+)/g);
      const protocolOf = (word) => (word === 'tcp' || word === '0x6' ? 'TCP' : 'UDP');
      return [...rules].map(([, word, port, to]) => `${port}/${protocolOf(word)} ${to}`).sort();
    },
  });
  await router.start();
  return router;
}

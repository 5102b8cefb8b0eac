// A home router: Debian's miniupnpd on a NAT router of network.js.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from '../../dev/processes.js';
import { ip } from '../cluster/sandbox.js';
import { createMachine } from '../support/netns.js';
import { OUTSIDE } from './network.js';

/** miniupnpd forwards nothing from a documentation address. Amateur radio keeps these for tests, and the sandbox has no uplink. */
export const publicAddress = (ending) => `44.128.0.${ending}`;

const RESPONDER = fileURLToPath(new URL('responder.js', import.meta.url));

const TABLE = `table inet upnp {
  chain forwards {}
  chain inbound {}
  chain outbound {}
  chain firewall { type filter hook input priority filter; iifname wan ct state new drop; }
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

    /** Gives the function that tells how many packets the router itself has had from the home since. */
    async countPackets() {
      await machine.runInside('nft', [
        'add counter inet upnp heard; add rule inet upnp firewall iifname eth0 meta nfproto ipv4 counter name heard',
      ]);
      const list = () => machine.runInside('nft', ['list counter inet upnp heard']);
      return async () => Number(/packets (\d+)/.exec((await list()).stdout)[1]);
    },

    /** Another machine at home, which answers on this port and has a forward of its own. */
    async addNeighbour(t, port) {
      const neighbour = await createMachine(`next-to-${router.inside.slice(-1)}`);
      t.teardown(neighbour.remove);
      const address = router.inside.replace('.20', '.10');
      await neighbour.plugInto('home');
      await neighbour.configure(`address add ${address}/24 dev eth0`);
      await neighbour.configure(`route add default via ${router.inside}`);
      neighbour.startInside(process.execPath, [RESPONDER, neighbour.name, String(port)]);
      const forward = (seconds) =>
        protocol === 'UPnP'
          ? neighbour.runInside(
              'upnpc',
              seconds ? ['-a', address, port, port, 'TCP', seconds].map(String) : ['-d', String(port), 'TCP'],
            )
          : neighbour.runInside('natpmpc', ['-a', port, port, 'tcp', seconds].map(String));
      await forward(600);
      return { name: neighbour.name, address, release: () => forward(0) };
    },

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

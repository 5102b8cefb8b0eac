// The sandbox is the internet, the client and the control plane's host. Nodes hang on its two bridges:
//
//   lan    10.0.0.0/24, fd00:10::/64    nodes, NAT routers' outsides, and whoever holds a public address
//   home   192.168.1.0/24               nodes behind a NAT router
import { existsSync, writeFileSync } from 'node:fs';
import { createNetwork, ip } from '../cluster/sandbox.js';
import { createMachine } from '../support/netns.js';

export const HAS_IPV6 = existsSync('/proc/net/if_inet6');

export const GATEWAY = '10.0.0.1';
export const GATEWAY_V6 = 'fd00:10::1';
/** The sandbox's address at home, by which nodes there reach the cluster without NAT. */
export const HOME_UPLINK = '192.168.1.1';

/** The client's address, and where servers on the internet listen. */
export const OUTSIDE = '198.51.100.1';
export const OUTSIDE_V6 = '2001:db8:ffff::1';
export const OTHER_CLIENT = '198.51.100.2';

export async function createInternet() {
  await createNetwork('lan', `${GATEWAY}/24`);
  await ip('link add home address 02:00:00:00:00:02 up type bridge');
  await ip(`address add ${HOME_UPLINK}/24 dev home`);
  for (const address of [OUTSIDE, OTHER_CLIENT]) await ip(`address add ${address}/32 dev lan`);
  await ip(`route add 203.0.113.0/24 dev lan src ${OUTSIDE}`);
  writeFileSync('/proc/sys/net/ipv4/ip_forward', '1');
  if (!HAS_IPV6) return;
  writeFileSync('/proc/sys/net/ipv6/conf/all/forwarding', '1');
  writeFileSync('/proc/sys/net/ipv6/conf/lan/accept_dad', '0');
  await ip(`address add ${GATEWAY_V6}/64 dev lan nodad`);
  await ip(`address add ${OUTSIDE_V6}/128 dev lan nodad`);
  await ip(`route add 2001:db8:1::/64 dev lan src ${OUTSIDE_V6}`);
}

/** A router with one public address, from 203.0.113.0/24. Router n is 192.168.1.(200 + n) at home. */
export async function createNatRouter(number, firstOutside) {
  const machine = await createMachine(`nat-${number}`);
  const nft = (script) => machine.runInside('nft', [script]);
  const router = {
    inside: `192.168.1.${200 + number}`,
    machine,
    remove: machine.remove,

    /** As when the line reconnects: the old address is gone, and so are its connections. */
    async setOutside(address) {
      await machine.configure('-4 address flush dev wan');
      await machine.configure(`address add ${address}/24 dev wan`);
      await machine.configure(`route replace default via ${GATEWAY} dev wan onlink`);
      await ip(`neighbour flush to ${address}`);
      router.outside = address;
    },

    /** Delivers every connection from outside to this address, as 1:1 NAT does. */
    forwardTo: (address) =>
      nft(`flush chain nat inbound; add rule nat inbound iifname wan dnat to ${address}`),
  };

  await machine.plugInto('lan', 'wan');
  await machine.plugInto('home');
  await machine.configure(`address add ${router.inside}/24 dev eth0`);
  await nft(`table ip nat {
    chain inbound { type nat hook prerouting priority dstnat; }
    chain outbound { type nat hook postrouting priority srcnat; oifname wan masquerade; }
  }`);
  await router.setOutside(firstOutside);
  return router;
}

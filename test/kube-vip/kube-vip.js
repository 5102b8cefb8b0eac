// The real kube-vip, in ARP mode unless told otherwise, under the RBAC that it generates for itself.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { mustRun } from '../../dev/processes.js';
import { ROUTER } from './hosts.js';

const KUBE_VIP = process.env.KUBE_VIP_BIN;

export const ONE_LEADER = { name: 'one leader', settings: { vip_leaderelection: 'true' } };
export const SHARED_LEASE = {
  name: 'svc_election with a shared lease',
  settings: { svc_election: 'true' },
  annotations: { 'kube-vip.io/leaseName': 'nodevip' },
};
export const BGP = {
  name: 'BGP',
  settings: { vip_arp: 'false', bgp_enable: 'true', bgp_as: '65000', bgp_peers: `${ROUTER}:65001::false` },
};

/** Gives a function that starts kube-vip on a host, with `settings` as further variables. */
export async function installKubeVip(plane) {
  const rbac = await mustRun(KUBE_VIP, ['manifest', 'rbac']);
  await plane.kubectl(['apply', '--filename=-'], { input: rbac.stdout });
  const kubeconfig = plane.writeKubeconfig({ token: await plane.tokenFor('kube-system', 'kube-vip') });
  // Before v1.2.2 kube-vip ignores k8s_config_file, and looks in its home folder.
  const home = join(plane.folder, 'kube-vip');
  cpSync(kubeconfig, join(home, '.kube/config'));

  return (host, settings) =>
    host.startInside(KUBE_VIP, ['manager'], {
      env: {
        k8s_config_file: kubeconfig,
        HOME: home,
        vip_nodename: host.name,
        vip_interface: 'eth0',
        vip_arp: 'true',
        svc_enable: 'true',
        cp_namespace: 'kube-system',
        ...settings,
      },
    });
}

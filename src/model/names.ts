// The labels and annotations that we read, and Kubernetes' rules for names.

export const OUR_PREFIX = 'nodevip.io/';
export const PAUSED = 'nodevip.io/paused';
export const EXTRA_IPS = 'nodevip.io/extra-ips';
export const NODE_SELECTOR = 'nodevip.io/node-selector';
export const DEDICATED = 'nodevip.io/dedicated';
export const EXTERNAL_IPS = 'nodevip.io/external-ips';
export const FLOATING_IPS = 'nodevip.io/floating-ips';
export const IP_MODE = 'nodevip.io/ip-mode';
export const COMPANION_CLASS = 'nodevip.io/companion';
export const FILLED_IN = 'nodevip.io/filled-in';
export const POOL = 'svccontroller.k3s.cattle.io/lbpool';
export const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
export const SCALING_DOWN = 'ToBeDeletedByClusterAutoscaler';
export const NUDGE = 'nodevip.io/nudge';
export const KUBE_VIP_DDNS = 'kube-vip.io/ddns';
export const KUBE_VIP_HOST = 'kube-vip.io/vipHost';
export const KUBE_VIP_IGNORE = 'kube-vip.io/ignore';
export const KUBE_VIP_LEASE = 'kube-vip.io/leaseName';
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** How Cilium and MetalLB pin a Service to addresses, each in its present and its former spelling. */
export const PIN_KEYS = [
  'lbipam.cilium.io/ips',
  'io.cilium/lb-ipam-ips',
  'metallb.io/loadBalancerIPs',
  'metallb.universe.tf/loadBalancerIPs',
];

export const FIELD_MANAGER = 'nodevip';
export const WEBHOOK_ENTRY = 'services.nodevip.io';
export const SETTINGS_DIGEST = 'nodevip.io/settings-digest';
export const NODE_HISTORY = 'nodevip.io/node-history';

export interface Named {
  name: string;
  namespace?: string;
}

/** `namespace/name`, or the bare name of a cluster-wide object. */
export function keyOf({ namespace, name }: Named): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function namedBy(key: string): Named {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function isDnsLabel(text: string): boolean {
  return /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text);
}

export function isDnsName(text: string): boolean {
  return text.length <= 253 && text.split('.').every(isDnsLabel);
}

export function isLabelValue(text: string): boolean {
  return /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/.test(text);
}

/** The form of a label key, an annotation key or a load balancer class. */
export function isQualifiedName(text: string): boolean {
  const slash = text.indexOf('/');
  const name = text.slice(slash + 1);
  return name !== '' && isLabelValue(name) && (slash < 0 || isDnsName(text.slice(0, slash)));
}

// The other programs that bear on LoadBalancers: k3s's ServiceLB, kube-vip and the proxy.
import type { V1Container, V1DaemonSet } from '@kubernetes/client-node';
import type { Node } from '../model/node.ts';
import { count, fitList, LIST_ROOM, shorten } from '../model/text.ts';

export const SERVICE_LB_LABEL = 'svccontroller.k3s.cattle.io/svcname';
const PROGRAMS = ['kube-vip', 'kube-proxy', 'kube-router', 'cilium'] as const;

export interface Daemon {
  program: (typeof PROGRAMS)[number] | 'svclb';
  namespace: string;
  version: string;
  /** For kube-vip, which often holds only the API server's address. */
  servesServices: boolean;
}

const servesServices = ({ args = [], env = [] }: V1Container): boolean =>
  args.some((word) => /^--services(=true)?$/.test(word)) ||
  env.some(({ name, value = '' }) => name === 'svc_enable' && /^(true|t|1)$/i.test(value));

export function slimDaemon({
  metadata: { namespace = '', labels } = {},
  spec,
}: V1DaemonSet): Daemon | undefined {
  const container = spec?.template.spec?.containers[0];
  if (!container?.image) return undefined;
  const [name, tag = ''] = container.image.replace(/@.*/s, '').replace(/^.*\//s, '').split(':');
  const isKnown = (known: string): boolean => name === known || name === `${known}-iptables`;
  const program = labels?.[SERVICE_LB_LABEL] ? 'svclb' : PROGRAMS.find(isKnown);
  return (
    program && { program, namespace, version: shorten(tag, 20), servesServices: servesServices(container) }
  );
}

interface Found<State extends string> {
  /** `unknown` without the right to look. */
  state: State | 'unknown';
  detail: string;
}

/** Part of `status -o json`. */
export interface Surroundings {
  /** `leftOver`: it is off, and its DaemonSets remain. */
  serviceLb: Found<'on' | 'off' | 'leftOver' | 'absent'>;
  /** `off`: it runs, and not for Services. */
  kubeVip: Found<'on' | 'off' | 'absent'>;
  /** Whether direct would break the nodes' network under it. `needsClass`: only for a Service without a class. */
  proxy: Found<'safe' | 'needsClass' | 'unsafe'>;
}

interface Sources {
  nodes: readonly Node[] | undefined;
  daemons: readonly Daemon[] | undefined;
  liveLeases: ReadonlyMap<string, string>;
}

const namesOf = (nodes: readonly Node[]): string =>
  fitList(
    nodes.map(({ name }) => name),
    LIST_ROOM,
  );
const UNKNOWN = { state: 'unknown', detail: 'could not be looked for' } as const;

/**
 * The servers' arguments decide. DaemonSets mislead both ways: ServiceLB makes none for a Service with a class, and
 * under --disable-cloud-controller nothing deletes them when it is turned off.
 */
function findServiceLb({ nodes, daemons }: Sources): Surroundings['serviceLb'] {
  const servers = nodes?.filter(({ runsServiceLb }) => runsServiceLb !== undefined) ?? [];
  const running = servers.filter(({ runsServiceLb }) => runsServiceLb);
  const sets = daemons?.filter(({ program }) => program === 'svclb').length ?? 0;
  if (running.length > 0) return { state: 'on', detail: `runs on ${namesOf(running)}` };
  if (servers.length > 0 && sets > 0)
    return { state: 'leftOver', detail: `is off, and left ${count(sets, 'DaemonSet')}` };
  if (servers.length > 0) return { state: 'off', detail: 'is off' };
  // A server with --disable-agent has no Node.
  if (sets > 0) return { state: 'on', detail: `has ${count(sets, 'DaemonSet')}` };
  return nodes && daemons ? { state: 'absent', detail: 'was not found' } : UNKNOWN;
}

function findKubeVip({ nodes, daemons, liveLeases }: Sources): Surroundings['kubeVip'] {
  const sets = daemons?.filter(({ program }) => program === 'kube-vip') ?? [];
  const serving = sets.find(({ servesServices }) => servesServices);
  if (serving) return { state: 'on', detail: `${serving.version} serves Services`.trim() };
  // As a static pod it has no DaemonSet, but it holds a Lease.
  const holds = (name: string): boolean => [...liveLeases.keys()].some((key) => key.endsWith(`/${name}`));
  if (holds('plndr-svcs-lock')) return { state: 'on', detail: 'serves Services' };
  if (sets.length > 0 || holds('plndr-cp-lock'))
    return { state: 'off', detail: 'runs, but not for Services' };
  if (nodes?.some(({ report }) => report?.announced.length))
    return { state: 'on', detail: 'announces addresses' };
  return daemons ? { state: 'absent', detail: 'was not found' } : UNKNOWN;
}

function findProxy({ nodes = [], daemons = [] }: Sources): Surroundings['proxy'] {
  const inIpvs = nodes.filter(({ report }) => report?.ipvs);
  if (inIpvs.length > 0) return { state: 'unsafe', detail: `uses IPVS on ${namesOf(inIpvs)}` };
  // These drop all other traffic to the address of a Service without a class, unless their own IPAM is off.
  const cilium = daemons.find(
    ({ program, version }) => program === 'cilium' && /^v?1\.19\.[0-4]\b/.test(version),
  );
  if (cilium)
    return {
      state: 'needsClass',
      detail: `may be Cilium ${cilium.version}, which needs a class on each Service`,
    };
  if (!nodes.some(({ report }) => report))
    return { state: 'unknown', detail: 'has not been seen by an agent' };
  const names = daemons
    .filter(({ program }) => program !== 'svclb' && program !== 'kube-vip')
    .map(({ program, version }) => `${program} ${version}`.trim());
  return {
    state: 'safe',
    detail: `uses no IPVS${names.length > 0 ? ` (${[...new Set(names)].join(', ')})` : ''}`,
  };
}

export function surroundingsOf(sources: Sources): Surroundings {
  return { serviceLb: findServiceLb(sources), kubeVip: findKubeVip(sources), proxy: findProxy(sources) };
}

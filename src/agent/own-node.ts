import type { V1Node } from '@kubernetes/client-node';
import { NODES } from '../kube/paths.ts';
import type { WatchOptions } from '../kube/watch-cache.ts';
import { intendedAddress, parseCidr, type Address, type Cidr } from '../model/address.ts';
import { allForwards } from '../model/forwards.ts';
import { EXTERNAL_IPS, FLOATING_IPS } from '../model/names.ts';
import { REPORT } from '../model/report.ts';
import { splitList } from '../model/text.ts';

/** What the agent needs of its Node. A heartbeat leaves it equal. */
export interface OwnNode {
  /** From the status, and from a person's annotation. */
  external: Address[];
  internal: Address[];
  /** Those that a person says are not the host's. */
  floating: Address[];
  podCidrs: Cidr[];
  /** The ports that `direct` wants the router to forward here. */
  forwards: string[];
  /** As stored. */
  report: string | undefined;
}

export function slimOwnNode({ metadata, spec, status }: V1Node): OwnNode {
  const {
    [EXTERNAL_IPS]: written = '',
    [FLOATING_IPS]: floating = '',
    [REPORT]: report,
  } = metadata?.annotations ?? {};
  const inStatus = (kind: string): string[] =>
    (status?.addresses ?? []).filter(({ type }) => type === kind).map(({ address }) => address);
  const read = (texts: string[]): Address[] => texts.flatMap((text) => intendedAddress(text) ?? []);
  return {
    external: read([...splitList(written), ...inStatus('ExternalIP')]),
    internal: read(inStatus('InternalIP')),
    floating: read(splitList(floating)),
    podCidrs: (spec?.podCIDRs ?? []).flatMap((text) => parseCidr(text) ?? []),
    forwards: allForwards(metadata?.annotations),
    report,
  };
}

export function ownNodeWatch(name: string): WatchOptions<V1Node, OwnNode> {
  // Every node holds one, and a restore of etcd must still be noticed within a minute.
  return { resource: NODES, fieldSelector: `metadata.name=${name}`, slim: slimOwnNode, timeoutSeconds: 40 };
}

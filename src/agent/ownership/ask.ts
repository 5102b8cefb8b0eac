// Asks the cluster about addresses that the agent has not seen before. That is rare, so it lists and does not watch.
import { hostname } from 'node:os';
import type { V1Node, V1Service, V1ServiceList } from '@kubernetes/client-node';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { listAll } from '../../kube/list.ts';
import { NODES, pathOf, SERVICES } from '../../kube/paths.ts';
import { intendedAddress } from '../../model/address.ts';
import { KUBE_VIP_HOST } from '../../model/names.ts';
import { splitList } from '../../model/text.ts';
import { slimOwnNode } from '../own-node.ts';
import type { ClusterEvidence } from './judge.ts';

/** Takes whether each address is marked, by address. */
export type Ask = (addresses: ReadonlyMap<string, boolean>) => Promise<Map<string, ClusterEvidence>>;

/** Where kube-vip looks. Another load balancer may have filled in the status, so that counts only beside kube-vip's host. */
function listedBy({ metadata, spec, status }: V1Service): string[] {
  const { 'kube-vip.io/loadbalancerIPs': list = '', [KUBE_VIP_HOST]: host } = metadata?.annotations ?? {};
  if (spec?.type !== 'LoadBalancer') return [];
  const served = host === undefined ? [] : (status?.loadBalancer?.ingress ?? []).map(({ ip }) => ip);
  return [...splitList(list), spec.loadBalancerIP, ...served].flatMap(
    (text) => intendedAddress(text ?? '')?.text ?? [],
  );
}

async function* loadBalancers(client: KubeClient, signal: AbortSignal): AsyncGenerator<V1Service> {
  let fieldSelector: string | undefined = 'spec.type=LoadBalancer';
  const get = (token?: string): Promise<V1ServiceList & { metadata: { continue?: string } }> =>
    client.get(pathOf(SERVICES), { query: { fieldSelector, limit: '250', continue: token }, signal });
  let page = await get().catch((error: unknown) => {
    // Kubernetes 1.30 cannot select by type.
    if (!hasStatus(error, 400)) throw error;
    fieldSelector = undefined;
    return get();
  });
  for (;;) {
    yield* page.items;
    if (!page.metadata.continue) return;
    page = await get(page.metadata.continue);
  }
}

export function askCluster(client: KubeClient, nodeName: string, signal: AbortSignal): Ask {
  // kube-vip writes the host's name unless it is given the Node's.
  const isHere = (host = ''): boolean => [nodeName, hostname().toLowerCase()].includes(host.toLowerCase());

  async function readServices(addresses: ReadonlyMap<string, boolean>): Promise<Map<string, boolean>> {
    const listed = new Map<string, boolean>();
    const open = new Set(addresses.keys());
    for await (const service of loadBalancers(client, signal)) {
      const isAnnouncedHere = isHere(service.metadata?.annotations?.[KUBE_VIP_HOST]);
      for (const text of listedBy(service).filter((each) => open.has(each))) {
        listed.set(text, isAnnouncedHere);
        if (isAnnouncedHere || addresses.get(text)) open.delete(text);
      }
      // Services share addresses, so the first page usually tells all.
      if (open.size === 0) break;
    }
    return listed;
  }

  async function readOtherNodes(): Promise<Set<string>> {
    const slim = (raw: V1Node): string[] | undefined =>
      raw.metadata?.name === nodeName ? undefined : slimOwnNode(raw).external.map(({ text }) => text);
    return new Set([...(await listAll(client, { resource: NODES, slim }, signal)).items.values()].flat());
  }

  return async (addresses) => {
    const listed = await readServices(addresses);
    const isInDoubt = [...listed].some(([text, isAnnouncedHere]) => !isAnnouncedHere && !addresses.get(text));
    const elsewhere = isInDoubt ? await readOtherNodes() : undefined;
    return new Map(
      [...addresses.keys()].map((text) => [
        text,
        {
          isListed: listed.has(text),
          isAnnouncedHere: listed.get(text) ?? false,
          isNamedElsewhere: elsewhere?.has(text) ?? false,
        },
      ]),
    );
  };
}

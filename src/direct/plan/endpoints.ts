import type { V1EndpointSlice } from '@kubernetes/client-node';
import { keyOf } from '../../model/names.ts';

export const SERVICE_NAME = 'kubernetes.io/service-name';

/** What an EndpointSlice says of Nodes. A pod that is replaced on the same Node leaves it equal. */
export interface ReadyNodes {
  /** `namespace/name`. */
  service: string;
  nodes: readonly string[];
}

export function slimSlice({ metadata, endpoints }: V1EndpointSlice): ReadyNodes | undefined {
  const name = metadata?.labels?.[SERVICE_NAME];
  // The API sends null for no endpoints, and says that one of unknown readiness counts as ready.
  const nodes = (endpoints ?? []).flatMap(({ nodeName, conditions }) =>
    nodeName && conditions?.ready !== false ? nodeName : [],
  );
  if (!name || nodes.length === 0) return undefined;
  return { service: keyOf({ namespace: metadata?.namespace, name }), nodes: [...new Set(nodes)].sort() };
}

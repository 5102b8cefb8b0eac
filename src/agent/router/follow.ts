// Ties the forwarder to the agent's Node.
import type { V1Node } from '@kubernetes/client-node';
import type { WatchCache } from '../../kube/watch-cache.ts';
import { readReport } from '../../model/report.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { OwnNode } from '../own-node.ts';
import { Forwarder } from './forwarder.ts';

/** `nodes` must have synced. The forwarder is yet to be run. */
export function forwarderFor(
  { log, stopping }: Runtime,
  nodes: WatchCache<V1Node, OwnNode>,
  onChange: () => void,
): Forwarder {
  const [node] = nodes.items.values();
  const forwarder = new Forwarder({ last: readReport(node?.report ?? '')?.forwards, log, onChange });
  nodes.subscribe(stopping, (_name, changed) => forwarder.want(changed?.forwards ?? []));
  return forwarder;
}

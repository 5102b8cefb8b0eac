// Ties the forwarder to the agent's Node.
import type { V1Node } from '@kubernetes/client-node';
import type { WatchCache } from '../../kube/watch-cache.ts';
import { readReport, type Forwards } from '../../model/report.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { OwnNode } from '../own-node.ts';
import { Forwarder } from './forwarder.ts';

export interface Forwarding {
  /** It is yet to be run. */
  forwarder: Forwarder;
  /** For the report. */
  forwards: () => Forwards | undefined;
}

/**
 * `nodes` must have synced. Ports that are on the Node when forwarding is turned on date from when it was last on, and
 * their Services may be gone. So we report as if it were still off, and `direct` then takes them away.
 */
export function followForwards(
  { log, stopping }: Runtime,
  nodes: WatchCache<V1Node, OwnNode>,
  onChange: () => void,
): Forwarding {
  const [node] = nodes.items.values();
  const last = readReport(node?.report ?? '')?.forwards;
  const forwarder = new Forwarder({ last, log, onChange });
  let hasLeftovers = !last && Boolean(node?.forwards.length);
  if (hasLeftovers)
    log.info("Forwarding nothing until the Node's old forwards.nodevip.io annotations are gone");
  nodes.subscribe(stopping, (_name, changed) => {
    const ports = changed?.forwards ?? [];
    hasLeftovers &&= ports.length > 0;
    if (!hasLeftovers) forwarder.want(ports);
  });
  return { forwarder, forwards: () => (hasLeftovers ? undefined : forwarder.forwards) };
}

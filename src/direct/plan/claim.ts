// What a Service holds, kept in a condition: a tenant can write all of its metadata, but none of its status.
import type { V1Condition } from '@kubernetes/client-node';
import * as v from 'valibot';
import type { Family } from '../../model/address.ts';

export const CLAIMED = 'nodevip.io/Claimed';

const TEXTS = v.array(v.string());
const CLAIM = v.object({
  /** The controller that wrote it. */
  by: v.string(),
  /** The Nodes' addresses on which its ports are its own, whatever those addresses become. */
  nodes: TEXTS,
  /** Those of `nodes` where someone else had one of its ports first, so that it comes back to them as a newcomer. */
  behind: v.optional(TEXTS),
  /** A digest of what it then asked of the Nodes, which tells an edit from an outage. */
  query: v.string(),
  /** Ports that those Nodes cannot do without. The chart's admission policy refuses an edit that adds one. */
  hostPorts: TEXTS,
});
const MESSAGE = v.pipe(v.string(), v.parseJson(), CLAIM);

export type Claim = v.InferOutput<typeof CLAIM>;

/** The addresses record which ports it is for. A change of type clears them, and the claim on its Nodes goes too. */
export function readClaim(conditions: readonly V1Condition[], hasAddresses: boolean): Claim | undefined {
  const result = v.safeParse(MESSAGE, conditions.find(({ type }) => type === CLAIMED)?.message);
  if (!result.success) return undefined;
  return hasAddresses ? result.output : { ...result.output, nodes: [] };
}

export const formatClaim = ({ by, nodes, behind, query, hostPorts }: Claim): string =>
  JSON.stringify({ by, nodes, behind: behind?.length ? behind : undefined, query, hostPorts });

/** Names an address by its Node, such as `edge-1/ExternalIP/IPv4`. A Node's other addresses may serve other Services. */
export const slotOf = (node: string, type: 'ExternalIP' | 'InternalIP', family: Family): string =>
  `${node}/${type}/${family}`;

export const isSlot = (text: string): boolean => text.includes('/');

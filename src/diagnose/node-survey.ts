// What each Node gives a Service that asks for nothing special, by whichever way of delivering can use it.
import type { NodeOffer, NodeView } from '../addresses/node-view.ts';
import type { NodeQuery } from '../addresses/inputs.ts';
import { DEDICATED } from '../model/names.ts';
import type { Snapshot } from './snapshot.ts';

export interface SurveyedNode extends NodeOffer {
  isDirectOnly?: boolean;
}

export const ANY_SERVICE: NodeQuery = { families: ['IPv4', 'IPv6'], pool: undefined, selector: '' };

/** A dedicated Node is judged as for the Service that names it. */
function survey(nodes: NodeView, nodeQuery: NodeQuery): NodeOffer[] {
  return nodes.survey(nodeQuery).map((offer) => {
    if (offer.reason !== 'NodeDedicated') return offer;
    return nodes.survey({ ...nodeQuery, selector: DEDICATED }, [offer.node])[0] ?? offer;
  });
}

/** Undefined without the right to list Nodes. */
export function surveyOf({ cluster, directNodes, direct, mode }: Snapshot): SurveyedNode[] | undefined {
  if (!cluster || !directNodes) return undefined;
  if (!mode.noWebhook && direct.deployment !== 'read') return survey(cluster.nodes, ANY_SERVICE);
  const ofDirect = survey(directNodes, { ...ANY_SERVICE, kind: direct.policy.addresses, prefersReady: true });
  if (mode.noWebhook) return ofDirect;
  // Both views have the same Nodes in the same order. An address on an interface is no fault where direct is there for it.
  return survey(cluster.nodes, ANY_SERVICE).map((offer, index) => {
    const other = ofDirect[index] ?? offer;
    const isDirectOnly = offer.addresses.length === 0 && other.addresses.length > 0;
    const isFlapping = offer.node.isFlapping || other.node.isFlapping;
    return isDirectOnly ? { ...other, isDirectOnly } : { ...offer, node: { ...offer.node, isFlapping } };
  });
}

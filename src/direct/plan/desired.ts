// The addresses that a Service would have if it were the only one.
import { choose, type AddressList } from '../../addresses/choose.ts';
import { exceededLimit } from '../../addresses/limits.ts';
import type { Selection } from '../../addresses/selection.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { DEFAULT_GATEWAY, inputsOf, queryKey, type Candidate } from '../../addresses/inputs.ts';
import { summarize, type LeftOut } from '../../addresses/left-out.ts';
import { contains, parseAddress, type Address } from '../../model/address.ts';
import { digest } from '../../model/digest.ts';
import { notice, REASONS, type Notice, type Reason } from '../../model/reasons.ts';
import { quote } from '../../model/text.ts';
import { keptPrivate, typedKind } from '../exposure/exposure.ts';
import { narrow } from '../exposure/narrow.ts';
import { groupsOf, ownersIn, type Groups } from './owners.ts';
import { ADDRESS_KINDS, ADDRESSES, type DirectPolicy } from './policy.ts';
import type { DirectService } from './service.ts';

export interface DesiredAddresses {
  /** Its `leftOut` includes the extra addresses that are outside --extra-cidrs. */
  list: AddressList;
  /** The selection, by Node. */
  groups: Groups;
  /** Whether the published addresses stand in for the Nodes'. */
  isHeld: boolean;
  /** Why no Node gives an address, if none does. */
  obstacle: string | undefined;
  /** For its claim. */
  query: string;
  notices: readonly Notice[];
}

const isExtra = (address: Address, { extraCidrs }: DirectPolicy): boolean =>
  extraCidrs.some((cidr) => contains(cidr, address));

/** Whoever can name any address can capture the whole cluster's traffic to it (CVE-2020-8554). */
function forbidden({ text, source }: Candidate, policy: DirectPolicy): LeftOut | undefined {
  const address = parseAddress(text.trim());
  if (!address || source === DEFAULT_GATEWAY || isExtra(address, policy)) return undefined;
  const why = 'it is outside --extra-cidrs';
  return { reason: 'ExtraNotAllowed', address: address.text, family: address.family, source, why };
}

/** The status does not say where an address came from. One that could be an extra, and is no Node's, was one. */
function publishedNodeAddresses(
  { ingress }: DirectService,
  refused: readonly LeftOut[],
  nodes: NodeView,
  policy: DirectPolicy,
): string[] {
  return ingress.filter((text) => {
    const address = parseAddress(text);
    if (!address || text === policy.defaultGateway?.text) return false;
    const couldBeExtra = isExtra(address, policy) || refused.some((entry) => entry.address === text);
    return !couldBeExtra || ownersIn(nodes).has(text);
  });
}

function obstacleOf({ addresses, obstacle }: Selection): string | undefined {
  if (addresses.length > 0) return undefined;
  return obstacle ? `${obstacle}: ${REASONS[obstacle].meaning}` : 'There is no Node.';
}

/** When no Node is ready the last ones stay, and those that failed before them do not return. */
function lastResort({ ingress }: DirectService, { byAddress, isAnyReady }: Groups): string[] | undefined {
  const published = isAnyReady ? [] : ingress.filter((text) => byAddress.has(text));
  return published.length > 0 ? published : undefined;
}

/** Keeps exactly what is published, without reading the Service's annotations. */
function frozen(service: DirectService, nodes: NodeView, cause: Reason, problem: string): DesiredAddresses {
  const nodeQuery = { families: service.ipFamilies, pool: undefined, selector: '' };
  const selection = nodes.select(nodeQuery);
  return {
    list: choose(
      { nodeQuery, candidates: [] },
      nodes,
      selection,
      keptPrivate(service.exposure, service.ingress),
    ),
    groups: groupsOf(selection, nodes),
    isHeld: true,
    obstacle: undefined,
    query: service.claim?.query ?? '',
    notices: [notice(cause, `${problem}, so the published addresses stay as they are`)],
  };
}

/** `endpointNodes` have a ready endpoint of the Service. They matter only under `externalTrafficPolicy: Local`. */
export function desiredOf(
  service: DirectService,
  nodes: NodeView,
  endpointNodes: () => readonly string[],
  policy: DirectPolicy,
): DesiredAddresses {
  const limit = service.exceeds ?? exceededLimit(service);
  if (limit) return frozen(service, nodes, 'OverLimit', limit);
  const typed = typedKind(service.annotations, policy);
  const kind = ADDRESS_KINDS.find((known) => known === typed.toLowerCase());
  // To fall back on the default could make public what a misspelt "internal" meant to keep private.
  if (!kind) {
    const problem = `${ADDRESSES} is ${quote(typed)}, not one of ${ADDRESS_KINDS.join(', ')}`;
    return frozen(service, nodes, 'InvalidAddressKind', problem);
  }

  const inputs = inputsOf(service, undefined, policy, service.ipFamilies);
  const among = service.externalTrafficPolicy === 'Local' ? endpointNodes() : undefined;
  const wanted = { ...inputs, nodeQuery: { ...inputs.nodeQuery, kind, prefersReady: true, among } };
  const { nodeQuery, ...asked } = narrow(wanted, service.exposure, nodes, policy);
  const refused = asked.candidates.flatMap((candidate) => forbidden(candidate, policy) ?? []);
  const candidates = asked.candidates.filter((candidate) => !forbidden(candidate, policy));
  const selection = nodes.select(nodeQuery);
  const [groups, obstacle] = [groupsOf(selection, nodes), obstacleOf(selection)];
  const isMisspelt = selection.remarks.some(({ reason }) => reason === 'InvalidNodeSelector');
  const former = service.claim?.query ?? '';
  const query = isMisspelt ? former : digest(queryKey({ ...nodeQuery, families: [], among: undefined }), 8);
  // The hold is for outages. An edit that leaves no address takes effect.
  const mayHold = former === '' || former === query;
  const held = !obstacle
    ? lastResort(service, groups)
    : mayHold
      ? asked.mayStay(publishedNodeAddresses(service, refused, nodes, policy))
      : undefined;
  const list = choose({ nodeQuery, candidates }, nodes, selection, held);
  return {
    list: refused.length > 0 ? { ...list, leftOut: [...refused, ...list.leftOut] } : list,
    groups,
    isHeld: held !== undefined,
    obstacle,
    query,
    notices: [...asked.notices, ...list.warnings, ...summarize(refused)],
  };
}

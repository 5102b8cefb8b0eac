// Where each gateway of a policy should point. Pure.
import { canonicalText } from '../../model/address.ts';
import { keyOf } from '../../model/names.ts';
import type { Notice } from '../../model/reasons.ts';
import { formatSelector, fromLabelSelector, matches } from '../../model/selector.ts';
import { lookup, type StringMap } from '../../model/string-map.ts';
import { quote } from '../../model/text.ts';
import { VIP_HOST, type EgressPolicy, type Gateway, type GatewayFields, type VipService } from './objects.ts';

export const DEFAULT_HOST_LABEL = 'kube-vip.io/host';

export interface Surroundings {
  hostLabel: string;
  /** The labels of each Node, by its name. */
  nodes: ReadonlyMap<string, StringMap>;
  servicesAt: (addresses: readonly string[]) => readonly VipService[];
  /** Services as they were when this replica started. */
  inherited?: WeakSet<VipService>;
}

/** About one gateway whose address belongs to Services that opted in and name a host. */
export type Placement = { address: string; services: readonly VipService[] } & (
  | { state: 'placed' }
  | { state: 'moving'; host: string; gateway: Gateway }
  | { state: 'blocked'; problem: Notice }
);

export interface PolicyChange {
  spec: GatewayFields;
  announcedAt: string | undefined;
}

export interface PolicyPlan {
  placements: Placement[];
  /** What the policy should have, if it differs. */
  change?: PolicyChange;
}

function pointAt(gateway: Gateway, host: string, { hostLabel, nodes }: Surroundings): Gateway | Notice {
  const value = hostLabel === DEFAULT_HOST_LABEL ? host : lookup(nodes.get(host), hostLabel);
  if (value === undefined)
    return { reason: 'NoMatchingNode', message: `no Node ${quote(host)} has the label ${hostLabel}` };
  const matchLabels = { ...gateway.nodeSelector?.matchLabels, [hostLabel]: value };
  const nodeSelector = { ...gateway.nodeSelector, matchLabels };
  const selector = fromLabelSelector(nodeSelector);
  // Of several Nodes, Cilium takes the first by name.
  const [chosen] = [...nodes.keys()].filter((name) => matches(selector, nodes.get(name))).sort();
  const terms = quote(formatSelector(selector), 200);
  if (chosen === undefined)
    return {
      reason: 'NoMatchingNode',
      message: `no Node matches ${terms}, so Cilium would drop the traffic`,
    };
  // kube-vip can be told to use another name than its Node's, and then only the label can say which Node it is.
  if (chosen !== host && nodes.has(host)) {
    const message = `for ${terms} Cilium would choose Node ${chosen}, but Node ${host} holds the address`;
    return { reason: 'OtherNodeMatches', message };
  }
  return { ...gateway, nodeSelector };
}

function judge(gateway: Gateway, surroundings: Surroundings): Placement | undefined {
  const address = canonicalText(gateway.egressIP ?? '');
  if (!address) return undefined;
  const services = surroundings
    .servicesAt([address])
    .filter(({ host }) => host)
    .toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  const [first] = services;
  if (!first?.host) return undefined;
  const { host } = first;
  const rival = services.find((service) => service.host !== host);
  if (rival) {
    const claims = [first, rival].map((service) => `${keyOf(service)} names ${quote(service.host ?? '')}`);
    const message = `Services disagree on its host: ${claims.join(' and ')}`;
    return { address, services, state: 'blocked', problem: { reason: 'HostConflict', message } };
  }
  const wanted = pointAt(gateway, host, surroundings);
  if ('reason' in wanted) return { address, services, state: 'blocked', problem: wanted };
  const valueIn = ({ nodeSelector }: Gateway): string | undefined =>
    lookup(nodeSelector?.matchLabels, surroundings.hostLabel);
  return valueIn(wanted) === valueIn(gateway)
    ? { address, services, state: 'placed' }
    : { address, services, state: 'moving', host, gateway: wanted };
}

const REJECTED: Notice = {
  reason: 'PolicyRejected',
  message: 'a gateway has both egressIP and interface, so Cilium rejects the whole policy',
};

/** A gateway that is blocked stays as it is, and does not keep the others of its list from moving. */
export function planPolicy(policy: EgressPolicy, surroundings: Surroundings): PolicyPlan {
  const { gateways, isList } = policy;
  const judged = gateways.map((gateway) => judge(gateway, surroundings));
  const placements = judged.filter((placement) => placement !== undefined);
  if (gateways.some((gateway) => gateway.egressIP && gateway.interface))
    return {
      placements: placements.map((placement) => ({ ...placement, state: 'blocked', problem: REJECTED })),
    };

  // Cilium looks for the address on the Node when a policy changes, but not when the address arrives.
  const announcedAt = placements
    .flatMap(({ state, services }) => (state === 'blocked' ? [] : services))
    // A policy with no note may be from an earlier release, and is taken over with no write.
    .filter((service) => policy.announcedAt !== undefined || !surroundings.inherited?.has(service))
    .flatMap((service) => service.announcedAt ?? [])
    .sort()
    .at(-1);
  const isNews = announcedAt !== undefined && announcedAt !== policy.announcedAt;
  if (!isNews && !placements.some(({ state }) => state === 'moving')) return { placements };
  const wanted = gateways.map((gateway, index) => {
    const placement = judged[index];
    return placement?.state === 'moving' ? placement.gateway : gateway;
  });
  const spec = isList ? { egressGateways: wanted } : { egressGateway: wanted[0] };
  return { placements, change: { spec, announcedAt } };
}

export interface Blockage {
  address: string;
  notice: Notice;
}

export function blockagesOf(policy: EgressPolicy, plan: PolicyPlan): Blockage[] {
  return plan.placements.flatMap((placement) => {
    if (placement.state !== 'blocked') return [];
    const { address, problem } = placement;
    const message = `Left ${address} in policy ${policy.name} as it is: ${problem.message}`;
    return { address, notice: { reason: problem.reason, message } };
  });
}

/** `policies` has the blockages of each policy that uses one of the Service's addresses. */
export function serviceProblems(service: VipService, policies: readonly (readonly Blockage[])[]): Notice[] {
  // kube-vip has yet to announce it.
  if (service.addresses.length === 0) return [];
  if (policies.length === 0) {
    const message = `No CiliumEgressGatewayPolicy has the egressIP ${service.addresses.join(' or ')}`;
    return [{ reason: 'EgressNotFound', message }];
  }
  if (!service.host)
    return [{ reason: 'HostUnknown', message: `kube-vip has not named the holder in ${VIP_HOST}` }];
  return policies
    .flat()
    .flatMap(({ address, notice }) => (service.addresses.includes(address) ? notice : []));
}

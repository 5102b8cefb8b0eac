// kube-vip deletes each listed address from its interface, whoever put it there.
import type { Guard, Guards } from '../../addresses/guards.ts';
import { readmit, type Selection } from '../../addresses/selection.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { canonicalTexts, contains, intendedAddress, parseAddress, parseCidr } from '../../model/address.ts';
import { FLOATING_IPS } from '../../model/names.ts';
import type { Node } from '../../model/node.ts';
import type { Policy } from '../../model/policy.ts';
import { notice, type AddressReason, type Notice } from '../../model/reasons.ts';
import { shorten, splitList } from '../../model/text.ts';

/** By address, the name of the Node. */
function owners(nodes: readonly Node[], addressesOf: (node: Node) => readonly string[]): Map<string, string> {
  return new Map(
    nodes.flatMap((node) => addressesOf(node).map((text) => [text, shorten(node.name, 40)] as const)),
  );
}

function onHosts(nodes: readonly Node[]): Guard {
  const announced = owners(nodes, ({ report }) => report?.announced ?? []);
  const own = owners(nodes, ({ onHost }) => onHost.own);
  const lapsed = owners(nodes, ({ report }) => report?.lapsed ?? []);
  // A kubelet without --node-ip may report what kube-vip added. Guarding that would take it away, and so on for ever.
  const internal = owners(nodes, ({ onHost, report }) =>
    onHost.internal.filter((text) => !report || !announced.has(text) || own.has(text)),
  );
  const ranges = nodes.flatMap(({ name, report }) =>
    (report?.ownRanges ?? []).flatMap((text) => parseCidr(text) ?? []).map((cidr) => ({ name, cidr })),
  );
  const rangeOwner = (text: string): string | undefined => {
    const address = ranges.length > 0 && !announced.has(text) ? parseAddress(text) : undefined;
    return address && ranges.find(({ cidr }) => contains(cidr, address))?.name;
  };

  return (text) => {
    if (internal.has(text))
      return [
        'InternalIP',
        `it is the InternalIP of Node ${internal.get(text)}, which kube-vip would cut off`,
      ];
    if (lapsed.has(text))
      return ['WasOnInterface', `it was on an interface of Node ${lapsed.get(text)}, and may come back`];
    const host = own.get(text) ?? rangeOwner(text);
    if (!host) return undefined;
    return ['OnInterface', `it is on an interface of Node ${host}, where kube-vip would delete it`];
  };
}

/** kube-vip would answer for these in place of the machines that have them. */
function neededByHosts(nodes: readonly Node[]): Guard {
  const gateways = owners(nodes, ({ report }) => report?.gateways ?? []);
  const apiServers = owners(nodes, ({ report }) => report?.apiServers ?? []);
  return (text) => {
    if (gateways.has(text))
      return [
        'NodeGateway',
        `it is the default gateway of Node ${gateways.get(text)}, which kube-vip would cut off`,
      ];
    if (!apiServers.has(text)) return undefined;
    return ['ApiServerAddress', `Node ${apiServers.get(text)} reaches the API server there`];
  };
}

/** Whether or not the Node gives them: another Node or a Service may name the same ones. */
function named({ externalIps, statusIps }: Node): string[] {
  return canonicalTexts([...new Set([...externalIps, ...statusIps])]);
}

/** It should have a report and has none, and nobody has looked at it in its agent's place. One that is down has no agent. */
export const lacksAgent = ({ report, isReady, otherOs, floatingIps }: Node): boolean =>
  !report && isReady && !otherOs && !floatingIps;

function whyWaiting({ name, report, otherOs }: Node): string {
  const node = `Node ${shorten(name, 40)}`;
  if (otherOs)
    return `no agent can run on ${node} (${otherOs}); if it floats, put it in that Node's ${FLOATING_IPS}`;
  return report
    ? `the agent of ${node} has not yet looked for it`
    : `no agent has reported from ${node}; if that lasts, nodevip status says why`;
}

function awaited(nodes: readonly Node[]): Guard {
  const waiting = new Map<string, Node | undefined>();
  for (const node of nodes)
    for (const text of named(node))
      waiting.set(text, waiting.get(text) ?? (node.checked.includes(text) ? undefined : node));
  // An address that no Node names could be on any of them.
  const silent = nodes.find(lacksAgent);
  return (text) => {
    const node = waiting.has(text) ? waiting.get(text) : silent;
    return node && ['AwaitingAgent', whyWaiting(node)];
  };
}

export function kubeVipGuard(nodes: readonly Node[], policy: Policy): Guard {
  if (policy.allowInternalIps) return () => undefined;
  const [onHost, needed] = [onHosts(nodes), neededByHosts(nodes)];
  const waits = awaited(policy.requireAgent ? nodes : []);
  const declared = owners(nodes, ({ floatingIps = [] }) => floatingIps);
  return (text) => onHost(text) ?? (declared.has(text) ? undefined : needed(text)) ?? waits(text);
}

/** Turning the agents on must interrupt nothing, and kube-vip would drop the API server's address if a list did. */
const staysListed = (reason: AddressReason | undefined): boolean =>
  reason === 'AwaitingAgent' || reason === 'ApiServerAddress';

/** Some objections keep an address only from entering a list. */
export function exemptListed(
  stored: string | undefined,
  nodes: NodeView,
  selection: Selection,
): [Guards, Selection] {
  if (!stored) return [nodes, selection];
  let listed: Set<string> | undefined;
  const isExempt = (reason: AddressReason | undefined, text: string): boolean =>
    staysListed(reason) && (listed ??= new Set(splitList(stored))).has(text);
  const guard: Guard = (text) => {
    const objection = nodes.guard(text);
    return isExempt(objection?.[0], text) ? undefined : objection;
  };
  return [
    { policy: nodes.policy, guard },
    readmit(selection, ({ reason, address }) => isExempt(reason, address)),
  ];
}

/** A hold never empties a value, so a guarded address may stay in it. */
export function unsafe(value: string | undefined, { guard }: Guards): Notice[] {
  for (const text of splitList(value ?? '')) {
    const address = intendedAddress(text)?.text ?? '';
    const [reason, why] = guard(address) ?? [];
    if (reason && !staysListed(reason))
      return [
        notice(
          'UnsafeValue',
          `${address} stays listed for want of another, but ${why}. Give the Service a safe address, or use nodevip direct`,
        ),
      ];
  }
  return [];
}

// kube-vip deletes each listed address from its interface, whoever put it there.
import type { Guard, Guards } from '../../addresses/guards.ts';
import type { LeftOut } from '../../addresses/left-out.ts';
import { readmit, type Selection } from '../../addresses/selection.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { contains, intendedAddress, parseAddress, parseCidr } from '../../model/address.ts';
import type { Node } from '../../model/node.ts';
import type { Policy } from '../../model/policy.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { shorten, splitList } from '../../model/text.ts';

/** By address, the name of the Node. */
function owners(nodes: readonly Node[], addressesOf: (node: Node) => readonly string[]): Map<string, string> {
  return new Map(
    nodes.flatMap((node) => addressesOf(node).map((text) => [text, shorten(node.name, 40)] as const)),
  );
}

/** Whether or not the Node gives them: another Node or a Service may name the same ones. */
function unchecked({ externalIps, statusIps, checked }: Node): string[] {
  return [...new Set([...externalIps, ...statusIps])]
    .flatMap((text) => parseAddress(text.trim())?.text ?? [])
    .filter((text) => !checked.includes(text));
}

export function kubeVipGuard(nodes: readonly Node[], policy: Policy): Guard {
  if (policy.allowInternalIps) return () => undefined;
  const announced = owners(nodes, ({ report }) => report?.announced ?? []);
  const own = owners(nodes, ({ onHost }) => onHost.own);
  // A kubelet without --node-ip may report what kube-vip added. Guarding that would take it away, and so on for ever.
  const internal = owners(nodes, ({ onHost, report }) =>
    onHost.internal.filter((text) => !report || !announced.has(text) || own.has(text)),
  );
  const awaited = owners(policy.requireAgent ? nodes : [], unchecked);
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
    const host = own.get(text) ?? rangeOwner(text);
    if (host) return ['OnInterface', `it is on an interface of Node ${host}, where kube-vip would delete it`];
    if (!awaited.has(text)) return undefined;
    return ['AwaitingAgent', `the agent of Node ${awaited.get(text)} has not yet looked for it`];
  };
}

/** An address that is listed already need not wait for an agent, so that turning the agents on interrupts nothing. */
export function exemptListed(
  stored: string | undefined,
  nodes: NodeView,
  selection: Selection,
): [Guards, Selection] {
  if (!stored || !nodes.policy.requireAgent) return [nodes, selection];
  const listed = new Set(splitList(stored));
  const guard: Guard = (text) => {
    const objection = nodes.guard(text);
    return objection?.[0] === 'AwaitingAgent' && listed.has(text) ? undefined : objection;
  };
  const isExempt = ({ reason, address }: LeftOut): boolean =>
    reason === 'AwaitingAgent' && listed.has(address);
  return [{ policy: nodes.policy, guard }, readmit(selection, isExempt)];
}

/** A hold never empties a value, so a guarded address may stay in it. */
export function unsafe(value: string | undefined, { guard }: Guards): Notice[] {
  for (const text of splitList(value ?? '')) {
    const address = intendedAddress(text)?.text ?? '';
    const [reason, why] = guard(address) ?? [];
    if (reason && reason !== 'AwaitingAgent')
      return [
        notice(
          'UnsafeValue',
          `${address} stays listed for want of another, but ${why}. Give the Service a safe address, or use nodevip direct`,
        ),
      ];
  }
  return [];
}

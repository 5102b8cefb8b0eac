import { candidatesOf } from '../../addresses/inputs.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { contains, parseAddress } from '../../model/address.ts';
import { oncePer } from '../../model/memo.ts';
import { KUBE_VIP_HOST } from '../../model/names.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { lookup, type Edits } from '../../model/string-map.ts';
import { shorten, splitList } from '../../model/text.ts';
import { hasBeenServed, isForKubeVip } from './announcements.ts';
import { keep, type EditContext } from './edits.ts';
import { withoutOwn } from './record.ts';
import { valueOf } from './service.ts';

/** The stored addresses, less those that came from the Service itself. They stand in while no Node gives any. */
export function storedNodeAddresses({
  service,
  stored,
  policy,
  owners: { ownership },
}: EditContext): string[] {
  if ('value' in ownership) return withoutOwn(ownership.value, ownership.record.own);
  // A value with a record that nothing stored was made elsewhere, such as in another cluster, for other Nodes.
  if (!stored && service.records.some(({ key }) => key === policy.annotationKey)) return [];
  const candidates = [service, stored ?? service].flatMap((version) => candidatesOf(version, policy));
  const own = new Set(candidates.map(({ text }) => text));
  const value = valueOf(service, policy) || (valueOf(stored, policy) ?? '');
  return splitList(value).filter((text) => !own.has(text));
}

/** With nothing to list, what is stored stays. But a new value, all of it unusable, does not get in. */
export function keepStored(context: EditContext): Edits {
  const { service, stored, policy } = context;
  if (valueOf(service, policy) === undefined) return keep(context);
  return new Map([[policy.annotationKey, valueOf(stored, policy) ?? null], ...keep(context)]);
}

/** By address, the Node whose own it is. */
const replaceableIn = oncePer(
  ({ nodes }: NodeView) =>
    new Map(
      nodes.flatMap(({ name, report }) => report?.replaceable?.map((text) => [text, name] as const) ?? []),
    ),
);

/**
 * Says so if kube-vip holds a node's own /32 for this Service. Any change of the list would delete it from the node, even
 * the one that takes it out. So the list stays, until a person who is ready for that denies the address.
 */
export function takenFromHost({ stored, policy }: EditContext, view: NodeView): Notice | undefined {
  const hosts = replaceableIn(view);
  if (hosts.size === 0 || !stored || !hasBeenServed(stored)) return undefined;
  if (policy.allowInternalIps || !isForKubeVip(policy)) return undefined;
  const announcer = view.named(lookup(stored.annotations, KUBE_VIP_HOST) ?? '')?.name;
  for (const text of splitList(valueOf(stored, policy) ?? '')) {
    const host = hosts.get(text);
    const address = host && host === (announcer ?? host) && parseAddress(text);
    if (address && !policy.denyCidrs.some((cidr) => contains(cidr, address)))
      return notice(
        'UnsafeValue',
        `${text} is Node ${shorten(host, 40)}'s own, and kube-vip would delete it there at any change, so the list stays as it is. Do not delete the Service; see nodevip status`,
      );
  }
  return undefined;
}

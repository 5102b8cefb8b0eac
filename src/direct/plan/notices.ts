// What a Service is told about the addresses that it does not have, or does not have to itself.
import { keyOf } from '../../model/names.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { nameFor } from '../../ports/conflicts.ts';
import type { Clash } from './claims.ts';
import type { DirectService } from './service.ts';

export function some(items: readonly string[]): string {
  return items.slice(0, 3).join(', ') + (items.length > 3 ? ` and ${items.length - 3} more` : '');
}

/** One notice for each reason, about its first address. `result` completes it for all of them. */
export function summarized(
  service: DirectService,
  byAddress: Iterable<readonly [string, Clash | Notice]>,
  result: (addresses: string) => string,
): Notice[] {
  const byReason = new Map<string, { first: Notice; addresses: string[] }>();
  for (const [address, found] of [...byAddress].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const first: Notice =
      'other' in found
        ? {
            reason: 'PortConflict',
            message: `port ${found.port} on ${address} is used by ${nameFor(service, keyOf(found.other))}`,
          }
        : found;
    const entry = byReason.get(first.reason) ?? { first, addresses: [] };
    entry.addresses.push(address);
    byReason.set(first.reason, entry);
  }
  return Array.from(byReason.values(), ({ first, addresses }) =>
    notice(first.reason, `${first.message}; ${result(some(addresses))}`),
  );
}

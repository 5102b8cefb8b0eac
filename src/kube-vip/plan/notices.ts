// The decision's warnings about a Service as a whole.
import type { AddressList } from '../../addresses/choose.ts';
import { notice, REASONS, type Notice } from '../../model/reasons.ts';
import { quote } from '../../model/text.ts';

export const NOT_SYNCED = notice(
  'NotSynced',
  'the Nodes are not known yet; the sweeper will add their addresses',
);
export const TOO_LARGE = notice(
  'TooLarge',
  'the addresses are not written: the annotations would pass 256 KiB',
);

export function ownedBy(install: string): Notice {
  const message = `left alone, since the install ${quote(install, 104)} owns it; if that is gone, run nodevip sweep --adopt`;
  return notice('OwnedByAnotherInstall', message, { install });
}

export function overLimit(limit: string): Notice {
  return notice('OverLimit', `the addresses are left as they are: ${limit}`);
}

export function noNodeAddress(
  reason: 'Held' | 'NoAddress',
  { selection: { obstacle } }: AddressList,
  isStored: boolean,
): Notice {
  const kept = isStored ? 'the stored ones' : 'those that came with the request';
  const result = `no Node gives an address${reason === 'Held' ? `, so ${kept} stay` : ''}`;
  const cause = obstacle ? `Closest cause: ${obstacle}. ${REASONS[obstacle].meaning}` : 'There are no Nodes.';
  return notice(reason, `${result}. ${cause}`);
}

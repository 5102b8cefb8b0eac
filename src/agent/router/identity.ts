import { readFileSync } from 'node:fs';
import { digest } from '../../model/digest.ts';
import type { Uplink } from '../uplink.ts';

/** An entry that is not yet resolved, and VRRP's, which are the same in every house. */
const MEANINGLESS = /^(00:00:00:00:00:00|00:00:5e)/;

/**
 * Tells one router from another whatever their public addresses, by the hardware address, which is kept to ourselves.
 * Undefined until the host has spoken to it.
 */
export function identityOf({ gateway }: Uplink): string | undefined {
  try {
    const rows = readFileSync('/proc/net/arp', 'utf8').split('\n');
    const hardware = rows.map((row) => row.split(/ +/)).find(([address]) => address === gateway)?.[3];
    return hardware && !MEANINGLESS.test(hardware) ? digest(`${gateway} ${hardware}`, 8) : undefined;
  } catch {
    return undefined;
  }
}

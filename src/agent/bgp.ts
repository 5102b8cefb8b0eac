// The BGP sessions that this host has opened. Nothing else on a host tells that kube-vip uses BGP in place of ARP.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { intendedAddress, sortedUnique } from '../model/address.ts';

const MAX_PEERS = 32;

/** Reads lines such as `0 0 10.0.0.11:40312 10.0.0.1:179`. Undefined for none, which keeps it out of the report. */
export function parseBgpPeers(output: string): string[] | undefined {
  const peers = [...output.matchAll(/\s\[?([\da-f.:]+)\]?(?:%\S+)?:179\s*$/gm)];
  const addresses = sortedUnique(peers.flatMap(([, text = '']) => intendedAddress(text) ?? []));
  return addresses.length > 0 ? addresses.slice(0, MAX_PEERS).map(({ text }) => text) : undefined;
}

/** This only quiets warnings, so a failure must not hold up the report. Following the ports logs a broken `ss`. */
export function readBgpPeers(): Promise<string[] | undefined> {
  return promisify(execFile)('ss', ['-Hnt', 'state', 'established', 'dport = :179'], { timeout: 2000 }).then(
    ({ stdout }) => parseBgpPeers(stdout),
    () => undefined,
  );
}

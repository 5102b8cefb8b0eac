// What to issue and whom to trust. Pure: the caller brings the time.
import type { X509Certificate } from 'node:crypto';
import { BACKDATE_MS } from './issue.ts';
import { covers, isSignedBy, isValidAt, validity, type Pair } from './pair.ts';

export const CA_DAYS = 3650;
export const SERVING_DAYS = 365;

/** Replicas take up a new pair within seconds. The rest is for one that is cut off from the API server just then. */
const OVERLAP_MS = 3_600_000;
const MAX_OLD_CAS = 4;

/** What is readable in the Secret. */
export interface Stored {
  ca: Pair | undefined;
  serving: Pair | undefined;
}

/** Renewal comes at two thirds of the lifetime, which leaves months to notice if it fails. */
function isFresh(certificate: X509Certificate, now: number): boolean {
  const { from, to } = validity(certificate);
  return from <= now && now < from + ((to - from) * 2) / 3;
}

/** What may stay. Whatever is left out must be issued anew. */
export function planRenewal({ ca, serving }: Stored, hosts: readonly string[], now: number): Stored {
  // node-forge signs with RSA only.
  const canSign = ca?.x509.ca && ca.x509.publicKey.asymmetricKeyType === 'rsa' && isFresh(ca.x509, now);
  if (!ca || !canSign) return { ca: undefined, serving: undefined };
  const leaf = serving?.x509;
  const serves =
    leaf && isFresh(leaf, now) && isSignedBy(leaf, ca.x509) && hosts.every((host) => covers(leaf, host));
  return { ca, serving: serves ? serving : undefined };
}

/**
 * The CA and, while it is new, those before it, which replicas may still be serving from. `changedAt` is when we saw it
 * replace another, which is later than its issue if the Secret was restored.
 */
export function planBundle(
  ca: X509Certificate,
  published: readonly X509Certificate[],
  now: number,
  changedAt = 0,
): string {
  const isNew = now < Math.max(validity(ca).from + BACKDATE_MS, changedAt) + OVERLAP_MS;
  const older = published.filter(
    (other) => isNew && other.fingerprint256 !== ca.fingerprint256 && isValidAt(other, now),
  );
  return [ca, ...older.slice(0, MAX_OLD_CAS)].join('');
}

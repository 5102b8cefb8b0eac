// Reads certificates with node:crypto, since node-forge throws on the EC ones that cert-manager may issue.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { createSecureContext } from 'node:tls';

/** In PEM. `cert` may go on with the rest of a chain. */
export interface Pair {
  cert: string;
  key: string;
  x509: X509Certificate;
}

/** Throws unless both can be read and belong together. */
export function readPair(cert: string, key: string): Pair {
  const x509 = new X509Certificate(cert);
  if (!x509.checkPrivateKey(createPrivateKey(key)))
    throw new Error('the key does not belong to the certificate');
  // Throws on what only TLS objects to, such as a broken chain or a short key.
  createSecureContext({ cert, key });
  return { cert, key, x509 };
}

/** The readable certificates of a PEM bundle. */
export function readBundle(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      return [];
    }
  });
}

/** In milliseconds since the epoch. */
export function validity({ validFrom, validTo }: X509Certificate): { from: number; to: number } {
  return { from: Date.parse(validFrom), to: Date.parse(validTo) };
}

export function isValidAt(certificate: X509Certificate, now: number): boolean {
  const { from, to } = validity(certificate);
  return from <= now && now < to;
}

export function isSignedBy(certificate: X509Certificate, ca: X509Certificate): boolean {
  return certificate.checkIssued(ca) && certificate.verify(ca.publicKey);
}

/** As the API server judges it, which ignores the common name. */
export function covers(certificate: X509Certificate, host: string): boolean {
  return (
    (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: 'never' })) !== undefined
  );
}

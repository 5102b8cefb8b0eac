import { generateKeyPair, randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import { readPair, validity, type Pair } from './pair.ts';

export const DAY_MS = 86_400_000;
/** Certificates start this long ago, for machines whose clocks are behind. */
export const BACKDATE_MS = 3_600_000;

/** In milliseconds since the epoch. */
export interface Lifetime {
  from: number;
  to: number;
}

export function lifetimeOf(days: number, now: number): Lifetime {
  return { from: now - BACKDATE_MS, to: now + days * DAY_MS };
}

/** The API server reads a first byte from 0x80 as a negative number, and Node rejects one of 0 as padding. */
function serialNumber(): string {
  const bytes = randomBytes(16);
  bytes[0] = 0x40 | ((bytes[0] ?? 0) & 0x3f);
  return bytes.toString('hex');
}

async function issue(commonName: string, extensions: object[], lifetime: Lifetime, ca?: Pair): Promise<Pair> {
  // Loaded on demand: most starts find a valid pair.
  const { pki, md, asn1, util } = (await import('node-forge')).default;
  // Node makes the key off the main thread, where node-forge would hold up reviews for seconds.
  const { publicKey, privateKey } = await promisify(generateKeyPair)('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  const certificate = pki.createCertificate();
  certificate.publicKey = pki.publicKeyFromPem(publicKey);
  certificate.serialNumber = serialNumber();
  certificate.validity.notBefore = new Date(lifetime.from);
  certificate.validity.notAfter = new Date(lifetime.to);
  certificate.setSubject([{ name: 'commonName', value: commonName }]);
  // node-forge reads a UTF8String as bytes, and would encode those once more.
  const issuer = (ca ? pki.certificateFromPem(ca.cert) : certificate).subject.attributes.map((field) =>
    Number(field.valueTagClass) === Number(asn1.Type.UTF8)
      ? { ...field, value: util.decodeUtf8(String(field.value)) }
      : field,
  );
  certificate.setIssuer(issuer);
  certificate.setExtensions([...extensions, { name: 'subjectKeyIdentifier' }]);
  certificate.sign(pki.privateKeyFromPem(ca?.key ?? privateKey), md.sha256.create());
  return readPair(pki.certificateToPem(certificate).replaceAll('\r', ''), privateKey);
}

export function issueCa(lifetime: Lifetime): Promise<Pair> {
  const extensions = [
    { name: 'basicConstraints', cA: true, critical: true },
    { name: 'keyUsage', keyCertSign: true, digitalSignature: true, critical: true },
  ];
  // A name of its own, since old and new CAs are trusted side by side.
  return issue(`nodevip-ca-${randomBytes(4).toString('hex')}`, extensions, lifetime);
}

/** `hosts` are DNS names or IP addresses. The certificate does not outlive its CA. */
export function issueServing(ca: Pair, hosts: readonly string[], { from, to }: Lifetime): Promise<Pair> {
  const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }));
  const extensions = [
    { name: 'basicConstraints', cA: false, critical: true },
    { name: 'keyUsage', digitalSignature: true, keyEncipherment: true, critical: true },
    { name: 'extKeyUsage', serverAuth: true },
    { name: 'subjectAltName', altNames },
  ];
  return issue('nodevip', extensions, { from, to: Math.min(to, validity(ca.x509).to) }, ca);
}

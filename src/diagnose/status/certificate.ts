// Judges the caBundle and the serving certificate as the API server would, which says nothing when it distrusts them.
import type { X509Certificate } from 'node:crypto';
import type { V1Secret } from '@kubernetes/client-node';
import { covers, isSignedBy, readBundle, validity } from '../../kube-vip/webhook/certs/pair.ts';
import type { Registration } from '../../kube-vip/webhook/certs/store.ts';
import { keyOf, type Named } from '../../model/names.ts';
import { SECRETS } from '../../kube/paths.ts';
import type { Access } from '../access.ts';
import { problem, refTo, type Finding, type ObjectRef } from '../finding.ts';
import { judged, unknown, type Check, type Workload } from './check.ts';

export interface Served {
  secret: Named;
  /** The leaf first. Undefined without the right to read the Secret. */
  chain: X509Certificate[] | undefined;
}

const NOTICE_MS = 30 * 86_400_000;

/** From the Secret that the pods mount or else, unless `isMounted`, the one that they manage. */
export async function readServed(access: Access, workload: Workload, isMounted: boolean): Promise<Served> {
  const { namespace, name, deployment } = workload;
  const volume = deployment?.spec?.template.spec?.volumes?.find((candidate) => candidate.secret);
  const secret = { namespace, name: volume?.secret?.secretName ?? `${name}-tls` };
  const found = isMounted && !volume ? undefined : await access.get<V1Secret>(SECRETS, secret);
  const pem = Buffer.from(found?.data?.['tls.crt'] ?? '', 'base64').toString();
  return { secret, chain: found === undefined ? undefined : readBundle(pem) };
}

/** The certificates from the leaf up to one in the bundle, if they get there. */
function trustPath(
  [certificate, ...rest]: readonly X509Certificate[],
  bundle: readonly X509Certificate[],
): X509Certificate[] | undefined {
  if (!certificate) return undefined;
  const root = bundle.find(
    (ca) => ca.fingerprint256 === certificate.fingerprint256 || isSignedBy(certificate, ca),
  );
  if (root) return [certificate, root];
  const above = rest[0] && isSignedBy(certificate, rest[0]) ? trustPath(rest, bundle) : undefined;
  return above && [certificate, ...above];
}

const lastFirst = (a: X509Certificate, b: X509Certificate): number => validity(b).to - validity(a).to;
const dayOf = (certificate: X509Certificate): string =>
  new Date(validity(certificate).to).toISOString().slice(0, 10);

/** Renewal is due with a third of the lifetime left, so a short-lived certificate is no finding before a quarter. */
function expiry(certificate: X509Certificate, object: ObjectRef, now: number): Finding[] {
  const { from, to } = validity(certificate);
  if (to - now > Math.min(NOTICE_MS, (to - from) / 4)) return [];
  return [
    problem('CertificateExpiring', object, `${to > now ? 'expires' : 'expired'} on ${dayOf(certificate)}`),
  ];
}

export function checkCertificate({ secret, chain }: Served, host: string, now: number): Check {
  const name = 'certificate';
  const object = refTo('Secret', secret);
  if (!chain) return unknown(name, 'no right to read the Secret');
  const [leaf] = chain;
  if (!leaf) return unknown(name, `none in the Secret ${keyOf(secret)}`);
  const wrongName = covers(leaf, host)
    ? []
    : [problem('WrongCertificate', object, `it does not name ${host}`)];
  return judged(name, `valid until ${dayOf(leaf)}`, [...wrongName, ...expiry(leaf, object, now)]);
}

export interface BundleFacts {
  configuration: ObjectRef;
  registration: Registration;
  served: Served;
  /** An empty bundle is then no fault: the CA is a public one, or no replica has run yet to publish its own. */
  mayBeEmpty: boolean;
}

export function checkCaBundle(
  { configuration, registration, served, mayBeEmpty }: BundleFacts,
  now: number,
): Check {
  const name = 'caBundle';
  const broken = (detail: string): Check =>
    judged(name, detail, [problem('BrokenCaBundle', configuration, `the caBundle ${detail}`)]);
  if (registration.caBundle === '') return mayBeEmpty ? unknown(name, 'is empty') : broken('is empty');
  const bundle = readBundle(registration.caBundle).sort(lastFirst);
  const [newest] = bundle;
  if (!newest) return broken('holds no readable certificate');
  if (!served.chain?.length) {
    const findings = expiry(newest, configuration, now);
    const detail = `valid until ${dayOf(newest)}; not compared with the certificate`;
    return findings.length > 0 ? judged(name, detail, findings) : unknown(name, detail);
  }
  const path = trustPath(served.chain, bundle);
  if (!path) return broken(`did not sign the certificate in ${served.secret.name}`);
  const findings = path.slice(1).flatMap((ca) => expiry(ca, configuration, now));
  return judged(name, `signed the certificate; valid until ${dayOf(path.at(-1) ?? newest)}`, findings);
}

import type { Named } from '../../../model/names.ts';
import { ignoring } from '../../../kube/errors.ts';
import { FailureLog, pause, repeat } from '../../../kube/retry.ts';
import type { Runtime } from '../../../runtime/runtime.ts';
import { issueCa, issueServing, lifetimeOf } from './issue.ts';
import { covers, isSignedBy, isValidAt, readBundle, type Pair } from './pair.ts';
import { CA_DAYS, planBundle, planRenewal, SERVING_DAYS } from './rotation.ts';
import { CertificateStore, storedIn, type Registration } from './store.ts';
import { CHECK_EVERY_MS, type CertificateSupply } from './supply.ts';

/** API servers learn of a new caBundle through a watch. A pair that still works is kept this long after. */
const PROPAGATION_MS = 2000;
/** The same for a first pair, where waiting longer would only prolong the time without a webhook. */
const FIRST_PROPAGATION_MS = 300;

function isTrusted({ x509 }: Pair, { host, caBundle }: Registration): boolean {
  return (
    isValidAt(x509, Date.now()) &&
    covers(x509, host) &&
    readBundle(caBundle).some((ca) => isSignedBy(x509, ca))
  );
}

/** Issues, stores, publishes and renews. Every replica does it, so that none depends on a leader to become ready. */
export async function manageCertificates(
  runtime: Runtime,
  install: Named,
  supply: CertificateSupply,
): Promise<void> {
  const { client, log, stopped } = runtime;
  const store = new CertificateStore(client, install, stopped);
  let caChangedAt = 0;

  async function renew(host: string): Promise<{ ca: Pair; serving: Pair }> {
    const secret = await store.readSecret();
    const now = Date.now();
    const kept = planRenewal(storedIn(secret), [host], now);
    const ca = kept.ca ?? (await issueCa(lifetimeOf(CA_DAYS, now)));
    const serving = kept.serving ?? (await issueServing(ca, [host], lifetimeOf(SERVING_DAYS, now)));
    if (!kept.serving) {
      await store.save(secret, ca, serving);
      log.info({ host }, kept.ca ? 'Issued a serving certificate' : 'Issued a CA and a serving certificate');
    }
    return { ca, serving };
  }

  async function check(): Promise<number> {
    // In this order: if another replica replaces the CA in between, our older bundle then fails to be published.
    const registration = await store.readRegistration();
    const { ca, serving } = await renew(registration.host);
    if (supply.current && supply.current.ca?.fingerprint256 !== ca.x509.fingerprint256)
      caChangedAt = Date.now();
    const bundle = planBundle(ca.x509, readBundle(registration.caBundle), Date.now(), caChangedAt);
    if (bundle !== registration.caBundle) {
      await store.publish(registration, bundle);
      log.info('Published the caBundle');
    }
    const served = supply.current?.serving;
    if (served && served.cert !== serving.cert && isTrusted(served, registration))
      await pause(PROPAGATION_MS, stopped);
    else if (bundle !== registration.caBundle) await pause(FIRST_PROPAGATION_MS, stopped);
    supply.offer({ serving, ca: ca.x509 });
    return CHECK_EVERY_MS;
  }

  // On a conflict another replica was first, and we take up what it wrote.
  await repeat(
    new FailureLog(log, 'keep the certificates'),
    stopped,
    async () => (await check().catch(ignoring(409))) ?? 50,
  );
}

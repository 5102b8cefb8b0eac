// The Secret and the webhook configuration. Each write is guarded by a version, so replicas that race agree on one winner.
import type { V1MutatingWebhookConfiguration, V1Secret } from '@kubernetes/client-node';
import { WEBHOOK_ENTRY, type Named } from '../../../model/names.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { ignoring, PlainError } from '../../../kube/errors.ts';
import { pathOf, SECRETS, WEBHOOK_CONFIGURATIONS } from '../../../kube/paths.ts';
import { readPair, type Pair } from './pair.ts';
import type { Stored } from './rotation.ts';

export interface Registration {
  /** What the API server expects the certificate to name. */
  host: string;
  /** In PEM. */
  caBundle: string;
  index: number;
  version: string | undefined;
}

const decode = (base64 = ''): string => Buffer.from(base64, 'base64').toString();
const encode = (text: string): string => Buffer.from(text).toString('base64');

export function registrationOf({
  metadata,
  webhooks = [],
}: V1MutatingWebhookConfiguration): Registration | undefined {
  const index = webhooks.findIndex(({ name }) => name === WEBHOOK_ENTRY);
  const { service, url = '', caBundle } = webhooks[index]?.clientConfig ?? {};
  if (index < 0) return undefined;
  const host = service
    ? `${service.name}.${service.namespace}.svc`
    : new URL(url).hostname.replaceAll(/[[\]]/g, '');
  return { host, caBundle: decode(caBundle), index, version: metadata?.resourceVersion };
}

export function storedIn({ data = {} }: V1Secret): Stored {
  const read = (prefix: string): Pair | undefined => {
    try {
      return readPair(decode(data[`${prefix}.crt`]), decode(data[`${prefix}.key`]));
    } catch {
      return undefined;
    }
  };
  return { ca: read('ca'), serving: read('tls') };
}

export class CertificateStore {
  readonly #client: KubeClient;
  readonly #secret: Named;
  readonly #configuration: Named;
  readonly #options: { signal: AbortSignal; timeoutMs: number };

  constructor(client: KubeClient, { namespace, name }: Named, signal: AbortSignal) {
    this.#client = client;
    this.#secret = { namespace, name: `${name}-tls` };
    this.#configuration = { name };
    this.#options = { signal, timeoutMs: 5000 };
  }

  async readRegistration(): Promise<Registration> {
    const path = pathOf(WEBHOOK_CONFIGURATIONS, this.#configuration);
    const found = await this.#client
      .get<V1MutatingWebhookConfiguration>(path, this.#options)
      .catch(ignoring(404));
    const registration = found && registrationOf(found);
    if (registration) return registration;
    throw new PlainError(
      `There is no MutatingWebhookConfiguration ${this.#configuration.name} with the webhook ${WEBHOOK_ENTRY}. ` +
        'Apply the manifests, or give --tls-cert-file and --tls-key-file.',
    );
  }

  async publish({ index, version }: Registration, caBundle: string): Promise<void> {
    const operations = [
      { op: 'replace', path: '/metadata/resourceVersion', value: version },
      { op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value: encode(caBundle) },
    ];
    await this.#client.jsonPatch(
      pathOf(WEBHOOK_CONFIGURATIONS, this.#configuration),
      operations,
      this.#options,
    );
  }

  /** Brings back a deleted Secret, empty. An apply can be limited to one name by RBAC, where a create cannot. */
  async readSecret(): Promise<V1Secret> {
    const path = pathOf(SECRETS, this.#secret);
    const found = await this.#client.get<V1Secret>(path, this.#options).catch(ignoring(404));
    return (
      found ??
      this.#client.apply(path, { apiVersion: 'v1', kind: 'Secret', metadata: this.#secret }, this.#options)
    );
  }

  async save({ metadata }: V1Secret, ca: Pair, serving: Pair): Promise<void> {
    const data = {
      'ca.crt': encode(ca.cert),
      'ca.key': encode(ca.key),
      'tls.crt': encode(serving.cert),
      'tls.key': encode(serving.key),
    };
    const patch = { metadata: { resourceVersion: metadata?.resourceVersion }, data };
    await this.#client.mergePatch(pathOf(SECRETS, this.#secret), patch, this.#options);
  }
}

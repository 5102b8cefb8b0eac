import type { X509Certificate } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { SecureContextOptions } from 'node:tls';
import type { Runtime } from '../../../runtime/runtime.ts';
import { validity, type Pair } from './pair.ts';

export interface Identity {
  serving: Pair;
  /** Only if it is ours. */
  ca?: X509Certificate;
}

/** Fast enough to heal within 15 s, with time to issue a pair and for one failed try. */
export const CHECK_EVERY_MS = 5000;

/** The pair to serve right now, wherever it comes from. */
export class CertificateSupply extends EventEmitter<{ change: [SecureContextOptions] }> {
  current: Identity | undefined;
  #clientCa: string | undefined;
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    super();
    this.#runtime = runtime;
    runtime.readyWhen('a certificate', () => this.current !== undefined);
    runtime.metrics.gauge('certificate_expiry_timestamp_seconds', () =>
      Object.entries({ serving: this.current?.serving.x509, ca: this.current?.ca }).flatMap(
        ([name, certificate]) => (certificate ? [[name, validity(certificate).to / 1000] as const] : []),
      ),
    );
  }

  offer(identity: Identity): void {
    if (identity.serving.cert === this.current?.serving.cert) return;
    this.current = identity;
    const { subjectAltName: names, validTo: expires } = identity.serving.x509;
    this.#runtime.log.info({ names, expires }, 'Serving a certificate');
    this.emit('change', this.#tls(identity));
  }

  /** In PEM. */
  trustClients(clientCa: string): void {
    if (clientCa === this.#clientCa) return;
    this.#clientCa = clientCa;
    if (this.current) this.emit('change', this.#tls(this.current));
  }

  /** Undefined if the runtime stops first. */
  async first(): Promise<SecureContextOptions | undefined> {
    if (!this.current) await once(this, 'change', { signal: this.#runtime.stopping }).catch(() => undefined);
    return this.current && this.#tls(this.current);
  }

  #tls({ serving: { cert, key } }: Identity): SecureContextOptions {
    return { cert, key, ca: this.#clientCa };
  }
}

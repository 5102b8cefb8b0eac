import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import manifest from '../../package.json' with { type: 'json' };
import type { Named } from '../model/names.ts';
import type { StringMap } from '../model/string-map.ts';
import { messageOf, quote } from '../model/text.ts';
import type { KubeClient } from './client.ts';
import { ignoring } from './errors.ts';
import { leaseTime, readLease, type Lease } from './lease.ts';
import { LEASES, pathOf } from './paths.ts';
import { FailureLog, repeat } from './retry.ts';

type LeaseNotes = Readonly<Record<string, string | undefined>>;

export interface Candidacy {
  lease: Named;
  /** Published on the Lease at each renewal. One that is undefined is removed. */
  annotations?: () => LeaseNotes;
  /** Given the last leader's annotations, just before ours replace them. */
  onTakeover?: (annotations: StringMap) => void;
  /** Does the leader's work until the signal aborts. */
  lead: (signal: AbortSignal) => Promise<void>;
}

const DURATION_SECONDS = 15;
/** We stop this long after our last renewal, so 5 s before anyone else may start. */
const RENEW_DEADLINE_MS = 10_000;
const RENEW_EVERY_MS = 2000;
/** With the release on shutdown, this is how long a handover takes. */
const POLL_EVERY_MS = 1000;
const CALL = { timeoutMs: 4000 };

/** Leader election on a Lease. Expiry is judged by our own clock alone, so the replicas' clocks need not agree. */
export class Election {
  /** `status` reads the version here. In an annotation it would outlast us, and be taken for the next leader's. */
  readonly #identity = `${hostname()}_${randomUUID().slice(0, 8)}_v${manifest.version}`;
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #candidacy: Candidacy;
  #seen = { record: '', at: 0 };
  #term: { end: AbortController; work: Promise<void>; deadline?: NodeJS.Timeout } | undefined;
  /** As we last wrote it, which saves a read for each renewal. */
  #held: Lease | undefined;

  constructor(client: KubeClient, log: Logger, candidacy: Candidacy) {
    this.#client = client;
    this.#log = log;
    this.#candidacy = candidacy;
  }

  /** Campaigns, leads and campaigns again until the signal aborts, then hands the Lease back. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.#term?.end.abort(), { once: true });
    await repeat(new FailureLog(this.#log, 'use the Lease'), signal, () => this.#step(signal));
    await this.#stepDown();
    await this.#release(signal).catch((error) =>
      this.#log.warn(`The Lease is left to expire. ${messageOf(error)}`),
    );
  }

  async #step(signal: AbortSignal): Promise<number> {
    const held = this.#held;
    this.#held = undefined;
    const lease = held ?? (await readLease(this.#client, this.#candidacy.lease, { ...CALL, signal }));
    if (!this.#isFree(lease)) {
      await this.#stepDown(`${quote(lease?.spec?.holderIdentity ?? '', 100)} has taken it`);
      return POLL_EVERY_MS;
    }
    if (lease && lease.spec?.holderIdentity !== this.#identity)
      this.#candidacy.onTakeover?.(lease.metadata.annotations ?? {});
    const sentAt = performance.now();
    this.#held = await this.#write(this.#claimed(lease), signal).catch(ignoring(409));
    if (!this.#held) return 0;
    if (!signal.aborted) await this.#leadUntil(sentAt + RENEW_DEADLINE_MS);
    return RENEW_EVERY_MS;
  }

  #isFree(lease: Lease | undefined): boolean {
    // Whoever held a deleted Lease finds out at the next renewal, and writes it again.
    const { holderIdentity, renewTime, leaseDurationSeconds = DURATION_SECONDS } = lease?.spec ?? {};
    if (!holderIdentity || holderIdentity === this.#identity) return true;
    const record = `${holderIdentity} ${renewTime}`;
    if (record !== this.#seen.record) this.#seen = { record, at: performance.now() };
    return performance.now() - this.#seen.at > leaseDurationSeconds * 1000;
  }

  #claimed({ metadata, spec = {} }: Lease = { metadata: this.#candidacy.lease }): Lease {
    const now = leaseTime(new Date());
    const isRenewal = spec.holderIdentity === this.#identity;
    return {
      metadata: {
        ...metadata,
        annotations: { ...metadata.annotations, ...this.#candidacy.annotations?.() } as StringMap,
      },
      spec: {
        holderIdentity: this.#identity,
        leaseDurationSeconds: DURATION_SECONDS,
        acquireTime: isRenewal ? spec.acquireTime : now,
        renewTime: now,
        leaseTransitions: (spec.leaseTransitions ?? 0) + Number(!isRenewal),
      },
    };
  }

  /** A PUT also creates a Lease, and unlike a POST it can be limited to one name. */
  #write(lease: Lease, stopping: AbortSignal): Promise<Lease> {
    const body = { apiVersion: LEASES.apiVersion, kind: LEASES.kind, ...lease };
    // Not aborted on shutdown: only its reply lets us hand the Lease back.
    return this.#client.replace(pathOf(LEASES, this.#candidacy.lease), body, { ...CALL, patience: stopping });
  }

  async #leadUntil(deadline: number): Promise<void> {
    if (this.#term?.end.signal.aborted) await this.#stepDown();
    if (!this.#term) {
      this.#log.info({ identity: this.#identity }, 'Took the Lease');
      const end = new AbortController();
      setMaxListeners(0, end.signal);
      this.#term = { end, work: this.#candidacy.lead(end.signal) };
    }
    const term = this.#term;
    clearTimeout(term.deadline);
    term.deadline = setTimeout(() => {
      this.#log.warn('Lost the Lease: it could not be renewed in time');
      term.end.abort();
    }, deadline - performance.now());
  }

  async #stepDown(cause?: string): Promise<void> {
    const term = this.#term;
    if (!term) return;
    if (cause && !term.end.signal.aborted) this.#log.warn(`Lost the Lease: ${cause}`);
    this.#term = undefined;
    clearTimeout(term.deadline);
    term.end.abort();
    await term.work;
  }

  async #release(stopping: AbortSignal): Promise<void> {
    if (this.#held)
      await this.#write({ ...this.#held, spec: { ...this.#held.spec, holderIdentity: '' } }, stopping);
  }
}

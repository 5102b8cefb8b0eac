// Has the router forward to this host the ports that `direct` asks for. It needs no API server to go on doing so.
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { parsePort, type Port } from '../../model/forwards.ts';
import type { Forwards } from '../../model/report.ts';
import { messageOf } from '../../model/text.ts';
import { Alarm } from '../alarm.ts';
import { within } from '../deadline.ts';
import type { Uplink } from '../uplink.ts';
import { identityOf } from './identity.ts';
import { PortRefused } from './protocol.ts';
import { routerAt, type Router } from './router.ts';

/** No other host can have a port until its lease ends, so this is how long a dead node keeps it. */
const LEASE_SECONDS = 9;
/** For the next agent to start in. If the node is going down instead, Kubernetes takes as long to notice. */
const PARTING = { leaseSeconds: 40, withinMs: 5000 };
/** However long the lease: a router that restarts has forgotten it. */
const MAX_RENEWAL_MS = 10_000;
/** Until then a failure may be another node's lease running out, so we ask often and say nothing. */
const PATIENCE_MS = (LEASE_SECONDS + 2) * 1000;
const RETRY_MS = { patient: 400, later: 3000 };
const IDLE_MS = 3600_000;

interface Lease {
  port: Port;
  /** When to ask next. */
  dueAt: number;
  /** The router may have it. */
  isOpen: boolean;
  /** This process has had it granted. */
  isRenewing?: boolean;
  failingSince?: number;
  /** Once it has lasted. */
  why?: string;
}

export interface ForwarderOptions {
  /** What an earlier agent reported. */
  last: Forwards | undefined;
  log: Logger;
  onChange: () => void;
}

export class Forwarder {
  readonly #options: ForwarderOptions;
  readonly #leases = new Map<string, Lease>();
  readonly #alarm = new Alarm();
  #wanted = new Set<string>();
  #router: Router | undefined;
  #identity: string | undefined;

  constructor(options: ForwarderOptions) {
    this.#options = options;
    this.#identity = options.last?.router;
    for (const text of options.last?.open ?? []) this.#add(text, { isOpen: true });
    for (const { port, why } of options.last?.refused ?? [])
      this.#add(port, { why, failingSince: -Infinity });
  }

  get forwards(): Forwards {
    const leases = [...this.#leases].sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }));
    return {
      router: this.#identity,
      protocol: leases.length > 0 ? (this.#router?.protocol ?? this.#options.last?.protocol) : undefined,
      open: leases.filter(([, { isOpen }]) => isOpen).map(([text]) => text),
      refused: leases.flatMap(([port, { why }]) => (why ? { port, why } : [])),
    };
  }

  want(ports: readonly string[]): void {
    this.#wanted = new Set(ports);
    this.#alarm.ring();
  }

  see(uplink: Uplink | undefined): void {
    const router = uplink && routerAt(uplink);
    this.#identity = (uplink && identityOf(uplink)) ?? this.#identity;
    if (router === this.#router) return;
    this.#router = router;
    router?.resume(this.#options.last?.protocol);
    for (const lease of this.#leases.values()) lease.dueAt = 0;
    this.#alarm.ring();
  }

  /** Resolves some time after the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const before = this.forwards;
      await this.#closeUnwanted(signal);
      for (const text of this.#wanted) if (!this.#leases.has(text)) this.#add(text, {});
      await this.#renewDue(signal);
      if (!isDeepStrictEqual(before, this.forwards)) this.#options.onChange();
      const waits = [...this.#leases.values()].map(({ dueAt }) => dueAt - performance.now());
      await this.#alarm.sleep(Math.max(0, Math.min(IDLE_MS, ...waits)), signal);
    }
    await within(PARTING.withinMs, new AbortController().signal, (deadline) => this.#part(deadline)).catch(
      (error: unknown) => this.#options.log.warn(`Cannot extend the forwards. ${messageOf(error)}`),
    );
  }

  #add(text: string, state: Partial<Lease>): void {
    const port = parsePort(text);
    if (port) this.#leases.set(text, { port, dueAt: 0, isOpen: false, ...state });
  }

  async #closeUnwanted(signal: AbortSignal): Promise<void> {
    let isAnswering = true;
    for (const [text, { port, isOpen }] of this.#leases) {
      if (this.#wanted.has(text)) continue;
      this.#leases.delete(text);
      if (!isOpen || !isAnswering) continue;
      try {
        await this.#router?.close(port, signal);
        this.#options.log.info({ port: text }, 'Closed the forward');
      } catch (error) {
        isAnswering = error instanceof PortRefused;
        this.#options.log.warn({ port: text }, `Leaving the forward to run out. ${messageOf(error)}`);
      }
    }
  }

  /** One at a time: cheap routers serve no more, and one port that is taken must not be given our next. */
  async #renewDue(signal: AbortSignal): Promise<void> {
    let outage: unknown;
    for (const [text, lease] of this.#leases) {
      if (lease.dueAt > performance.now() || !this.#wanted.has(text)) continue;
      try {
        if (outage) throw outage;
        await this.#renew(text, lease, signal);
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof PortRefused)) outage = error;
        this.#noteFailure(text, lease, messageOf(error));
      }
    }
  }

  async #renew(text: string, lease: Lease, signal: AbortSignal): Promise<void> {
    const router = this.#router;
    if (!router) throw new Error('the host has no default gateway');
    const askedAt = performance.now();
    const seconds = await router.open(lease.port, LEASE_SECONDS, signal);
    if (seconds === 0) throw new PortRefused(`${router.protocol}: it granted no time`);
    if (!lease.isRenewing) this.#options.log.info({ port: text, by: router.protocol, seconds }, 'Forwarded');
    const dueAt = askedAt + Math.min((seconds * 1000) / 3, MAX_RENEWAL_MS);
    Object.assign(lease, { dueAt, isOpen: true, isRenewing: true, failingSince: undefined, why: undefined });
  }

  #noteFailure(text: string, lease: Lease, why: string): void {
    const now = performance.now();
    const isPatient = now - (lease.failingSince ??= now) < PATIENCE_MS;
    lease.dueAt = now + (isPatient ? RETRY_MS.patient : RETRY_MS.later);
    if (isPatient) return;
    if (why !== lease.why) this.#options.log.warn({ port: text }, `Cannot forward. ${why}`);
    Object.assign(lease, { why, isOpen: false, isRenewing: false });
  }

  async #part(signal: AbortSignal): Promise<void> {
    for (const [text, { port, isOpen, failingSince }] of this.#leases) {
      if (isOpen && failingSince === undefined && this.#wanted.has(text))
        await this.#router?.open(port, PARTING.leaseSeconds, signal);
    }
  }
}

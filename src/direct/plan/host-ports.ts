// kube-proxy takes a Service's ports on every published address, even from the host's own programs.
import { oncePer } from '../../model/memo.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import { shorten } from '../../model/text.ts';
import { isAmong, NODE_PORT_RANGE, VITAL_PORTS } from '../../ports/reserved-ports.ts';
import type { DirectCluster } from './cluster.ts';
import type { DirectService } from './service.ts';
import type { Target } from './targets.ts';

/** A port that a Service shares with a host. */
export interface HostPort extends Notice {
  /** Whether the host wins even against a Service that was there first. */
  isVital: boolean;
  /** Nobody has seen the host use it. */
  isGuess: boolean;
}

/** A hosted control plane has this port, but not on the nodes. */
const HTTPS = '443/TCP';

/** The ports that its hosts cannot do without. Where nobody has looked, that is all that any host needs. */
const vitalOn = oncePer(({ hosts }: Target): ReadonlySet<string> => {
  const mayUse = (port: string): boolean =>
    hosts.length === 0 || hosts.some(({ isInUse }) => isInUse?.(port) ?? true);
  return new Set([...VITAL_PORTS].filter(mayUse));
});

/** The hosts' use of one Service's ports. */
export class HostPorts {
  readonly #cluster: DirectCluster;
  readonly #service: DirectService;
  /** Those of its ports that any host may use, so that the rest are not looked for on every Node. */
  readonly #suspects: readonly string[];

  constructor(service: DirectService, cluster: DirectCluster) {
    this.#cluster = cluster;
    this.#service = service;
    const isSuspect = (port: string): boolean =>
      cluster.isOnAnyHost(port) || this.#isExpected(port) || cluster.claims.isNodePort(port, service);
    this.#suspects = service.ports.filter((port) => isSuspect(port) && !this.#isAllowed(port));
  }

  /** The use that keeps the Service off the address. Failing that, one that came after it. */
  at(target: Target, wasFirst: boolean): { blocks: boolean; use: HostPort } | undefined {
    let later: HostPort | undefined;
    for (const [port, use] of this.#uses(target)) {
      const { addedPorts } = this.#service;
      // Where the status records no ports, any of them may have been edited in.
      const isNew = !wasFirst || (addedPorts ? addedPorts.has(port) : VITAL_PORTS.has(port));
      if (isNew || use.isVital) return { blocks: true, use };
      if (!use.isGuess) later ??= use;
    }
    return later && { blocks: false, use: later };
  }

  /** The ports that no edit may add on these addresses. */
  vitalAt(targets: readonly Target[]): string[] {
    const { apiPort } = this.#cluster;
    const vital = targets.map(vitalOn);
    const isUsed = (port: string): boolean =>
      port === apiPort
        ? port !== HTTPS || targets.some(({ hosts }) => hosts.some(({ isInUse }) => isInUse?.(port)))
        : vital.some((ports) => ports.has(port));
    const hasOwnApiPort = apiPort && targets.length > 0 && !VITAL_PORTS.has(apiPort);
    return [...VITAL_PORTS, ...(hasOwnApiPort ? [apiPort] : [])].filter(
      (port) => isUsed(port) && !this.#isAllowed(port),
    );
  }

  *#uses({ hosts, address }: Target): Generator<[string, HostPort]> {
    if (this.#suspects.length === 0) return;
    const { apiPort, claims } = this.#cluster;
    const isKnown = hosts.length > 0 && hosts.every(({ isInUse }) => isInUse);
    const where = hosts[0] ? `Node ${shorten(hosts[0].node.name, 63)}` : address.text;
    for (const port of this.#suspects) {
      const inUse = (by: string, isVital: boolean, isGuess = false): [string, HostPort] => [
        port,
        { ...notice('HostPortInUse', `port ${port} is in use ${by}`), isVital, isGuess },
      ];
      const name = hosts.find(({ isInUse }) => isInUse?.(port))?.node.name;
      if (name) yield inUse(`on Node ${shorten(name, 63)}`, VITAL_PORTS.has(port) || port === apiPort);
      else if (claims.isNodePort(port, this.#service)) yield inUse(`as a NodePort on ${where}`, false);
      else if (!isKnown && (VITAL_PORTS.has(port) || isAmong(port, [NODE_PORT_RANGE]))) {
        const message = `port ${port} is one that nodes often need, and no agent has reported the ports of ${where}`;
        yield [port, { ...notice('ReservedPort', message), isVital: false, isGuess: true }];
      } else if (port === apiPort && port !== HTTPS)
        yield inUse(`by the API server, so not on ${where}`, false, true);
    }
  }

  #isExpected(port: string): boolean {
    return VITAL_PORTS.has(port) || port === this.#cluster.apiPort || isAmong(port, [NODE_PORT_RANGE]);
  }

  #isAllowed(port: string): boolean {
    return isAmong(port, this.#cluster.policy.allowHostPorts);
  }
}

// Tells each agent which ports to have forwarded, for one term as the leader.
import { isDeepStrictEqual } from 'node:util';
import type { V1Service } from '@kubernetes/client-node';
import { hasStatus } from '../../kube/errors.ts';
import { subjectOf } from '../../kube/events.ts';
import { SERVICES } from '../../kube/paths.ts';
import type { WatchCache } from '../../kube/watch-cache.ts';
import type { Reason } from '../../model/reasons.ts';
import { fitList, LIST_ROOM, messageOf } from '../../model/text.ts';
import type { NodeTracker } from '../../reconcile/node-tracker.ts';
import type { Term } from '../../runtime/controller.ts';
import { Debouncer } from '../../runtime/debouncer.ts';
import { RivalBackoff } from '../../runtime/rival-backoff.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { WorkQueue } from '../../runtime/work-queue.ts';
import type { DirectCluster } from '../plan/cluster.ts';
import type { DirectService } from '../plan/service.ts';
import { writeForwards } from './annotation.ts';
import { assignments, storedPlacement } from './assignments.ts';
import { asksForForward, type Placement } from './placement.ts';

export interface DispatcherParts {
  runtime: Runtime;
  term: Term;
  tracker: NodeTracker;
  services: WatchCache<V1Service, DirectService>;
  cluster: DirectCluster;
}

const CONCURRENCY = 4;

/** Where the agents say that the router has all of its ports. */
const openAt = ({ ports, nodes }: Placement): string[] =>
  nodes
    .filter(({ report }) => ports.every((port) => report?.forwards?.open.includes(port)))
    .map(({ name }) => name);

export class Dispatcher {
  readonly #parts: DispatcherParts;
  /** The keys of the Services that ask. */
  readonly #asking = new Set<string>();
  #placements = new Map<string, Placement>();
  #wanted = new Map<string, string[]>();
  /** These two are by the names of Nodes. */
  readonly #queue: WorkQueue;
  readonly #backoffs = new Map<string, RivalBackoff>();

  constructor(parts: DispatcherParts) {
    this.#parts = parts;
    this.#queue = new WorkQueue(parts.term.signal);
  }

  start(): void {
    const { term, tracker, services } = this.#parts;
    const changes = new Debouncer(0, term.signal, () => this.#plan());
    services.subscribe(term.signal, (key, service) => {
      if (service && !service.outOfScope && asksForForward(service)) this.#asking.add(key);
      else this.#asking.delete(key);
      // Another Service may be its companion.
      if (this.#asking.size + this.#placements.size > 0) changes.noteChange();
    });
    tracker.onChange(term.signal, () => changes.noteChange());
    changes.noteChange();
    this.#queue.start(CONCURRENCY, (name) => this.#write(name));
  }

  #plan(): void {
    const { cluster } = this.#parts;
    const before = this.#placements;
    this.#placements = new Map();
    for (const key of this.#asking) {
      const service = cluster.services.get(key);
      if (service) this.#place(key, storedPlacement(service, cluster), before.get(key));
    }
    this.#wanted = assignments(this.#placements.values());
    for (const { name } of cluster.nodes.nodes) if (this.#dueFor(name)) this.#queue.add(name);
    for (const name of this.#backoffs.keys()) if (!cluster.nodes.named(name)) this.#backoffs.delete(name);
  }

  #place(key: string, placement: Placement, before: Placement | undefined): void {
    this.#placements.set(key, placement);
    // The Service's own plan has the same notices, and nothing else wakes it for an agent's answer.
    if (!isDeepStrictEqual(placement.notices, before?.notices ?? [])) this.#parts.term.queue.add(key);
    for (const name of before ? openAt(placement) : []) {
      if (before && openAt(before).includes(name)) continue;
      this.#tell(
        key,
        'Forwarded',
        `The router forwards ${fitList(placement.ports, LIST_ROOM)} to Node ${name}`,
      );
    }
  }

  /** The ports that the Node should have, unless it has them. */
  #dueFor(name: string): string[] | undefined {
    const [node, ports] = [this.#parts.tracker.nodes.items.get(name), this.#wanted.get(name) ?? []];
    return node && String(node.forwarded ?? []) !== String(ports) ? ports : undefined;
  }

  async #write(name: string): Promise<void> {
    const { runtime, term, tracker, cluster } = this.#parts;
    const ports = this.#dueFor(name);
    if (!ports) return;
    const backoff = this.#backoffs.get(name) ?? new RivalBackoff();
    this.#backoffs.set(name, backoff);
    try {
      const stored = await backoff.write({ part: 'its annotation', goal: ports }, () =>
        writeForwards(runtime.client, cluster.policy, name, ports, term.signal),
      );
      tracker.nodes.observe(stored);
      runtime.log.info({ node: name, ports }, 'Asked for forwards');
    } catch (error) {
      if (term.signal.aborted || hasStatus(error, 404)) return;
      const message = `Cannot tell Node ${name} which ports to forward. ${messageOf(error)}`;
      runtime.log.warn(message);
      for (const [key, { nodes }] of this.#placements)
        if (nodes.some((node) => node.name === name)) this.#tell(key, 'NotForwarded', message);
      throw error;
    }
  }

  #tell(key: string, reason: Reason, message: string): void {
    const { term, cluster } = this.#parts;
    const service = cluster.services.get(key);
    const type = reason === 'Forwarded' ? 'normal' : 'warning';
    if (service) term.events[type](subjectOf(SERVICES, service), reason, message);
  }
}

import type { V1Node } from '@kubernetes/client-node';
import type { ClusterView } from '../addresses/choose.ts';
import { NodeHistory, type Signature } from '../addresses/history.ts';
import { NodeView, type GuardOf } from '../addresses/node-view.ts';
import { allNodes, readFamilies, readLeaseNotes } from './cluster-view.ts';
import { aborted, FailureLog, repeat } from '../kube/retry.ts';
import type { WatchCache } from '../kube/watch-cache.ts';
import type { Family } from '../model/address.ts';
import { NODE_HISTORY, type Named } from '../model/names.ts';
import type { Node } from '../model/node.ts';
import type { Policy } from '../model/policy.ts';
import type { StringMap } from '../model/string-map.ts';
import { watching, type Controller, type Watch } from '../runtime/controller.ts';
import type { Runtime } from '../runtime/runtime.ts';

/** They change only when the API server is restarted with other ranges. */
const FAMILIES_EVERY_MS = 60_000;

/** Beyond this, setTimeout would fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface TrackerOptions {
  /** What this way of delivering must never list. */
  guardOf?: GuardOf;
  /** What counts as a change of a Node, towards the flap limit. */
  signature?: Signature;
  /** The controller's, whose leader publishes its history of the Nodes for replicas that start later. */
  lease?: Named;
}

/** The live view of the cluster. */
export class NodeTracker {
  readonly nodes: WatchCache<V1Node, Node>;
  /** Resolves once there is a view, or the runtime is stopping. */
  readonly synced: Promise<unknown>;
  readonly history: NodeHistory;
  /** The Lease's annotations as they were when this replica started. */
  leaseNotes: StringMap = {};
  readonly #policy: Policy;
  readonly #guardOf: GuardOf | undefined;
  readonly #changes = new EventTarget();
  #expiry: NodeJS.Timeout | undefined;
  #families: Family[] | undefined;
  #view: NodeView | undefined;
  /** On the monotonic clock. */
  #validUntil = Infinity;

  constructor(
    runtime: Runtime,
    policy: Policy,
    timeoutSeconds: number,
    { guardOf, signature, lease }: TrackerOptions = {},
  ) {
    const { client, log, stopping, stopped } = runtime;
    this.#policy = policy;
    this.#guardOf = guardOf;
    this.nodes = runtime.watch({ ...allNodes(policy), timeoutSeconds });
    this.history = new NodeHistory(policy.flapLimit, signature);
    this.nodes.subscribe(stopped, (name, node, previous) => {
      this.history.note(name, node, previous, performance.now());
      this.#noteChange();
    });
    runtime.readyWhen('the Nodes', () => this.current() !== undefined);
    const familiesKnown = new Promise<void>((resolve) => {
      void repeat(new FailureLog(log, "read the cluster's IP families"), stopped, async () => {
        const families = await readFamilies(client, stopped);
        if (lease && !this.#families) {
          this.leaseNotes = await readLeaseNotes(client, lease, stopped);
          this.history.recall(this.leaseNotes[NODE_HISTORY], performance.now(), Date.now());
        }
        this.#families = families;
        resolve();
        return FAMILIES_EVERY_MS;
      });
    });
    this.synced = Promise.race([
      Promise.all([this.nodes.synced(stopping), familiesKnown]),
      aborted(stopping),
    ]);
  }

  /** For a controller. It queues nothing, since the reconciler knows which Services a change concerns. */
  get watch(): Watch {
    return watching('the Nodes', this.nodes, () => []);
  }

  /** Undefined until the first sync. */
  current(): ClusterView | undefined {
    return this.nodes.isSynced && this.#families ? this.view() : undefined;
  }

  /** The same NodeView is returned for as long as it holds, and its answers with it. */
  view(): ClusterView {
    const now = performance.now();
    if (this.#view && now >= this.#validUntil) this.#noteChange();
    if (!this.#view) {
      const wall = Date.now();
      this.#view = new NodeView(
        this.history.apply(this.nodes.items.values(), now, wall),
        this.#policy,
        wall,
        this.#guardOf,
      );
      // Time alone can change it, as when a NotReady Node passes its grace.
      this.#validUntil = now + (this.#view.expiresAt - wall);
      clearTimeout(this.#expiry);
      this.#expiry = setTimeout(
        () => this.#noteChange(),
        Math.min(this.#validUntil - now, MAX_TIMER_MS),
      ).unref();
    }
    return { nodes: this.#view, version: this.nodes.version, families: this.#families ?? [] };
  }

  /** Shares the history on the Lease, beside these annotations. */
  handover(others: StringMap = {}): Controller['handover'] {
    return {
      annotations: () => ({ ...others, [NODE_HISTORY]: this.history.share(performance.now(), Date.now()) }),
      onTakeover: (annotations) => {
        this.history.takeOver(annotations[NODE_HISTORY], performance.now(), Date.now());
        this.#noteChange();
      },
    };
  }

  onChange(signal: AbortSignal, listener: () => void): void {
    this.#changes.addEventListener('change', listener, { signal });
  }

  #noteChange(): void {
    this.#view = undefined;
    this.#changes.dispatchEvent(new Event('change'));
  }
}

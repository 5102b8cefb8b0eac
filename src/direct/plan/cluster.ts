import type { NodeView } from '../../addresses/node-view.ts';
import { MultiMap } from '../../model/multi-map.ts';
import { keyOf } from '../../model/names.ts';
import { pauseSetting } from '../../model/scope.ts';
import { Claims } from './claims.ts';
import type { ReadyNodes } from './endpoints.ts';
import type { DirectPolicy } from './policy.ts';
import { type DirectService } from './service.ts';
import { desiredOf, type DesiredAddresses } from './desired.ts';

/** Whether we choose its addresses. */
export function isServed(service: DirectService): boolean {
  return !service.outOfScope && !service.isDeleting && pauseSetting(service) !== 'on';
}

/** What the decision for one Service needs to know of the rest. A controller keeps one current; a report fills one once. */
export class DirectCluster {
  readonly policy: DirectPolicy;
  readonly claims = new Claims();
  readonly #view: () => NodeView;
  readonly #services = new Map<string, DirectService>();
  readonly #slices = new MultiMap<string, ReadyNodes>();
  #memo: { nodes: NodeView; ipvsNode: string | undefined; wishes: Map<string, DesiredAddresses> } | undefined;

  /** `view` must have no guard, and give the same object for as long as the Nodes stay the same. */
  constructor(policy: DirectPolicy, view: () => NodeView) {
    this.policy = policy;
    this.#view = view;
  }

  get nodes(): NodeView {
    return this.#current().nodes;
  }

  /** One Node, selected or not, whose agent found kube-proxy in IPVS mode. */
  get ipvsNode(): string | undefined {
    return this.#current().ipvsNode;
  }

  get services(): ReadonlyMap<string, DirectService> {
    return this.#services;
  }

  setService(key: string, service: DirectService | undefined): void {
    const previous = this.#services.get(key);
    if (previous) this.claims.delete(previous);
    if (service) this.claims.add(service, isServed(service));
    if (service) this.#services.set(key, service);
    else this.#services.delete(key);
    this.#memo?.wishes.delete(key);
  }

  replaceSlice(slice: ReadyNodes | undefined, previous?: ReadyNodes): void {
    if (previous) this.#slices.delete(previous.service, previous);
    if (slice) this.#slices.add(slice.service, slice);
    for (const changed of [slice, previous]) if (changed) this.#memo?.wishes.delete(changed.service);
  }

  desiredOf(service: DirectService): DesiredAddresses {
    const endpointNodes = (): string[] =>
      [...new Set([...this.#slices.get(keyOf(service))].flatMap(({ nodes }) => nodes))].sort();
    return desiredOf(service, this.nodes, endpointNodes, this.policy);
  }

  /** The same, remembered: every younger Service on one of its ports asks for it. */
  wishOfElder(service: DirectService): DesiredAddresses {
    const { wishes } = this.#current();
    const desired = wishes.get(keyOf(service)) ?? this.desiredOf(service);
    wishes.set(keyOf(service), desired);
    return desired;
  }

  #current(): { nodes: NodeView; ipvsNode: string | undefined; wishes: Map<string, DesiredAddresses> } {
    const nodes = this.#view();
    if (this.#memo?.nodes !== nodes)
      this.#memo = {
        nodes,
        ipvsNode: nodes.nodes.find(({ report }) => report?.ipvs)?.name,
        wishes: new Map(),
      };
    return this.#memo;
  }
}

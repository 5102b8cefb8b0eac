import type { NodeView } from '../../addresses/node-view.ts';
import { isBehindNat } from '../../addresses/offered.ts';
import { digest } from '../../model/digest.ts';
import { portsInUse } from '../../model/listening.ts';
import { MultiMap } from '../../model/multi-map.ts';
import { keyOf } from '../../model/names.ts';
import type { Node } from '../../model/node.ts';
import { pauseSetting } from '../../model/scope.ts';
import { splitPort } from '../../ports/reserved-ports.ts';
import { Pairs } from '../exposure/pairs.ts';
import { Claims } from './claims.ts';
import { desiredOf, type DesiredAddresses } from './desired.ts';
import type { ReadyNodes } from './endpoints.ts';
import type { DirectPolicy } from './policy.ts';
import { API_SERVICE, type DirectService } from './service.ts';

/** Whether we choose its addresses. */
export function isServed(service: DirectService): boolean {
  return !service.outOfScope && !service.isDeleting && pauseSetting(service) !== 'on';
}

/** A node that comes back with such a proxy may be cut off before it can report, so its last word counts this long. */
const PROXY_REPORT_LASTS_MS = 24 * 60 * 60_000;

/** What holds for as long as the Nodes stay the same. */
interface NodeFacts {
  nodes: NodeView;
  ipvsNode: string | undefined;
  unreported: readonly string[];
  isInUse: (protocol: string, port: number) => boolean;
  digest: string;
  desired: Map<string, DesiredAddresses>;
}

function factsOf(view: NodeView): NodeFacts {
  const { nodes, policy } = view;
  const isAround = ({ notReadySince = Infinity }: Node): boolean =>
    Date.now() - notReadySince < PROXY_REPORT_LASTS_MS;
  const ipvsNode = nodes.find((node) => node.report?.ipvs && isAround(node))?.name;
  const unreported = nodes.filter(
    (node) => policy.requireAgent && node.isReady && !node.report && !node.otherOs,
  );
  const listening = nodes.flatMap(({ report }) => report?.listening ?? []);
  const read = nodes.map((node) => {
    const { name, barred, labels, externalIps, internalIps, onHost, isReady, isProxied, report } = node;
    const reported = report && [report.listening, report.uplink, isBehindNat(node)];
    return [name, barred, labels, externalIps, internalIps, onHost.own, isReady, isProxied, reported];
  });
  return {
    nodes: view,
    ipvsNode,
    unreported: unreported.map(({ name }) => name),
    isInUse: portsInUse(listening),
    digest: digest(JSON.stringify([ipvsNode, read])),
    desired: new Map(),
  };
}

/** What the decision for one Service needs to know of the rest. A controller keeps one current; a report fills one once. */
export class DirectCluster {
  readonly policy: DirectPolicy;
  readonly claims = new Claims();
  readonly pairs: Pairs;
  /** Why Services without a class can have no address here. */
  ciliumHazard: string | undefined;
  readonly #view: () => NodeView;
  readonly #services = new Map<string, DirectService>();
  readonly #slices = new MultiMap<string, ReadyNodes>();
  #facts: NodeFacts | undefined;

  /** `view` must have no guard, and give the same object for as long as the Nodes stay the same. */
  constructor(policy: DirectPolicy, view: () => NodeView) {
    this.policy = policy;
    this.pairs = new Pairs(policy);
    this.#view = view;
  }

  get nodes(): NodeView {
    return this.#current().nodes;
  }

  /** Changes with anything that a decision reads of the Nodes. */
  get nodesDigest(): string {
    return this.#current().digest;
  }

  /** One Node, selected or not, whose proxy binds the published addresses. */
  get ipvsNode(): string | undefined {
    return this.#current().ipvsNode;
  }

  /** The Ready Nodes, selected or not, whose agents have yet to say which proxy they have. */
  get unreported(): readonly string[] {
    return this.#current().unreported;
  }

  /** Such as "6443/TCP". */
  get apiPort(): string | undefined {
    return this.#services.get(API_SERVICE)?.apiPort;
  }

  get services(): ReadonlyMap<string, DirectService> {
    return this.#services;
  }

  isOnAnyHost(text: string): boolean {
    const { protocol, port } = splitPort(text);
    return this.#current().isInUse(protocol, port);
  }

  setService(key: string, stored: DirectService | undefined): void {
    for (const change of this.pairs.set(key, stored)) this.#index(...change);
  }

  #index(key: string, service: DirectService | undefined): void {
    const previous = this.#services.get(key);
    if (previous) this.claims.delete(previous);
    if (service) this.claims.add(service, isServed(service));
    if (service) this.#services.set(key, service);
    else this.#services.delete(key);
    this.#facts?.desired.delete(key);
  }

  replaceSlice(slice: ReadyNodes | undefined, previous?: ReadyNodes): void {
    if (previous) this.#slices.delete(previous.service, previous);
    if (slice) this.#slices.add(slice.service, slice);
    for (const changed of [slice, previous]) if (changed) this.#facts?.desired.delete(changed.service);
  }

  desiredOf(service: DirectService): DesiredAddresses {
    const endpointNodes = (): string[] =>
      [...new Set([...this.#slices.get(keyOf(service))].flatMap(({ nodes }) => nodes))].sort();
    return desiredOf(service, this.nodes, endpointNodes, this.policy);
  }

  /** The same, remembered: every younger Service on one of its ports asks for it. */
  desiredOfOlder(service: DirectService): DesiredAddresses {
    const { desired: known } = this.#current();
    const desired = known.get(keyOf(service)) ?? this.desiredOf(service);
    known.set(keyOf(service), desired);
    return desired;
  }

  #current(): NodeFacts {
    const nodes = this.#view();
    if (this.#facts?.nodes !== nodes) this.#facts = factsOf(nodes);
    return this.#facts;
  }
}

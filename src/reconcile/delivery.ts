// What the reconciler asks of a way to deliver addresses: kube-vip's annotation, or the status under `direct`.
import type { V1Service } from '@kubernetes/client-node';
import type { AddressList } from '../addresses/choose.ts';
import type { NodeView } from '../addresses/node-view.ts';
import type { Patch } from '../kube/watch-cache.ts';
import type { Notice, Reason } from '../model/reasons.ts';
import type { Service } from '../model/service.ts';
import type { Result } from '../runtime/controller.ts';
import type { RivalBackoff, Write } from '../runtime/rival-backoff.ts';

/** What one Service should have, and the write that gives it that. */
export interface Plan {
  outcome: Reason;
  notices: readonly Notice[];
  /** What it asked of the Nodes. Absent if it does not depend on them. */
  list: AddressList | undefined;
  /** The addresses before and after, as a comma-separated list. */
  from: string | undefined;
  to: string | undefined;
  /** Why they change, where the Nodes do not explain it. */
  cause?: string | undefined;
  /** Absent if the Service is right as it is. */
  patch: Patch | undefined;
  write: Write;
  /** Whoever wrote the stored addresses may have seen newer Nodes than we have, since a watch can stall unnoticed. */
  mayGoBackwards: boolean;
}

/** All that is remembered of one Service. It ends with the Service's UID, and with the term. */
export interface ServiceRecord<State> {
  readonly uid: string | undefined;
  readonly backoff: RivalBackoff;
  /** The delivery's own. */
  readonly state: Partial<State>;
  /** Writes that have failed in a row. */
  failures: number;
  /** Why the last write did not happen. */
  blocked?: 'Refused' | 'BackingOff' | undefined;
  /** The Nodes have settled since its write became due, so it waits no longer. */
  isDue?: boolean;
}

export interface Delivery<S extends Service, P extends Plan, State> {
  /** Writes nothing. Undefined if the Service is not, or no longer, ours. */
  plan(service: S, record: ServiceRecord<State>): P | undefined;
  /** Wraps `send`, which stores the plan's patch. */
  write?(
    service: S,
    plan: P,
    send: () => Promise<V1Service>,
    record: ServiceRecord<State>,
  ): Promise<V1Service>;
  /** Once the Service is as planned. `stored` is the reply to our write, if there was one. */
  afterWrite(
    service: S,
    plan: P,
    record: ServiceRecord<State>,
    stored: V1Service | undefined,
  ): Promise<Result & { notices?: readonly Notice[] }>;
  /** Once in each pause for a rival. */
  onBackOff?(service: S): Promise<void>;
  onForget?(key: string): Promise<void>;
  /** The other Services that have a port and an address in common with it. */
  overlapping(service: S): Iterable<string>;
  /** Changes with whatever its plans read of the Nodes, beyond their `list`. */
  nodesDigest?(nodes: NodeView): string;
}

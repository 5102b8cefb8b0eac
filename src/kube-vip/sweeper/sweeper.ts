// What is done for one stored Service, whether a watch or a single list brought it.
import type { V1Service } from '@kubernetes/client-node';
import { brief, causeOfChange } from '../../addresses/causes.ts';
import type { ClusterView } from '../../addresses/choose.ts';
import { decide, type Decision } from '../plan/decide.ts';
import { givingBack, LENT } from '../plan/managers.ts';
import { valueOf } from '../plan/service.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring, noteRefusal, Refusal } from '../../kube/errors.ts';
import { subjectOf, type EventRecorder } from '../../kube/events.ts';
import { pathOf, SERVICES } from '../../kube/paths.ts';
import { digest } from '../../model/digest.ts';
import { keyOf } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import { differing, lookup, type Edits } from '../../model/string-map.ts';
import { shareLists } from '../../reconcile/fresh-lists.ts';
import type { ServiceCache, StoredService } from './stored-service.ts';

/** As many as a bare client gains from. More would only queue in the API server. */
export const CONCURRENCY = 16;

export interface SweeperParts {
  client: KubeClient;
  policy: Policy;
  services: ServiceCache;
  /** The newest Nodes that have been heard of. */
  view: () => ClusterView;
  /** Lists the Nodes, and moves `view` on to them. */
  listNodes: () => Promise<void>;
  formerOwner?: (address: string) => string | undefined;
  events: EventRecorder;
  signal: AbortSignal;
  adopt?: boolean;
}

function inputsDigest({ list }: Decision): string {
  if (!list) return '';
  const { nodeQuery, candidates } = list.inputs;
  const isPlain = candidates.length === 0 && nodeQuery.selector === '' && nodeQuery.pool === undefined;
  return isPlain ? nodeQuery.families.join() : digest(JSON.stringify(list.inputs));
}

/** What was found when a Service was last left right. */
type Finding = Pick<Decision, 'reason' | 'value'> & Pick<StoredService, 'uid'> & { inputs: string };

export class Sweeper {
  readonly #parts: SweeperParts;
  readonly #freshList: () => Promise<void>;
  /** Versions of Services that we had read before the last list of the Nodes began. */
  readonly #olderThanNodes = new WeakSet<StoredService>();
  readonly #last = new Map<string, Finding>();

  constructor(parts: SweeperParts) {
    this.#parts = parts;
    this.#freshList = shareLists(async () => {
      const read = [...parts.services.items.values()];
      await parts.listNodes();
      for (const service of read) this.#olderThanNodes.add(service);
    }, parts.signal);
  }

  listNodes(): Promise<void> {
    return this.#freshList();
  }

  decide(service: StoredService): Decision {
    const { policy, view, adopt } = this.#parts;
    return decide({ service, stored: service, policy, cluster: view(), followsNodes: true, adopt });
  }

  /**
   * Whether a webhook may have seen newer Nodes than we have, since a watch can stall unnoticed. Then `listNodes` comes
   * before the write. The record alone cannot tell: a webhook that found the same addresses, or none, left it as it was.
   */
  isInDoubt(service: StoredService, decision: Decision): boolean {
    if (!decision.list || this.#olderThanNodes.has(service)) return false;
    return decision.isViewBehind || this.#lastOf(service)?.inputs !== inputsDigest(decision);
  }

  /** Whether a change of value makes up for a write that the webhook missed, rather than following the Nodes. */
  isRepair(service: StoredService, decision: Decision): boolean {
    const last = this.#lastOf(service);
    if (!decision.list) return decision.reason !== 'NamespaceNotWatched';
    if (!decision.wasOurs) return last === undefined || last.reason === 'Managed';
    return last !== undefined && last.inputs !== inputsDigest(decision);
  }

  /** Whether we would write what we had left there, which someone has changed on a way that passes no webhook. */
  isOverwritten(service: StoredService, { value }: Decision): boolean {
    const last = this.#lastOf(service);
    return last !== undefined && last.value === value;
  }

  /** Fails with 409 if anyone has changed the Service since we read it. Gives the cause, if the value changed. */
  async apply(service: StoredService, decision: Decision): Promise<string | undefined> {
    const { policy, client, signal } = this.#parts;
    const before = valueOf(service, policy);
    // Now, since the Nodes may move on during the write.
    const cause = before === decision.value ? undefined : this.#cause(before, decision);
    let stored = decision.edits.size > 0 ? await this.#write(service, decision.edits) : undefined;
    if (cause !== undefined) this.#announce(service, before, decision.value, cause);
    this.#last.set(keyOf(service), {
      uid: service.uid,
      reason: decision.reason,
      value: decision.value,
      inputs: inputsDigest(decision),
    });

    if (lookup(stored?.metadata?.annotations ?? service.annotations, LENT) === undefined) return cause;
    stored ??= await client.get<V1Service>(pathOf(SERVICES, service), { signal });
    const version = { ...service, resourceVersion: stored.metadata?.resourceVersion };
    // After a lost race the annotation is still there, and brings us back.
    await this.#parts.services.patch(version, { metadata: givingBack(stored) }, signal).catch(ignoring(409));
    return cause;
  }

  forget(key: string): void {
    this.#last.delete(key);
  }

  /** A Service that was deleted and made again has no past, even if we never saw it gone. */
  #lastOf(service: StoredService): Finding | undefined {
    const last = this.#last.get(keyOf(service));
    return last?.uid === service.uid ? last : undefined;
  }

  async #write(service: StoredService, edits: Edits): Promise<V1Service> {
    const { services, signal } = this.#parts;
    const annotations = Object.fromEntries(edits);
    const taken = service.applied?.filter(([, key]) => edits.get(key));
    if (taken?.length) annotations[LENT] = JSON.stringify(taken);
    const stored = await services.patch(service, { metadata: { annotations } }, signal).catch(noteRefusal);
    // A patch that a webhook reverts still succeeds.
    const [undone] = differing(stored.metadata?.annotations ?? {}, edits).keys();
    if (undone)
      throw new Refusal(`An admission webhook undid the change to ${undone}. Find it, and exempt nodevip.`);
    return stored;
  }

  #cause(before: string | undefined, { list, reason }: Decision): string {
    const { view, formerOwner } = this.#parts;
    return list ? causeOfChange(before, list, view().nodes, formerOwner) : reason;
  }

  #announce(
    service: StoredService,
    before: string | undefined,
    value: string | undefined,
    cause: string,
  ): void {
    const [{ events }, subject] = [this.#parts, subjectOf(SERVICES, service)];
    if (value === undefined) events.normal(subject, 'ValueRemoved', `Removed ${brief(before)}: ${cause}`);
    else events.normal(subject, 'ValueChanged', `Changed from ${brief(before)} to ${brief(value)}: ${cause}`);
  }
}

import type { V1EndpointSlice } from '@kubernetes/client-node';
import { keyOf } from '../../model/names.ts';
import type { Service } from '../../model/service.ts';
import { listSlices, type NudgeParts } from './nudge.ts';

const POLL_MS = 10_000;
/** With many Services each is polled less often, so that together they make five calls a second. */
const POLL_MS_PER_SERVICE = 200;

const readyNodesIn = ({ endpoints }: V1EndpointSlice): string[] =>
  (endpoints ?? []).flatMap(({ nodeName, conditions }) =>
    conditions?.ready === false ? [] : (nodeName ?? []),
  );

/**
 * The Nodes with a ready pod, for the few Services with the policy Local. They are polled, since a watch would bring
 * every EndpointSlice of the cluster.
 */
export class EndpointNodes {
  readonly #parts: NudgeParts;
  readonly #known = new Map<string, { nodes: string[]; expiresAt: number }>();

  constructor(parts: NudgeParts) {
    this.#parts = parts;
  }

  /** No Nodes if they cannot all be read, as in an install without the right. */
  async of(service: Service): Promise<{ nodes: string[]; expiresAt: number }> {
    const known = this.#known.get(keyOf(service));
    if (known && known.expiresAt > performance.now()) return known;
    const slices = await listSlices(this.#parts, service).catch(() => undefined);
    const fresh = {
      nodes: slices && !('continue' in (slices.metadata ?? {})) ? slices.items.flatMap(readyNodesIn) : [],
      expiresAt: performance.now() + Math.max(POLL_MS, this.#known.size * POLL_MS_PER_SERVICE),
    };
    this.#known.set(keyOf(service), fresh);
    return fresh;
  }

  forget(key: string): void {
    this.#known.delete(key);
  }
}

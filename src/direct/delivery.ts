// `direct` under the shared reconciler.
import { hasStatus, ignoring, Refusal } from '../kube/errors.ts';
import { keyOf } from '../model/names.ts';
import type { Delivery, Plan, ServiceRecord } from '../reconcile/delivery.ts';
import { Companions } from './exposure/companions.ts';
import type { WriterParts } from './exposure/parts.ts';
import { contested, decideStatus, type StatusDecision } from './plan/decide.ts';
import { bareWithdrawal, conditionFor, statusPatch } from './plan/patch.ts';
import { directName } from './plan/policy.ts';
import { isMarked, type DirectService } from './plan/service.ts';

export interface DirectPlan extends Plan {
  decision: StatusDecision;
}

export interface DirectState {
  /** Whether the stored addresses have been found right, or put right, in this term. */
  isVerified: boolean;
  /** When an address that it is published on was first found on no Node. */
  orphanedAt: number | undefined;
}

export interface DeliveryParts extends WriterParts {
  recordOf: (key: string) => ServiceRecord<DirectState> | undefined;
}

/** Long enough for a Node to register again. A provider may then give its address to someone else. */
const HOLD_MS = 5 * 60_000;
/** One Node on which the agent cannot run must not keep every new Service waiting. */
const REPORT_PATIENCE_MS = 2 * 60_000;
/** Before an address goes without its successor, which may cost the Service its claim. */
const PATIENT_TRIES = 6;

export const concernsUs = (service: DirectService | undefined): boolean =>
  service !== undefined && (!service.outOfScope || isMarked(service));

function planOf(service: DirectService, decision: StatusDecision, state: Partial<DirectState>): DirectPlan {
  const { ingress, ports, authors } = service;
  const { action, outcome, notices, addresses, desired, claim, cause } = decision;
  return {
    decision,
    outcome,
    notices,
    cause,
    list: desired?.list,
    from: ingress.toSorted().join(),
    to: addresses.toSorted().join(),
    patch: statusPatch(service, decision, new Date()),
    write: {
      part: 'the status',
      goal: [action, addresses, ports, claim, conditionFor(decision)],
      rival: authors.ingress,
    },
    mayGoBackwards: ingress.length > 0 && !state.isVerified,
  };
}

export function directDelivery(parts: DeliveryParts): Delivery<DirectService, DirectPlan, DirectState> {
  const { cluster, services, recordOf } = parts;
  const { signal } = parts.term;
  const manager = directName(cluster.policy);
  const isBlocked = (service: DirectService): boolean => recordOf(keyOf(service))?.blocked !== undefined;
  /** By Node: until when its first report is waited for. */
  let awaited = new Map<string, number>();
  let unreported: readonly string[] | undefined;

  function awaitedNode(now: number): [name: string, until: number] | [] {
    if (unreported !== cluster.unreported) {
      unreported = cluster.unreported;
      awaited = new Map(unreported.map((name) => [name, awaited.get(name) ?? now + REPORT_PATIENCE_MS]));
    }
    for (const entry of awaited) if (entry[1] > now) return entry;
    return [];
  }

  function decide(service: DirectService): StatusDecision {
    const [now, record] = [performance.now(), recordOf(keyOf(service))];
    const orphanedAt = record?.uid === service.uid ? record?.state.orphanedAt : undefined;
    const isHoldOver = now - (orphanedAt ?? now) >= HOLD_MS;
    return decideStatus(service, cluster, { isBlocked, isHoldOver, awaitedNode: awaitedNode(now)[0] });
  }

  const companions = new Companions(parts, decide);

  /** A Service's owner can make a whole write fail for ever, by constant edits or by filling the object. Not this one. */
  async function withdrawRegardless(service: DirectService, { addresses }: StatusDecision): Promise<void> {
    const newest = services.items.get(keyOf(service));
    const dropped = service.ingress.filter((text) => !addresses.includes(text));
    const status = newest && bareWithdrawal(newest, dropped);
    const [anyVersion, metadata] = [{ ...service, resourceVersion: undefined }, { uid: service.uid }];
    if (status)
      await services
        .patch(anyVersion, { metadata, status }, signal, manager)
        .catch(ignoring(400, 403, 422, 500));
  }

  return {
    plan(service, { state }) {
      if (!concernsUs(service)) return undefined;
      const now = performance.now();
      const decision = decide(service);
      companions.notePlan(service, decision);
      const isOrphaned = decision.hasOrphan || decision.cause === 'HoldEnded';
      state.orphanedAt = isOrphaned ? (state.orphanedAt ?? now) : undefined;
      return planOf(service, decision, state);
    },

    async write(service, { decision }, send, { failures }) {
      cluster.claims.reserve(service, [...decision.addresses, ...(decision.claim?.nodes ?? [])]);
      return send().catch(async (error: unknown) => {
        // After any other failure the write may have been stored, so the places stay reserved.
        if (!(error instanceof Refusal) && !hasStatus(error, 404, 409)) throw error;
        cluster.claims.unreserve(keyOf(service));
        const isUrgent = decision.cause !== undefined || decision.action === 'withdraw';
        if (failures >= (isUrgent ? 1 : PATIENT_TRIES)) await withdrawRegardless(service, decision);
        throw error;
      });
    },

    async afterWrite(service, { list, notices }, { state }) {
      cluster.claims.unreserve(keyOf(service));
      state.isVerified ||= list !== undefined;
      const now = performance.now();
      const [, reportsDue] = notices.some(({ reason }) => reason === 'AwaitingAgent') ? awaitedNode(now) : [];
      const next = Math.min(reportsDue ?? Infinity, (state.orphanedAt ?? Infinity) + HOLD_MS);
      return { requeueAfterMs: next < Infinity ? Math.max(next - now, 0) + 1 : undefined };
    },

    async onBackOff(service) {
      const patch = statusPatch(service, contested(service), new Date());
      if (patch) await services.patch(service, patch, signal, manager);
    },

    onForget: async (key) => cluster.claims.unreserve(key),
    overlapping: (service) => cluster.claims.overlapping(service),
    nodesDigest: () => cluster.nodesDigest,
  };
}

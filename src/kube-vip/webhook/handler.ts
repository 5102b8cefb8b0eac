// An admission request in, a patch and warnings out. It knows nothing of HTTP, calls no API and changes nothing.
import type { V1Service } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { ClusterView } from '../../addresses/choose.ts';
import { decide, type DecisionInput } from '../plan/decide.ts';
import { slimAnnotated } from '../plan/service.ts';
import { conflictWarnings } from '../../ports/conflicts.ts';
import type { PortIndex } from '../../ports/port-index.ts';
import { FIELD_MANAGER, keyOf } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import type { Notice } from '../../model/reasons.ts';
import type { Service } from '../../model/service.ts';
import { quote } from '../../model/text.ts';
import { OVER_BUDGET, type NamespaceBudget } from '../../reconcile/namespace-budget.ts';
import { isPatchable, jsonPatch, type AdmissionRequest, type AdmissionResponse } from './review.ts';

export interface HandlerParts {
  policy: Policy;
  cluster: () => ClusterView | undefined;
  ports: PortIndex;
  budget: Pick<NamespaceBudget<Service>, 'fits'>;
  /** Called when we undo the value that an update brings. */
  onOverruled: (service: Service, writer: string) => void;
  /** With no sweeper running, the webhook has to move values itself. */
  followsNodes: boolean;
  log: Logger;
}

export interface Answer extends AdmissionResponse {
  outcome: 'patched' | 'unchanged' | 'unreadable';
}

export type Handler = (request: AdmissionRequest) => Answer;

function isForUs({ kind, subResource, operation, options }: AdmissionRequest): boolean {
  if (kind?.kind !== 'Service' || kind.group || subResource) return false;
  // A person's `nodevip sweep` is not exempt as our ServiceAccount is, and we would put back the value that it replaces.
  return operation === 'CREATE' || (operation === 'UPDATE' && options?.fieldManager !== FIELD_MANAGER);
}

const isReplacement = ({ reason }: Notice): boolean => reason === 'ValueReplaced';

function writerIn({ options, userInfo }: AdmissionRequest): string {
  const [manager, user] = [options?.fieldManager, userInfo?.username].map((name) =>
    typeof name === 'string' ? quote(name, 100) : undefined,
  );
  return `${user ?? 'Someone'}${manager ? ` (field manager ${manager})` : ''}`;
}

function servicesIn(
  { object, oldObject, operation, namespace }: AdmissionRequest,
  policy: Policy,
): Pick<DecisionInput, 'service' | 'stored'> & { object: V1Service } {
  const old = operation === 'UPDATE' ? (oldObject ?? null) : undefined;
  if (!isPatchable(object) || !(old === undefined || isPatchable(old)))
    throw new Error('it is not shaped like a Service');
  const service = slimAnnotated(object, policy);
  if (typeof namespace === 'string') service.namespace ||= namespace;
  return { object, service, stored: old && slimAnnotated(old, policy) };
}

function admit(
  { policy, cluster, ports, budget, onOverruled, followsNodes, log }: HandlerParts,
  request: AdmissionRequest,
): Answer {
  const { operation, dryRun } = request;
  if (!isForUs(request)) return { outcome: 'unchanged' };
  const { object, service, stored } = servicesIn(request, policy);
  if (!budget.fits(service)) service.exceeds = OVER_BUDGET;
  const { reason, value, edits, list, warnings, wasOurs } = decide({
    service,
    stored,
    policy,
    cluster: cluster(),
    followsNodes,
  });
  if (!dryRun && wasOurs && warnings.some(isReplacement)) onOverruled(service, writerIn(request));
  const clashes = list ? conflictWarnings(ports, service, value) : [];
  // At any higher level this line would cost a sixth of the throughput.
  if (log.isLevelEnabled('debug'))
    log.debug({ service: keyOf(service), operation, dryRun, reason, value }, 'Reviewed');
  return {
    outcome: edits.size > 0 ? 'patched' : 'unchanged',
    patch: edits.size > 0 ? jsonPatch(object, edits) : undefined,
    warnings: [...warnings, ...clashes].map((warning) => `nodevip: ${warning.message} [${warning.reason}]`),
  };
}

/** Whatever goes wrong, the request is allowed as it is. */
export function createHandler(parts: HandlerParts): Handler {
  return (request) => {
    try {
      return admit(parts, request);
    } catch (error) {
      parts.log.warn({ uid: request.uid.slice(0, 64), err: error }, 'Allowed an unreadable object unchanged');
      return { outcome: 'unreadable' };
    }
  };
}

import { whyOutOfScope } from '../model/scope.ts';
import { DIRECT_CLASS } from '../direct/plan/policy.ts';
import { isMarked } from '../direct/plan/service.ts';
import { OUR_PREFIX } from '../model/names.ts';
import type { Assessment, ServiceRequest } from './assessment.ts';
import type { ListedService, Snapshot } from './snapshot.ts';
import { assessAnnotated } from './deliveries/kube-vip.ts';
import { assessDirect } from './deliveries/direct.ts';

/** Without a webhook, only `direct` could take a Service that names no other controller of ours. */
function isForDirect(service: ListedService, { policy, mode }: Snapshot): boolean {
  const { loadBalancerClass, direct } = service;
  if (loadBalancerClass?.startsWith(OUR_PREFIX)) return loadBalancerClass === DIRECT_CLASS;
  if (mode.noWebhook || !direct.outOfScope) return true;
  return isMarked(direct) && whyOutOfScope(service, policy) !== undefined;
}

/** Asks, of each request, the controller that would serve it. */
export function assess(requests: readonly ServiceRequest[], snapshot: Snapshot): Assessment[] {
  const those = (isDirect: boolean): ServiceRequest[] =>
    requests.filter(({ service }) => isForDirect(service, snapshot) === isDirect);
  const conclusions = new Map([
    ...assessAnnotated(those(false), snapshot),
    ...assessDirect(those(true), snapshot),
  ]);
  return requests.flatMap((request) => {
    const [{ service, stored }, conclusion] = [request, conclusions.get(request)];
    if (!conclusion) return [];
    const { choice, findings: found, ...outcome } = conclusion;
    const { namespace, name, generateName = '' } = service;
    const summary = { namespace, name: name || generateName, ...outcome, announced: stored?.ingress ?? [] };
    // The remedy for a file is to edit it.
    const findings = service === stored ? found : found.map((finding) => ({ ...finding, commands: [] }));
    return { service, stored, choice, summary, findings };
  });
}

// What another load balancer, or an install that is gone, does to the Services.
import { DIRECT_SUFFIX } from '../../direct/plan/policy.ts';
import { isMarked } from '../../direct/plan/service.ts';
import { CLEANUP_FINALIZER } from '../../direct/plan/servicelb.ts';
import { isDnsLabel } from '../../model/names.ts';
import { whyOutOfScope } from '../../model/scope.ts';
import { fitList, LIST_ROOM } from '../../model/text.ts';
import { shellWord } from '../access.ts';
import { objectOf, problem, refTo, type Finding } from '../finding.ts';
import { commandOn } from '../remedies.ts';
import type { Snapshot } from '../snapshot.ts';
import { SERVICE_LB_LABEL } from '../surroundings.ts';

export function serviceLbFindings(snapshot: Snapshot): Finding[] {
  const { surroundings, evidence, services, policy, mode, direct, kubectl } = snapshot;
  const { state, detail } = surroundings.serviceLb;
  if (state === 'leftOver') {
    const sets = evidence.daemons?.filter(({ program }) => program === 'svclb') ?? [];
    const commands = [...new Set(sets.map(({ namespace }) => namespace))].map(
      (namespace) => `${kubectl} -n ${namespace} delete daemonsets -l ${SERVICE_LB_LABEL}`,
    );
    return [problem('ServiceLBLeftOver', refTo('ServiceLB'), `it ${detail}`, commands)];
  }
  const isServing =
    direct.deployment === 'read' ||
    (!mode.noWebhook && services.some((service) => !whyOutOfScope(service, policy)));
  return state === 'on' && isServing ? [problem('ServiceLBOn', refTo('ServiceLB'), `it ${detail}`)] : [];
}

/** For the Services that `direct` has never written to, such as kube-vip's. Its own findings cover the rest. */
export function stuckFindings({ services, surroundings, kubectl }: Snapshot): Finding[] {
  if (!['off', 'leftOver'].includes(surroundings.serviceLb.state)) return [];
  const patch = shellWord(
    JSON.stringify({ metadata: { '$deleteFromPrimitiveList/finalizers': [CLEANUP_FINALIZER] } }),
  );
  return services
    .filter(({ isDeleting, direct }) => isDeleting && direct.otherFinalizers && !isMarked(direct))
    .map((service) =>
      problem('DeletionStuck', objectOf(service), `ServiceLB left the finalizer ${CLEANUP_FINALIZER}`, [
        commandOn(kubectl, objectOf(service), 'patch', '-p', patch),
      ]),
    );
}

/** `helm uninstall` cannot know what the controller wrote, and kube-proxy goes on serving it. */
export function abandonedFindings({ services, policy, direct, configMap, nodevip }: Snapshot): Finding[] {
  if (direct.deployment !== 'absent') return [];
  return services.flatMap((service) => {
    const { publisher, ingress, ports } = service;
    if (publisher === undefined || ingress.length === 0) return [];
    const name = publisher.endsWith(DIRECT_SUFFIX) ? publisher.slice(0, -DIRECT_SUFFIX.length) : policy.name;
    // One of another name may be at work, unless there is no install at all.
    if (!isDnsLabel(name) || (name !== policy.name && configMap !== 'absent')) return [];
    const flags = [
      ...(name === 'nodevip' ? [] : [`--name=${name}`]),
      ...(policy.systemNamespace === 'nodevip-system'
        ? []
        : [`--system-namespace=${policy.systemNamespace}`]),
    ];
    const message = `it still takes ${fitList(ports, LIST_ROOM)} on ${fitList(ingress, LIST_ROOM)}`;
    return problem('LeftPublished', objectOf(service), message, [
      [nodevip, 'direct --cleanup', ...flags].join(' '),
    ]);
  });
}

import { isForKubeVip } from '../../kube-vip/plan/announcements.ts';
import { lacksAgent } from '../../kube-vip/plan/guard.ts';
import type { Reason } from '../../model/reasons.ts';
import { whyOutOfScope } from '../../model/scope.ts';
import type { Access } from '../access.ts';
import type { Snapshot } from '../snapshot.ts';
import { preview, type PreviewRow } from './preview.ts';
import { propose, type Proposal, type Situation } from './steps.ts';

/** Part of `status -o json`. */
export interface Next extends Pick<Proposal, 'delivery' | 'hints' | 'steps'> {
  preview: PreviewRow[];
  /** The reasons of the findings that the steps end. Their own remedies would lead another way. */
  ends: Reason[];
}

/** As the chart's defaults leave it: a webhook that no Service has opted in to. */
function isFresh({ configMap, direct, mode, policy, services, hasAllServices }: Snapshot): boolean {
  if (configMap !== 'read' || direct.deployment !== 'absent' || mode.noWebhook || !isForKubeVip(policy))
    return false;
  const isInUse = services.some((service) => service.records.length > 0 || !whyOutOfScope(service, policy));
  return hasAllServices && !isInUse;
}

/** Straight after the install, the remedies of the findings would opt in to kube-vip whatever the network. */
function awaitAgents({ snapshot, isFloating }: Situation): Proposal['steps'] {
  const { policy, cluster, nodevip } = snapshot;
  if (!policy.requireAgent || !cluster?.nodes.nodes.some(lacksAgent)) return [];
  const text = 'No agent has reported yet, so the network is unknown. Once their pods run, ask again.';
  return [{ text, commands: [`${nodevip} status${isFloating ? ' --floating' : ''}`] }];
}

/** Null once the install serves anything. */
export async function findNext(access: Access, situation: Situation): Promise<Next | null> {
  const { snapshot } = situation;
  if (!isFresh(snapshot)) return null;
  const proposal = propose(situation);
  const { delivery, hints, steps } = proposal;
  const ends: Reason[] = ['NodeNotSelected', 'NotSelected', 'NoExternalIP'];
  if (!snapshot.cluster?.nodes.nodes.some(({ report }) => report)) {
    const waiting = awaitAgents(situation);
    return waiting.length > 0 ? { delivery, hints: [], steps: waiting, preview: [], ends } : null;
  }
  if (delivery === 'direct') ends.push('InternalIP', 'OnInterface');
  if (delivery === 'direct' && snapshot.surroundings.kubeVip.state !== 'on') ends.push('InternalIPInStatus');
  return {
    delivery,
    hints,
    steps,
    preview: steps.length > 0 ? await preview(access, snapshot, proposal) : [],
    ends,
  };
}

// What a sweep would damage because it was started with the wrong idea of the install.
import type { V1Service } from '@kubernetes/client-node';
import { readOwners } from '../kube-vip/plan/ownership.ts';
import { pauseSetting, whyOutOfScope } from '../model/scope.ts';
import { slimAnnotated, type AnnotatedService } from '../kube-vip/plan/service.ts';
import { liveHolder, type Lease } from '../kube/lease.ts';
import { LEASES, SERVICES } from '../kube/paths.ts';
import { keyOf } from '../model/names.ts';
import type { Policy } from '../model/policy.ts';
import { formatSelector } from '../model/selector.ts';
import { fitList } from '../model/text.ts';
import type { Access } from './access.ts';
import { groupBy } from './finding.ts';
import { installNamed } from './installs.ts';

export interface Intent {
  policy: Policy;
  namespace: string | undefined;
  adopt: boolean;
  /** Neither an install nor the user said which Services are ours. */
  isScopeGuessed: boolean;
}

const LIST_ROOM = 80;

async function liveOwners(
  access: Access,
  services: readonly AnnotatedService[],
  policy: Policy,
): Promise<string[]> {
  const taken = services.filter((service) => !whyOutOfScope(service, policy));
  const hazards: string[] = [];
  for (const [key, owned] of groupBy(taken, (service) => readOwners(service, service, policy).rival)) {
    const owner = installNamed(key ?? '');
    const lease = owner && (await access.get<Lease>(LEASES, owner));
    if (owner && lease === undefined)
      access.say(`Could not make sure that the install ${keyOf(owner)} is gone.`);
    if (!owner || !liveHolder(lease ?? undefined, Date.now())) continue;
    hazards.push(
      `The install ${keyOf(owner)} is running, and --adopt would take ${fitList(owned.map(keyOf), LIST_ROOM)} from it. ` +
        `To sweep for it, run: nodevip sweep --name ${owner.name} --system-namespace ${owner.namespace}`,
    );
  }
  return hazards;
}

function stripped(services: readonly AnnotatedService[], policy: Policy): string[] {
  const losing = services.filter((service) => {
    const { state } = readOwners(service, service, policy).ownership;
    return state === 'moved' || (state === 'ours' && whyOutOfScope(service, policy));
  });
  if (losing.length === 0) return [];
  return [
    `There is no install to read the settings from, and the defaults would remove the value of ${fitList(losing.map(keyOf), LIST_ROOM)}. ` +
      `Give the settings that the install had or, if the defaults are right, --service-selector '${formatSelector(policy.serviceSelector)}'.`,
  ];
}

/** A sentence for each, with the way on. */
export async function sweepHazards(
  access: Access,
  { policy, namespace, adopt, isScopeGuessed }: Intent,
): Promise<string[]> {
  if (!adopt && !isScopeGuessed) return [];
  const slim = (raw: V1Service): AnnotatedService => slimAnnotated(raw, policy);
  const { items } = await access.list({ resource: SERVICES, namespace, slim });
  const services = [...items.values()].filter(
    (service) => service.records.length > 0 && !service.isDeleting && pauseSetting(service) !== 'on',
  );
  return [
    ...(adopt ? await liveOwners(access, services, policy) : []),
    ...(isScopeGuessed ? stripped(services, policy) : []),
  ];
}

// The controllers that a chart value turns on. Each is a Deployment and a Lease named after the install.
import { CLASS_OWNERS } from '../../model/spelling.ts';
import { keyOf } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import type { Access } from '../access.ts';
import type { Assessment } from '../assessment.ts';
import { isProblem, objectOf, problem, type Finding } from '../finding.ts';
import { readWorkload, type Check, type Workload } from './check.ts';
import { checkVersion } from './version.ts';
import { checkLeader, checkReplicas } from './workloads.ts';

const CONTROLLERS = ['cilium-egress', ...CLASS_OWNERS];

export interface OptionalController {
  name: string;
  workload: Workload;
}

export function readControllers(access: Access, policy: Policy): Promise<OptionalController[]> {
  return Promise.all(
    CONTROLLERS.map(async (name) => {
      const named = { namespace: policy.systemNamespace, name: `${policy.name}-${name}` };
      return { name, workload: await readWorkload(access, named) };
    }),
  );
}

export function checkController({ name, workload }: OptionalController, kubectl: string): Check[] {
  if (!workload.deployment) return [];
  return [
    ...checkVersion(`${name} version`, workload),
    checkReplicas(`${name} replicas`, workload, kubectl),
    checkLeader(`${name} leader`, workload, kubectl),
  ];
}

export function controllerFindings(
  { service, choice, findings }: Assessment,
  { workload }: OptionalController,
  kubectl: string,
): Finding[] {
  const object = objectOf(service);
  if (findings.some(({ reason }) => reason === 'ControllerNotInstalled')) return [];
  if (workload.deployment === null)
    return [problem('ControllerNotInstalled', object, `there is no Deployment ${keyOf(workload)}`)];
  // Where we can work out the controller's decision, other findings say more.
  if (choice || findings.some((finding) => isProblem(finding) || finding.reason === 'Paused')) return [];
  if (service.isDeleting || service.ingress.length > 0 || service.hasHostname) return [];
  const describe = `${kubectl} -n ${service.namespace} describe service ${service.name}`;
  return [problem('AddressPending', object, 'status.loadBalancer is empty', [describe])];
}

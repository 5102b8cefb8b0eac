import type { V1Service } from '@kubernetes/client-node';
import { slimOfClass, type ClassRule, type ClassService } from '../../model/class-scope.ts';
import { CLASS, FINALIZER } from './naming.ts';

/** What the plan needs of a Service. */
export interface ProxiedService extends ClassService {
  clusterIP: string;
  hasSourceRanges: boolean;
  externalIPs: readonly string[];
}

export function slimProxied(raw: V1Service, rule: ClassRule): ProxiedService {
  const { clusterIP = '', loadBalancerSourceRanges = [], externalIPs = [] } = raw.spec ?? {};
  const service = slimOfClass(raw, { class: CLASS, finalizer: FINALIZER }, rule);
  return { ...service, clusterIP, hasSourceRanges: loadBalancerSourceRanges.length > 0, externalIPs };
}

export function tcpPorts({ ports }: ProxiedService): number[] {
  return ports.filter((port) => port.endsWith('/TCP')).map((port) => parseInt(port));
}

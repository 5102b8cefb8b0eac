// What the plan needs of Services and policies.
import type { KubernetesObject, V1LabelSelector, V1Service } from '@kubernetes/client-node';
import { canonicalTexts } from '../../model/address.ts';
import { annotationPath, INGRESS, othersLastWrite } from '../../model/managers.ts';
import { slimService, type Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';

export const OPT_IN = 'kube-vip.io/cilium-egress-watcher';
export const VIP_HOST = 'kube-vip.io/vipHost';
/** On a policy: the latest `announcedAt` of its Services. */
export const ANNOUNCED_AT = 'nodevip.io/announced-at';

/** A Service that opted in. */
export interface VipService extends Pick<Service, 'namespace' | 'name' | 'uid'> {
  /** Canonical. */
  addresses: readonly string[];
  /** Any text: tenants can write it. */
  host: string | undefined;
  /** When kube-vip last wrote either, which it does once the address is on the Node. */
  announcedAt: string | undefined;
}

/** It is written back whole, with any fields that a later Cilium adds. */
export interface Gateway {
  nodeSelector?: Pick<V1LabelSelector, 'matchLabels' | 'matchExpressions'>;
  egressIP?: string;
  interface?: string;
}

export interface GatewayFields {
  egressGateway?: Gateway;
  egressGateways?: Gateway[];
}

export interface RawEgressPolicy extends KubernetesObject {
  spec?: GatewayFields;
}

export interface EgressPolicy {
  name: string;
  uid: string | undefined;
  resourceVersion: string | undefined;
  /** Those that Cilium uses, and whether they are the list, which overrides the single one. */
  gateways: readonly Gateway[];
  isList: boolean;
  /** Their egress IPs, canonical. */
  addresses: readonly string[];
  announcedAt: string | undefined;
  /** Who else last set the gateways. */
  rival: string | undefined;
}

export function slimVipService(raw: V1Service): VipService | undefined {
  const { namespace, name, uid, annotations, ingress } = slimService(raw, {
    annotations: [OPT_IN, VIP_HOST],
  });
  if (annotations[OPT_IN]?.trim().toLowerCase() !== 'true') return undefined;
  const addresses = canonicalTexts(ingress);
  const announcedAt = othersLastWrite(raw.metadata, [INGRESS, annotationPath(VIP_HOST)])?.time;
  return { namespace, name, uid, addresses, host: annotations[VIP_HOST]?.trim() || undefined, announcedAt };
}

export function slimEgressPolicy({ metadata = {}, spec = {} }: RawEgressPolicy): EgressPolicy {
  const { name = '', uid, resourceVersion } = metadata;
  const { egressGateway, egressGateways = [] } = spec;
  const isList = egressGateways.length > 0;
  const gateways = isList || !egressGateway ? egressGateways : [egressGateway];
  const addresses = canonicalTexts(gateways.map(({ egressIP }) => egressIP ?? ''));
  const announcedAt = lookup(metadata.annotations, ANNOUNCED_AT);
  const path = isList ? ['f:spec', 'f:egressGateways'] : ['f:spec', 'f:egressGateway', 'f:nodeSelector'];
  const rival = othersLastWrite(metadata, [path])?.manager;
  return { name, uid, resourceVersion, gateways, isList, addresses, announcedAt, rival };
}

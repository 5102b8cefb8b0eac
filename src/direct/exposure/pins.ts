// The addresses that a Service is pinned to, in any load balancer's spelling.
import type { V1Service } from '@kubernetes/client-node';
import { splitAddresses } from '../../model/address.ts';
import { OUR_PREFIX, PIN_KEYS } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import { lookup } from '../../model/string-map.ts';
import { shorten } from '../../model/text.ts';
import { KUBE_VIP_LIST } from '../plan/policy.ts';

export interface Pin {
  /** As it was written. */
  text: string;
  source: string;
}

/** MetalLB and kube-vip differ in one capital, and a pin that is passed over leaves the Service on every address. */
const IS_PIN = new RegExp(`^(${[...PIN_KEYS, KUBE_VIP_LIST].join('|').replaceAll('.', '\\.')})$`, 'i');

/** As many as a Service can be published on. To pass over the rest only narrows it further. */
const MAX_PINS = 64;

export function pinsOf({ metadata, spec }: V1Service, { includeLoadBalancerIp }: Policy): Pin[] {
  const annotations = metadata?.annotations ?? {};
  // Beside the webhook's record, kube-vip's annotation is a list that nodevip wrote.
  const isOurList = (): boolean =>
    Object.keys(annotations).some((key) => key.startsWith(`${OUR_PREFIX}owner-`));
  const keys = Object.keys(annotations).filter(
    (key) => IS_PIN.test(key) && !(key === KUBE_VIP_LIST && isOurList()),
  );
  const written = keys.map((source) => ({ source, value: lookup(annotations, source) }));
  // That setting makes the field an extra address.
  if (!includeLoadBalancerIp) written.unshift({ source: 'spec.loadBalancerIP', value: spec?.loadBalancerIP });
  return written
    .flatMap(({ source, value }) =>
      value
        ? splitAddresses(value)
            .slice(0, MAX_PINS)
            .map((text) => ({ text: shorten(text, 48), source }))
        : [],
    )
    .slice(0, MAX_PINS);
}

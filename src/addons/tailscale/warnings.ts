// What is wrong with a Service or its proxy, for Events. Pure.
import { callsForRelease, WHY_NOT_OURS } from '../../model/class-scope.ts';
import type { Notice } from '../../model/reasons.ts';
import { shorten } from '../../model/text.ts';
import { AUTH_KEY, proxyName } from './naming.ts';
import { planService } from './plan.ts';
import type { Proxy } from './proxy.ts';
import { TAILNET_RANGES, type AuthKeyState } from './secrets.ts';
import type { ProxiedService } from './service.ts';

export interface Surroundings {
  proxyNamespace: string;
  authKey: AuthKeyState;
}

function* aboutSpec({ ports, hasSourceRanges }: ProxiedService): Generator<Notice> {
  const others = ports.filter((port) => !port.endsWith('/TCP'));
  if (others.length > 0) {
    const listed = shorten(others.join(', '), 200);
    yield { reason: 'UnsupportedProtocol', message: `The proxy forwards TCP only, so not ${listed}` };
  }
  if (hasSourceRanges) {
    const message = "loadBalancerSourceRanges has no effect here. Use the tailnet's access rules";
    yield { reason: 'SourceRangesIgnored', message };
  }
}

function* aboutAuthKey({ proxyNamespace, authKey }: Surroundings): Generator<Notice> {
  const where = `key ${AUTH_KEY.key} of the Secret ${proxyNamespace}/${AUTH_KEY.name}`;
  if (authKey === 'missing')
    yield {
      reason: 'AuthKeyMissing',
      message: `The proxy cannot start until the ${where} holds an auth key`,
    };
  if (authKey === 'untidy') {
    const message = `The ${where} contains a newline, a space or a byte order mark. Store the auth key alone`;
    yield { reason: 'AuthKeyMalformed', message };
  }
}

function* aboutProxy(service: ProxiedService, proxy: Proxy, namespace: string): Generator<Notice> {
  const name = proxyName(service);
  if (proxy.Deployment?.trouble && !proxy.Deployment.isReady) {
    const remedy = `See kubectl -n ${namespace} logs deployment/${name}`;
    const message = `The proxy is not ready: ${shorten(proxy.Deployment.trouble, 500).replace(/\.$/, '')}. ${remedy}`;
    yield { reason: 'ProxyNotReady', message };
  }
  if (proxy.Secret?.device?.addresses.length === 0) {
    const message = `device_ips in the Secret ${namespace}/${name} lists no address in ${TAILNET_RANGES.join(' or ')}`;
    yield { reason: 'InvalidAddress', message };
  }
}

export function warningsFor(service: ProxiedService, proxy: Proxy, surroundings: Surroundings): Notice[] {
  const { scope } = service;
  if (callsForRelease(scope)) return [];
  const plan = planService(service, proxy);
  if (scope !== 'Ours') {
    const message = `The proxy is kept as it is but no longer updated, because ${WHY_NOT_OURS[scope]}`;
    return service.hasFinalizer && plan === 'leave' ? [{ reason: 'NotClaimed', message }] : [];
  }
  if (plan !== 'provide') return [...aboutSpec(service)];
  return [
    ...aboutSpec(service),
    ...aboutAuthKey(surroundings),
    ...aboutProxy(service, proxy, surroundings.proxyNamespace),
  ];
}

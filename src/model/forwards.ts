// The ports that `direct` asks an agent to have its router forward, in an annotation of the Node.
import type { StringMap } from './string-map.ts';

/** On a Service. */
export const FORWARD = 'nodevip.io/forward';

const FORWARDS_PREFIX = 'forwards.nodevip.io/';

/** On a Node. Each install has its own, so that two never fight over one. */
export const forwardsKey = ({ name }: { name: string }): string => FORWARDS_PREFIX + name;

/** For one Node. Each is renewed every few seconds, and routers are slow. */
export const MAX_FORWARDS = 64;

export interface Port {
  number: number;
  protocol: 'TCP' | 'UDP';
}

/** Reads `80/TCP`. No router forwards SCTP. */
export function parsePort(text: string): Port | undefined {
  const [, digits, protocol] = /^([1-9]\d{0,4})\/(TCP|UDP)$/.exec(text) ?? [];
  const number = Number(digits);
  return number <= 65535 ? { number, protocol: protocol as Port['protocol'] } : undefined;
}

export function readForwards(text: string): string[] {
  return [...new Set(text.split(',', MAX_FORWARDS).filter(parsePort))];
}

/** Of every install. */
export function allForwards(annotations: StringMap | undefined): string[] {
  const ours = Object.entries(annotations ?? {}).filter(([key]) => key.startsWith(FORWARDS_PREFIX));
  return readForwards(ours.map(([, text]) => text).join());
}

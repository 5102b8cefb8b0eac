// What k3s says of its built-in load balancer, ServiceLB.
import type { V1Node } from '@kubernetes/client-node';
import * as v from 'valibot';
import { lookup } from './string-map.ts';

/** The field manager of every controller inside k3s, ServiceLB among them. */
export const K3S_MANAGER = 'k3s';

/** Its command line, with the config file worked in and `--flag=value` as two words. */
const NODE_ARGS = 'k3s.io/node-args';
const ARGS = v.pipe(v.string(), v.parseJson(), v.array(v.string()));

/** Undefined unless the Node is a k3s server. Arguments that cannot be read leave it on, as it is by default. */
export function runsServiceLb({ metadata }: V1Node): boolean | undefined {
  const text = lookup(metadata?.annotations, NODE_ARGS);
  if (!text?.includes('"server"')) return undefined;
  const parsed = v.safeParse(ARGS, text);
  if (!parsed.success) return true;
  const args = parsed.output;
  // Only switches such as --debug can come before the command.
  if (args.find((word) => word === 'server' || word === 'agent') !== 'server') return undefined;
  const disabled = args.filter((_, index) => /^--?disable$/.test(args[index - 1] ?? ''));
  return !disabled.some((list) => list.split(',').some((name) => name.trim() === 'servicelb'));
}

/** Whether a cloud's own controller has set the Node up. */
export function isInCloud({ spec }: V1Node): boolean {
  return Boolean(spec?.providerID) && !spec?.providerID?.startsWith('k3s://');
}

import type { Logger } from 'pino';
import { KubeClient, type Connection } from '../kube/client.ts';
import { createLogger } from './logger.ts';
import type { Values } from './settings/setting.ts';
import type { CONNECTION } from './settings/tables.ts';

export async function connect(
  { kubeconfig, context, logLevel }: Values<typeof CONNECTION>,
  pace?: Connection['pace'],
): Promise<{ client: KubeClient; log: Logger }> {
  return { client: new KubeClient({ kubeconfig, context, pace }), log: await createLogger(logLevel) };
}

import manifest from '../../../package.json' with { type: 'json' };
import { kubeVipGuard } from '../../kube-vip/plan/guard.ts';
import { PortIndex } from '../../ports/port-index.ts';
import { aborted, pause } from '../../kube/retry.ts';
import { installOf, leaseOf, policyDigest } from '../../model/policy.ts';
import { messageOf } from '../../model/text.ts';
import { NodeTracker } from '../../reconcile/node-tracker.ts';
import { listen } from '../../runtime/listen.ts';
import { NamespaceBudget, weightOf } from '../../reconcile/namespace-budget.ts';
import { reviewsFirst } from '../../kube-vip/webhook/reviews-first.ts';
import { Runtime } from '../../runtime/runtime.ts';
import { sweepContinuously } from '../../kube-vip/sweeper/continuous.ts';
import { trackServices } from '../../kube-vip/sweeper/stored-service.ts';
import { followClientCa, followPair } from '../../kube-vip/webhook/certs/mounted.ts';
import { manageCertificates } from '../../kube-vip/webhook/certs/self-managed.ts';
import { CertificateSupply } from '../../kube-vip/webhook/certs/supply.ts';
import { createHandler, type Handler } from '../../kube-vip/webhook/handler.ts';
import { reportOverruled } from '../../kube-vip/webhook/overruled.ts';
import { buildWebhookServer } from '../../kube-vip/webhook/server.ts';
import type { Command } from '../command.ts';
import { connect } from '../connect.ts';
import * as kinds from '../settings/kinds.ts';
import { readSettings, UsageError, type Table, type Values } from '../settings/setting.ts';
import { CONNECTION, DAEMON, POLICY } from '../settings/tables.ts';

const SETTINGS = {
  ...POLICY,
  listen: { kind: kinds.listenAddress, default: ':8443', help: 'Where to serve POST /mutate, over HTTPS' },
  ...DAEMON,
  noSweep: { kind: kinds.toggle, help: 'Leave stored Services to nodevip sweep' },
  noNudge: { kind: kinds.toggle, help: 'Only warn when kube-vip does not follow a change' },
  settle: {
    kind: kinds.duration('0s', '5s'),
    default: '250ms',
    help: 'Node changes this close together make one write',
  },
  shutdownDelay: {
    kind: kinds.duration('0s', '10m'),
    default: '5s',
    help: 'How long to keep answering after SIGTERM, while the cluster stops routing to this pod',
  },
  tlsCertFile: {
    kind: kinds.optional(kinds.file),
    help: 'A serving certificate, in place of self-managed ones',
  },
  tlsKeyFile: { kind: kinds.optional(kinds.file), help: 'Its key' },
  clientCaFile: { kind: kinds.optional(kinds.file), help: 'Require client certificates from this CA' },
  ...CONNECTION,
} satisfies Table;

type Settings = Values<typeof SETTINGS>;

function checkPair({ tlsCertFile, tlsKeyFile }: Partial<Settings>): string[] {
  return Boolean(tlsCertFile) === Boolean(tlsKeyFile)
    ? []
    : ['Give both --tls-cert-file and --tls-key-file, or neither'];
}

async function supplyCertificates(runtime: Runtime, settings: Settings): Promise<CertificateSupply> {
  const { tlsCertFile, tlsKeyFile, clientCaFile, systemNamespace: namespace, name } = settings;
  const supply = new CertificateSupply(runtime);
  try {
    if (clientCaFile) await followClientCa(runtime, clientCaFile, supply);
    if (tlsCertFile && tlsKeyFile) await followPair(runtime, tlsCertFile, tlsKeyFile, supply);
    else void manageCertificates(runtime, { namespace, name }, supply);
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
  return supply;
}

async function answerReviews(runtime: Runtime, settings: Settings, handle: Handler): Promise<void> {
  const { metrics, log, stopping } = runtime;
  let isListening = false;
  runtime.readyWhen('the webhook to listen', () => isListening);
  const supply = await supplyCertificates(runtime, settings);
  const tls = await supply.first();
  if (!tls) return;
  const webhook = await buildWebhookServer({ handle, tls, metrics, log, draining: stopping });
  supply.on('change', webhook.setTls);
  await listen(webhook.server, settings.listen, '--listen');
  isListening = true;
  log.info({ address: webhook.server.address() }, 'Answering reviews');

  await aborted(stopping);
  // SIGINT is a person at a terminal, with no traffic to wait for.
  if (stopping.reason === 'SIGTERM') await pause(settings.shutdownDelay);
  await webhook.close();
}

/** All but the HTTPS server: the caches, the sweeper, and the handler that answers from them. */
export function followCluster(
  runtime: Runtime,
  settings: Settings,
): { handle: Handler; sweeping: Promise<void> } {
  const { log, stopping } = runtime;
  const { nodeWatchTimeout, serviceWatchTimeout, noSweep, noNudge, settle } = settings;
  const tracker = new NodeTracker(runtime, settings, nodeWatchTimeout, {
    guardOf: kubeVipGuard,
    lease: leaseOf(settings),
  });
  const [ports, budget] = [new PortIndex(), new NamespaceBudget(weightOf)];

  async function followServices(): Promise<void> {
    // After the Nodes, which readiness waits for.
    await tracker.synced;
    const services = trackServices(runtime, settings, { ports, budget }, serviceWatchTimeout);
    if (noSweep || stopping.aborted) return;
    await sweepContinuously({
      runtime,
      policy: settings,
      tracker,
      services,
      ports,
      settleMs: settle,
      noNudge,
    });
  }

  const handle = createHandler({
    policy: settings,
    cluster: () => tracker.current(),
    ports,
    budget,
    onOverruled: reportOverruled(runtime, settings.name),
    followsNodes: noSweep,
    log,
  });
  return { handle, sweeping: followServices() };
}

async function serve(runtime: Runtime, settings: Settings): Promise<void> {
  const { handle, sweeping } = followCluster(runtime, settings);
  await Promise.all([answerReviews(runtime, settings, handle), sweeping]);
}

export const command: Command = {
  description:
    'Answers admission reviews for Services and, on the replica that holds the Lease, keeps stored Services in step with the Nodes.',
  settings: SETTINGS,
  examples: [
    [
      'List the external IPs of all Nodes, except in one range',
      "nodevip serve --node-selector '' --deny-cidrs 10.0.0.0/8",
    ],
    ['Serve certificates of your own', 'nodevip serve --tls-cert-file tls.crt --tls-key-file tls.key'],
  ],
  async run(sources) {
    const settings = readSettings(SETTINGS, sources, checkPair);
    const { client, log } = await connect(settings, reviewsFirst());
    const identity = {
      version: manifest.version,
      install: installOf(settings),
      settingsDigest: policyDigest(settings),
    };
    log.info({ ...identity, server: client.server }, 'Starting');
    const runtime = new Runtime(client, log);
    await runtime.run(settings.opsListen, () => serve(runtime, settings));
    return 0;
  },
};

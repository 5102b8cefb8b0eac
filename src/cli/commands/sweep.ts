import { Access } from '../../diagnose/access.ts';
import { sweepHazards } from '../../diagnose/sweep-hazards.ts';
import { KubeClient } from '../../kube/client.ts';
import { PlainError } from '../../kube/errors.ts';
import { EventRecorder } from '../../kube/events.ts';
import { sweepOnce } from '../../kube-vip/sweeper/one-pass.ts';
import { findRivalSettings } from '../../kube-vip/sweeper/rival-settings.ts';
import type { Command } from '../command.ts';
import { createLogger } from '../logger.ts';
import { print } from '../output/print.ts';
import { withProgressBar } from '../output/progress.ts';
import { summarizeSweep, sweepText, sweptNames } from '../output/sweep-report.ts';
import { readInstallSettings } from '../settings/install.ts';
import * as kinds from '../settings/kinds.ts';
import { ACCESS, checkAccess, connectionOf, OUTPUT } from '../settings/reports.ts';
import { isGiven, readSettings, type Table } from '../settings/setting.ts';
import { POLICY } from '../settings/tables.ts';

const SETTINGS = {
  dryRun: { kind: kinds.toggle, help: 'Show the old and new values, and write nothing' },
  adopt: { kind: kinds.toggle, help: 'Take over Services from an install that is gone' },
  namespace: {
    kind: kinds.optional(kinds.namespace),
    short: '-n',
    help: 'Sweep only the Services of this namespace',
  },
  allNamespaces: {
    kind: kinds.toggle,
    short: '-A',
    help: 'Sweep those of every namespace, as is done without -n',
  },
  ...OUTPUT,
  ...POLICY,
  ...ACCESS,
} satisfies Table;

/** Those that can take a Service out of the scope, and so its value away. */
const SCOPE = ['serviceSelector', 'watchNamespaces', 'loadBalancerClass', 'annotationKey'] as const;

export const command: Command = {
  description:
    "Brings every stored Service up to date once, and cleans up after those that opted out. It needs no running webhook. Settings come from the install's ConfigMap, below flags and variables. Exits 1 if any Service could not be written.",
  settings: SETTINGS,
  examples: [
    ['See what would change', 'nodevip sweep --dry-run'],
    ['See what another node selector would change', 'nodevip sweep --dry-run --node-selector role=edge'],
    ['Take over from an install that was removed', 'nodevip sweep --adopt'],
  ],
  async run(sources) {
    const flags = readSettings(SETTINGS, sources, checkAccess);
    const { dryRun, adopt, output } = flags;
    const namespace = flags.allNamespaces ? undefined : flags.namespace;
    const identity = connectionOf(flags);
    const client = new KubeClient(identity);
    const [access, log] = [new Access(client, identity), await createLogger(flags.logLevel)];
    const { policy, configMap } = await readInstallSettings(access, sources);
    access.requireAll();
    await access.requireNamespace(namespace);
    const isScopeGuessed =
      configMap === 'absent' && !SCOPE.some((key) => isGiven(key, SETTINGS[key], sources));
    const intent = { policy, namespace, adopt, isScopeGuessed };
    const hazards = await sweepHazards(access, intent);
    for (const notice of [...access.notices, ...(dryRun ? hazards : [])]) log.warn(notice);
    const refusal = dryRun ? undefined : hazards.join('\n') || (await findRivalSettings(client, policy));
    if (refusal) throw new PlainError(`Nothing was written. ${refusal}`);

    const events = new EventRecorder(client, log, policy.name);
    const services = await withProgressBar('Services', (onProgress) =>
      sweepOnce({ ...intent, client, log, events, dryRun, onProgress }),
    );
    const report = { dryRun, summary: summarizeSweep(services), services };
    print(report, output, { text: sweepText, names: sweptNames });
    await events.flush();
    return report.summary.failed > 0 ? 1 : 0;
  },
};

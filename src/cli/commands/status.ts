import { Access } from '../../diagnose/access.ts';
import { takeSnapshot } from '../../diagnose/snapshot.ts';
import { gatherStatus, type StatusReport } from '../../diagnose/status/report.ts';
import { KubeClient } from '../../kube/client.ts';
import { chartPath } from '../chart.ts';
import type { Command } from '../command.ts';
import { print, separatorFor, serviceName } from '../output/print.ts';
import { statusText } from '../output/status-report.ts';
import { DIRECT_TRIAL } from '../settings/direct.ts';
import { readReportSettings } from '../settings/install.ts';
import * as kinds from '../settings/kinds.ts';
import { ACCESS, checkAccess, connectionOf, OUTPUT, SELECTOR } from '../settings/reports.ts';
import { readSettings, type Table } from '../settings/setting.ts';
import { POLICY } from '../settings/tables.ts';
import { watchReports } from '../watch.ts';

const SETTINGS = {
  namespace: {
    kind: kinds.optional(kinds.namespace),
    short: '-n',
    help: 'Report only the Services of this namespace',
  },
  allNamespaces: {
    kind: kinds.toggle,
    short: '-A',
    help: 'Report those of every namespace, as is done without -n',
  },
  ...SELECTOR,
  watch: {
    kind: kinds.toggle,
    short: '-w',
    help: 'Keep looking, and print the report again when it changes',
  },
  floating: {
    kind: kinds.toggle,
    help: 'The public addresses are floating ones, so advise kube-vip. A host cannot tell those from NAT',
  },
  ...OUTPUT,
  ...POLICY,
  ...DIRECT_TRIAL,
  ...ACCESS,
} satisfies Table;

export const command: Command = {
  description:
    "Shows the health of the install, the Nodes and the Services, with a remedy for each finding. After an install, it prints the commands that suit the cluster, and what they would change. It proves that the webhook answers with a dry-run create, stores nothing, and sends no traffic: for that, see probe. With fewer rights it reports what it can. Settings come from the install's ConfigMap, below flags and variables. Exits 1 if something needs attention.",
  settings: SETTINGS,
  examples: [
    ['Is it working?', 'nodevip status'],
    ['With the Services of one namespace only', 'nodevip status -n kube-system'],
    ['During a change', 'nodevip status --watch'],
    ['For a script', "nodevip status -o json | jq -r '.findings[].reason'"],
  ],
  async run(sources) {
    const flags = readSettings(SETTINGS, sources, checkAccess);
    const { selector, output } = flags;
    const namespace = flags.allNamespaces ? undefined : flags.namespace;
    const identity = connectionOf(flags);
    const client = new KubeClient(identity);
    const home = namespace ?? client.namespace;

    async function look(): Promise<StatusReport> {
      const access = new Access(client, identity);
      await access.requireNamespace(namespace);
      const settings = await readReportSettings(access, sources, home);
      const snapshot = await takeSnapshot(access, settings, {
        namespaces: [home],
        isOnlyThere: namespace !== undefined,
      });
      return gatherStatus(access, snapshot, {
        namespace,
        selector,
        isFloating: flags.floating,
        chart: chartPath(),
      });
    }
    function show(report: StatusReport, isFirst = true): void {
      if (!isFirst) process.stdout.write(separatorFor(output));
      print(report, output, { text: statusText, names: ({ services }) => services.map(serviceName) });
    }

    if (flags.watch) return watchReports(look, show).then(() => 0);
    const report = await look();
    show(report);
    return report.healthy ? 0 : 1;
  },
};

import { Access } from '../../diagnose/access.ts';
import { findRequests } from '../../diagnose/requests.ts';
import { readControllers } from '../../diagnose/status/optional-controllers.ts';
import { KubeClient } from '../../kube/client.ts';
import type { Named } from '../../model/names.ts';
import { count } from '../../model/text.ts';
import { probe } from '../../probe/report.ts';
import { findVantage } from '../../probe/vantage.ts';
import type { Command } from '../command.ts';
import { namespaceFor, parseNames } from '../names.ts';
import { print } from '../output/print.ts';
import { probedNames, probeText } from '../output/probe-report.ts';
import { withProgressBar } from '../output/progress.ts';
import { readReportSettings } from '../settings/install.ts';
import * as kinds from '../settings/kinds.ts';
import { ACCESS, checkAccess, connectionOf, OUTPUT, SELECTOR } from '../settings/reports.ts';
import { readSettings, UsageError, type Table } from '../settings/setting.ts';
import { POLICY } from '../settings/tables.ts';

const SETTINGS = {
  namespace: {
    kind: kinds.optional(kinds.namespace),
    short: '-n',
    help: 'Try only the Services of this namespace',
  },
  allNamespaces: {
    kind: kinds.toggle,
    short: '-A',
    help: 'Look in every namespace, as is done with no name and no -n',
  },
  ...SELECTOR,
  connectTimeout: {
    kind: kinds.duration('100ms', '1m'),
    default: '3s',
    help: 'How long to wait for each connection',
  },
  maxConnections: {
    kind: kinds.integer('count', 1, 100_000),
    default: '1000',
    help: 'How many addresses and ports to try at the most, 32 at a time',
  },
  ...OUTPUT,
  ...POLICY,
  ...ACCESS,
} satisfies Table;

export const command: Command = {
  description:
    'Connects from this machine to each published address and TCP port, and sends no data. For each it says whether it answered, and if not, the likely cause. It also checks that Services with only private addresses do not answer on public ones. Run it where your clients are, not on a node. Exits 1 on a miss.',
  argument: ['[name...]', 'Services as web, svc/web or shop/web. Without one, all that nodevip serves'],
  offers: 'subjects',
  settings: SETTINGS,
  examples: [
    ['Does traffic arrive?', 'nodevip probe'],
    ['For one Service', 'nodevip probe traefik -n kube-system'],
    ['For a script', 'nodevip probe -o json | jq \'.results[] | select(.verdict == "miss")\''],
  ],
  async run(sources, args) {
    const flags = readSettings(SETTINGS, sources, checkAccess);
    const { services: names, nodes } = parseNames(args);
    if (nodes.length > 0) throw new UsageError('probe tries Services. For a Node, use nodevip explain.');
    const areNamed = names.length > 0;
    const allNamespaces = flags.allNamespaces || (!areNamed && !flags.namespace);
    const identity = connectionOf(flags);
    const access = new Access(new KubeClient(identity), identity);
    const placed = (named: Partial<Named> = {}): string =>
      namespaceFor(named, flags.namespace, access.client.namespace);
    if (!allNamespaces) await access.requireNamespace(flags.namespace);
    const question = {
      names: names.map((named) => ({ ...named, namespace: allNamespaces ? named.namespace : placed(named) })),
      isForAll: !areNamed,
      home: placed(),
      allNamespaces,
      selector: flags.selector,
    };
    const settings = await readReportSettings(access, sources, question.names[0]?.namespace ?? question.home);
    const { snapshot, requests } = await findRequests(access, settings, question);

    const vantage = findVantage(snapshot.cluster?.nodes.nodes ?? [], access.client.server);
    if (vantage.inside) access.say(`This runs on ${vantage.inside}.`);
    if (!snapshot.cluster)
      access.say('Without the Nodes, private Services are not tried on public addresses.');
    const candidates = requests.map(({ service }) => service);
    const controllers = await readControllers(access, snapshot.policy);
    const found = await withProgressBar('connections', (onProgress) =>
      probe(snapshot, { candidates, areNamed, controllers }, vantage, {
        timeoutMs: flags.connectTimeout,
        limit: flags.maxConnections,
        onProgress,
      }),
    );
    const { omitted, miss } = found.summary;
    if (omitted > 0)
      access.say(`--max-connections left out ${count(omitted, 'port')}. Raise it, or name Services.`);
    print({ notices: access.notices, ...found }, flags.output, { text: probeText, names: probedNames });
    return miss > 0 ? 1 : 0;
  },
};

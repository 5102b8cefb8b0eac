import { Access } from '../../diagnose/access.ts';
import { assess } from '../../diagnose/assess.ts';
import { explain, explainNodes } from '../../diagnose/explanation.ts';
import { MAX_FILE_MIB } from '../../diagnose/manifest/file.ts';
import { readServices } from '../../diagnose/manifest/folder.ts';
import { findRequests } from '../../diagnose/requests.ts';
import { KubeClient } from '../../kube/client.ts';
import type { Named } from '../../model/names.ts';
import type { Command } from '../command.ts';
import { namespaceFor, parseNames } from '../names.ts';
import { explainedNames, explainText } from '../output/explain-report.ts';
import { print } from '../output/print.ts';
import { DIRECT_TRIAL } from '../settings/direct.ts';
import { readReportSettings } from '../settings/install.ts';
import * as kinds from '../settings/kinds.ts';
import { ACCESS, checkAccess, connectionOf, OUTPUT, SELECTOR } from '../settings/reports.ts';
import { readSettings, UsageError, type Table, type Values } from '../settings/setting.ts';
import { POLICY } from '../settings/tables.ts';

const SETTINGS = {
  filename: {
    kind: kinds.repeated(kinds.file),
    short: '-f',
    help: `A YAML or JSON file of at most ${MAX_FILE_MIB} MiB, a folder of them, or - for stdin. May be repeated`,
  },
  recursive: { kind: kinds.toggle, short: '-R', help: 'Also read the folders within those of -f' },
  namespace: {
    kind: kinds.optional(kinds.namespace),
    short: '-n',
    help: "The Service's namespace, in place of the context's",
  },
  allNamespaces: { kind: kinds.toggle, short: '-A', help: 'Look in every namespace' },
  ...SELECTOR,
  ...OUTPUT,
  ...POLICY,
  ...DIRECT_TRIAL,
  ...ACCESS,
} satisfies Table;

function checkUsage(
  { filename, namespace, allNamespaces, selector }: Values<typeof SETTINGS>,
  args: readonly string[],
): void {
  if (filename.length > 0 && args.length > 0)
    throw new UsageError('Give the name of a Service or -f, not both.');
  if (filename.length + args.length + selector.length === 0 && !namespace && !allNamespaces)
    throw new UsageError(
      'Give the name of a Service, a file with -f, or -A for all. Add --help for examples.',
    );
}

export const command: Command = {
  description:
    "Shows the value that a Service has and should have, where each address comes from, and why others are left out. With -n, -A or -l and no name, it does so for every LoadBalancer there. For a Node, it shows what that gives and to whom. Settings come from the install's ConfigMap, below flags and variables. It writes nothing.",
  argument: ['[name...]', 'Services as web, svc/web or shop/web, and Nodes as node/a'],
  offers: 'subjects',
  settings: SETTINGS,
  examples: [
    ['Why a Service has these addresses, or none', 'nodevip explain traefik -n kube-system'],
    ['What a Node gives, and to which Services', 'nodevip explain node/edge-1'],
    ['What a Service would get, before it is applied', 'nodevip explain -f service.yaml'],
    ['The same for a chart', 'helm template web ./chart | nodevip explain -f -'],
  ],
  async run(sources, args) {
    const flags = readSettings(SETTINGS, sources, checkAccess);
    checkUsage(flags, args);
    const { filename, allNamespaces, selector } = flags;
    const names = parseNames(args, 'For a file, use -f.');
    // First, so that a mistake in a file is named even where there is no cluster.
    const documents = filename.length > 0 ? await readServices(filename, flags.recursive) : [];
    const identity = connectionOf(flags);
    const access = new Access(new KubeClient(identity), identity);
    const placed = (named: Partial<Named> = {}): string =>
      namespaceFor(named, flags.namespace, access.client.namespace);
    // The namespace of a file may be yet to be made.
    if (documents.length === 0 && !allNamespaces) await access.requireNamespace(flags.namespace);
    const question = {
      documents: documents.map((document) => ({ document, namespace: placed(document.metadata) })),
      names: names.services.map((named) => ({
        name: named.name,
        namespace: allNamespaces ? named.namespace : placed(named),
      })),
      isForAll: documents.length + args.length === 0,
      home: placed(),
      allNamespaces: allNamespaces || names.nodes.length > 0,
      selector,
    };
    const settings = await readReportSettings(access, sources, question.names[0]?.namespace ?? question.home);
    const { snapshot, requests } = await findRequests(access, settings, question);
    const services = explain(assess(requests, snapshot), snapshot);
    const report = { notices: access.notices, services, nodes: explainNodes(names.nodes, snapshot) };
    print(report, flags.output, { text: explainText, names: explainedNames });
    return 0;
  },
};

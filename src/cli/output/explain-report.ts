import type { Explanation, NodeExplanation, OmissionGroup } from '../../diagnose/explanation.ts';
import { keyOf } from '../../model/names.ts';
import { REASONS } from '../../model/reasons.ts';
import { fitList, LIST_ROOM, quote, shorten } from '../../model/text.ts';
import { adviceLines, findingBlocks, noticeLines } from './advice.ts';
import { serviceName } from './print.ts';
import { nodeStatus } from './status-report.ts';
import { joinSections, type Terminal } from './terminal.ts';

/** What `explain -o json` prints. */
export interface ExplainReport {
  notices: readonly string[];
  services: readonly Explanation[];
  nodes: readonly NodeExplanation[];
}

const MAX_ADDRESSES = 20;
const LABEL_WIDTH = 12;
const OPERATIONS = { create: ' (would be created)', update: ' (would be updated)' };

const field = (label: string, text: string, terminal: Terminal): string[] =>
  terminal.wrap(`${label}:`.padEnd(LABEL_WIDTH), text);

function exposureText({
  ports,
  public: addresses,
  publicByNat,
  publicNodePorts,
  onlyFrom,
}: Explanation): string {
  const limit = onlyFrom.length > 0 ? ` (only from ${fitList(onlyFrom, LIST_ROOM)})` : '';
  const ways = [
    addresses.length > 0 && `${ports.join(', ')} on ${addresses.join(', ')}${limit}`,
    publicByNat.length > 0 &&
      `${ports.join(', ')} on ${publicByNat.join(', ')}${limit}, if the router forwards it`,
    publicNodePorts.length > 0 && `NodePort ${publicNodePorts.join(', ')} on every public Node`,
  ];
  return ways.filter(Boolean).join('; ') || 'no';
}

function summaryLines(explanation: Explanation, terminal: Terminal): string[] {
  const { operation, reason, controller, stored, wanted, announced } = explanation;
  const list = (label: string, value: string | null): string[] =>
    field(label, terminal.addresses(value ? value.split(',') : [], terminal.width - LABEL_WIDTH), terminal);
  const title = `Service ${keyOf(explanation)}${operation ? OPERATIONS[operation] : ''}`;
  const state = reason ? `${reason}. ${REASONS[reason].meaning}` : 'In scope. The rest depends on the Nodes.';
  const isWantedKnown = reason && (!controller || wanted || announced.length === 0);
  return [
    terminal.paint('bold', title),
    ...field('State', state, terminal),
    ...(controller ? field('Controller', controller, terminal) : []),
    ...(operation === 'create' || controller ? [] : list('Stored', stored)),
    ...(isWantedKnown ? list('Wanted', wanted) : field('Wanted', '<unknown>', terminal)),
    ...(operation ? [] : list(controller ? 'Published' : 'Announced', announced.join(','))),
    ...field('Public', exposureText(explanation), terminal),
  ];
}

function nodeState({ reason, dedicated, directOnly }: NodeExplanation): string {
  if (reason) return `${reason}. ${REASONS[reason].meaning}`;
  const who = directOnly ? 'Services of direct' : 'Services';
  if (dedicated) return `Dedicated. Only ${who} that ask for it get its addresses.`;
  return `${directOnly ? 'DirectOnly. Only' : 'Listed.'} ${who} can get its addresses.`;
}

function nodeSummaryLines(node: NodeExplanation, terminal: Terminal): string[] {
  const { name, services } = node;
  const [shown, rest] = terminal.few(services, MAX_ADDRESSES, ' '.repeat(LABEL_WIDTH));
  return [
    terminal.paint('bold', `Node ${name}`),
    ...field('State', nodeState(node), terminal),
    ...field('Status', nodeStatus(node), terminal),
    ...field('Services', shown.join(', ') || '<none>', terminal),
    ...rest,
  ];
}

function addressLines({ addresses }: Explanation | NodeExplanation, terminal: Terminal): string[] {
  if (addresses.length === 0) return [];
  const [rows, rest] = terminal.few(addresses, MAX_ADDRESSES);
  const table = terminal.table(
    ['ADDRESS', 'FROM'],
    rows,
    ({ address }) => [address],
    ({ source, origin }) => (origin ? `${source} (${origin})` : source),
  );
  return [...table, ...rest];
}

function describeOmission({ source, address, message }: OmissionGroup['items'][number]): string {
  if (message === null) return address === null ? source : `${source} (${shorten(address, 48)})`;
  return `${quote(address ?? '')} of ${source}: ${message}`;
}

function sectionsOf(explanation: Explanation | NodeExplanation, terminal: Terminal): string[][] {
  const [first, ...rest] = explanation.leftOut.map((group) =>
    adviceLines({ ...group, style: 'yellow', describe: describeOmission }, terminal),
  );
  return [
    'operation' in explanation
      ? summaryLines(explanation, terminal)
      : nodeSummaryLines(explanation, terminal),
    addressLines(explanation, terminal),
    ...findingBlocks(explanation.findings, ({ message }) => message, terminal),
    first ? [terminal.paint('bold', 'LEFT OUT'), ...first] : [],
    ...rest,
  ];
}

export function explainText({ notices, services, nodes }: ExplainReport, terminal: Terminal): string {
  const sections = [...services, ...nodes].flatMap((explanation, index) => [
    index > 0 ? ['---'] : [],
    ...sectionsOf(explanation, terminal),
  ]);
  const none = sections.length === 0 ? ['There is no LoadBalancer Service here.'] : [];
  return joinSections([...sections, none, noticeLines(notices, terminal)]);
}

export function explainedNames({ services, nodes }: ExplainReport): string[] {
  return [...services.map(serviceName), ...nodes.map(({ name }) => `node/${name}`)];
}

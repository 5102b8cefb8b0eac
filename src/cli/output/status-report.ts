import { addressesOf, isExposed } from '../../diagnose/exposure.ts';
import { isProblem, type Finding } from '../../diagnose/finding.ts';
import type { NodeRow } from '../../diagnose/nodes.ts';
import type { StatusReport } from '../../diagnose/status/report.ts';
import type { ServiceRow } from '../../diagnose/status/services.ts';
import { keyOf } from '../../model/names.ts';
import type { Reason } from '../../model/reasons.ts';
import { count, printable } from '../../model/text.ts';
import { findingBlocks, noticeLines } from './advice.ts';
import { nextSections } from './next-steps.ts';
import { joinSections, type Cell, type Terminal } from './terminal.ts';

const MAX_ROWS = 30;
/** Those of a healthy report that are no row of a table, and the prompt. */
const OTHER_LINES = 18;
const STYLES = { ok: 'green', problem: 'red', unknown: 'yellow', off: undefined } as const;

/** All of them if they fit. Otherwise those that need a look, which have rank 0, and as many more as leave it one screen. */
function pickRows<Row>(
  rows: readonly Row[],
  rank: (row: Row) => number,
  terminal: Terminal,
): [readonly Row[], string[]] {
  const room = Math.floor((terminal.height - OTHER_LINES) / 2);
  if (terminal.isWide || rows.length <= room + 1) return [rows, []];
  const urgent = rows.filter((row) => rank(row) === 0).length;
  return terminal.few(
    rows.toSorted((a, b) => rank(a) - rank(b)),
    Math.max(room, Math.min(urgent, MAX_ROWS)),
  );
}

function checkLines(checks: StatusReport['checks'], terminal: Terminal): string[] {
  const rows = checks.filter(({ state }) => terminal.isWide || state === 'problem' || state === 'unknown');
  const passed = checks
    .filter((check) => check.state === 'ok' && !rows.includes(check))
    .map(({ name }) => name);
  const table = terminal.table(
    ['CHECK', 'STATE', 'DETAIL'],
    rows,
    ({ name, state }) => [name, { text: state, style: STYLES[state] }],
    ({ detail }) => detail,
  );
  return [
    ...(rows.length > 0 ? table : []),
    ...(passed.length > 0 ? terminal.wrap('Passed: ', passed.join(', ')) : []),
  ];
}

/** As kubectl prints it. */
export function nodeStatus({ ready, cordoned }: Pick<NodeRow, 'ready' | 'cordoned'>): string {
  return `${ready ? 'Ready' : 'NotReady'}${cordoned ? ',SchedulingDisabled' : ''}`;
}

function nodeLines(nodes: StatusReport['nodes'], terminal: Terminal): string[] {
  if (!nodes) return [];
  if (nodes.length === 0) return ['There are no Nodes.'];
  const rank = ({ reason, ready }: NodeRow): number =>
    reason === 'NodeNotSelected' ? 2 : Number(reason === null && ready);
  const state = (node: NodeRow): Cell => ({
    text: node.reason ?? (node.dedicated ? 'Dedicated' : node.directOnly ? 'DirectOnly' : 'Listed'),
    style: (['yellow', 'green', undefined] as const)[rank(node)],
  });
  const withOrigins = ({ externalIps, origins }: NodeRow): string[] =>
    externalIps.map((address, index) => (terminal.isWide ? `${address}(${origins[index]})` : address));
  const [rows, rest] = pickRows(nodes, rank, terminal);
  const table = terminal.table(
    ['NODE', 'STATUS', 'STATE', 'NETWORK', 'EXTERNAL-IP'],
    rows,
    (node) => [node.name, nodeStatus(node), state(node), node.network],
    (node, room) => terminal.addresses(withOrigins(node), room),
  );
  return [...table, ...rest];
}

function serviceState({ reason, problems: [problem], controller }: ServiceRow): Cell {
  if (problem) return { text: problem, style: 'red' };
  // Of the other controllers' Services, the reason says only why the webhook leaves them alone.
  const text = (controller === 'direct' ? reason : null) ?? controller ?? reason ?? 'Unknown';
  return { text, style: text === 'Managed' || text === 'Published' ? 'green' : undefined };
}

/** One Service with a hundred ports must not widen every row, so past a few the last column names them. */
const hasFewPorts = ({ ports }: ServiceRow): boolean => ports.length <= 3;

function publicPorts(row: ServiceRow): string {
  // One with no address may have a hostname, of which we know nothing.
  if (!isExposed(row)) return addressesOf(row).length > 0 ? 'no' : '-';
  if (row.public.length === 0) return row.publicByNat.length > 0 ? 'by NAT' : 'by NodePort';
  return hasFewPorts(row) ? row.ports.join(',').replaceAll('/TCP', '') : count(row.ports.length, 'port');
}

/** Every public address, in full. A long list that an earlier row has spelt out is given by that row's name. */
function addressWriter(terminal: Terminal): (row: ServiceRow, room: number) => string {
  const spelt = new Map<string, ServiceRow>();
  return (row, room) => {
    const all = addressesOf(row);
    if (terminal.isWide || row.public.length === 0 || all.join().length <= room)
      return terminal.addresses(all, room);
    const list = row.public.join(', ');
    const first = spelt.get(list) ?? row;
    spelt.set(list, first);
    const others = all.length - row.public.length;
    const shown = first === row || row.public.length <= 2 ? list : `as ${keyOf(first)}`;
    return shown + (others > 0 ? ` + ${others} private` : '');
  };
}

function serviceLines(services: readonly ServiceRow[], terminal: Terminal): string[] {
  if (services.length === 0) return ['No LoadBalancer Service was found.'];
  const rank = ({ problems, reason }: ServiceRow): number =>
    problems.length > 0 ? 0 : ({ Paused: 1, Managed: 2, Published: 2 }[reason as string] ?? 3);
  const [others, rest] = pickRows(
    services.filter((row) => !isExposed(row)),
    rank,
    terminal,
  );
  const [shown, addresses] = [new Set(others), addressWriter(terminal)];
  const table = terminal.table(
    ['NAMESPACE', 'SERVICE', 'STATE', 'PUBLIC', 'ADDRESSES'],
    services.filter((row) => isExposed(row) || shown.has(row)),
    (row) => [row.namespace, row.name, serviceState(row), publicPorts(row)],
    (row, room) =>
      addresses(row, room) +
      (row.public.length === 0 || hasFewPorts(row) ? '' : ` on ${row.ports.join(', ')}`),
  );
  return [...table, ...rest];
}

function surroundingLines(
  { serviceLb, kubeVip, proxy }: StatusReport['surroundings'],
  terminal: Terminal,
): string[] {
  const parts = Object.entries({ ServiceLB: serviceLb, 'kube-vip': kubeVip, 'the proxy': proxy })
    .filter(([, { state }]) => state !== 'unknown')
    .map(([name, { detail }]) => `${name} ${detail}`);
  return parts.length > 0 ? terminal.wrap('Found:  ', parts.join('; ')) : [];
}

function verdict(report: StatusReport, problems: readonly Finding[], terminal: Terminal): string[] {
  const { healthy, checks, notices, next, probe } = report;
  const [first] = problems;
  if (first) {
    const start = problems.length > 1 || next ? ` Start with ${first.reason}.` : '';
    return [terminal.paint('red', `${count(problems.length, 'problem')} found.${start}`)];
  }
  if (next) return [terminal.paint('yellow', 'nodevip serves no Service yet, and has changed none.')];
  if (!healthy) return [terminal.paint('red', 'Nothing could be checked.')];
  const isPartial = notices.length > 0 || checks.some(({ state }) => state === 'unknown');
  return [
    terminal.paint('green', `No problem found in ${isPartial ? 'what could be checked' : 'the cluster'}.`),
    ...(probe ? [`Routers and firewalls were not seen. To try them, run: ${printable(probe)}`] : []),
  ];
}

export function statusText(report: StatusReport, terminal: Terminal): string {
  const { install, checks, surroundings, nodes, services, next, notices } = report;
  const isLeft = (reason: Reason): boolean => !next?.ends.includes(reason);
  const findings = report.findings.filter(({ reason }) => isLeft(reason));
  return joinSections([
    [
      terminal.paint('bold', `Install ${install}`),
      ...checkLines(checks, terminal),
      ...surroundingLines(surroundings, terminal),
    ],
    nodeLines(nodes, terminal),
    serviceLines(
      services.map((row) => ({ ...row, problems: row.problems.filter(isLeft) })),
      terminal,
    ),
    ...findingBlocks(findings, ({ object, message }) => `${object}: ${message}`, terminal),
    noticeLines(notices, terminal),
    ...(next ? nextSections(next, terminal) : []),
    verdict(report, findings.filter(isProblem), terminal),
  ]);
}

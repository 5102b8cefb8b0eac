import { isProblem } from '../../diagnose/finding.ts';
import { keyOf } from '../../model/names.ts';
import { count } from '../../model/text.ts';
import type { ProbeReport, ProbeResult } from '../../probe/report.ts';
import { findingBlocks, noticeLines } from './advice.ts';
import { serviceName } from './print.ts';
import { joinSections, type Cell, type Terminal } from './terminal.ts';

/** Of the rows that are no miss. */
const MAX_ROWS = 30;
const STYLES = { pass: 'green', miss: 'red', notChecked: undefined } as const;

function resultCell({ verdict, reply }: ProbeResult): Cell {
  return { text: verdict === 'notChecked' ? 'not checked' : (reply ?? 'no address'), style: STYLES[verdict] };
}

function resultLines(results: readonly ProbeResult[], terminal: Terminal): string[] {
  if (results.length === 0) return [];
  const [others, rest] = terminal.few(
    results.filter(({ verdict }) => verdict !== 'miss'),
    MAX_ROWS,
  );
  const shown = new Set(others);
  const table = terminal.table(
    ['SERVICE', 'ADDRESS', 'PORT', 'RESULT', 'WHY'],
    results.filter((result) => result.verdict === 'miss' || shown.has(result)),
    (result) => [
      keyOf(result),
      result.address ?? '<none>',
      result.port ? `${result.port}/${result.protocol}` : '',
      resultCell(result),
    ],
    ({ reasons, expected }) => reasons[0] ?? (expected === 'closed' ? 'private, as meant' : ''),
  );
  return [...table.map((line) => line.trimEnd()), ...rest];
}

function verdict({ summary, findings }: ProbeReport, terminal: Terminal): string {
  const { pass, miss, notChecked, omitted } = summary;
  const unchecked = notChecked + omitted > 0 ? `, ${notChecked + omitted} not checked` : '';
  const totals = `${pass} passed, ${miss} missed${unchecked}.`;
  if (miss > 0) return terminal.paint('red', `${totals} Start with ${findings.find(isProblem)?.reason}.`);
  if (pass > 0) return terminal.paint('green', totals);
  if (unchecked)
    return terminal.paint('yellow', `Nothing could be checked, of ${count(notChecked + omitted, 'port')}.`);
  return 'nodevip serves no LoadBalancer Service here. To try another, name it.';
}

export function probeText(report: ProbeReport, terminal: Terminal): string {
  const { results, findings, notices } = report;
  return joinSections([
    resultLines(results, terminal),
    ...findingBlocks(findings, ({ object, message }) => `${object}: ${message}`, terminal),
    noticeLines(notices, terminal),
    [verdict(report, terminal)],
  ]);
}

export function probedNames({ results }: ProbeReport): string[] {
  return [...new Map(results.map((result) => [keyOf(result), serviceName(result)])).values()];
}

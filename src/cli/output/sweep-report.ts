import { count, printable } from '../../model/text.ts';
import type { SweptService } from '../../kube-vip/sweeper/one-pass.ts';
import { serviceName } from './print.ts';
import type { Terminal } from './terminal.ts';

export type SweepSummary = Record<SweptService['result'] | 'total', number>;

/** What `sweep -o json` prints. */
export interface SweepReport {
  dryRun: boolean;
  summary: SweepSummary;
  services: readonly SweptService[];
}

export function summarizeSweep(services: readonly SweptService[]): SweepSummary {
  const summary = { total: services.length, changed: 0, recorded: 0, unchanged: 0, failed: 0 };
  for (const { result } of services) summary[result]++;
  return summary;
}

function linesOf(
  { namespace, name, result, reason, from, to, warnings, error }: SweptService,
  dryRun: boolean,
): string[] {
  const headline = {
    changed: dryRun ? 'would change' : 'changed',
    recorded: `no address changes, only our record ${dryRun ? 'would be' : 'was'} updated`,
    unchanged: 'unchanged',
    failed: 'failed',
  }[result];
  return [
    `${namespace}/${name}: ${headline}${reason === 'Managed' ? '' : ` (${reason})`}`,
    ...(from === to ? [] : [`  from ${from ?? '(none)'}`, `  to   ${to ?? '(none)'}`]),
    ...warnings.map((warning) => `  warning: ${warning.message} [${warning.reason}]`),
    ...(error === undefined ? [] : [`  error: ${error}`]),
  ];
}

export function sweptNames({ services }: SweepReport): string[] {
  return services.filter(({ result }) => result === 'changed').map(serviceName);
}

export function sweepText({ dryRun, summary, services }: SweepReport, { isWide }: Terminal): string {
  const shown = services.filter(
    ({ result, warnings }) => isWide || result !== 'unchanged' || warnings.length > 0,
  );
  const { total, changed, recorded, unchanged, failed } = summary;
  const counts = `${changed} ${dryRun ? 'to change' : 'changed'}, ${recorded} ${dryRun ? 'to record' : 'recorded'}, ${unchanged} unchanged, ${failed} failed`;
  const last = `${count(total, 'Service')}: ${counts}${dryRun ? ' (dry run)' : ''}`;
  return [...shown.flatMap((service) => linesOf(service, dryRun)), last]
    .map((line) => `${printable(line)}\n`)
    .join('');
}

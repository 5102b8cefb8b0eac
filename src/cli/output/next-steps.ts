// The end of `status` for an install that serves nothing yet: what would change, and then how.
import type { Next } from '../../diagnose/setup/next.ts';
import type { PreviewRow } from '../../diagnose/setup/preview.ts';
import type { Step } from '../../diagnose/setup/steps.ts';
import { keyOf } from '../../model/names.ts';
import { printable } from '../../model/text.ts';
import type { Terminal } from './terminal.ts';

const MAX_ROWS = 10;
const ADDRESS_ROOM = 32;
const KEEP_PRIVATE =
  'To keep each private until you annotate it with nodevip.io/addresses=auto, run status with --addresses=private.';

function changeOf({ now, after, loses, becomesPublic, reason, ports }: PreviewRow): string {
  const parts = [
    ...(becomesPublic ? [`BECOMES PUBLIC on ${ports.join(', ')}`] : []),
    ...(loses.length > 0 ? [`LOSES ${loses.join(', ')}`] : []),
    ...(reason ? [reason] : []),
  ];
  return parts.join('; ') || (after.length === now.length ? 'none' : 'gains addresses');
}

function previewLines(rows: readonly PreviewRow[], terminal: Terminal): string[] {
  if (rows.length === 0) return [];
  const isGrave = ({ becomesPublic, loses }: PreviewRow): boolean => becomesPublic || loses.length > 0;
  const [others, rest] = terminal.few(
    rows.filter((row) => !isGrave(row)),
    MAX_ROWS,
  );
  const table = terminal.table(
    ['SERVICE', 'NOW', 'AFTER', 'CHANGE'],
    [...rows.filter(isGrave), ...others],
    (row) => [
      { text: keyOf(row), style: isGrave(row) ? 'yellow' : undefined },
      terminal.addresses(row.now, ADDRESS_ROOM),
      terminal.addresses(row.after, ADDRESS_ROOM),
    ],
    changeOf,
  );
  return [terminal.paint('bold', 'What the steps below would change:'), ...table, ...rest];
}

function stepLines(
  title: string,
  steps: readonly Step[],
  lead: (index: number) => string,
  terminal: Terminal,
): string[] {
  if (steps.length === 0) return [];
  const lines = steps.flatMap(({ text, commands }, index) => [
    ...terminal.wrap(lead(index), text),
    // Never wrapped, so that they can be pasted.
    ...commands.map((command) => `    ${printable(command)}`),
  ]);
  return [terminal.paint('bold', title), ...lines];
}

export function nextSections({ delivery, hints, preview, steps }: Next, terminal: Terminal): string[][] {
  const isOpening = delivery === 'direct' && preview.some(({ becomesPublic }) => becomesPublic);
  return [
    stepLines('First tell nodevip what it cannot see, and run status again:', hints, () => '- ', terminal),
    [...previewLines(preview, terminal), ...(isOpening ? terminal.wrap('', KEEP_PRIVATE) : [])],
    stepLines('Next:', steps, (index) => `${index + 1}. `, terminal),
  ];
}

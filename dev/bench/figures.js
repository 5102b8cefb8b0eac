// Samples, and the rows of the report that they become.

export function quantile(samples, share) {
  const sorted = samples.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * share;
  const below = sorted[Math.floor(position)];
  return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}

export const median = (samples) => quantile(samples, 0.5);
export const pluck = (rounds, field) => rounds.map((round) => round[field]);
const spread = (samples) =>
  samples && { median: median(samples), min: Math.min(...samples), max: Math.max(...samples) };

/**
 * `ours` and `floor` have a sample for each round. `target` is `{ atMost }` or `{ atLeast }`, and applies to the median
 * of the rounds' ratios or, with `absolute`, to our own median.
 */
export function figure(work, unit, ours, floor, target) {
  const ratio = spread(floor && ours.map((sample, round) => sample / floor[round]));
  const judged = target?.absolute ? median(ours) : ratio?.median;
  const isMet = target && judged <= (target.atMost ?? Infinity) && judged >= (target.atLeast ?? 0);
  return { work, unit, ours: spread(ours), floor: spread(floor), ratio, target, isMet };
}

/** A figure that is printed, and left off the page unless it misses a target. */
export const aside = (row) => ({ ...row, isAside: row.isMet !== false });

/** A count of what must not happen. */
export const never = (work, count) =>
  aside(figure(work, '', [count], undefined, { atMost: 0, absolute: true }));

/** How much `cost` grew from `few` Services to `many`. It may grow as much as their `bare` did. */
export function growthFigure(work, cost, few, many) {
  return figure(work, '×', [many[cost] / few[cost]], [many.bare / few.bare], { atMost: 1 });
}

/** A p99 for each of `count` runs of consecutive rounds, since one round has too few samples for it. */
export function pooledP99s(rounds, count) {
  const size = Math.ceil(rounds.length / count);
  return Array.from({ length: Math.ceil(rounds.length / size) }, (_, pool) =>
    quantile(rounds.slice(pool * size, (pool + 1) * size).flat(), 0.99),
  );
}

/** Takes turns, and changes who goes first, so that drift favours neither. Gives each side's results. */
export async function interleave(rounds, sides) {
  const results = Object.fromEntries(Object.keys(sides).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    const order = round % 2 ? Object.keys(sides).reverse() : Object.keys(sides);
    for (const name of order) results[name].push(await sides[name]());
  }
  return results;
}

export async function timed(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

const number = (value) =>
  value >= 100 ? Math.round(value).toLocaleString('en-US') : String(Number(value.toPrecision(3)));

function cell(stats, unit, hasRange) {
  if (!stats) return '';
  const range = hasRange && stats.min !== stats.max ? ` (${number(stats.min)}–${number(stats.max)})` : '';
  return `${number(stats.median)}${unit}${range}`;
}

export function markdownTable(figures) {
  const rows = figures.map(({ work, unit, ours, floor, ratio, target, isMet }) => {
    const bound = target && (target.atMost === undefined ? `≥${target.atLeast}` : `≤${target.atMost}`);
    const verdict = target ? `${bound}${target.absolute ? unit : '×'}: ${isMet ? 'met' : '**missed**'}` : '';
    return `| ${[work, cell(ours, unit, !ratio), cell(floor, unit), cell(ratio, '×', true), verdict].join(' | ')} |`;
  });
  return ['| Work | nodevip | Beside | Ratio | Target |', '|---|---|---|---|---|', ...rows].join('\n');
}

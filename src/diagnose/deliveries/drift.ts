// A stored value that is not the wanted one, and whether waiting will help.
import { note, objectOf, problem, type Finding } from '../finding.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';

/** A rival that was undone this lately probably still runs. */
const RECENT_MS = 600_000;

/** These show only when a controller writes, so we learn of them from its Events. */
const OBSTACLES = ['WriteRefused', 'RivalWriter', 'OverLimit'] as const;

/** `drift` says how what is stored differs, if it does. It is called `stale` unless an Event tells more. */
export function driftFindings(
  service: ListedService,
  drift: string | undefined,
  { evidence }: Snapshot,
  stale: 'Stale' | 'StatusStale' = 'Stale',
): Finding[] {
  const events = evidence.events.get(service.uid ?? '') ?? [];
  for (const { reason, message, at } of events) {
    const obstacle = OBSTACLES.find((name) => name === reason);
    if (obstacle && drift)
      return [problem(obstacle, objectOf(service), `${drift}, and waiting will not help: ${message}`)];
    if (obstacle === 'RivalWriter' && Date.now() - at < RECENT_MS)
      return [note(obstacle, objectOf(service), message)];
  }
  return drift ? [problem(stale, objectOf(service), drift)] : [];
}

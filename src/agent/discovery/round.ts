// One round of discovery, in one family: which source is believed, and when an address may move.
import { pause } from '../../kube/retry.ts';
import type { Report } from '../../model/report.ts';
import { messageOf } from '../../model/text.ts';
import type { Known } from './known.ts';
import { Absence, NoWayIn, ROUTER, takeReading, INTERFACE, type Source } from './sources.ts';

export type Found = Report['discovered'][number];

export interface Miss {
  text: string;
  isAbsence: boolean;
}

export interface Round {
  sources: readonly Source[];
  known: Known;
  found: Found | undefined;
  /** Recent readings gave other addresses too. */
  hasOtherLines: boolean;
  signal: AbortSignal;
}

export interface Outcome {
  found: Found | undefined;
  /** What readings gave beside it. */
  others: string[];
  /** Of the sources that were passed over. */
  misses: Miss[];
  isFailing: boolean;
  hasAskedServers: boolean;
}

type Result = Pick<Outcome, 'found' | 'others'>;

/** Ends the round, or the last of the servers would have nobody left to contradict it. */
class Dispute extends Error {}

const GAP_MS = 150;
/** How many readings must lack the present address before it moves. A router with two lines picks one for each. */
const READINGS = { local: 2, server: 8, twoLines: 24 };

const isServer = (source: Source): boolean => source.isServer;

/** Only the router knows whether a connection can come in, so it goes before any server. */
function inOrder(sources: readonly Source[]): Source[] {
  const first = sources.findIndex(isServer);
  const isLate = first >= 0 && sources.indexOf(ROUTER) > first;
  return isLate ? sources.filter((source) => source !== ROUTER).toSpliced(first, 0, ROUTER) : [...sources];
}

/** Puts one server's news to the others. Undefined if it may stand. */
async function overruling(news: Found, witnesses: Source[], round: Round): Promise<Result | undefined> {
  const { known, found, signal } = round;
  const present = found ? [found.address] : known.external;
  if (present.length === 0 || present.includes(news.address)) return undefined;
  const readings = await Promise.all(
    witnesses.map((source) => takeReading(source, known, signal).catch(() => [])),
  );
  const words = readings.flat();
  const [first] = words;
  if (!first || words.some(({ address }) => address === news.address)) return undefined;
  const defence = words.find(({ address }) => present.includes(address));
  if (!defence) throw new Dispute(`${first.source} gives another address`);
  return { found: found ?? defence, others: [news.address] };
}

function readingsNeeded({ source }: Found, asked: Source, { found, hasOtherLines }: Round): number {
  if (!found || !asked.isServer || source === INTERFACE.name) return READINGS.local;
  return hasOtherLines ? READINGS.twoLines : READINGS.server;
}

/** The last of those that were read twice. */
const repeated = (readings: Found[]): Found | undefined =>
  readings.findLast(({ address }, at) => readings.findIndex((other) => other.address === address) < at);

async function consult(source: Source, witnesses: Source[], round: Round): Promise<Result> {
  const { known, found, signal } = round;
  let reading = await takeReading(source, known, signal);
  const isHearsay = source.isServer && reading.source === source.name;
  const overruled = isHearsay && (await overruling(reading, witnesses, round));
  if (overruled) return overruled;

  const needed = readingsNeeded(reading, source, round);
  const readings: Found[] = [];
  while (reading.address !== found?.address) {
    readings.push(reading);
    const winner = readings.length >= needed && repeated(readings);
    if (winner) return { found: winner, others: [] };
    if (readings.length >= Math.max(needed, READINGS.server)) throw new Error('its readings disagree');
    await pause(GAP_MS, signal);
    reading = await takeReading(source, known, signal);
  }
  return { found: reading, others: readings.map(({ address }) => address) };
}

/** What a server saw from behind a second NAT was never this host's. The router's own word may outlast a dead line. */
function survivor(found: Found | undefined, { isCertain }: NoWayIn): Found | undefined {
  return found?.source === INTERFACE.name || (found?.source === ROUTER.name && !isCertain)
    ? found
    : undefined;
}

export async function takeRound(round: Round): Promise<Outcome> {
  const misses: Miss[] = [];
  let [waiting, kept, hasAskedServers] = [inOrder(round.sources), round.found, false];
  for (let source = waiting.shift(); source; source = waiting.shift()) {
    hasAskedServers ||= source.isServer;
    try {
      const result = await consult(source, waiting.filter(isServer), round);
      return { ...result, misses, isFailing: false, hasAskedServers };
    } catch (error) {
      const text = `${round.known.family} from ${source.name}: ${messageOf(error)}`;
      misses.push({ text, isAbsence: error instanceof Absence });
      if (error instanceof Dispute) break;
      if (!(error instanceof NoWayIn)) continue;
      waiting = waiting.filter((other) => !other.isServer);
      kept = survivor(kept, error);
    }
  }
  return { found: kept, others: [], misses, isFailing: true, hasAskedServers };
}

// Follows the host's public address in each family, and keeps the last good one through every failure.
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { pause } from '../../kube/retry.ts';
import type { Address, Family } from '../../model/address.ts';
import type { Report } from '../../model/report.ts';
import { Alarm } from '../alarm.ts';
import type { HostAddress } from '../host.ts';
import type { DefaultRoute } from '../routes.ts';
import type { Known } from './known.ts';
import { takeRound, type Found, type Miss, type Outcome } from './round.ts';
import { ROUTER, type Source } from './sources.ts';

export type Findings = Pick<Report, 'discovered' | 'failures' | 'stale' | 'alsoSeen'>;

export interface DiscoveryOptions {
  sources: Source[];
  intervalMs: number;
  /** What an earlier agent reported. */
  last: Findings | undefined;
  log: Logger;
  onChange: () => void;
}

interface Track {
  family: Family;
  found: Found | undefined;
  /** Of the last round. */
  misses: Miss[];
  /** In a row. */
  failedRounds: number;
  /** What readings gave beside `found`, each with the rounds for which it is still remembered. */
  others: Map<string, number>;
  /** The misses that the log has told of. */
  logged: string[];
  alarm: Alarm;
}

const FAMILIES: Family[] = ['IPv4', 'IPv6'];
/** Between rounds, however often the host's addresses change: the servers are other people's. */
const REST_MS = 1000;
/** The router is not, and the question does not leave the house. */
const ROUTER_INTERVAL_MS = 4000;
const STALE_AFTER_ROUNDS = 3;
const OTHERS = { max: 3, rounds: 40 };

function resume(family: Family, last: Findings | undefined): Track {
  const isOurs = (address: string): boolean => address.includes(':') === (family === 'IPv6');
  const failures = last?.failures.filter((text) => text.startsWith(family)) ?? [];
  return {
    family,
    found: last?.discovered.find(({ address }) => isOurs(address)),
    misses: failures.map((text) => ({ text, isAbsence: false })),
    failedRounds: last?.stale?.some(isOurs) ? STALE_AFTER_ROUNDS : Math.min(failures.length, 1),
    others: new Map(last?.alsoSeen?.filter(isOurs).map((address) => [address, OTHERS.rounds])),
    logged: [],
    alarm: new Alarm(),
  };
}

function remembered(before: Track['others'], { found, others }: Outcome): Track['others'] {
  const after = new Map([...before].flatMap(([address, left]) => (left > 1 ? [[address, left - 1]] : [])));
  for (const address of others)
    if (after.has(address) || after.size < OTHERS.max) after.set(address, OTHERS.rounds);
  if (found) after.delete(found.address);
  return after;
}

export class Discovery {
  readonly #options: DiscoveryOptions;
  readonly #tracks: Track[];
  #host: Pick<Known, 'own' | 'defaults'> | undefined;
  #external: Address[] = [];

  constructor(options: DiscoveryOptions) {
    this.#options = options;
    this.#tracks = options.sources.length > 0 ? FAMILIES.map((family) => resume(family, options.last)) : [];
  }

  get findings(): Findings {
    const discovered = this.#tracks.flatMap(({ found }) => found ?? []);
    // Most hosts have one family only. The lack of the other is no failure, unless it was there before.
    const failures = this.#tracks
      .filter(({ failedRounds }) => failedRounds > 0)
      .flatMap(({ found, misses }) =>
        misses.filter(({ isAbsence }) => !isAbsence || found || !discovered[0]),
      );
    const stale = this.#tracks.flatMap(({ found, failedRounds }) =>
      found && failedRounds >= STALE_AFTER_ROUNDS ? found.address : [],
    );
    const alsoSeen = this.#tracks.flatMap(({ others }) => [...others.keys()]);
    return {
      discovered,
      failures: failures.map(({ text }) => text),
      ...(stale.length > 0 && { stale }),
      ...(alsoSeen.length > 0 && { alsoSeen }),
    };
  }

  /** Takes in what the host and its Node have. A change of the host starts a round. */
  see(own: HostAddress[], external: Address[], defaults: DefaultRoute[]): void {
    const host = { own, defaults };
    if (this.#host && !isDeepStrictEqual(host, this.#host))
      for (const { alarm } of this.#tracks) alarm.ring();
    this.#host = host;
    this.#external = external;
  }

  /** Runs until the signal aborts, but resolves after the first round. */
  async start(signal: AbortSignal): Promise<void> {
    await Promise.all(
      this.#tracks.map((track) => new Promise<void>((resolve) => void this.#follow(track, signal, resolve))),
    );
  }

  async #follow(track: Track, signal: AbortSignal, onRound: () => void): Promise<void> {
    const { sources } = this.#options;
    do {
      const [startedAt, rest] = [performance.now(), pause(REST_MS, signal)];
      const { found, others } = track;
      const known = this.#known(track);
      const outcome = await takeRound({ sources, known, found, hasOtherLines: others.size > 0, signal });
      if (!signal.aborted) this.#record(track, outcome);
      onRound();
      await rest;
      const nextAt = startedAt + this.#intervalAfter(outcome);
      await track.alarm.sleep(Math.max(0, nextAt - performance.now()), signal);
    } while (!signal.aborted);
  }

  #known({ family, found }: Track): Known {
    const external = this.#external.filter((address) => address.family === family).map(({ text }) => text);
    return { family, own: [], defaults: [], ...this.#host, external, last: found?.address };
  }

  #intervalAfter({ found, hasAskedServers }: Outcome): number {
    const { sources, intervalMs } = this.#options;
    const reliesOnRouter = found?.source === ROUTER.name || (sources.includes(ROUTER) && !hasAskedServers);
    return reliesOnRouter ? Math.min(intervalMs, ROUTER_INTERVAL_MS) : intervalMs;
  }

  #record(track: Track, outcome: Outcome): void {
    this.#log(track, outcome);
    const before = this.findings;
    track.found = outcome.found;
    track.misses = outcome.misses;
    track.failedRounds = outcome.isFailing ? track.failedRounds + 1 : 0;
    track.others = remembered(track.others, outcome);
    if (!isDeepStrictEqual(before, this.findings)) this.#options.onChange();
  }

  #log(track: Track, { found, misses, isFailing }: Outcome): void {
    const { log } = this.#options;
    const keeping = isFailing && found ? ` Keeping ${found.address}.` : '';
    for (const { text, isAbsence } of misses.filter((miss) => !track.logged.includes(miss.text))) {
      if (isAbsence && !keeping) log.info(`No ${text}.`);
      else log.warn(`Cannot discover ${text}.${keeping}`);
    }
    track.logged = misses.map(({ text }) => text);
    if (!isFailing && (track.failedRounds > 0 || found?.address !== track.found?.address))
      log.info(found, 'Discovered');
  }
}

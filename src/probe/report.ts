// Tries each address and port, and judges the replies.
import { isProblem, note, objectOf, problem, type Finding } from '../diagnose/finding.ts';
import type { ListedService, Snapshot } from '../diagnose/snapshot.ts';
import type { OptionalController } from '../diagnose/status/optional-controllers.ts';
import type { Address } from '../model/address.ts';
import { keyOf } from '../model/names.ts';
import type { Reason } from '../model/reasons.ts';
import { certainCauses, findingOn, likelyCauses, type Facts } from './causes.ts';
import { knock, type Reply } from './connect.ts';
import { knownOf, listingsOf, type Known } from './known.ts';
import { whyExcused, whyPointless, type Setting } from './limits.ts';
import { chooseTargets, type Target } from './targets.ts';
import { sourceFor, type Vantage } from './vantage.ts';

const CONCURRENCY = 32;

/** An item of `probe -o json`. One for a Service with no address has nulls from `address` to `reply`. */
export interface ProbeResult {
  namespace: string;
  name: string;
  address: string | null;
  port: number | null;
  protocol: string | null;
  expected: Target['expected'];
  /** Null if no connection was made. */
  reply: Reply | null;
  verdict: 'pass' | 'miss' | 'notChecked';
  /** The causes of a miss, the likeliest first, or why it was not checked. */
  reasons: Reason[];
}

/** What `probe -o json` prints. */
export interface ProbeReport {
  notices: readonly string[];
  /** `omitted` were past --max-connections. */
  summary: Record<ProbeResult['verdict'] | 'omitted', number>;
  results: readonly ProbeResult[];
  findings: readonly Finding[];
}

export interface ProbeOptions {
  timeoutMs: number;
  limit: number;
  onProgress: (done: number, total: number) => void;
}

interface Attempt {
  target: Target;
  setting: Setting;
  limit: Reason | undefined;
  reply?: Reply;
}

async function knockAll(
  attempts: readonly Attempt[],
  { timeoutMs, onProgress }: ProbeOptions,
): Promise<void> {
  const queue = attempts.values();
  let done = 0;
  const work = async (): Promise<void> => {
    for (const attempt of queue) {
      attempt.reply = await knock(attempt.target.address.text, attempt.target.port, timeoutMs);
      onProgress(++done, attempts.length);
    }
  };
  onProgress(0, attempts.length);
  await Promise.all(Array.from({ length: CONCURRENCY }, work));
}

const excuse = (target: Target, reason: Reason): Finding[] => [
  { ...findingOn(target, reason, 'not checked'), severity: 'note' },
];

/** None for a pass, a note if it was not checked, and problems for a miss. */
function judge({ target, setting, limit, reply }: Attempt, facts: Facts, isReached: boolean): Finding[] {
  if (!reply) return excuse(target, limit ?? 'NoRoute');
  if (target.expected === 'closed') {
    const isNodePort = target.service.nodePorts.includes(`${target.port}/TCP`);
    const message = isNodePort ? 'its NodePort answered' : 'something answered on its port';
    return reply === 'answered' ? [findingOn(target, 'Exposed', message)] : [];
  }
  if (reply === 'answered') return [];
  const excused = certainCauses(target, facts).length === 0 && whyExcused(target, setting, isReached);
  return excused ? excuse(target, excused) : likelyCauses(target, reply, facts);
}

function resultOf(
  { namespace, name }: ListedService,
  findings: readonly Finding[],
  { target, reply }: Partial<Attempt> = {},
): ProbeResult {
  const unpassed = findings.some(isProblem) ? 'miss' : 'notChecked';
  return {
    namespace,
    name,
    address: target?.address.text ?? null,
    port: target?.port ?? null,
    protocol: target?.protocol ?? null,
    expected: target?.expected ?? 'open',
    reply: reply ?? null,
    verdict: findings.length === 0 ? 'pass' : unpassed,
    reasons: [...new Set(findings.map(({ reason }) => reason))],
  };
}

async function prepare(targets: readonly Target[], known: Known, vantage: Vantage): Promise<Attempt[]> {
  const sources = new Map<string, Address | undefined>();
  const attempts: Attempt[] = [];
  for (const target of targets) {
    const { text } = target.address;
    if (!sources.has(text)) sources.set(text, await sourceFor(target.address));
    const setting = {
      vantage,
      source: sources.get(text),
      place: known.places.get(text),
      services: known.snapshot.services,
    };
    attempts.push({ target, setting, limit: whyPointless(target, setting) });
  }
  return attempts;
}

interface Judged {
  result: ProbeResult;
  findings: Finding[];
}

function judgeAll(attempts: readonly Attempt[], known: Known): Judged[] {
  const open = attempts.filter(({ target, reply }) => reply === 'answered' && target.expected === 'open');
  const portOf = ({ service, port }: Target): string => `${keyOf(service)}:${port}`;
  const answered = new Set(open.flatMap(({ target }) => [portOf(target), target.address.text]));
  return attempts.map((attempt) => {
    const { target, setting } = attempt;
    const facts = {
      snapshot: known.snapshot,
      place: setting.place,
      findings: known.findingsOf(target.service).filter(isProblem),
      isForKubeVip: Boolean(known.rowOf(target.service)?.stored),
      answersElsewhere: answered.has(portOf(target)),
    };
    const findings = judge(attempt, facts, answered.has(target.address.text));
    return { findings, result: resultOf(target.service, findings, attempt) };
  });
}

/** A miss, for whatever reason `status` would give, even one that is only a note there. */
function judgeUnpublished(service: ListedService, known: Known): Judged {
  const object = objectOf(service);
  const causes = known.findingsOf(service).map((finding): Finding => ({ ...finding, severity: 'problem' }));
  const lastResort =
    service.type === 'LoadBalancer'
      ? problem('AddressPending', object, 'it has no address')
      : problem('NotLoadBalancer', object, `its type is ${service.type}`);
  const missed = causes.length > 0 ? causes : [lastResort];
  const findings = service.hasHostname ? [note('OnlyHostname', object, 'not checked')] : missed;
  return { findings, result: resultOf(service, findings) };
}

export interface ProbeQuestion {
  candidates: readonly ListedService[];
  /** If not, it tries only the `candidates` that nodevip serves. */
  areNamed: boolean;
  controllers: readonly OptionalController[];
}

export async function probe(
  snapshot: Snapshot,
  { candidates, areNamed, controllers }: ProbeQuestion,
  vantage: Vantage,
  options: ProbeOptions,
): Promise<Omit<ProbeReport, 'notices'>> {
  const known = knownOf(snapshot, candidates, controllers);
  const listings = listingsOf(known, areNamed);
  const { targets, omitted } = chooseTargets(listings, known.places, options.limit);
  const attempts = await prepare(targets, known, vantage);
  await knockAll(
    attempts.filter(({ limit }) => !limit),
    options,
  );
  const unpublished = listings.filter(({ addresses }) => addresses.length === 0);
  const judged = [
    ...judgeAll(attempts, known),
    ...unpublished.map(({ service }) => judgeUnpublished(service, known)),
  ];

  const results = judged.map(({ result }) => result);
  const total = (verdict: ProbeResult['verdict']): number =>
    results.filter((each) => each.verdict === verdict).length;
  // Every likeliest cause comes before any second guess.
  const ranked = judged.flatMap(({ findings }) =>
    findings.map((finding, rank) => ({ finding, rank: isProblem(finding) ? rank : 99 })),
  );
  return {
    summary: { pass: total('pass'), miss: total('miss'), notChecked: total('notChecked'), omitted },
    results,
    findings: [...new Set(ranked.sort((a, b) => a.rank - b.rank).map(({ finding }) => finding))],
  };
}

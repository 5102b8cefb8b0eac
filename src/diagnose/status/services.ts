// The Services' part of `status`.
import type { Reason } from '../../model/reasons.ts';
import { assess } from '../assess.ts';
import { isOfInterest, isOptedIn, storedAs, type Assessment } from '../assessment.ts';
import { exposureReader, type Exposure } from '../exposure.ts';
import { groupBy, isProblem, type Finding } from '../finding.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';
import { byUrgency } from '../urgency.ts';
import { natCheck } from './behind-nat.ts';
import { controllerFindings, type OptionalController } from './optional-controllers.ts';

/** An item of `status -o json`. */
export type ServiceRow = Assessment['summary'] & {
  /** The reasons of its findings that are problems, the most urgent first. */
  problems: Reason[];
} & Exposure;

const OUT_OF_SCOPE: readonly Reason[] = [
  'NamespaceNotWatched',
  'NotSelected',
  'NotLoadBalancer',
  'OtherClass',
  'Classless',
];

/** Leaves out advice to opt in a Service that something else serves. */
function withoutNeedlessAdvice(
  { service, findings, summary }: Assessment,
  { policy, mode }: Snapshot,
): Finding[] {
  const isServedElsewhere =
    service.ingress.length > 0 ||
    service.hasHostname ||
    findings.some(({ reason }) => reason === 'OtherClass');
  const isNotOurs =
    !isOfInterest(service, policy) ||
    summary.controller ||
    (isServedElsewhere && (mode.noWebhook || !isOptedIn(service, policy)));
  const isAdvice = (finding: Finding): boolean =>
    !isProblem(finding) && OUT_OF_SCOPE.includes(finding.reason);
  return isNotOurs ? findings.filter((finding) => !isAdvice(finding)) : findings;
}

/** All Services are weighed against each other, and those that pass `isAsked` are reported. */
export function surveyServices(
  snapshot: Snapshot,
  controllers: readonly OptionalController[],
  isAsked: (service: ListedService) => boolean,
): { rows: ServiceRow[]; findings: Finding[] } {
  const { policy, kubectl } = snapshot;
  // A Service of any type can clash by spec.externalIPs.
  const services = snapshot.services.filter(
    (service) => isOfInterest(service, policy) || service.externalIps.length > 0,
  );
  const assessments = assess(services.map(storedAs), snapshot);
  const [natFindings, exposureOf] = [natCheck(snapshot), exposureReader(snapshot)];

  const reported = assessments
    .filter(({ service }) => isAsked(service))
    .flatMap((assessment) => {
      const { service, summary } = assessment;
      const controller = controllers.find(({ name }) => name === summary.controller);
      const findings = byUrgency([
        ...withoutNeedlessAdvice(assessment, snapshot),
        ...(controller ? controllerFindings(assessment, controller, kubectl) : []),
        ...(summary.controller === 'direct' && snapshot.direct.deployment !== 'absent'
          ? natFindings(service)
          : []),
      ]);
      const problems = [...new Set(findings.filter(isProblem).map(({ reason }) => reason))];
      return problems.length > 0 || isOfInterest(service, policy)
        ? { row: { ...summary, ...exposureOf(assessment), problems }, findings }
        : [];
    });
  // Several Services can point at the same Node.
  const findings = reported.flatMap((each) => each.findings);
  const once = groupBy(findings, (finding) => (finding.subject.kind === 'Node' ? finding.object : finding));
  return { rows: reported.map(({ row }) => row), findings: Array.from(once.values(), ([first]) => first) };
}

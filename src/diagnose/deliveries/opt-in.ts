// Why a Service is left alone, and the commands that would change that.
import { pauseSetting, whyOutOfScope } from '../../model/scope.ts';
import { unknownClass } from '../../model/spelling.ts';
import { OUR_PREFIX, PAUSED } from '../../model/names.ts';
import type { Policy } from '../../model/policy.ts';
import { formatSelector, meets } from '../../model/selector.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { quote } from '../../model/text.ts';
import { note, objectOf, type Finding } from '../finding.ts';
import { labelArguments, labelChanges } from '../labelling.ts';
import { classCommands, commandOn, patchCommand } from '../remedies.ts';
import type { Snapshot } from '../snapshot.ts';

interface Step {
  message: string;
  commands: string[];
  /** The settings under which this condition no longer fails. */
  waived: Partial<Policy>;
  patched?: Partial<Service>;
}

function relabel(service: Service, { serviceSelector }: Policy, kubectl: string): Step {
  const { labels } = service;
  const unmet = serviceSelector.filter((requirement) => !meets(requirement, labels));
  const found = [...new Set(unmet.map(({ key }) => key))].map((key) => {
    const value = lookup(labels, key);
    return value === undefined ? `it has no label ${key}` : `its label ${key} is ${quote(value, 63)}`;
  });
  const changes = labelChanges(serviceSelector, labels);
  const overwrite = unmet.some(({ key }) => lookup(labels, key) !== undefined) ? ' --overwrite' : '';
  return {
    message: `${found.join(' and ')}, and the selector asks for ${formatSelector(unmet)}`,
    commands: changes
      ? [commandOn(kubectl, objectOf(service), 'label', labelArguments(changes) + overwrite)]
      : [],
    waived: { serviceSelector: [] },
  };
}

function stepFor(
  reason: ReturnType<typeof whyOutOfScope>,
  service: Service,
  policy: Policy,
  kubectl: string,
): Step {
  const { namespace, type, loadBalancerClass = '' } = service;
  switch (reason) {
    case 'NamespaceNotWatched':
      return {
        message: `${namespace} is not among ${policy.watchNamespaces.join(', ')}`,
        commands: [],
        waived: { watchNamespaces: [] },
      };
    case 'NotLoadBalancer':
      return {
        message: `its type is ${quote(type)}`,
        commands: [patchCommand(kubectl, service, { type: 'LoadBalancer' })],
        waived: {},
        patched: { type: 'LoadBalancer' },
      };
    case 'OtherClass':
      return {
        message:
          `its class is ${quote(loadBalancerClass, 100)}, not ${policy.loadBalancerClass}. ` +
          'A change of type and back also clears the class, and gives up any address that it has',
        commands: classCommands(kubectl, service, undefined),
        waived: { loadBalancerClass },
      };
    default:
      return relabel(service, policy, kubectl);
  }
}

/**
 * Every condition that fails. The rule names only the first, so it is asked again with each one set aside.
 * `clash` is the conflict that opting in would bring.
 */
export function scopeFindings(
  service: Service,
  { policy, kubectl }: Pick<Snapshot, 'policy' | 'kubectl'>,
  clash?: string,
): Finding[] {
  const object = objectOf(service);
  const reason = whyOutOfScope(service, policy);
  // UnknownClass has the way out.
  if (unknownClass(service, policy.loadBalancerClass)) return [];
  if (reason && service.loadBalancerClass?.startsWith(OUR_PREFIX)) {
    const message = `the class ${quote(service.loadBalancerClass, 100)} is that of an optional controller`;
    return [
      { ...note('OtherClass', object, message), remedy: 'nodevip status shows whether it is at work.' },
    ];
  }
  if (reason) {
    const { message, commands, waived, patched } = stepFor(reason, service, policy, kubectl);
    const rest = scopeFindings(
      { ...service, ...patched },
      { policy: { ...policy, ...waived }, kubectl },
      clash,
    );
    const caution = clash && commands.length > 0 ? `. Change its port first: ${clash}` : '';
    return [{ ...note(reason, object, message + caution), commands }, ...rest];
  }
  return pauseFindings(service, kubectl);
}

export function pauseFindings(service: Service, kubectl: string): Finding[] {
  if (pauseSetting(service) !== 'on') return [];
  return [
    note('Paused', objectOf(service), `it has the annotation ${PAUSED}`, [
      commandOn(kubectl, objectOf(service), 'annotate', `${PAUSED}-`),
    ]),
  ];
}

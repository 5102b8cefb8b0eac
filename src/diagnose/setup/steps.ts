// For an install that serves nothing yet: which way of delivering suits this cluster, and the commands that set it up.
import { DIRECT_CLASS } from '../../direct/plan/policy.ts';
import type { Family } from '../../model/address.ts';
import { K3S_MANAGER } from '../../model/k3s.ts';
import { EXCLUDED, EXTERNAL_IPS } from '../../model/names.ts';
import type { Node } from '../../model/node.ts';
import { whyOutOfScope } from '../../model/scope.ts';
import { fitList, LIST_ROOM } from '../../model/text.ts';
import { shellWord } from '../access.ts';
import { groupBy, objectOf } from '../finding.ts';
import { labelArguments, labelChanges } from '../labelling.ts';
import { externalOf, insideOf, ownOf, publicOf, type Network } from '../networks.ts';
import { commandOn } from '../remedies.ts';
import type { ListedService, Snapshot } from '../snapshot.ts';

/** Part of `status -o json`. One with no command is done by hand. */
export interface Step {
  text: string;
  commands: string[];
}

type LabelChanges = ReadonlyMap<string, string | null>;

export interface Proposal {
  delivery: 'direct' | 'kube-vip';
  /** What nodevip cannot see, and how to tell it. Their commands have words in capitals to fill in. */
  hints: Step[];
  steps: Step[];
  /** What the steps change, for the preview. */
  nodeLabels: ReadonlyMap<string, LabelChanges>;
  optsIn: ReadonlySet<ListedService>;
  claimsClassless: boolean;
  discoversInterface: boolean;
}

export interface Situation {
  snapshot: Snapshot;
  networks: ReadonlyMap<Node, Network>;
  family: Family;
  /** The person said so. */
  isFloating: boolean;
  /** As it is given to Helm. */
  chart: string;
}

const nodesOn = ({ networks }: Situation, ...kinds: Network[]): Node[] =>
  [...networks].flatMap(([node, network]) => (kinds.includes(network) ? node : []));

function setValues({ snapshot, chart }: Situation, text: string, values: readonly string[]): Step {
  const { helm, release, policy } = snapshot;
  if (!release)
    return { text: `${text} Where you render the chart, set ${values.join(', ')}.`, commands: [] };
  const upgrade = `${helm} upgrade ${shellWord(release)} ${shellWord(chart)} -n ${policy.systemNamespace}`;
  return { text, commands: [`${upgrade} --reuse-values --set ${shellWord(values.join(','))}`] };
}

/** None if the person has chosen Nodes already. kubeadm excludes the control plane, which may be all that there is. */
function chooseNodes(
  { snapshot: { policy, nodeMetadata } }: Situation,
  fit: readonly Node[],
): Proposal['nodeLabels'] {
  const labelsOf = ({ name }: Node): Record<string, string> => ({ ...nodeMetadata.get(name)?.labels });
  if (fit.some(({ barred }) => !barred)) return new Map();
  const willing = fit.filter((node) => (labelsOf(node)[EXCLUDED] ?? 'false') === 'false');
  return new Map(
    (willing.length > 0 ? willing : fit).map((node) => {
      const changes = labelChanges(policy.nodeSelector, labelsOf(node)) ?? new Map<string, string | null>();
      return [node.name, willing.length > 0 ? changes : changes.set(EXCLUDED, null)];
    }),
  );
}

function labelSteps({ snapshot: { kubectl }, networks }: Situation, changes: Proposal['nodeLabels']): Step[] {
  const groups = groupBy(changes, ([, labels]) => labelArguments(labels));
  groups.delete('');
  const commands = Array.from(groups, ([labels, nodes]) => {
    const isAll = nodes.length === networks.size && nodes.length > 5;
    const names = isAll ? '--all' : nodes.map(([name]) => name).join(' ');
    return `${kubectl} label node ${names} --overwrite ${labels}`;
  });
  return commands.length > 0 ? [{ text: 'Choose the Nodes whose addresses are used.', commands }] : [];
}

function serviceLbSteps({ snapshot }: Situation): Step[] {
  if (snapshot.surroundings.serviceLb.state !== 'on') return [];
  const text =
    'Turn ServiceLB off: on every k3s server, add "disable: [servicelb]" to /etc/rancher/k3s/config.yaml, and restart k3s. LoadBalancers may not answer from then until nodevip serves them.';
  return [{ text, commands: [] }];
}

function forwardSteps(situation: Situation): Step[] {
  const inside = nodesOn(situation, 'BehindNAT').flatMap(insideOf);
  if (inside.length === 0 || situation.snapshot.direct.policy.addresses === 'private') return [];
  const text = `Have the router or the cloud's firewall pass each port to ${fitList(inside, LIST_ROOM)}. A home router can be told by nodevip: see docs/home-router.md.`;
  return [{ text, commands: [] }];
}

const annotateNode = ({ snapshot }: Situation): string =>
  `${snapshot.kubectl} annotate node NODE ${EXTERNAL_IPS}=ADDRESS`;

function directHints(situation: Situation): Step[] {
  const floating = {
    text: 'If the public addresses are floating ones, for kube-vip to announce:',
    commands: [`${situation.snapshot.nodevip} status --floating`],
  };
  const isDiscovered = (node: Node): boolean => node.discovered.length > 0;
  if (nodesOn(situation, 'OnInterface', 'BehindNAT').length > 0)
    return nodesOn(situation, 'BehindNAT').every(isDiscovered) ? [] : [floating];
  return [
    {
      text: 'If a router forwards a fixed public address to a Node, give it to that Node:',
      commands: [annotateNode(situation)],
    },
    setValues(
      situation,
      'If that address changes, have the agents ask the router. Without UPnP or NAT-PMP, put stun:HOST:PORT for router.',
      ['agent.discover=router'],
    ),
    floating,
  ];
}

/** ServiceLB is about to go, and a `direct` that wrote there has gone. */
const isServedByAnother = ({ ingress, hasHostname, statusWriter, publisher }: ListedService): boolean =>
  (ingress.length > 0 || hasHostname) && statusWriter !== K3S_MANAGER && publisher === undefined;

/** Whether something that will stay serves the LoadBalancers without a class. */
function hasRival({ snapshot: { surroundings, services } }: Situation): boolean {
  const classless = services.filter(
    ({ type, loadBalancerClass }) => type === 'LoadBalancer' && !loadBalancerClass,
  );
  return surroundings.kubeVip.state === 'on' || classless.some(isServedByAnother);
}

function proposeDirect(situation: Situation): Proposal {
  const { snapshot, family } = situation;
  const reachable = nodesOn(situation, 'OnInterface', 'BehindNAT');
  const nodeLabels = chooseNodes(
    situation,
    reachable.length > 0 ? reachable : nodesOn(situation, 'PrivateOnly'),
  );
  const isUnknownToKubernetes = (node: Node): boolean =>
    publicOf(ownOf(node), family).length > 0 &&
    publicOf([...externalOf(node), ...node.internalIps], family).length === 0;
  const discoversInterface = reachable.some(isUnknownToKubernetes);
  const { state, detail } = snapshot.surroundings.proxy;
  const claimsClassless = !hasRival(situation) && state !== 'needsClass';
  const { addresses } = snapshot.direct.policy;
  const values = [
    'webhook.enabled=false',
    'direct.enabled=true',
    ...(claimsClassless ? ['direct.claimClassless=true'] : []),
    ...(addresses === 'auto' ? [] : [`direct.addresses=${addresses}`]),
    ...(discoversInterface ? ['agent.discover=interface'] : []),
  ];
  const text = claimsClassless
    ? "Serve the LoadBalancers on those Nodes' own addresses."
    : `Serve the Services that you create with loadBalancerClass: ${DIRECT_CLASS}. Those with no class are left to ${state === 'needsClass' ? 'Cilium' : 'the load balancer that has them'}.`;
  const proxy = `The proxy ${detail}, where direct publishes nothing. Run kube-proxy in nftables or iptables mode, and reboot those nodes.`;
  return {
    delivery: 'direct',
    hints: directHints(situation),
    steps: [
      ...(state === 'unsafe' ? [{ text: proxy, commands: [] }] : []),
      ...serviceLbSteps(situation),
      ...labelSteps(situation, nodeLabels),
      setValues(situation, text, values),
      ...forwardSteps(situation),
    ],
    nodeLabels,
    optsIn: new Set(),
    claimsClassless,
    discoversInterface,
  };
}

function proposeKubeVip(situation: Situation): Proposal {
  const { services, policy, surroundings, kubectl } = situation.snapshot;
  const floating = nodesOn(situation, 'Floating');
  const nothing = {
    nodeLabels: new Map(),
    optsIn: new Set<ListedService>(),
    claimsClassless: false,
    discoversInterface: false,
  };
  if (floating.length === 0) {
    const text =
      'Give each floating address to one Node, which only lists it. kube-vip chooses who announces it.';
    return {
      ...nothing,
      delivery: 'kube-vip',
      hints: [{ text, commands: [annotateNode(situation)] }],
      steps: [],
    };
  }
  const nodeLabels = chooseNodes(situation, floating);
  const couldOptIn = { ...policy, serviceSelector: [] };
  const waiting = services.filter(
    (service) => !whyOutOfScope(service, couldOptIn) && !isServedByAnother(service),
  );
  const commands = waiting.flatMap((service) => {
    const changes = labelChanges(policy.serviceSelector, service.labels);
    return changes
      ? commandOn(kubectl, objectOf(service), 'label', '--overwrite', labelArguments(changes))
      : [];
  });
  const labels = labelArguments(labelChanges(policy.serviceSelector, {}) ?? new Map());
  const start =
    'Start kube-vip with --services, once status no longer says InternalIPInStatus. docs/kube-vip.md has the commands.';
  return {
    ...nothing,
    delivery: 'kube-vip',
    hints: [],
    steps: [
      ...serviceLbSteps(situation),
      ...labelSteps(situation, nodeLabels),
      {
        text: `Opt in each LoadBalancer that should have them${labels ? `, with the label ${labels}` : ''}.`,
        commands,
      },
      ...(surroundings.kubeVip.state === 'on' ? [] : [{ text: start, commands: [] }]),
    ],
    nodeLabels,
    optsIn: new Set(waiting),
  };
}

export function propose(situation: Situation): Proposal {
  const isFloating = situation.isFloating || nodesOn(situation, 'Floating').length > 0;
  return isFloating ? proposeKubeVip(situation) : proposeDirect(situation);
}

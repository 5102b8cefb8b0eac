// Where each address of a Service comes from, and what became of the rest.
import type { AddressList } from '../addresses/choose.ts';
import type { LeftOut } from '../addresses/left-out.ts';
import type { NodeOffer } from '../addresses/node-view.ts';
import { queryKey } from '../addresses/inputs.ts';
import { valueOf } from '../kube-vip/plan/service.ts';
import { PlainError } from '../kube/errors.ts';
import { canonicalTexts } from '../model/address.ts';
import { keyOf } from '../model/names.ts';
import { sourceOf } from '../model/node.ts';
import { REASONS, type AddressReason, type NodeReason } from '../model/reasons.ts';
import { ADDRESS_REASONS, NODE_REASONS } from '../model/reasons/addresses.ts';
import { DIRECT_ADDRESS_REASONS } from '../model/reasons/direct.ts';
import { splitList } from '../model/text.ts';
import type { Assessment, Choice } from './assessment.ts';
import { exposureReader, type Exposure } from './exposure.ts';
import { groupBy, objectOf, problem, type Finding } from './finding.ts';
import { CHANGES_OTHERS, nodeFindings, rowOf, selectCommands, type NodeRow } from './nodes.ts';
import type { Snapshot } from './snapshot.ts';
import { byUrgency } from './urgency.ts';
import { surveyOf } from './node-survey.ts';

interface Omission {
  reason: NodeReason | AddressReason;
  source: string;
  /** Null for a Node that has none. */
  address: string | null;
  /** Only where it says more than the reason's meaning. */
  message: string | null;
}

export interface OmissionGroup {
  reason: NodeReason | AddressReason;
  meaning: string;
  remedy: string | null;
  commands: string[];
  items: Omit<Omission, 'reason'>[];
}

/** An item of `explain -o json`. */
export type Explanation = Assessment['summary'] &
  Exposure & {
    /** What applying the file would do. Null for a stored Service. */
    operation: 'create' | 'update' | null;
    /** `origin` says where a Node has the address from, if not from its status. */
    addresses: { address: string; source: string; origin: string | null }[];
    leftOut: OmissionGroup[];
    findings: Finding[];
  };

/** Those that are seldom meant come first. */
const ROUTINE: readonly string[] = [
  'OtherFamily',
  'NodeInOtherPool',
  'NodeDedicated',
  'NodeNotMatched',
  'NodeNotSelected',
];

const omissionOf = ({ why, ...rest }: LeftOut): Omission => ({ ...rest, message: why });

function omissionsOf({ node, reason, leftOut }: NodeOffer): Omission[] {
  if (!reason) return leftOut.map(omissionOf);
  const addresses = node.externalIps.length > 0 ? node.externalIps : [null];
  return addresses.map((address) => ({ reason, source: `Node ${node.name}`, address, message: null }));
}

function grouped(omissions: readonly Omission[], commands: string[]): OmissionGroup[] {
  return [...groupBy(omissions, ({ reason }) => reason)]
    .sort(([a], [b]) => ROUTINE.indexOf(a) - ROUTINE.indexOf(b))
    .map(([reason, items]) => {
      const { meaning, remedy = null } = REASONS[reason];
      const hasCommands = reason === 'NodeNotSelected' && commands.length > 0;
      return {
        reason,
        meaning,
        remedy: hasCommands ? `${remedy} ${CHANGES_OTHERS}` : remedy,
        commands: hasCommands ? commands : [],
        items: items.map(({ source, address, message }) => ({ source, address, message })),
      };
    });
}

type Sources = Pick<Explanation, 'addresses' | 'leftOut'>;

function sourcesOf(offers: readonly NodeOffer[], list: AddressList | undefined, snapshot: Snapshot): Sources {
  // An address that is listed already does not wait for its agent.
  const listed = new Set(list?.selection.addresses.map(({ text }) => text));
  const isListed = ({ reason, address }: Pick<Omission, 'reason' | 'address'>): boolean =>
    reason === 'AwaitingAgent' && listed.has(address ?? '');
  const ofNodes = offers.flatMap(({ node, addresses, leftOut }) =>
    [...addresses.map(({ text }) => text), ...leftOut.filter(isListed).map(({ address }) => address)].map(
      (address) => ({
        address,
        source: `Node ${node.name}`,
        origin:
          sourceOf(node, address) ??
          (node.internalIps.includes(address) && !node.externalIps.includes(address) ? 'InternalIP' : null),
      }),
    ),
  );
  const own = [...(list?.own ?? []), ...(list?.standIns ?? [])].map(({ address, source }) => ({
    address: address.text,
    source,
    origin: null,
  }));
  const omissions = [...(list?.leftOut ?? []).map(omissionOf), ...offers.flatMap(omissionsOf)];
  const unselected = offers.filter(
    ({ node, reason }) => reason === 'NodeNotSelected' && node.externalIps.length > 0,
  );
  return {
    // The Service's own come first, so that thousands of Nodes do not push them out of sight.
    addresses: [...own, ...ofNodes],
    leftOut: grouped(
      omissions.filter((omission) => !isListed(omission)),
      unselected.slice(0, 5).flatMap(({ node }) => selectCommands(node, snapshot)),
    ),
  };
}

export function explain(assessments: readonly Assessment[], snapshot: Snapshot): Explanation[] {
  // Most Services ask the same of the Nodes, and can share one answer.
  const known = new Map<string, Sources>();
  const recall = ({ list, nodes, granted }: Choice): Sources => {
    const { inputs, selection, own, standIns, leftOut } = list;
    const key = JSON.stringify([queryKey(inputs.nodeQuery), selection.gist, own, standIns, leftOut]);
    const sources = known.get(key) ?? sourcesOf(nodes.survey(inputs.nodeQuery), list, snapshot);
    known.set(key, sources);
    if (!granted) return sources;
    return { ...sources, addresses: sources.addresses.filter(({ address }) => granted.includes(address)) };
  };
  const exposureOf = exposureReader(snapshot);
  return assessments.map((assessment) => {
    const { service, stored, choice, summary, findings } = assessment;
    const ofNodes = (choice?.list.warnings ?? [])
      .filter(({ subject }) => subject === 'Node')
      .map(({ reason, message }) => problem(reason, objectOf(service), message));
    const applying = stored ? 'update' : 'create';
    return {
      ...summary,
      ...exposureOf(assessment),
      operation: service === stored ? null : applying,
      ...(choice ? recall(choice) : { addresses: [], leftOut: [] }),
      // `leftOut` has these in full.
      findings: [...findings, ...ofNodes].filter(
        ({ reason }) => !(reason in ADDRESS_REASONS || reason in DIRECT_ADDRESS_REASONS),
      ),
    };
  });
}

/** An item of `explain node/NAME -o json`. */
export type NodeExplanation = Omit<NodeRow, 'addresses'> &
  Sources & {
    /** The keys of those that have one of its addresses now. */
    services: string[];
    findings: Finding[];
  };

export function explainNodes(names: readonly string[], snapshot: Snapshot): NodeExplanation[] {
  const offers = names.length > 0 ? surveyOf(snapshot) : [];
  if (!offers) throw new PlainError('To explain a Node, you need the right to list nodes.');
  return names.map((name) => {
    const offer = offers.find(({ node }) => node.name === name);
    if (!offer) throw new PlainError(`There is no Node ${name}.`);
    const { externalIps, internalIps } = offer.node;
    const its = new Set(canonicalTexts([...externalIps, ...internalIps]));
    const services = snapshot.services.filter((service) =>
      [...splitList(valueOf(service, snapshot.policy) ?? ''), ...service.ingress].some((address) =>
        its.has(address),
      ),
    );
    // `leftOut` has the others.
    const findings = nodeFindings(offer, snapshot).filter(
      ({ reason }) => !(reason in ADDRESS_REASONS || reason in NODE_REASONS),
    );
    return {
      ...rowOf(offer),
      ...sourcesOf([offer], undefined, snapshot),
      services: services.map(keyOf),
      findings: byUrgency(findings),
    };
  });
}

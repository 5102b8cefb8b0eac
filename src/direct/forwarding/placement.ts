// To which Node each router is to forward a Service's ports, and why it does not. Pure.
import type { NodeQuery } from '../../addresses/inputs.ts';
import type { NodeView } from '../../addresses/node-view.ts';
import { FORWARD, MAX_FORWARDS, parsePort } from '../../model/forwards.ts';
import type { Node } from '../../model/node.ts';
import { notice, type Notice } from '../../model/reasons.ts';
import type { Service } from '../../model/service.ts';
import { lookup } from '../../model/string-map.ts';
import { fitList, quote } from '../../model/text.ts';
import { unproxiedBy } from '../plan/unproxied.ts';
import { isPublicIpv4, nodeAt, routersAt } from './routers.ts';

export interface Published {
  service: Service;
  /** Wherever kube-proxy serves it. */
  addresses: readonly string[];
  /** What it asks of the Nodes. Absent while its addresses are left as they are. */
  nodeQuery: NodeQuery | undefined;
}

export interface Placement {
  ports: readonly string[];
  /** One for each router. */
  nodes: readonly Node[];
  notices: readonly Notice[];
}

const NOWHERE: Placement = { ports: [], nodes: [], notices: [] };
const PORTS_ROOM = 30;

const notForwarded = (message: string): Notice => notice('NotForwarded', message);
const refused = (message: string): Placement => ({ ...NOWHERE, notices: [notForwarded(message)] });

const settingOf = ({ annotations }: Service): string => lookup(annotations, FORWARD)?.trim() || 'false';

/** Also in words that we cannot read, which get an answer. */
export const asksForForward = (service: Service): boolean => settingOf(service).toLowerCase() !== 'false';

export const hasRoom = (forwarded: readonly string[], ports: readonly string[]): boolean =>
  new Set([...forwarded, ...ports]).size <= MAX_FORWARDS;

export const hasAny = (forwarded: readonly string[] = [], ports: readonly string[]): boolean =>
  ports.some((port) => forwarded.includes(port));

/** Of the Nodes at which the Service is published, those that can answer. If none can, nothing is gained by a move. */
function fitting(serving: Node[], { nodeQuery }: Published, ports: string[], view: NodeView): Node[] {
  const ready = serving.filter(({ isReady }) => isReady);
  const able = nodeQuery
    ? view.survey(nodeQuery, ready).flatMap(({ node, reason }) => (reason ? [] : node))
    : ready;
  return able.length > 0 ? able : serving.filter(({ forwarded }) => hasAny(forwarded, ports));
}

/** Of two that have been given the ports, the one that the router obeys keeps them. */
function choose(candidates: Node[], ports: string[]): Node | undefined {
  const roomy = candidates.filter(
    ({ forwarded = [], report }) => report?.forwards && hasRoom(forwarded, ports),
  );
  const current = roomy.filter(({ forwarded }) => hasAny(forwarded, ports));
  return current.find(({ report }) => hasAny(report?.forwards?.open, ports)) ?? current[0] ?? roomy[0];
}

function byHand({ name, report }: Node, ports: readonly string[], why: string): Notice {
  return notForwarded(
    `forward ${fitList(ports, PORTS_ROOM)} by hand to ${report?.uplink} (Node ${name}): ${why}`,
  );
}

function routersAnswer(node: Node, ports: string[]): Notice[] {
  const refusals = node.report?.forwards?.refused.filter(({ port }) => ports.includes(port)) ?? [];
  const missing = refusals.map(({ port }) => port);
  return refusals[0] ? [byHand(node, missing, `asked the router by ${refusals[0].why}`)] : [];
}

function behindOne(behind: Node[], published: Published, ports: string[], view: NodeView): Placement {
  const serving = behind.filter(({ report }) => published.addresses.includes(report?.uplink ?? ''));
  if (serving.length === 0)
    return refused(
      `it is not published on the LAN address of Node ${behind[0]?.name}. Let nodevip.io/addresses be auto`,
    );
  const candidates = fitting(serving, published, ports, view);
  const [node, first] = [choose(candidates, ports), candidates[0]];
  if (node) return { ports, nodes: [node], notices: routersAnswer(node, ports) };
  if (!first) return NOWHERE;
  const why = first.report?.forwards
    ? `a Node takes at most ${MAX_FORWARDS} ports`
    : "its agent runs without --forwarding, or waits for the Node's old forwards.nodevip.io annotations to go";
  return { ...NOWHERE, notices: [byHand(first, ports, why)] };
}

function withoutRouter({ addresses }: Published, ports: string[], view: NodeView): Placement {
  const [node] = addresses.flatMap((address) => nodeAt(address, view) ?? []);
  // A public address on the host needs no forward.
  if (addresses.some(isPublicIpv4)) return NOWHERE;
  if (!node || node.externalIps.some(isPublicIpv4)) return refused('it has no public IPv4 address');
  const failure = node.report?.failures.find((text) => text.startsWith('IPv4'));
  const forward = `${fitList(ports, PORTS_ROOM)} to ${node.report?.uplink}`;
  return refused(
    `Node ${node.name} has no public address from which to forward ${forward}. ${failure ?? 'Add router to agent.discover'}`,
  );
}

export function placeForwards(published: Published, isAllowed: boolean, view: NodeView): Placement {
  const { service, addresses, nodeQuery } = published;
  if (!asksForForward(service) || addresses.length === 0) return NOWHERE;
  const setting = settingOf(service);
  if (setting.toLowerCase() !== 'true')
    return refused(`${FORWARD} is ${quote(setting)}, not "true" or "false"`);
  if (nodeQuery?.kind === 'private') return refused('a private Service is never forwarded');
  if (!isAllowed)
    return refused('forwarding is off. An administrator can set the chart value direct.forwarding');
  const [label] = unproxiedBy(service.labels);
  if (label)
    return refused(`kube-proxy ignores a Service with the label ${label}, so a forward would reach the host`);

  const ports = service.ports.filter(parsePort);
  const sctp = ports.length < service.ports.length ? [notForwarded('routers do not forward SCTP')] : [];
  if (ports.length === 0) return { ...NOWHERE, notices: sctp };
  const routers = routersAt(addresses, view);
  if (routers.length === 0) return withoutRouter(published, ports, view);
  const parts = routers.map((behind) => behindOne(behind, published, ports, view));
  const notices = [...parts.flatMap((part) => part.notices).slice(0, 3), ...sctp];
  return { ports, nodes: parts.flatMap(({ nodes }) => nodes), notices };
}

/** Without a forward of ours, the router sends everything to one Node. These are behind it, and would not answer. */
export function deadEnds({ service, addresses, nodeQuery }: Published, view: NodeView): Node[] {
  if (!nodeQuery || asksForForward(service)) return [];
  return routersAt(addresses, view).flatMap((behind) => {
    const offers = view.survey(nodeQuery, behind);
    const dead = offers.filter(({ reason }) => reason === 'NodeNotReady' || reason === 'NoLocalEndpoint');
    return dead.length < offers.length ? dead.map(({ node }) => node) : [];
  });
}
